package rocketmq

import (
	"context"
	"errors"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/models"
)

// WarmUp implements [adapter.Warmer]. It commits one half message, rolls one back, and leaves one to a check-back.
func (Adapter) WarmUp(ctx context.Context, server *launcher.Server) error {
	const name = "commitgap-warm-up"
	s := newSession(server.Endpoint, adapter.Config{Timers: models.Timers{Check: faults.Duration(50 * time.Millisecond), Checks: 100}})
	defer s.Close()
	conn, err := Dial(ctx, server.Address, func(conn *Conn, request *Frame) {
		if half, _, err := DecodeCheck(request); err == nil {
			_ = conn.EndTransaction(ctx, half, Commit) // after an error, the broker checks again
		}
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := errors.Join(s.applyTimers(ctx), s.CreateTopics(ctx, map[string]int{name: 1}), conn.SendHeartbeat(ctx, name, name)); err != nil {
		return err
	}
	for _, state := range []TransactionState{Commit, Rollback, Unknown} {
		half, err := conn.SendHalf(ctx, name, Message{Topic: name, Body: []byte(name)})
		if err != nil {
			return err
		}
		if err := conn.EndTransaction(ctx, half, state); err != nil {
			return err
		}
	}
	reader, err := s.NewReader(ctx, []string{name})
	if err != nil {
		return err
	}
	deliveredCount := 0
	if err := poll.Until(ctx, 0, func() (bool, error) {
		if err := reader.Read(ctx, func(records []adapter.Record) { deliveredCount += len(records) }); err != nil {
			return false, err
		}
		hasPending, err := s.hasPendingHalfMessage(ctx)
		return !hasPending && deliveredCount >= 2, err
	}); err != nil {
		return err
	}
	return s.Reset(ctx)
}
