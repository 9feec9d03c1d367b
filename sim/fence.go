package sim

import (
	"slices"

	"github.com/commitgap/commitgap/models"
)

// A fence makes the observer wait for all forwarded commits before it records a delivered operation's row as absent.
// Real servers need this because a log reader can be faster than a commit's reply, and the simulator mirrors them.
type fence struct {
	forwardedCount int   // commits forwarded so far
	pending        []int // sequence numbers of the commits without a reply, ascending
	reads          []fencedRead
}

type fencedRead struct {
	op         int32
	lastCommit int // sequence number of the last commit that the read waits for
}

func (o *observer) trackCommit() int {
	o.fence.forwardedCount++
	o.fence.pending = append(o.fence.pending, o.fence.forwardedCount)
	return o.fence.forwardedCount
}

func (o *observer) completeCommit(number int) {
	i := slices.Index(o.fence.pending, number)
	o.fence.pending = slices.Delete(o.fence.pending, i, i+1)
	o.runFencedReads()
}

func (o *observer) runFencedReads() {
	f := &o.fence
	for len(f.reads) > 0 && (len(f.pending) == 0 || f.pending[0] > f.reads[0].lastCommit) {
		op := f.reads[0].op
		f.reads = f.reads[1:]
		if !o.w.db.hasEffect(int(op)) {
			o.w.driver.OnObserved(models.Event{Type: models.Absent, Op: op})
		}
	}
}
