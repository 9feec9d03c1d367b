// Package merge combines results, and the shards of a result.
package merge

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
)

// Results concatenates results, after joining the shards of each plan into the equivalent unsharded result. A missing,
// repeated or mismatched shard, or an untested injection point, makes the result Incomplete. The arguments are not
// modified.
func Results(results ...*models.Result) (*models.Result, error) {
	if len(results) == 0 {
		return nil, errors.New("no result to merge")
	}
	var sets [][]*models.Result
	setIndexByPlan := map[string]int{}
	for _, r := range results {
		if r.Shard == nil {
			sets = append(sets, []*models.Result{r})
			continue
		}
		if err := r.Shard.Validate(); err != nil {
			return nil, err
		}
		if _, exists := setIndexByPlan[r.Shard.Plan]; !exists {
			setIndexByPlan[r.Shard.Plan] = len(sets)
			sets = append(sets, nil)
		}
		sets[setIndexByPlan[r.Shard.Plan]] = append(sets[setIndexByPlan[r.Shard.Plan]], r)
	}

	merged := &models.Result{Seed: results[0].Seed}
	for _, set := range sets {
		r := set[0]
		if r.Shard != nil {
			r = joinShards(set, len(setIndexByPlan) > 1)
		}
		mergeMetadata(merged, r)
		merged.Unchecked = appendUnique(merged.Unchecked, r.Unchecked...)
		for _, s := range r.Searches {
			// Format 1 permits a saved merge that passed with injection points neither tested nor listed in Untried.
			if r.Incomplete == "" && s.SitesTried+len(s.Untried) < s.SitesKnown {
				markUntriedSites(merged, &s)
			}
		}
		merged.Searches = append(merged.Searches, r.Searches...)
		merged.Cases = append(merged.Cases, r.Cases...)
	}
	merged.Finalize()
	return merged, nil
}

// mergeMetadata merges every field of other into r, except Searches, Cases and Unchecked.
func mergeMetadata(r *models.Result, other *models.Result) {
	r.Command = appendUniqueText(r.Command, other.Command, ", ")
	r.Version = appendUniqueText(r.Version, other.Version, ", ")
	r.Incomplete = appendUniqueText(r.Incomplete, other.Incomplete, "; ")
	if c := other.Comparison; r.Comparison == nil || c != nil && c.Load != nil && r.Comparison.Load == nil {
		r.Comparison = c // a comparison on real servers includes the simulated results
	}
	if r.Seed != other.Seed {
		r.Seed = 0
	}
	r.Stats.Add(other.Stats)
	for server, version := range other.Servers {
		if r.Servers == nil {
			r.Servers = map[string]string{}
		}
		r.Servers[server] = appendUniqueText(r.Servers[server], version, "; ")
	}
}

// appendUniqueText appends item to the separator-delimited list, unless list contains it.
func appendUniqueText(list, item, separator string) string {
	if list == "" || item == "" || strings.Contains(separator+list+separator, separator+item+separator) {
		return cmp.Or(list, item)
	}
	return list + separator + item
}

// joinShards merges the shards of one plan. hasMultiplePlans says that shards of another plan were given too.
func joinShards(shards []*models.Result, hasMultiplePlans bool) *models.Result {
	slices.SortStableFunc(shards, func(a, b *models.Result) int { return a.Shard.Index - b.Shard.Index })
	first := shards[0]
	joined := &models.Result{Seed: first.Seed, Unchecked: slices.Clone(first.Unchecked)}
	var included []*models.Result
	present := make([]bool, first.Shard.Of+1)
	for _, r := range shards {
		switch s := r.Shard; {
		case s.Of != first.Shard.Of || r.Command != first.Command || r.Version != first.Version || r.Seed != first.Seed:
			markIncomplete(joined, "shard %d/%d does not match shard %d/%d in its count, command, version or seed", s.Index, s.Of, first.Shard.Index, first.Shard.Of)
			included = append(included, r) // its findings are still valid
		case present[s.Index]:
			markIncomplete(joined, "shard %d/%d was given more than once", s.Index, s.Of)
		default:
			present[s.Index] = true
			included = append(included, r)
		}
	}
	var missing []string
	for i := 1; i < len(present); i++ {
		if !present[i] {
			missing = append(missing, fmt.Sprintf("%d/%d", i, first.Shard.Of))
		}
	}
	if len(missing) > 0 {
		markIncomplete(joined, "%s missing from plan %.12s: %s", format.Count(len(missing), "shard"), first.Shard.Plan, strings.Join(missing[:min(len(missing), 10)], ", "))
		if hasMultiplePlans {
			markIncomplete(joined, "the shards given belong to different plans")
		}
	}
	for _, r := range included {
		mergeMetadata(joined, r)
		joined.Unchecked = slices.DeleteFunc(joined.Unchecked, func(sentence string) bool { return !slices.Contains(r.Unchecked, sentence) })
		for _, s := range r.Searches {
			addSearch(joined, s)
		}
	}
	for i := range joined.Searches {
		mergeSites(joined, &joined.Searches[i], included)
	}
	joined.Cases = joinCases(joined, included)
	return joined
}

func markIncomplete(r *models.Result, format string, args ...any) {
	r.Incomplete = appendUniqueText(r.Incomplete, fmt.Sprintf(format, args...), "; ")
}

func markUntriedSites(r *models.Result, s *models.Search) {
	markIncomplete(r, "the shards tried only %d of %s of %s", s.SitesTried, format.Count(s.SitesKnown, "injection point"), s.Subject)
}

// mergeSites sets the coverage of total, and marks r incomplete unless the shards tested every discovered site (injection
// point). It uses names if every shard lists them, and otherwise counts, which must then agree.
func mergeSites(r *models.Result, total *models.Search, shards []*models.Result) {
	var discovered, tried []string
	hasNames, countsAgree := true, true
	for _, shard := range shards {
		s := cmp.Or(findSearch(shard, total.Subject, total.World), &models.Search{})
		discovered = appendUnique(discovered, s.Sites...)
		tried = append(tried, s.Tried...)
		hasNames = hasNames && (len(s.Sites) > 0 || s.SitesKnown == 0)
		countsAgree = countsAgree && s.SitesKnown == total.SitesKnown
	}
	total.Sites, total.Tried = nil, nil
	if hasNames && len(discovered) > 0 {
		total.SitesKnown = len(discovered)
		total.Untried = slices.DeleteFunc(discovered, func(site string) bool { return slices.Contains(tried, site) })
		total.SitesTried = total.SitesKnown - len(total.Untried)
	} else if !countsAgree {
		markIncomplete(r, "the shards discovered different numbers of injection points of %s", total.Subject)
	}
	if total.SitesTried < total.SitesKnown {
		markUntriedSites(r, total)
	}
}

// appendUnique appends each of items that list does not contain.
func appendUnique(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func findSearch(r *models.Result, subject string, world models.World) *models.Search {
	for i := range r.Searches {
		if s := &r.Searches[i]; s.Subject == subject && s.World == world {
			return s
		}
	}
	return nil
}

func addSearch(r *models.Result, s models.Search) {
	total := findSearch(r, s.Subject, s.World)
	if total == nil {
		s.Fired, s.Seen, s.Untried = maps.Clone(s.Fired), maps.Clone(s.Seen), slices.Clone(s.Untried)
		r.Searches = append(r.Searches, s)
		return
	}
	if total.RunsPlanned > 0 || s.RunsPlanned > 0 {
		total.RunsPlanned = max(total.RunsPlanned, total.Runs) + max(s.RunsPlanned, s.Runs)
	}
	total.AddRuns(&s)
	total.SitesKnown = max(total.SitesKnown, s.SitesKnown)
	total.SitesTried += s.SitesTried
	total.Untried = append(total.Untried, s.Untried...)
}

// joinCases returns the shards' cases in unsharded order. r.Searches must already be joined.
func joinCases(r *models.Result, shards []*models.Result) []models.Case {
	type subject struct {
		name  string
		world models.World
	}
	type identity struct {
		subject
		grouped   bool
		kind      models.Kind
		cause     string
		operation string
		known     bool
		verdict   models.Verdict
	}
	var cases []models.Case
	indexes := map[identity]int{}
	hasNonPassingCase := map[subject]bool{} // the passing case of such a subject is removed
	for _, shard := range shards {
		for _, c := range shard.Cases {
			shardSearch := findSearch(shard, c.Subject, c.World)
			id := identity{subject: subject{c.Subject, c.World}, verdict: c.Verdict, known: c.Known}
			switch {
			case c.Group != nil:
				group := *c.Group
				c.Group = &group
				id = identity{subject: id.subject, grouped: true, kind: group.Kind, cause: group.Cause, operation: group.Operation, known: c.Known}
			case shardSearch == nil:
				cases = append(cases, c)
				continue
			case c.Verdict == models.Inconclusive && shardSearch.Inconclusive == 0 && shardSearch.FiredCount() == 0 && findSearch(r, c.Subject, c.World).FiredCount() > 0:
				continue // no fault fired in this shard, but some did in another
			}
			hasNonPassingCase[id.subject] = hasNonPassingCase[id.subject] || c.Group != nil || c.Verdict != models.Pass
			index, exists := indexes[id]
			if !exists {
				indexes[id] = len(cases)
				cases = append(cases, c)
			} else if kept := &cases[index]; c.Group != nil {
				runs := kept.Group.Runs + c.Group.Runs
				if c.Group.First < kept.Group.First {
					*kept = c
				}
				kept.Group.Runs = runs
			}
		}
	}
	cases = slices.DeleteFunc(cases, func(c models.Case) bool {
		return c.Group == nil && c.Verdict == models.Pass && hasNonPassingCase[subject{c.Subject, c.World}]
	})
	models.SortCases(cases)
	return cases
}
