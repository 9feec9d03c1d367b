package search

import (
	"fmt"
	"hash/crc32"
	"sync/atomic"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/planner"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
)

// A rootSite is a site of a run with no faults. Shards divide the work by these.
type rootSite struct {
	faults.Site
	name           string       // includes the name of a service's operation
	isOwned        bool         // by this shard
	remainingCount atomic.Int64 // its planned runs that have not been made, at every level so far
	unfiredCount   atomic.Int64 // its first faults that never fired
}

// addSiteCoverage lists the tried and untried sites, and returns how many have runs that were never made.
//
// Reads, writes and repeated steps vary from run to run on real servers, so one whose fault never fired is only listed.
// The first commit or send of an operation must have been faulted for a pass.
func (e *explorer) addSiteCoverage(result *models.Result) (remainingCount int) {
	evidence := &result.Searches[0]
	listsSites := e.Shard.Of > 0 && e.factory.World() == models.Live
	for _, site := range e.sites {
		if listsSites {
			evidence.Sites = append(evidence.Sites, site.name)
		}
		switch {
		case !site.isOwned:
			continue
		case site.remainingCount.Load() > 0:
			remainingCount++
		case site.unfiredCount.Load() == 0:
			evidence.SitesTried++
			if listsSites {
				evidence.Tried = append(evidence.Tried, site.name)
			}
			continue
		case planner.IsCommitOrSend(site.Site) && site.Nth == 1:
			runner.AddIncompleteReasons(result, fmt.Sprintf("a fault %s never fired in %d attempts", site.name, runner.MaxAttempts))
		}
		evidence.Untried = append(evidence.Untried, site.name)
	}
	return remainingCount
}

// ownsSite reports whether a site is this shard's. On real servers each shard discovers its own list of sites, so the
// name decides and not the index.
func (e *explorer) ownsSite(index int, name string) bool {
	if e.factory.World() == models.Live {
		index = int(crc32.ChecksumIEEE([]byte(name)) >> 1)
	}
	return e.Owns(index)
}
