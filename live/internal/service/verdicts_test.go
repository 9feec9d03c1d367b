//go:build servers

package service_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/models"
)

func TestEachFlawFailsAndItsFixPasses(t *testing.T) {
	t.Parallel()
	for flaw, kind := range map[string]models.Kind{
		"id-cursor": models.Lost, "confirm-on-receive": models.Lost, "unawaited-send": models.Lost,
		"resend-at-start": models.Stalled, "publish-before-rollback": models.Phantom,
	} {
		witness, err := os.ReadFile(servicesDir + "/witnesses/" + flaw + ".yaml")
		requireNoError(t, err)
		t.Run(flaw, func(t *testing.T) {
			t.Parallel()
			c, err := loadShop(t, "-flaw="+flaw, longTimeout).runScenario(t, string(witness))
			requireNoError(t, err)
			// A probe that is sent inside its transaction may or may not be observed before its commit.
			if violations := c.Broken() &^ models.KindsOf(models.Early); violations != models.KindsOf(kind) || c.Verdict != models.Fail {
				t.Fatalf("%s with [%s], expected %s\n%+v", c.Verdict, violations, kind, c.History.Events)
			}
		})
		t.Run(flaw+" fixed", func(t *testing.T) {
			t.Parallel()
			loadShop(t, "-fix="+flaw, longTimeout).requireViolations(t, string(witness))
		})
	}
}

func TestCorrectServicePassesABrokerCrashAfterARunWithNoFault(t *testing.T) {
	t.Parallel()
	s := loadShop(t, "-fix=id-cursor", longTimeout)
	s.requireViolations(t, "{name: plain, workload: {operations: 1}}")
	s.requireViolations(t, "{name: crash, workload: {operations: 1}, faults: [{do: kill-server, to: broker, after: db.commit, for: 100ms}]}")
}

func TestRecordBeforeItsRowIsEarlyAndNotPhantom(t *testing.T) {
	t.Parallel()
	c := loadShop(t, "-flaw=publish-before-rollback", longTimeout).
		requireViolations(t, "{name: slow, workload: {operations: 1}, faults: [{do: hold, before: db.commit, for: 700ms}]}", models.Early)
	if c.Anomalies[0].Operation != 1 {
		t.Errorf("the anomalies are %+v, expected one of operation 1", c.Anomalies)
	}
}

// The relay keeps its rows and sends them all repeatedly, so every run gets records of the warm-up, of the setup
// and of the runs before it.
func TestDuplicatesOfEarlierRecordsAreNotFindings(t *testing.T) {
	t.Parallel()
	s := loadShop(t, "-fix=id-cursor, -keep", longTimeout, "operations:", "setup:\n  - http: {to: app, path: /customers, body: ann}\noperations:")
	for range 2 {
		c := s.requireViolations(t, "{name: plain, workload: {operations: 1}}")
		if c.Metrics.Delivered != 1 {
			t.Errorf("%d messages were delivered, expected 1", c.Metrics.Delivered)
		}
	}
}

const allFeaturesFile = `
name: shop
deadline: 2s
contract: {order: per-key}
topics: {orders: {partitions: 1}} # the operations use different record keys
migrate:
  - sql: schema.sql
  - exec: [sh, -c, 'test -n "$0"', "${db.url}"]
processes:
  gate:
    helper: true
    run: [target/shop, -flaw=publish-before-rollback]
    env: {DATABASE_URL: "${db.url}", KAFKA: "${broker.address}", PORT: "${port}"}
  app:
    run: [target/shop, -fix=id-cursor]
    env: {DATABASE_URL: "${db.url}", KAFKA: "${broker.address}", PORT: "${port}"}
setup:
  - http: {to: gate, path: /login, body: "${env.SHOP_PASSWORD}"}
    save: {token: /session/token}
  - http: {to: app, path: /customers, body: "${key}"}
    each: key
    save: {customer: /id}
  - exec: [echo, '{"quantity": 1}']
    save: {one: /quantity}
operations:
  by-http:
    http: {to: app, path: /orders, headers: {Authorization: "Bearer ${token}"}, body: {customer: "${customer}", note: "n${n}", quantity: "${one}"}}
    failure: [409]
    committed: SELECT id, id AS version FROM orders WHERE note = 'n${n}'
    messages:
      - topic: orders
        only: {header: type, is: OrderPlaced}
        decode: [sed, s/orderId/decoded/]
        match: {json: /decoded, is: "${row.id}"}
  refused:
    like: by-http
    http: {body: {customer: "${customer}", note: "n${n}", quantity: 1000}}
    commits: false
  by-sql:
    like: by-http
    sql: order.sql
    committed: SELECT id, id AS version FROM orders WHERE note = ${id}
  by-exec:
    like: by-sql
    exec: [target/shop, "-order=http://${app.address}/orders", "${key}", "${id}"]
`

func TestSetupActionsAndMatchingLeakNoSecret(t *testing.T) {
	t.Parallel()
	s := loadServiceFile(t, allFeaturesFile, longTimeout)
	c := s.requireViolations(t, `{name: all, contract: {order: per-key}, workload: {operations: 5, keys: 2, requests: [by-http, refused, by-sql, by-exec]},
faults: [{do: kill, after: db.commit, operation: 5}]}`)
	if m := c.Metrics; m.Committed != 4 || m.Delivered != 4 || len(c.History.Processes) != 1 {
		t.Errorf("got %+v from %v, expected 4 commits and messages, and no helper among the processes", m, c.History.Processes)
	}
	if !slices.ContainsFunc(c.History.Events, func(e models.Event) bool { return e.Type == models.Committed && e.N > 0 }) {
		t.Error("no commit has a version")
	}
	written := fmt.Sprint(c.History.Events, s.environment.Logs())
	for _, secret := range []string{"correct horse", "token-of-the-session"} {
		if strings.Contains(written, secret) {
			t.Errorf("%q is in %s", secret, written)
		}
	}
	for _, expected := range []string{"a login with [hidden]", "an order from Bearer [hidden]", "HTTP 409 Bearer [hidden] is over"} {
		if !strings.Contains(written, expected) {
			t.Errorf("%q is not in %s", expected, written)
		}
	}
}
