package merge

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
)

// newShardResult returns shard index/of of a search on two subjects. Each element of runs is a cause number, or 0 for a
// pass.
func newShardResult(runs [2][]int, index, of int) *models.Result {
	r := &models.Result{Command: "explore", Version: "v1", Seed: 7, Shard: &models.Shard{Index: index, Of: of, Plan: "plan"}}
	for order, subject := range []string{"outbox", "cdc"} {
		s := models.Search{Subject: subject, World: models.Sim, SitesKnown: len(runs[order]), Fired: map[faults.Kind]int{}, Seen: map[models.Kind]int{}}
		groups := map[int]*models.Group{}
		for i := index - 1; i < len(runs[order]); i += of {
			s.Runs++
			s.SitesTried++
			r.Stats.Runs++
			s.Fired[faults.Kill]++
			cause := runs[order][i]
			if cause == 0 {
				continue
			}
			s.Seen[models.Kind(cause%2)]++
			if groups[cause] == nil {
				groups[cause] = &models.Group{Kind: models.Kind(cause % 2), Cause: fmt.Sprint("site ", cause/2), First: i + 1}
				r.Cases = append(r.Cases, models.Case{Scenario: fmt.Sprint("run ", i), Subject: subject, World: models.Sim, Verdict: models.Fail, Order: order, Group: groups[cause]})
			}
			groups[cause].Runs++
		}
		if s.Runs == 0 {
			r.Cases = append(r.Cases, models.Case{Subject: subject, World: models.Sim, Verdict: models.Inconclusive, Order: order})
		} else if len(groups) == 0 {
			r.Cases = append(r.Cases, models.Case{Subject: subject, World: models.Sim, Verdict: models.Pass, AsExpected: true, Order: order})
		}
		r.Searches = append(r.Searches, s)
	}
	r.Finalize()
	return r
}

func encodeJSON(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func TestShardsMergeToTheUnshardedResult(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		causes := rapid.SliceOfN(rapid.SampledFrom([]int{0, 0, 0, 1, 2, 3}), 1, 12)
		runs, of := [2][]int{causes.Draw(t, "outbox"), causes.Draw(t, "cdc")}, rapid.IntRange(1, 4).Draw(t, "shards")
		var shards []*models.Result
		for i := range of {
			shards = append(shards, newShardResult(runs, i+1, of))
		}
		before, expected := encodeJSON(shards), newShardResult(runs, 1, 1)
		expected.Shard = nil
		actual, err := Results(rapid.Permutation(shards).Draw(t, "order")...)
		if err != nil || encodeJSON(actual) != encodeJSON(expected) || encodeJSON(shards) != before {
			t.Fatalf("got %s, %v\nexpected %s", encodeJSON(actual), err, encodeJSON(expected))
		}
	})
}

func TestInconsistentShardsAreInconclusive(t *testing.T) {
	runs := [2][]int{{0, 0, 0}, {0, 0, 0}}
	one, two, otherPlan, otherVersion := newShardResult(runs, 1, 2), newShardResult(runs, 2, 2), newShardResult(runs, 2, 2), newShardResult(runs, 2, 2)
	otherPlan.Shard.Plan, otherVersion.Version = "other", "v2"
	for expected, shards := range map[string][]*models.Result{
		"1 shard missing from plan plan: 2/2": {one},
		"shard 1/2 was given more than once":  {one, two, one},
		"belong to different plans":           {one, otherPlan},
		"shard 2/2 does not match":            {one, otherVersion},
		"shard 3/3 does not match":            {one, two, newShardResult(runs, 3, 3)},
	} {
		r, err := Results(shards...)
		if err != nil || r.ExitStatus() != 3 || !strings.Contains(r.Incomplete, expected) {
			t.Fatalf("got %+v, %v; expected %q", r, err, expected)
		}
		if again, _ := Results(r); again.Verdict != models.Inconclusive {
			t.Errorf("%s: merged again, it is a %s", expected, again.Verdict)
		}
	}
	if _, err := Results(); err == nil {
		t.Error("nothing merged without an error")
	}
}

func TestMergeSortsShardsAndConcatenatesResults(t *testing.T) {
	run := func(world models.World, shard *models.Shard, orders ...int) *models.Result {
		r := &models.Result{Command: "run", Shard: shard}
		for _, order := range orders {
			r.Cases = append(r.Cases, models.Case{Scenario: fmt.Sprint(world, order), Subject: "outbox", World: world, Verdict: models.Pass, AsExpected: true, Order: order})
		}
		return r
	}
	r, err := Results(run(models.Sim, &models.Shard{Index: 2, Of: 2, Plan: "p"}, 1), run(models.Live, nil, 0, 1), run(models.Sim, &models.Shard{Index: 1, Of: 2, Plan: "p"}, 0, 2))
	if err != nil {
		t.Fatal(err)
	}
	var actual []string
	for _, c := range r.Cases {
		actual = append(actual, c.Scenario)
	}
	if !slices.Equal(actual, []string{"sim 0", "sim 1", "sim 2", "live 0", "live 1"}) || r.Verdict != models.Pass {
		t.Errorf("%s, with %q", r.Verdict, actual)
	}
}

func mergeOrFail(t *testing.T, results ...*models.Result) *models.Result {
	t.Helper()
	merged, err := Results(results...)
	if err != nil {
		t.Fatal(err)
	}
	return merged
}

// newServiceShard returns shard index of 2 of an explore on real servers, which passes unless it has findings.
func newServiceShard(index int, s models.Search, findings ...models.Case) *models.Result {
	s.Subject, s.World, s.Fired = "orders", models.Live, map[faults.Kind]int{faults.Kill: 1}
	r := &models.Result{Command: "explore", Shard: &models.Shard{Index: index, Of: 2, Plan: "plan"}, Searches: []models.Search{s}, Cases: findings}
	if len(findings) == 0 {
		r.Cases = []models.Case{{Subject: "orders", World: models.Live, Verdict: models.Pass, AsExpected: true}}
	}
	return r
}

func TestMergeSeparatesFindingsByKnownAndOperation(t *testing.T) {
	newFinding := func(first int, operation string, known bool) models.Case {
		group := &models.Group{Kind: models.Lost, Cause: "a fault after db.commit of app", Runs: 1, First: first, Operation: operation}
		return models.Case{Subject: "orders", World: models.Live, Verdict: models.Fail, Known: known, Group: group}
	}
	for name, test := range map[string]struct {
		earlier, later        models.Case
		caseCount, exitStatus int
	}{
		"known, then new": {newFinding(1, "place", true), newFinding(2, "place", false), 2, 1},
		"new, then known": {newFinding(1, "place", false), newFinding(2, "place", true), 2, 1},
		"two operations":  {newFinding(1, "place", false), newFinding(2, "cancel", false), 2, 1},
		"both known":      {newFinding(1, "place", true), newFinding(2, "place", true), 1, 0},
	} {
		r := mergeOrFail(t, newServiceShard(1, models.Search{}, test.earlier), newServiceShard(2, models.Search{}, test.later))
		if len(r.Cases) != test.caseCount || r.ExitStatus() != test.exitStatus {
			t.Errorf("%s: %d cases and exit status %d, expected %d and %d", name, len(r.Cases), r.ExitStatus(), test.caseCount, test.exitStatus)
		}
	}
}

func TestMergeRequiresEveryInjectionPoint(t *testing.T) {
	named := func(sites, tried string) models.Search {
		s := models.Search{Sites: strings.Fields(sites), Tried: strings.Fields(tried)}
		s.SitesKnown, s.SitesTried = len(s.Sites), len(s.Tried)
		return s
	}
	counted := func(tried, known int) models.Search { return models.Search{SitesTried: tried, SitesKnown: known} }
	for name, test := range map[string]struct {
		first, second models.Search
		verdict       models.Verdict
		coverage      string
	}{
		"same sites":                  {named("a b", "a"), named("b a", "b"), models.Pass, "2/2 []"},
		"extra site, tried":           {named("a b c", "a c"), named("a b", "b"), models.Pass, "3/3 []"},
		"extra site, not by owner":    {named("a b c", "a"), named("a b", "b"), models.Inconclusive, "2/3 [c]"},
		"equal counts, other sites":   {named("a c", "a"), named("a b", "b"), models.Inconclusive, "2/3 [c]"},
		"counts only, all tried":      {counted(17, 34), counted(17, 34), models.Pass, "34/34 []"},
		"counts only, too few":        {counted(16, 34), counted(16, 34), models.Inconclusive, "32/34 []"},
		"counts only, that disagree":  {counted(17, 34), counted(17, 33), models.Inconclusive, "34/34 []"},
		"names in only one, disagree": {named("a", "a"), counted(1, 2), models.Inconclusive, "2/2 []"},
	} {
		r := mergeOrFail(t, newServiceShard(1, test.first), newServiceShard(2, test.second))
		s := r.Searches[0]
		coverage := fmt.Sprintf("%d/%d %v", s.SitesTried, s.SitesKnown, s.Untried)
		if r.Verdict != test.verdict || coverage != test.coverage || len(s.Sites)+len(s.Tried) > 0 {
			t.Errorf("%s: %s with %s (%q), expected %s with %s", name, r.Verdict, coverage, r.Incomplete, test.verdict, test.coverage)
		}
	}
	savedMerge := newServiceShard(1, counted(32, 34))
	savedMerge.Shard = nil
	if r := mergeOrFail(t, savedMerge); r.Verdict != models.Inconclusive {
		t.Errorf("a saved merge with 32 of 34 sites has the verdict %s", r.Verdict)
	}
}

func TestMergeIntersectsUncheckedOfShardsAndUnitesOthers(t *testing.T) {
	first, second := newServiceShard(1, models.Search{}), newServiceShard(2, models.Search{})
	first.Unchecked, second.Unchecked = []string{"a", "b"}, []string{"b", "c"}
	unrelated := &models.Result{Unchecked: []string{"b", "d"}}
	if actual := mergeOrFail(t, first, second, unrelated).Unchecked; !slices.Equal(actual, []string{"b", "d"}) || first.Unchecked[0] != "a" {
		t.Errorf("Unchecked is %q, and %q in the first shard", actual, first.Unchecked)
	}
}

func TestMain(m *testing.M) {
	// The command line is parsed later, and overrides these.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "300")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}
