//go:build servers

package service_test

import (
	"strings"
	"testing"
	"time"

	"github.com/commitgap/commitgap/live/internal/deployment"
	"github.com/commitgap/commitgap/live/internal/service"
)

func TestStartErrorNamesItsCause(t *testing.T) {
	t.Parallel()
	const fixedFlag, shortTimeout = "-fix=id-cursor", 2 * time.Second
	for name, c := range map[string]struct {
		flag    string
		timeout time.Duration
		edits   []string
		cause   error // if it is typed
		phrases []string
	}{
		"exits":       {`"-${env.SHOP_SECRET}"`, longTimeout, nil, deployment.ErrUnexpectedExit, []string{"app exited", "exit status 2", "not defined: -[hidden]", "no process has connected"}},
		"never ready": {fixedFlag, shortTimeout, []string{"    env:", "    ready: {log: Open}\n    env:"}, service.ErrNotReady, []string{"2s after", `never printed "Open"`, "listening"}},
		"TLS": {fixedFlag, longTimeout, []string{`"${db.url}"`, `"postgres://${db.user}@${db.host}:${db.port}/${db.name}", PGSSLMODE: require`},
			deployment.ErrUnexpectedExit, []string{"app exited", "if it requires TLS"}},
		"migration":  {fixedFlag, longTimeout, []string{"sql: schema.sql", "exec: [sh, -c, 'echo injected failure >&2; exit 3']"}, nil, []string{"migrate[0]", "commitgap.yaml:6", "injected failure"}},
		"refused":    {fixedFlag, longTimeout, []string{"path: /orders", "path: /order"}, nil, []string{"failed with no fault", "POST /order to app", "HTTP 404"}},
		"bypass":     {fixedFlag + ", -bypass-proxy", longTimeout, nil, service.ErrProxyBypassed, nil},
		"bad query":  {fixedFlag, longTimeout, []string{"FROM orders", "FROM odrers"}, nil, []string{"committed (", `"odrers" does not exist`}},
		"bad column": {fixedFlag, longTimeout, []string{"${row.id}", "${row.key}"}, nil, []string{"${row.key} has no value", "only row.id"}},
		"no row":     {fixedFlag, shortTimeout, []string{"WHERE note", "WHERE customer"}, service.ErrNoRow, []string{"did commit something"}},
		"no match":   {fixedFlag, shortTimeout, []string{"/orderId", "/order"}, nil, []string{`had "1" at /order`, `value {"orderId":1}`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := loadShop(t, c.flag, c.timeout, c.edits...).CheckService(t.Context())
			if c.cause != nil {
				checkErrorIs(t, err, c.cause)
			}
			checkErrorContains(t, err, c.phrases...)
			if err != nil && strings.Contains(err.Error(), "open-sesame") {
				t.Errorf("the secret is in %v", err)
			}
		})
	}
}

func TestServiceThatDropsItsRowsIsNotJudged(t *testing.T) {
	t.Parallel()
	_, err := loadShop(t, "-fix=id-cursor, -truncate", longTimeout).runScenario(t, "{name: crash, workload: {operations: 1}, faults: [{do: kill, before: db.commit}]}")
	checkErrorIs(t, err, service.ErrCanaryDeleted)
	checkErrorContains(t, err, "the end of the log of app")
}

func TestServiceThatCrashesInALoopIsNotJudged(t *testing.T) {
	t.Parallel()
	s := loadShop(t, "-fix=id-cursor, -crash=1500ms", longTimeout)
	var err error
	for deadline := time.Now().Add(time.Minute); err == nil && time.Now().Before(deadline); {
		_, err = s.runScenario(t, "{name: plain, workload: {operations: 4}}")
	}
	checkErrorContains(t, err, "with no fault active", "injected crash")
}
