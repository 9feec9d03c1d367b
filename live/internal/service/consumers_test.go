//go:build servers

package service_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/commitgap/commitgap/models"
)

// inboxFile takes the broker, the schema's path, the home directory, the clients' directory and Inbox's arguments.
const inboxFile = `
name: inbox
broker: %s
deadline: 5s
migrate:
  - sql: %s
topics:
  requests: {partitions: 3}
processes:
  app:
    run: [java, -XX:+UseSerialGC, -XX:TieredStopAtLevel=1, "-Duser.home=%s", -cp, "%[4]s/classes:%[4]s/lib/*", Inbox, %s]
    env:
      BROKER: ${broker.address}
      JDBC_URL: jdbc:postgresql://${db.host}:${db.port}/${db.name}?user=${db.user}&password=${db.password}
    ready: {log: subscribed}
operations:
  request:
    produce: {topic: requests, key: "${key}", body: "${id}"}
    committed: SELECT id FROM inbox WHERE id = ${id}
`

var installJavaClients = sync.OnceValues(func() ([]byte, error) {
	install := exec.Command("sh", "../adapters/clienttest/testdata/clients/install.sh", "java")
	install.Stderr = os.Stderr
	return install.Output()
})

// loadInbox loads a service that uses a broker's Java client. Replacements are pairs of old and new text in inboxFile.
func loadInbox(t *testing.T, broker, arguments string, replacements ...string) shop {
	t.Helper()
	output, err := installJavaClients()
	requireNoError(t, err)
	directory := t.TempDir()
	schema := filepath.Join(directory, "schema.sql")
	requireNoError(t, os.WriteFile(schema, []byte("CREATE TABLE inbox (id text PRIMARY KEY);"), 0o644))
	text := fmt.Sprintf(inboxFile, broker, schema, directory, strings.TrimSpace(string(output)), arguments)
	return loadServiceFile(t, strings.NewReplacer(replacements...).Replace(text), longTimeout)
}

// killWithPendingInputs kills the consumer while several partitions have an input that it has not stored.
const killWithPendingInputs = "{name: kill, workload: {operations: 4, keys: 4, clients: 4}, faults: [{do: kill, before: db.commit}]}"

func TestCorrectConsumerSurvivesKill(t *testing.T) {
	t.Parallel()
	for name, consumer := range map[string]struct{ broker, arguments string }{
		"classic protocol":            {"kafka", "group, auto.commit.interval.ms=2000"},
		"static in consumer protocol": {"kafka", "group, auto.commit.interval.ms=500, group.protocol=consumer, group.instance.id=a"},
		"share group":                 {"kafka", "share"},
		"orderly":                     {"rocketmq", "orderly"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			loadInbox(t, consumer.broker, consumer.arguments).requireViolations(t, killWithPendingInputs)
		})
	}
}

func TestConsumerThatCommitsOffsetsFirstIsFound(t *testing.T) {
	t.Parallel()
	result, err := loadInbox(t, "kafka", "commit-first", "deadline: 5s", "deadline: 1s").runScenario(t, killWithPendingInputs)
	requireNoError(t, err)
	if !result.Broken().Has(models.FalseAck) {
		t.Errorf("%s with [%s], expected %s\n%+v", result.Verdict, result.Broken(), models.FalseAck, result.History.Events)
	}
}

// The broker's first redelivery takes 10 s, which is twice the deadline.
func TestRocketMQRedeliveryDelayIsOutsideTheDeadline(t *testing.T) {
	t.Parallel()
	result := loadInbox(t, "rocketmq", "concurrent").requireViolations(t, "{name: drop, workload: {operations: 1}, faults: [{do: drop, before: db.commit}]}")
	if slices.ContainsFunc(result.History.Events, func(e models.Event) bool { return e.Type == models.TimedOut }) {
		t.Errorf("a deadline expired before the redelivery\n%+v", result.History.Events)
	}
}

// The service leaves a transaction open after each input, and only the broker ends the last one.
func TestOpenTransactionGetsItsOwnTimeout(t *testing.T) {
	t.Parallel()
	inbox := loadInbox(t, "kafka", "open-transaction, auto.commit.interval.ms=100, transactional.id=inbox, transaction.timeout.ms=10000",
		"deadline: 5s", "deadline: 3s", "topics:", "topics:\n  events: {partitions: 2}", "    committed:", "    messages: [{topic: events}]\n    committed:")
	inbox.requireViolations(t, "{name: plain, workload: {operations: 1}}")
}
