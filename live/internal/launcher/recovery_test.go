//go:build servers

package launcher_test

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitgap/commitgap/live/internal/adapters/kafka"
	"github.com/commitgap/commitgap/live/internal/adapters/mysql"
	"github.com/commitgap/commitgap/live/internal/adapters/postgres"
	"github.com/commitgap/commitgap/live/internal/adapters/rocketmq"
	"github.com/commitgap/commitgap/live/internal/launcher"
)

var (
	postgresDefinition, mysqlDefinition = postgres.Adapter{}.Definition(), mysql.Adapter{}.Definition()
	kafkaDefinition, rocketMQDefinition = kafka.Adapter{}.Definition(), rocketmq.Adapter{}.Definition()

	storeFunctions = map[*launcher.Definition]func(context.Context, *testing.T, *launcher.Server, string) []string{
		postgresDefinition: storeRow, mysqlDefinition: storeRow, kafkaDefinition: storeRecord, rocketMQDefinition: storeMessage,
	}
)

// checkCrashRecovery checks that a server keeps its acknowledged writes across a crash, and accepts new ones.
func checkCrashRecovery(t *testing.T, definition *launcher.Definition, server *launcher.Server) {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	store := storeFunctions[definition]
	if stored := store(ctx, t, server, "before"); !slices.Equal(stored, []string{"before"}) {
		t.Fatalf("a new server stores %q", stored)
	}
	requireNoError(t, server.Crash())
	if _, err := server.Programs()[len(server.Programs())-1].Probe(ctx); err == nil {
		t.Fatal("the server responds after its crash")
	}
	requireNoError(t, server.Err())
	startTime := time.Now()
	requireNoError(t, server.Restart(ctx))
	t.Logf("%s restarted in %v", server.Description, time.Since(startTime))
	if stored := store(ctx, t, server, "after"); !slices.Equal(stored, []string{"before", "after"}) {
		t.Fatalf("after a crash the server stores %q", stored)
	}
	requireNoError(t, server.Err())
}

func openDatabase(t *testing.T, s *launcher.Server) *sql.DB {
	if s.Database == "" { // a MySQL endpoint has no default database
		return must(mysql.Adapter{}.Open(s.Endpoint))(t)
	}
	return must(postgres.Adapter{}.Open(s.Endpoint))(t)
}

// The store functions write one value, and return every stored value.

func storeRow(ctx context.Context, t *testing.T, s *launcher.Server, value string) (stored []string) {
	db := openDatabase(t, s)
	defer db.Close()
	must(db.ExecContext(ctx, "CREATE SCHEMA IF NOT EXISTS test"))(t)
	must(db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS test.items (id SERIAL, item TEXT)"))(t)
	must(db.ExecContext(ctx, "INSERT INTO test.items (item) VALUES ('"+value+"')"))(t)
	rows := must(db.QueryContext(ctx, "SELECT item FROM test.items ORDER BY id"))(t)
	for rows.Next() {
		requireNoError(t, rows.Scan(&value))
		stored = append(stored, value)
	}
	requireNoError(t, rows.Err())
	return stored
}

func storeRecord(ctx context.Context, t *testing.T, s *launcher.Server, value string) (stored []string) {
	client := must(kgo.NewClient(kgo.SeedBrokers(s.Address), kgo.ConsumeTopics("items"), kgo.MetadataMinAge(100*time.Millisecond)))(t)
	defer client.Close()
	if value == "before" {
		must(kadm.NewClient(client).CreateTopic(ctx, 1, 1, nil, "items"))(t)
	}
	requireNoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: "items", Value: []byte(value)}).FirstErr())
	for !slices.Contains(stored, value) {
		fetches := client.PollFetches(ctx)
		requireNoError(t, ctx.Err())
		fetches.EachRecord(func(record *kgo.Record) { stored = append(stored, string(record.Value)) })
	}
	return stored
}

func storeMessage(ctx context.Context, t *testing.T, s *launcher.Server, value string) (stored []string) {
	broker := must(rocketmq.Dial(ctx, s.Address, nil))(t)
	defer broker.Close()
	if value == "before" {
		requireNoError(t, broker.CreateTopic(ctx, "items", 1))
	}
	requireNoError(t, broker.Send(ctx, "writers", rocketmq.Message{Topic: "items", Body: []byte(value)}))
	waitUntil(t, func() error {
		messages, _, err := broker.Pull(ctx, "readers", "items", 0, 0)
		stored = nil
		for _, message := range messages {
			stored = append(stored, string(message.Body))
		}
		if !slices.Contains(stored, value) {
			return fmt.Errorf("pulled %q, %w", stored, err)
		}
		return nil
	})
	return stored
}

// occupyNextPort binds the launcher's next port just after its reservation, with a listener that never responds.
func occupyNextPort(t *testing.T, l *launcher.Launcher) {
	attemptCount := 0
	l.SetReservePorts(func() (int, func(), error) {
		first, release, err := launcher.ReservePort()
		attemptCount++
		if attemptCount == 1 {
			listener := must(net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(first))))(t)
			t.Cleanup(func() { listener.Close() })
		}
		return first, release, err
	})
	t.Cleanup(func() {
		if attemptCount != 2 {
			t.Errorf("ports were reserved %d times, expected 2", attemptCount)
		}
	})
}

// A child process runs the current test again, until the parent kills it.

func isChildProcess() bool { return os.Getenv("COMMITGAP_TEST_CHILD") != "" }

// waitForKill prints the line that startChildProcess returns.
func waitForKill(line string) {
	fmt.Println(line)
	time.Sleep(time.Hour)
}

// startChildProcess uses no supervisor, which would do the cleanup under test.
func startChildProcess(t *testing.T, env ...string) (childProcess *os.Process, line string) {
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	command.Env = append(append(os.Environ(), env...), "COMMITGAP_TEST_CHILD=1")
	stdout := bufio.NewReader(must(command.StdoutPipe())(t))
	requireNoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	line = must(stdout.ReadString('\n'))(t)
	if strings.HasPrefix(line, "--- FAIL") {
		rest, _ := stdout.ReadString(0)
		t.Fatal(line, rest)
	}
	return command.Process, strings.TrimSpace(line)
}
