package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// A workerPool lends a worker to each run. It starts and replaces deployments in the background, so a run takes whichever
// is ready first. It is safe for concurrent use.
type workerPool struct {
	shared sharedState
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	mu            sync.Mutex
	limit         int
	count         int // of all workers: starting, idle, lent and retiring
	retiringCount int
	idle          []*worker
	starting      map[*worker]context.CancelFunc
	requests      []*workerRequest // in order of arrival
	lateRuns      []driver.LateRun // of retired workers
	err           error            // of a retired worker's audit
}

// A workerRequest waits for a worker that can serve header.
type workerRequest struct {
	header     *models.History // the run's settings, with no operations or events
	needsClean bool            // no fault may have been injected into the deployment
	worker     *worker
	err        error
	done       chan struct{}
}

func newWorkerPool(shared sharedState, limit int) *workerPool {
	p := &workerPool{shared: shared, limit: limit, starting: map[*worker]context.CancelFunc{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

func (p *workerPool) getLimit() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.limit
}

// acquire returns a worker whose deployment can serve h. Call release after its run.
func (p *workerPool) acquire(ctx context.Context, h *models.History, needsClean bool) (*worker, error) {
	header := &models.History{Processes: slices.Clone(h.Processes), Faults: slices.Clone(h.Faults), Timers: h.Timers, Contract: h.Contract}
	request := &workerRequest{header: header, needsClean: needsClean, done: make(chan struct{})}
	p.update(func() { p.requests = append(p.requests, request) })
	select {
	case <-request.done:
		return request.worker, request.err
	case <-ctx.Done():
	}
	p.update(func() {
		p.requests = slices.DeleteFunc(p.requests, func(other *workerRequest) bool { return other == request })
		if request.worker != nil {
			p.idle = append(p.idle, request.worker)
		}
	})
	return nil, ctx.Err()
}

func (p *workerPool) release(w *worker) { p.update(func() { p.idle = append(p.idle, w) }) }

// update calls change with the mutex held, and then serves the requests that it can.
func (p *workerPool) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if p.ctx.Err() != nil {
		return
	}
	for p.count-p.retiringCount > p.limit && len(p.idle) > 0 {
		p.retire(p.takeIdle(0))
	}
	if p.count > p.limit {
		return
	}
	unclaimedStarts := len(p.starting)
	p.requests = slices.DeleteFunc(p.requests, func(request *workerRequest) bool {
		if request.worker = p.takeSuitable(request); request.worker != nil {
			close(request.done)
			return true
		}
		switch {
		case unclaimedStarts > 0:
			unclaimedStarts--
		case !p.shared.evidence.isFileVerified() && len(p.starting) > 0: // no other starts until the file is verified
		case len(p.idle) > 0 && (p.count == p.limit || p.idle[0].needsDeployment()):
			p.start(p.takeIdle(0), request.header)
		case p.count < p.limit:
			p.addWorker(request.header)
		}
		return false
	})
}

func (p *workerPool) takeIdle(index int) *worker {
	w := p.idle[index]
	p.idle = slices.Delete(p.idle, index, index+1)
	return w
}

// takeSuitable prefers a deployment that has had a fault, which leaves the clean ones for confirming findings. It moves
// the workers that need a new deployment to the front of p.idle.
func (p *workerPool) takeSuitable(request *workerRequest) *worker {
	rank := func(w *worker) int {
		switch {
		case w.needsDeployment():
			return 0
		case w.active.faultInjected:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(p.idle, func(a, b *worker) int { return rank(a) - rank(b) })
	index := slices.IndexFunc(p.idle, func(w *worker) bool {
		return w.canServe(request.header) && (!request.needsClean || !w.active.faultInjected)
	})
	if index < 0 {
		return nil
	}
	return p.takeIdle(index)
}

func (p *workerPool) addWorker(header *models.History) {
	p.count++
	p.start(&worker{shared: p.shared}, header)
}

// start gives a worker a new deployment in the background.
func (p *workerPool) start(w *worker, header *models.History) {
	ctx, cancel := context.WithCancel(p.ctx)
	w.isFirst = !p.shared.evidence.isFileVerified() && len(p.starting) == 0
	p.starting[w] = cancel
	p.tasks.Go(func() {
		defer cancel()
		auditErr := w.retireDeployment(p.ctx)
		err := w.prepareRun(ctx, header)
		if err != nil {
			err = w.abort(ctx, err)
		}
		isFatal := err != nil && ctx.Err() == nil && !p.fallBackToOneWorker(err)
		p.update(func() {
			delete(p.starting, w)
			p.idle = append(p.idle, w)
			p.err = cmp.Or(p.err, auditErr)
			if isFatal || !p.shared.evidence.isFileVerified() && w.isFirst { // the others would wait for the verification forever
				p.cancelStarts()
			}
			if isFatal {
				p.failRequests(err)
			}
		})
	})
}

func (p *workerPool) cancelStarts() {
	for _, cancel := range p.starting {
		cancel()
	}
}

func (p *workerPool) failRequests(err error) {
	for _, request := range p.requests {
		request.err = err
		close(request.done)
	}
	p.requests = nil
}

// retire ends a worker in the background.
func (p *workerPool) retire(w *worker) {
	p.retiringCount++
	p.tasks.Go(func() {
		err := w.retireDeployment(p.ctx)
		p.update(func() {
			p.count--
			p.retiringCount--
			p.lateRuns = append(p.lateRuns, w.lateRuns...)
			p.err = cmp.Or(p.err, err)
		})
	})
}

// fill starts workers up to the limit, ahead of the requests for them.
func (p *workerPool) fill(header *models.History) {
	p.update(func() {
		for p.count < p.limit {
			p.addWorker(header)
		}
	})
}

// lowerLimit reports the new limit with its reason, unless the limit is that low already.
func (p *workerPool) lowerLimit(limit int, reason string) {
	p.update(func() {
		if limit < p.limit {
			p.limit = limit
			p.shared.reportWorkerCount(limit, reason)
			for w, cancel := range p.starting {
				if !w.isFirst {
					cancel()
				}
			}
		}
	})
}

// fallBackToOneWorker reports whether err may be the effect of another copy of the service, such as a port that both
// bind. The work is then worth repeating alone.
func (p *workerPool) fallBackToOneWorker(err error) bool {
	p.mu.Lock()
	hasOtherCopies := p.count > 1
	p.mu.Unlock()
	if !hasOtherCopies || !p.shared.evidence.isFileVerified() || errors.As(err, new(*scenarios.InputError)) {
		return false
	}
	firstLine, _, _ := strings.Cut(err.Error(), "\n")
	p.lowerLimit(1, "it failed beside another copy of itself, as when both use one port or file: "+firstLine)
	return true
}

// drain cancels the starts that no run needs, and returns every worker. No run may be in progress.
func (p *workerPool) drain() []*worker {
	p.update(p.cancelStarts)
	p.tasks.Wait()
	return p.idle
}

// close ends every deployment. The servers are reset for reuse, or discarded if ctx has ended.
func (p *workerPool) close(ctx context.Context) {
	p.cancel()
	var closing sync.WaitGroup
	for _, w := range p.drain() {
		closing.Go(func() { w.closeDeployment(ctx) })
	}
	closing.Wait()
}
