package sim_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/sim"
	"github.com/commitgap/commitgap/strategies"
)

const shortDelay = 100 * time.Millisecond

type (
	env     = strategies.Env
	row     = strategies.Row
	query   = strategies.Query
	message = strategies.Message
)

// runScript runs code in a process's Start, and returns the history and the number of delivered records.
func runScript(t *testing.T, broker strategies.Broker, code func(env)) (h *models.History, delivered int) {
	t.Helper()
	finished := false
	factory, err := sim.NewFactory(strategies.Strategy{
		Name: "script", Broker: broker, Tables: []string{"t"},
		Processes: []strategies.Process{{Name: strategies.App, Start: func(e env) (strategies.Handler, error) {
			// Nothing commits, so the recovery phase restarts the process. The second incarnation skips code.
			if now := e.Now(); now.Sub(now.Truncate(time.Hour)) < 30*time.Millisecond {
				code(e)
				finished = true
			}
			return func(strategies.Op) error { return strategies.ErrAborted }, nil
		}}},
	})
	if err == nil {
		h, err = runner.RunOnce(t.Context(), factory, scenarios.Scenario{Name: "script"})
	}
	if err != nil || !finished {
		t.Fatalf("error %v; finished: %t", err, finished)
	}
	return h, countEvents(h, models.Delivered)
}

func countEvents(h *models.History, kind models.EventType) (n int) {
	for _, e := range h.Events {
		if e.Type == kind {
			n++
		}
	}
	return n
}

// must panics on an error. The simulator reports the panic with its stack trace.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func mustSucceed(err error) { must(0, err) }

func collectSeqs(rows []row) (list []int64) {
	for _, r := range rows {
		list = append(list, r.Seq)
	}
	return list
}

func expectSeqs(t *testing.T, label string, rows []row, expected ...int64) {
	t.Helper()
	if got := collectSeqs(rows); !slices.Equal(got, expected) {
		t.Errorf("%s: got rows %v, expected %v", label, got, expected)
	}
}

func TestSeqIsAssignedBeforeCommit(t *testing.T) {
	runScript(t, strategies.Kafka, func(e env) {
		db, slow := e.DB(), must(e.DB().Begin())
		mustSucceed(slow.Insert("t", row{}))
		mustSucceed(db.Insert("t", row{}))
		expectSeqs(t, "with the first open", must(db.Select("t", query{})), 2)
		expectSeqs(t, "below the horizon", must(db.Select("t", query{ByXid: true, BelowHorizon: true})))
		expectSeqs(t, "own writes", must(slow.Select("t", query{})), 1, 2)
		mustSucceed(slow.Commit())
		expectSeqs(t, "after its commit", must(db.Select("t", query{ByXid: true, BelowHorizon: true})), 1, 2)
		expectSeqs(t, "past a cursor", must(db.Select("t", query{AfterSeq: 1})), 2)
	})
}

func TestInsertWaitsForConflictingInsert(t *testing.T) {
	for _, commit := range []bool{true, false} {
		runScript(t, strategies.Kafka, func(e env) {
			first := must(e.DB().Begin())
			mustSucceed(first.Insert("t", row{ID: "x"}))
			e.Go(func() {
				e.Sleep(shortDelay)
				if commit {
					mustSucceed(first.Commit())
				}
				first.Rollback()
			})
			startTime := e.Now()
			err := e.DB().Insert("t", row{ID: "x"})
			if waited := e.Now().Sub(startTime); waited < shortDelay || errors.Is(err, strategies.ErrDuplicate) != commit {
				t.Errorf("conflicting insert commits: %t; got %v after %s", commit, err, waited)
			}
		})
	}
}

func TestRowLocks(t *testing.T) {
	runScript(t, strategies.Kafka, func(e env) {
		db := e.DB()
		mustSucceed(db.Insert("t", row{State: "new"}))
		mustSucceed(db.Insert("t", row{State: "new"}))
		holder := must(db.Begin())
		expectSeqs(t, "locking", must(holder.Select("t", query{Lock: true, Limit: 1})), 1)
		expectSeqs(t, "skipping", must(db.Select("t", query{SkipLocked: true})), 2)
		must(holder.Update("t", query{Seqs: []int64{1}}, strategies.Set{State: "taken"}))
		expectSeqs(t, "before the update commits", must(db.Select("t", query{State: "new"})), 1, 2)
		e.Go(func() {
			e.Sleep(shortDelay)
			mustSucceed(holder.Commit())
		})
		// The delete waits for the first row's lock, re-evaluates the query and skips the row.
		if n := must(db.Delete("t", query{State: "new"})); n != 1 {
			t.Errorf("deleted %d rows", n)
		}
		expectSeqs(t, "remaining rows", must(db.Select("t", query{State: "taken"})), 1)
	})
}

func TestDeadlockAbortsOneTransaction(t *testing.T) {
	runScript(t, strategies.Kafka, func(e env) {
		a, b := must(e.DB().Begin()), must(e.DB().Begin())
		mustSucceed(a.Insert("t", row{ID: "a"}))
		mustSucceed(b.Insert("t", row{ID: "b"}))
		e.Go(func() {
			mustSucceed(a.Insert("t", row{ID: "b"}))
			mustSucceed(a.Commit())
		})
		e.Sleep(shortDelay)
		if err := b.Insert("t", row{ID: "a"}); !errors.Is(err, strategies.ErrAborted) {
			t.Errorf("Insert returned %v", err)
		}
		if err := b.Commit(); !errors.Is(err, strategies.ErrAborted) {
			t.Errorf("Commit returned %v", err)
		}
		e.Sleep(shortDelay)
		expectSeqs(t, "rows of the surviving transaction", must(e.DB().Select("t", query{})), 1, 3)
	})
}

func TestReplicationSlots(t *testing.T) {
	runScript(t, strategies.Kafka, func(e env) {
		db := e.DB()
		mustSucceed(db.Insert("t", row{})) // precedes the slot, so it is never streamed
		stream := must(e.Changes("s", "t"))
		if _, err := e.Changes("s", "t"); err == nil {
			t.Error("two streams have one slot")
		}
		late, rolledBack := must(db.Begin()), must(db.Begin())
		mustSucceed(late.Insert("t", row{}))
		mustSucceed(rolledBack.Insert("t", row{}))
		rolledBack.Rollback()
		mustSucceed(db.Insert("t", row{}))
		mustSucceed(late.Commit())
		changes := must(stream.Read(shortDelay))
		expectSeqs(t, "in commit order", append(changes[0].Rows, changes[1].Rows...), 4, 2)
		mustSucceed(stream.Confirm(changes[0].End))
		e.Sleep(shortDelay)
		stream.Close()
		expectSeqs(t, "from the confirmed position", must(must(e.Changes("s", "t")).Read(shortDelay))[0].Rows, 2)
	})
}

func TestKafkaTransactions(t *testing.T) {
	for name, c := range map[string]struct {
		beforeCommit func(env)
		delivered    int
	}{
		"commits":   {func(env) {}, 2},
		"is fenced": {func(e env) { must(e.TxProducer("id")) }, 1},
		"times out": {func(e env) { e.Sleep(2 * time.Second) }, 1},
	} {
		h, delivered := runScript(t, strategies.Kafka, func(e env) {
			producer := must(e.TxProducer("id"))
			mustSucceed(producer.Send(message{}).Wait())
			mustSucceed(e.Producer().Send(message{}).Wait())
			e.Sleep(shortDelay)
			c.beforeCommit(e)
			if err := producer.Commit(); (err == nil) != (c.delivered == 2) {
				t.Errorf("%s: Commit returned %v", name, err)
			}
		})
		first := slices.IndexFunc(h.Events, func(e models.Event) bool { return e.Type == models.Delivered })
		if delivered != c.delivered || h.Events[first].At < shortDelay {
			t.Errorf("%s: %d delivered, the first at %s, though the open transaction hides what follows it", name, delivered, h.Events[first].At)
		}
	}
}

func TestHalfMessages(t *testing.T) {
	const unknown, commit, rollback = strategies.Unknown, strategies.Commit, strategies.Rollback
	for name, c := range map[string]struct {
		wait                      time.Duration
		decisions                 []strategies.Decision
		check                     strategies.Decision
		delivered, checks, parked int
	}{
		"committed":                    {decisions: []strategies.Decision{commit}, delivered: 1},
		"rolled back":                  {decisions: []strategies.Decision{rollback}},
		"committed twice":              {decisions: []strategies.Decision{commit, commit}, delivered: 2},
		"committed after its rollback": {decisions: []strategies.Decision{rollback, commit}, delivered: 1},
		"resolved by a check-back":     {check: commit, delivered: 1, checks: 1},
		"committed after a check":      {wait: 400 * time.Millisecond, decisions: []strategies.Decision{commit}, check: commit, delivered: 2, checks: 1},
		"never decided":                {check: unknown, checks: 15, parked: 1},
		"committed after its parking":  {wait: 5 * time.Second, decisions: []strategies.Decision{commit}, delivered: 1, checks: 15, parked: 1},
	} {
		checks := 0
		h, delivered := runScript(t, strategies.RocketMQ, func(e env) {
			checks = 0
			producer := must(e.HalfProducer("g", func(message) strategies.Decision {
				checks++
				return c.check
			}))
			half := must(producer.Prepare(message{}))
			e.Sleep(c.wait)
			for _, decision := range c.decisions {
				half.End(decision)
			}
		})
		if parked := countEvents(h, models.Parked); delivered != c.delivered || checks != c.checks || parked != c.parked {
			t.Errorf("%s: %d delivered, %d checks, %d parked", name, delivered, checks, parked)
		}
	}
}

func TestChangeBacklogIsReadInBatches(t *testing.T) {
	runScript(t, strategies.Kafka, func(e env) {
		stream := must(e.Changes("backlog", "t"))
		for range limits.Changes + 10 {
			mustSucceed(e.DB().Insert("t", row{}))
		}
		if first, rest := must(stream.Read(time.Second)), must(stream.Read(time.Second)); len(first) != limits.Changes || len(rest) != 10 {
			t.Errorf("Read returned %d and %d changes", len(first), len(rest))
		}
	})
}
