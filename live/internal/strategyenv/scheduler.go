package strategyenv

import (
	"sync"
	"time"

	"github.com/commitgap/commitgap/live/internal/poll"
)

// A taskScheduler is a cooperative FIFO scheduler: one task of a process runs at a time, until it yields or returns.
type taskScheduler struct {
	mu        sync.Mutex
	isRunning bool
	runQueue  []chan struct{}

	yieldHooks []func() // called once, when the running task yields or returns; only that task accesses them
}

// enqueue returns a channel that is closed when the caller may run.
func (s *taskScheduler) enqueue() <-chan struct{} {
	scheduled := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isRunning {
		s.runQueue = append(s.runQueue, scheduled)
	} else {
		s.isRunning = true
		close(scheduled)
	}
	return scheduled
}

func (s *taskScheduler) scheduleNext() {
	for _, hook := range s.yieldHooks {
		hook()
	}
	s.yieldHooks = s.yieldHooks[:0]
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isRunning = len(s.runQueue) > 0
	if s.isRunning {
		close(s.runQueue[0])
		s.runQueue = s.runQueue[1:]
	}
}

// startTask does not schedule another task after a panic, so that none runs while the process exits.
func (s *taskScheduler) startTask(task func()) {
	scheduled := s.enqueue()
	go func() {
		<-scheduled
		task()
		s.scheduleNext()
	}()
}

// yield lets other tasks run during blockingCall.
func (s *taskScheduler) yield(blockingCall func()) {
	s.scheduleNext()
	blockingCall()
	<-s.enqueue()
}

func (s *taskScheduler) yieldWithError(blockingCall func() error) (err error) {
	s.yield(func() { err = blockingCall() })
	return err
}

// A signal holds at most one notification.
type signal struct {
	scheduler     *taskScheduler
	notifications chan struct{}
}

func (s signal) Notify() { poll.Notify(s.notifications) }

func (s signal) Wait(timeout time.Duration) (isNotified bool) {
	s.scheduler.yield(func() { isNotified = receiveNotification(s.notifications, timeout) })
	return isNotified
}

// receiveNotification prefers a pending notification to an expired timeout.
func receiveNotification(notifications chan struct{}, timeout time.Duration) bool {
	select {
	case <-notifications:
		return true
	default:
	}
	select {
	case <-notifications:
		return true
	case <-time.After(timeout):
		return false
	}
}
