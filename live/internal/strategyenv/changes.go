package strategyenv

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/strategies"
)

// A logReader follows a database's log, and passes the changes to a changeStream.
type logReader interface {
	confirmPosition(strategies.Position) error
	close()
}

func (e *clientEnv) Changes(slot, table string) (strategies.ChangeStream, error) {
	s := &changeStream{scheduler: &e.scheduler, notifications: make(chan struct{}, 1)}
	err := e.scheduler.yieldWithError(func() (err error) {
		s.reader, err = databaseProducts[e.config.DatabaseKind].openLog(e, e.config.Namespace.qualifyName(slot), table, s)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("opening slot %q: %w", slot, err)
	}
	return s, nil
}

var errStreamClosed = errors.New("the change stream is closed")

// A changeStream buffers the changes that have arrived until the strategy reads them.
type changeStream struct {
	scheduler     *taskScheduler
	reader        logReader
	confirmed     strategies.Position
	isClosed      bool
	notifications chan struct{}

	mu      sync.Mutex
	changes []strategies.Change
	err     error
}

// addChange takes the rows of one committed transaction.
func (s *changeStream) addChange(rows []strategies.Row, end strategies.Position) {
	if len(rows) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changes = append(s.changes, strategies.Change{Rows: rows, End: end})
	poll.Notify(s.notifications)
}

// setError fails the reads that follow those of the buffered changes.
func (s *changeStream) setError(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
	}
	poll.Notify(s.notifications)
}

func (s *changeStream) getError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *changeStream) Read(timeout time.Duration) ([]strategies.Change, error) {
	s.scheduler.yield(func() {
		if s.getError() == nil {
			receiveNotification(s.notifications, timeout)
		}
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.notifications: // it announces the changes that this call returns
	default:
	}
	if len(s.changes) == 0 || s.isClosed {
		return nil, s.err
	}
	count := min(len(s.changes), limits.Changes)
	changes := s.changes[:count:count]
	s.changes = s.changes[count:]
	if len(s.changes) > 0 {
		poll.Notify(s.notifications)
	}
	return changes, nil
}

func (s *changeStream) Confirm(position strategies.Position) error {
	if err := s.getError(); err != nil || position <= s.confirmed {
		return err
	}
	s.confirmed = position
	err := s.reader.confirmPosition(position)
	if err != nil {
		s.setError(err)
	}
	return err
}

func (s *changeStream) Close() {
	if !s.isClosed {
		s.isClosed = true
		s.setError(errStreamClosed)
		s.reader.close()
	}
}
