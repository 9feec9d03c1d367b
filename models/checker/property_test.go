package checker_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/models/internal/historytest"
	"github.com/commitgap/commitgap/models/spec"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and overrides these.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "300")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// interleave shuffles sequences together, keeping the order within each.
func interleave(t *rapid.T, sequences [][]string) (merged []string) {
	for {
		if sequences = slices.DeleteFunc(sequences, func(s []string) bool { return len(s) == 0 }); len(sequences) == 0 {
			return merged
		}
		i := rapid.IntRange(0, len(sequences)-1).Draw(t, "next")
		merged = append(merged, sequences[i][0])
		sequences[i] = sequences[i][1:]
	}
}

// drawValidWorkload draws operations that satisfy StrictContract: on each key they commit and are delivered
// sequentially, while responses are late or absent and the observer lags.
func drawValidWorkload(t *rapid.T, keys int) (operations, events []string) {
	versioned := rapid.Bool().Draw(t, "versioned")
	byKey := make([][]string, keys)
	var lateEvents []string
	for op := 1; op <= rapid.IntRange(1, 8).Draw(t, "operations"); op++ {
		key, messages := rapid.IntRange(1, keys).Draw(t, "key"), rapid.IntRange(0, 3).Draw(t, "messages")
		operations = append(operations, fmt.Sprintf("%s%d.%d", rapid.SampledFrom([]string{"k", "t"}).Draw(t, "topics"), key, messages))
		sameKey := []string{fmt.Sprint("i", op)}
		if op > 1 && rapid.IntRange(0, 3).Draw(t, "aborts") == 3 {
			byKey[key-1] = append(byKey[key-1], sameKey[0], fmt.Sprint(rapid.SampledFrom([]string{"no", "lost"}).Draw(t, "outcome"), op))
			continue
		}
		commit := fmt.Sprint("c", op)
		if versioned {
			commit += fmt.Sprint("v", op)
		}
		threads := [][]string{{commit}, {fmt.Sprint(rapid.SampledFrom([]string{"ok", "lost", "in"}).Draw(t, "outcome"), op)}}
		if late := rapid.IntRange(0, 3).Draw(t, "late"); late < 2 {
			lateEvents = append(lateEvents, threads[late]...)
			threads[late] = nil
		}
		for n := range messages {
			threads = append(threads, []string{fmt.Sprintf("d%d.%d", op, n)})
		}
		byKey[key-1] = slices.Concat(byKey[key-1], sameKey, interleave(t, threads))
	}
	return operations, append(interleave(t, byKey), lateEvents...)
}

// In each entry, A and B are two more operations on a key of the workload, and P is that key's probe.
var injectedAnomalies = map[string]struct {
	workload, recovery string
	expected           models.Kinds
}{
	"none":                       {"iA cAv90 okA dA dA.1", "", 0},
	"lost":                       {"iA cAv90", "", models.KindsOf(models.Lost)},
	"torn":                       {"iA cAv90 dA.1", "", models.KindsOf(models.Torn)},
	"stalled":                    {"iA cAv90 okA", "dA dA.1", models.KindsOf(models.Stalled)},
	"phantom":                    {"iA dA noA", "", models.KindsOf(models.Phantom)},
	"early":                      {"iA dA absentA cAv90 dA.1", "", models.KindsOf(models.Early)},
	"corrupt":                    {"iA cAv90 dA xA.1", "", models.KindsOf(models.Corrupt)},
	"false success":              {"iA okA", "", models.KindsOf(models.FalseAck)},
	"false failure":              {"iA cAv90 noA dA dA.1", "", models.KindsOf(models.FalseAck)},
	"applied twice":              {"iA cAv90 dA dA.1 cAv91 dA", "", models.KindsOf(models.AppliedTwice)},
	"duplicate":                  {"iA cAv90 dA dA.1 dA", "", models.KindsOf(models.Duplicate)},
	"reordered":                  {"iA iB cAv90 cBv91 dA dB dA.1", "", models.KindsOf(models.Reordered)},
	"split":                      {"iA cAv90 okA dA@1/4 dA.1@1/4 iB cBv91 dB@2/4", "", models.KindsOf(models.Reordered)},
	"topic grown":                {"iA cAv90 okA iB cBv91 dB@5/4/8 dA@1/4/8 dA.1@1/4/8", "", 0},
	"reordered with no versions": {"iA cA okA iB cB dB dA dA.1", "", models.KindsOf(models.Reordered)},
}

func TestExactlyTheInjectedAnomalyIsFound(t *testing.T) {
	for name, anomaly := range injectedAnomalies {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			keys := rapid.IntRange(1, 3).Draw(t, "keys")
			operations, events := drawValidWorkload(t, keys)
			key, n := rapid.IntRange(1, keys).Draw(t, "target key"), len(operations)
			numbers := strings.NewReplacer("A", fmt.Sprint(n+1), "B", fmt.Sprint(n+2), "P", fmt.Sprint(n+3))
			h := historytest.Parse(strings.Join(operations, " ")+fmt.Sprintf(" k%d.2 k%[1]d p%[1]d", key),
				strings.Join(events, " ")+numbers.Replace(" "+anomaly.workload+historytest.FirstWait+"iP cPv99 "+anomaly.recovery+" dP end"))
			h.Contract = rapid.SampledFrom([]models.Contract{{}, historytest.StrictContract}).Draw(t, "contract")
			result := new(checker.Checker).Check(h)
			if result.Found != anomaly.expected || len(result.Anomalies) > 1 || (result.Verdict() == models.Pass) != (anomaly.expected&h.Contract.Forbids() == 0) {
				t.Fatalf("%s, with %q and reasons %q", result.Verdict(), historytest.FormatAnomalies(result.Anomalies), result.InvalidReasons)
			}
			if checked, err := spec.CrossCheck(h, &result.CheckResult, time.Minute); !checked || err != nil {
				t.Fatalf("cross-checked: %v, %v", checked, err)
			}
		}))
	}
}

// drawHistory draws operations with random outcomes, interleaved with each other and with the recovery phase. Most are
// fully delivered; otherwise both checkers would trivially reject nearly every key.
func drawHistory(t *rapid.T) *models.History {
	rarely := func(label string) bool { return rapid.IntRange(0, 15).Draw(t, label) == 7 }
	var operations []string
	threads := [][]string{strings.Fields("plan fault0" + historytest.FirstWait + historytest.SecondWait + "wait timeout3")}
	versions := rapid.SampledFrom([][2]int{{0, 0}, {0, 3}, {1, 3}, {1, 50}}).Draw(t, "versions")
	placements := rapid.SampledFrom([][]string{{""}, {"@1/3"}, {"@0/3", "@1/3"}, {"", "@0/1/3", "@1/1/3", "@2/1/3"}}).Draw(t, "placements")
	placement := rapid.SampledFrom(placements)
	for op := range rapid.IntRange(1, 5).Draw(t, "operations") {
		op++
		messages := rapid.IntRange(0, 2).Draw(t, "messages")
		operations = append(operations, fmt.Sprintf("%s%d.%d",
			rapid.SampledFrom([]string{"k", "k", "t", "p", "r"}).Draw(t, "sort"), rapid.IntRange(1, 2).Draw(t, "key"), messages))
		var opEvents [][]string
		add := func(happens bool, format string, args ...any) {
			if happens {
				opEvents = append(opEvents, []string{fmt.Sprintf(format, args...)})
			}
		}
		version := rapid.IntRange(versions[0], versions[1])
		add(!rarely("aborts"), "%s%dv%d", rapid.SampledFrom([]string{"c", "c", "row"}).Draw(t, "seen"), op, version.Draw(t, "version"))
		add(rarely("twice"), "c%dv%d", op, version.Draw(t, "version"))
		outcome := rapid.SampledFrom([]string{"ok", "ok", "lost", "in"}).Draw(t, "outcome")
		if rarely("fails") {
			outcome = "no"
		}
		add(!rarely("unanswered"), "%s%d", outcome, op)
		add(rarely("absent"), "absent%d", op)
		for n := range messages {
			add(!rarely("missing"), "d%d.%d%s", op, n, placement.Draw(t, "placement"))
		}
		add(rarely("again"), "x%d.%d%s", op, rapid.IntRange(0, 2).Draw(t, "message"), placement.Draw(t, "placement"))
		threads = append(threads, append([]string{fmt.Sprint("i", op)}, interleave(t, opEvents)...))
	}
	h := historytest.Parse(strings.Join(operations, " "), strings.Join(interleave(t, threads), " ")+" end")
	h.Contract = rapid.SampledFrom([]models.Contract{{}, historytest.StrictContract, historytest.StrictContract}).Draw(t, "contract")
	return h
}

func TestCheckersAgreeOnRandomHistories(t *testing.T) {
	verdicts := map[models.Verdict]int{}
	rapid.Check(t, func(t *rapid.T) {
		h := drawHistory(t)
		result := new(checker.Checker).Check(h)
		verdicts[result.Verdict()]++
		if checked, err := spec.CrossCheck(h, &result.CheckResult, time.Minute); err != nil || checked != (len(result.InvalidReasons) == 0) {
			t.Fatalf("cross-checked: %v, %v; found %q", checked, err, historytest.FormatAnomalies(result.Anomalies))
		}
		for _, row := range h.Events {
			for n := 0; row.Type == models.SecondRead && n < h.Operations[row.Op-1].Messages; n++ {
				isDelivered := slices.ContainsFunc(h.Events, func(e models.Event) bool {
					return (e.Type == models.Delivered || e.Type == models.Corrupted) && e.Op == row.Op && e.N == int64(n)
				})
				if !isDelivered && result.Verdict() == models.Pass {
					t.Fatalf("verdict = pass, but operation %d is committed and undelivered", row.Op)
				}
			}
		}
		historytest.NewCheckedCase(t, h)
	})
	if verdicts[models.Pass] == 0 || verdicts[models.Fail] == 0 {
		t.Errorf("verdicts = %v, expected both passes and failures", verdicts)
	}
}
