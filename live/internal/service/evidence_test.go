//go:build servers

package service_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/commitgap/commitgap/internal/planner"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/internal/search"
	"github.com/commitgap/commitgap/live"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// A verdictCase is a service file and the expected outcome of `run --service`.
type verdictCase struct {
	flags    string   // of the billing service
	edits    []string // pairs of old and new text in its file
	appended string
	// scenario, if set, picks the default scenarios whose names contain it, to keep the test short.
	scenario string
	// expected holds the outcome ("pass", "fail", "inconclusive" or "error") and then phrases of its description.
	expected []string
}

// buildProgram copies a directory of test data, and builds the program in it.
func buildProgram(t *testing.T, source, name string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	requireNoError(t, os.CopyFS(dir, os.DirFS(source)))
	build := exec.Command("go", "build", "-o", filepath.Join(dir, name), ".")
	build.Dir = source
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", source, err, output)
	}
	return dir
}

// runSmokeScenarios does what `run --service` does, and describes the outcome in one text.
func runSmokeScenarios(t *testing.T, path, nameFilter string) string {
	ctx := t.Context()
	file, err := servicefile.Load(path, live.Products())
	if err != nil {
		return "error: " + err.Error()
	}
	factory := newFactory(t, file, time.Minute, 5*time.Second)
	list, err := planner.BuildSmokeScenarios(ctx, factory, scenarios.Scenario{Timers: models.Timers{Deadline: file.Deadline}})
	if err != nil {
		return "error: " + err.Error()
	}
	var jobs []runner.Job
	for _, scenario := range list {
		if strings.Contains(scenario.Name, nameFilter) {
			jobs = append(jobs, runner.Job{Factory: factory, Scenario: scenario})
		}
	}
	result, err := runner.Run(ctx, jobs, runner.Options{Jobs: 1})
	if err != nil {
		return "error: " + err.Error()
	}
	lines := slices.Concat([]string{result.Incomplete}, result.Unchecked)
	for i := range result.Cases {
		c := &result.Cases[i]
		search.MarkKnown(file.Known, c)
		lines = append(lines, fmt.Sprintf("%s: %s [%s] %q", c.Scenario, c.Verdict, c.Broken(), c.InconclusiveReasons))
		for _, finding := range c.Findings {
			lines = append(lines, finding.SuggestedFix)
		}
	}
	return string(result.EffectiveVerdict()) + ": " + strings.Join(lines, "\n")
}

func assertOutcome(t *testing.T, path string, c verdictCase) {
	t.Helper()
	actual := runSmokeScenarios(t, path, c.scenario)
	isMissing := func(phrase string) bool { return !strings.Contains(actual, phrase) }
	if !strings.HasPrefix(actual, c.expected[0]+":") || slices.ContainsFunc(c.expected[1:], isMissing) {
		t.Errorf("expected %q, got %s", c.expected, actual)
	}
}

func TestServiceFilesGetTheRightVerdict(t *testing.T) {
	t.Parallel()
	dir := buildProgram(t, "../../../tests/testdata/verdicts", "orders")
	for name, c := range map[string]verdictCase{
		"baseline":         {expected: []string{"pass", "Message content was not checked", "partitioning were not checked"}},
		"wrapper-relay":    {scenario: "kill-after-db-commit-of-relay", expected: []string{"fail", "[lost]"}},
		"daemon-app":       {scenario: "kill-after-db-commit", expected: []string{"fail", "[lost]"}},
		"second-operation": {scenario: "kill-after-db-commit-in-legacy-order", expected: []string{"fail", "[lost]", "place-order got no fault"}},
		"first-send-only":  {scenario: "kill-before-broker-send-2", expected: []string{"fail", "[lost]", "topic audit"}},
		"known-hides":      {expected: []string{"error", "known-hides.yaml:4", "operation"}},
		"count-query":      {expected: []string{"error", "count-query.yaml:16", "returns a row (count=0) before"}},
		"no-messages":      {scenario: "no-fault", expected: []string{"inconclusive", "sends to the topic orders"}},
		"rollback-404":     {scenario: "no-fault", expected: []string{"inconclusive", "never reached the database", "HTTP 404"}},
		"helper-relay":     {scenario: "no-fault", expected: []string{"inconclusive", "no send of", "could be faulted", "relay is a helper"}},
		"shared-match":     {expected: []string{"error", "shared-match.yaml:21", "does not identify one operation"}},
		"slow-lease":       {scenario: "kill-before-broker-send", expected: []string{"fail", "still in the table outbox", "deadline may be too short"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assertOutcome(t, filepath.Join(dir, name+".yaml"), c)
		})
	}
}

func runBillingCases(t *testing.T, cases map[string]verdictCase) {
	t.Parallel()
	dir := buildProgram(t, servicesDir+"/billing", "billing")
	original, err := os.ReadFile(filepath.Join(dir, "commitgap.yaml"))
	requireNoError(t, err)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text := strings.NewReplacer(append(c.edits, "[./billing]", "[./billing, "+c.flags+"]")...).Replace(string(original))
			path := filepath.Join(dir, name+".yaml")
			requireNoError(t, os.WriteFile(path, []byte(text+c.appended), 0o644))
			assertOutcome(t, path, c)
		})
	}
}

const (
	invoiceMessage    = "      - topic: invoices\n"
	freeOperation     = "  free:\n    like: place-order\n    http: {body: {customer: '${key}', note: '${id}', kind: free}}\n    messages: [{topic: orders}]\n"
	rejectedOperation = "  rejected:\n    like: place-order\n    http: {body: {customer: '${key}', note: '${id}', kind: rejected}}\n    commits: false\n"
)

// The service sends its invoice from memory, so a crash loses it.
func TestWrongServiceFileDoesNotPass(t *testing.T) {
	const flaw, kill = "-invoice-topic=invoices", "kill-after-db-commit"
	runBillingCases(t, map[string]verdictCase{
		"message omitted":      {flags: flaw, scenario: "no-fault", expected: []string{"inconclusive", "topic invoices"}},
		"late message omitted": {flags: flaw + ", -invoice-delay=900ms", scenario: "no-fault", expected: []string{"inconclusive", "topic invoices"}},
		"topic misspelled":     {flags: flaw, appended: "      - topic: invoice\n", expected: []string{"error", "did send to invoices"}},
		"message listed twice": {flags: flaw, appended: "      - topic: orders\n", expected: []string{"error", "does not identify one message"}},
		"one message for two":  {flags: "-invoice-topic=orders", expected: []string{"error", "matches different records"}},
		"only excludes all":    {flags: flaw, appended: invoiceMessage + "        only: {contains: bill}\n", expected: []string{"error", "any only"}},
		"match on a short value": {flags: flaw, appended: invoiceMessage + "        match: {contains: '${row.id}'}\n",
			expected: []string{"error", "does not identify one operation"}},
		"query ignores the id": {flags: flaw, appended: invoiceMessage, edits: []string{"= ${id}", "= ${id} OR id = 1"}, expected: []string{"error", "returns a row"}},
		"query with exists": {flags: flaw, appended: invoiceMessage, expected: []string{"error", "returns a row"},
			edits: []string{"SELECT id, customer FROM orders WHERE note = ${id}", "SELECT EXISTS (SELECT FROM orders WHERE note = ${id})"}},
		"commit called a rollback": {flags: flaw, appended: invoiceMessage + "    commits: false\n" + freeOperation + "    commits: true\n",
			scenario: "no-fault", expected: []string{"inconclusive", "but it committed"}},
		"known for another operation": {flags: flaw, appended: invoiceMessage + freeOperation + "known: [{kind: torn, operation: free}]\n",
			scenario: kill, expected: []string{"fail", "[torn]"}},
	})
}

func TestUnusualCorrectServicePasses(t *testing.T) {
	runBillingCases(t, map[string]verdictCase{
		"batches":         {flags: "-batch", appended: "        match: {contains: '\"orderId\":${row.id}'}\n", expected: []string{"pass"}},
		"duplicates":      {flags: "-duplicate", scenario: "kill", expected: []string{"pass"}},
		"heartbeats":      {flags: "-heartbeat", scenario: "broker-send", expected: []string{"pass", "topic heartbeats were not checked"}},
		"circuit breaker": {flags: "-circuit-breaker", scenario: "kill-after", expected: []string{"pass"}},
		"asynchronous":    {flags: "-async, -poll=400ms", appended: rejectedOperation, scenario: "kill", expected: []string{"pass", "HTTP 202"}},
	})
}

func TestFlawOutsideTheFirstOperationsRunIsFound(t *testing.T) {
	const silentOperation = "  silent:\n    like: place-order\n    http: {body: {customer: '${key}', note: '${id}', kind: silent}}\n"
	runBillingCases(t, map[string]verdictCase{
		"no commit after a fault": {flags: "-stop-on-error", scenario: "drop-after-db-commit", expected: []string{"inconclusive", "did not recover"}},
		"failed send is deleted":  {flags: "-delete-unsent", scenario: "drop-before-broker-send", expected: []string{"fail", "[lost]"}},
		"late second effect":      {flags: "-repeat-delay=1200ms", scenario: "no-fault", expected: []string{"fail", "[applied-twice]"}},
		"late phantom":            {flags: "-phantom-delay=1200ms", appended: rejectedOperation, scenario: "no-fault", expected: []string{"fail", "[phantom]"}},
		"loss with no fault":      {flags: "-poll=50ms", appended: silentOperation, scenario: "no-fault", expected: []string{"fail", "no-fault: fail [lost]"}},
	})
}
