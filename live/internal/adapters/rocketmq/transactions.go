package rocketmq

import (
	"context"
	"time"

	"github.com/commitgap/commitgap/live/internal/poll"
)

// The broker's transaction check scans halfTopic periodically, and sends a check-back for each undecided half message.
const (
	halfTopic   = "RMQ_SYS_TRANS_HALF_TOPIC"
	checkGroup  = "CID_RMQ_SYS_TRANS"          // its offset in halfTopic is the position of the scan
	parkedTopic = "TRANS_CHECK_MAX_TIME_TOPIC" // created when the first message exceeds transactionCheckMax
)

const (
	// unlimitedChecks is transactionCheckMax for a service. With a short check interval, the default would run out
	// during one restart, as it never does in production.
	unlimitedChecks = 1 << 30
	parkTimeout     = 5 * time.Second
)

func (s *session) updateConfig(ctx context.Context, settings map[string]string) error {
	return withConnection(ctx, s.endpoint.Address, func(conn *Conn) error { return conn.UpdateConfig(ctx, settings) })
}

func (s *session) applyTimers(ctx context.Context) error {
	formatMillis := func(d time.Duration) string { return formatInt(max(d.Milliseconds(), 1)) }
	timers := s.config.Timers
	return s.updateConfig(ctx, map[string]string{
		"transactionTimeOut": formatMillis(timers.CheckAge()), "transactionCheckInterval": formatMillis(time.Duration(timers.Check)),
		"transactionCheckMax": formatInt(timers.Checks),
	})
}

// ResolvePending lowers transactionCheckMax to 1 until no half message is pending, or for parkTimeout.
func (s *session) ResolvePending(ctx context.Context) error {
	isLowered := false
	// An error counts as a pending message, which the caller's next Sync reports.
	_, _ = poll.UntilTimeout(ctx, 50*time.Millisecond, parkTimeout, func() (bool, error) {
		isLowered = isLowered || s.updateConfig(ctx, map[string]string{"transactionCheckMax": "1"}) == nil
		hasPending, err := s.hasPendingHalfMessage(ctx)
		return !hasPending && err == nil, nil
	})
	return s.applyTimers(ctx)
}

// hasPendingHalfMessage reports whether the transaction check has a half message left to scan. The check stores a new
// copy of an undecided message, which is visible only later, so false takes two equal readings, one check interval apart.
func (s *session) hasPendingHalfMessage(ctx context.Context) (bool, error) {
	s.checkMu.Lock()
	defer s.checkMu.Unlock()
	stableDuration := min(time.Duration(s.config.Timers.Check), time.Second) + 10*time.Millisecond
	for {
		conn, err := s.getPollingConn(ctx)
		if err != nil {
			return false, err
		}
		offset, err := conn.GetConsumerOffset(ctx, checkGroup, halfTopic, 0)
		if err != nil {
			return false, err
		}
		end, err := conn.GetMaxOffset(ctx, halfTopic, 0)
		if err != nil || offset < end {
			s.caughtUpOffset = -1
			return true, err
		}
		if end != s.caughtUpOffset {
			s.caughtUpOffset, s.caughtUpSince = end, time.Now()
		}
		remaining := stableDuration - time.Since(s.caughtUpSince)
		if remaining <= 0 {
			return false, nil
		}
		if err := poll.Sleep(ctx, remaining); err != nil {
			return false, err
		}
	}
}
