//go:build servers

package strategyenv

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/live/internal/observer"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

type (
	row   = strategies.Row
	query = strategies.Query
)

func listIDs(rows []row, err error) (list []string) {
	for _, r := range mustGet(rows, err) {
		list = append(list, r.ID)
	}
	return list
}

func newOperation(number int, rollback bool) strategies.Op {
	return mustGet(decodeOperation(encodeOperation(number, models.Operation{Key: 1, Messages: 1, Rollback: rollback})))
}

func TestStatements(t *testing.T) {
	forEachDatabase(t, func(f *fixture) {
		f.runTask(func(env strategies.Env) {
			db := env.DB()
			for _, r := range []row{{ID: "a", State: "new", N: 1, Msg: specialBytesMessage}, {ID: "A", State: "new", N: 5}, {Owner: "me"}, {Owner: "me"}} {
				must(db.Insert(table, r))
			}
			f.assertEqual("steps", f.takeSteps(), slices.Repeat([]string{"db.commit"}, 4))
			first := mustGet(db.Select(table, query{ID: "a"}))[0]
			f.assertEqual("a row", first, row{Seq: 1, Xid: first.Xid, ID: "a", State: "new", N: 1, Msg: specialBytesMessage})
			f.assertEqual("by state", listIDs(db.Select(table, query{State: "new"})), []string{"a", "A"})
			f.assertEqual("by range", listIDs(db.Select(table, query{AfterSeq: 1, UpToSeq: 3})), []string{"A", ""})
			f.assertEqual("by number", listIDs(db.Select(table, query{State: "new", BelowN: 5})), []string{"a"})
			f.assertEqual("by list", listIDs(db.Select(table, query{Seqs: []int64{4, 2, 9}, Limit: 1})), []string{"A"})
			f.takeSteps()
			f.assertEqual("an empty poll", listIDs(db.Select(table, query{State: "none"})), []string(nil))
			f.assertEqual("an update that changes nothing", mustGet(db.Update(table, query{Owner: "me"}, strategies.Set{Owner: "me"})), 2)
			f.assertEqual("an update", mustGet(db.Update(table, query{ID: "A"}, strategies.Set{State: "sent"})), 1)
			f.assertEqual("a delete", mustGet(db.Delete(table, query{State: "sent", BelowN: 6})), 1)
			f.assertEqual("an empty delete", mustGet(db.Delete(table, query{ID: "A"})), 0)
			f.assertEqual("steps", f.takeSteps(), slices.Repeat([]string{"db.commit"}, 3))
		})
	})
}

func TestTransactions(t *testing.T) {
	forEachDatabase(t, func(f *fixture) {
		f.runTask(func(env strategies.Env) {
			db := env.DB()
			tx := mustGet(db.Begin())
			must(newOperation(1, false).Apply(tx))
			must(tx.Insert(table, row{ID: "a"}))
			must(tx.Commit())
			tx.Rollback()
			f.assertEqual("steps", f.takeSteps(), []string{"db.write", "db.write", "db.commit"})

			f.assertErrorIs("a rollback operation", strategies.Transact(db, newOperation(2, true).Apply), strategies.ErrRejected)

			tx = mustGet(db.Begin())
			f.assertErrorIs("a duplicate", tx.Insert(table, row{ID: "a"}), strategies.ErrDuplicate)
			must(newOperation(3, false).Apply(tx))
			must(tx.Commit())

			tx = mustGet(db.Begin())
			must(newOperation(4, false).Apply(tx))
			f.assertIndeterminate("a missing table", tx.Insert("missing", row{}))
			f.assertErrorIs("a commit after an error", tx.Commit(), strategies.ErrAborted)

			f.dropSteps("after db.commit", 1)
			f.assertIndeterminate("a lost reply", strategies.Transact(db, newOperation(5, false).Apply))
			f.dropSteps("before db.commit", 1)
			f.assertIndeterminate("a lost request", strategies.Transact(db, newOperation(6, false).Apply))

			f.dropSteps("after db.commit", 1)
			f.assertIndeterminate("a lost reply in autocommit", db.Insert("other", row{}))
			f.assertEqual("rows, with no hidden retry", len(mustGet(db.Select("other", query{}))), 1)

			f.databaseProxy.CloseConnections()
			env.Sleep(200 * time.Millisecond)
			must(strategies.Transact(db, newOperation(7, false).Apply))
		})
		f.assertEqual("the business table", mustGet((&effectReader{db: f.lease.Database.DB()}).ReadAll(context.Background())),
			[]observer.Effect{{Op: 1, Version: 1}, {Op: 3, Version: 2}, {Op: 5, Version: 3}, {Op: 7, Version: 4}})
	})
}

func TestDeadlockAbortsOne(t *testing.T) {
	forEachDatabase(t, func(f *fixture) {
		f.runTask(func(env strategies.Env) {
			first, second := mustGet(env.DB().Begin()), mustGet(env.DB().Begin())
			must(errors.Join(first.Insert(table, row{ID: "a"}), second.Insert(table, row{ID: "b"})))
			var outcomes []error
			finish := func(tx strategies.Tx, id string) {
				err := errors.Join(tx.Insert(table, row{ID: id}), tx.Commit())
				outcomes = append(outcomes, err)
			}
			env.Go(func() { finish(first, "b") })
			finish(second, "a")
			waitUntil(env, func() bool { return len(outcomes) == 2 })
			f.assertEqual("one has committed", slices.Contains(outcomes, nil), true)
			f.assertErrorIs("the other", errors.Join(outcomes...), strategies.ErrAborted)
		})
	})
}

// A checker must never find a tombstone for a transaction that commits, nor a marker for one that does not.
func TestTombstoneRaces(t *testing.T) {
	forEachDatabase(t, func(f *fixture) {
		f.runTask(func(env strategies.Env) {
			db := env.DB()
			check := func(id string) string {
				for {
					// MySQL may pick one of two waiting checkers as a deadlock's victim. The broker then asks again.
					if err := db.Insert(table, row{ID: id, State: "tombstone"}); !errors.Is(err, strategies.ErrAborted) {
						return mustGet(db.Select(table, query{ID: id}))[0].State
					}
				}
			}
			for _, expected := range []string{"marker", "tombstone"} {
				tx := mustGet(db.Begin())
				must(tx.Insert(table, row{ID: expected, State: "marker"}))
				var found []string
				for range 2 {
					env.Go(func() {
						state := check(expected)
						found = append(found, state)
					})
				}
				env.Sleep(300 * time.Millisecond)
				f.assertEqual("answers while the transaction is open", len(found), 0)
				if expected == "marker" {
					must(tx.Commit())
				}
				tx.Rollback()
				waitUntil(env, func() bool { return len(found) == 2 })
				f.assertEqual("answers", found, []string{expected, expected})
			}
			late := func(tx strategies.Tx) error { return tx.Insert(table, row{ID: "tombstone", State: "marker"}) }
			f.assertErrorIs("a marker after the tombstone", strategies.Transact(db, late), strategies.ErrDuplicate)
		})
	})
}

// Any blocking here would deadlock the only task.
func TestPollersAndWritersDoNotBlockEachOther(t *testing.T) {
	forEachDatabase(t, func(f *fixture) {
		f.runTask(func(env strategies.Env) {
			db := env.DB()
			must(errors.Join(db.Insert(table, row{ID: "a"}), db.Insert(table, row{ID: "b"})))
			poller, writer, secondPoller := mustGet(db.Begin()), mustGet(db.Begin()), mustGet(db.Begin())
			f.assertEqual("the poll", listIDs(poller.Select(table, query{SkipLocked: true, Limit: 10})), []string{"a", "b"})
			must(writer.Insert(table, row{ID: "slow"}))
			must(db.Insert(table, row{ID: "c"}))
			f.assertEqual("a second poll", listIDs(secondPoller.Select(table, query{SkipLocked: true})), []string{"c"})
			f.assertEqual("the delete", mustGet(poller.Delete(table, query{Seqs: []int64{1, 2}})), 2)
			must(errors.Join(poller.Commit(), secondPoller.Commit()))
			must(db.Insert(table, row{ID: "d"}))
			f.assertEqual("a delete around an open insert", mustGet(db.Delete(table, query{Seqs: []int64{4, 5}})), 2)
			must(writer.Commit())
		})
	})
}

func TestSnapshotHorizon(t *testing.T) {
	f := newFixture(t, models.Postgres, models.Kafka)
	f.runTask(func(env strategies.Env) {
		db := env.DB()
		slow := mustGet(db.Begin())
		must(newOperation(1, false).Apply(slow))
		must(errors.Join(db.Insert(table, row{ID: "fast"}), slow.Insert(table, row{ID: "slow"})))
		safe := query{ByXid: true, BelowHorizon: true}
		f.assertEqual("behind an open transaction", listIDs(db.Select(table, safe)), []string(nil))
		must(slow.Commit())
		rows := mustGet(db.Select(table, safe))
		f.assertEqual("in the order of transactions", listIDs(rows, nil), []string{"slow", "fast"})
		safe.AfterXid, safe.AfterSeq = rows[0].Xid, rows[0].Seq
		f.assertEqual("after a cursor", listIDs(db.Select(table, safe)), []string{"fast"})
	})
}

func TestChangeBacklogIsReadInBatches(t *testing.T) {
	forEachDatabase(t, func(f *fixture) {
		f.runTask(func(env strategies.Env) {
			s := mustGet(env.Changes("backlog", table))
			defer s.Close()
			for range limits.Changes + 10 {
				must(env.DB().Insert(table, row{}))
			}
			for left := limits.Changes + 10; left > 0; {
				n := len(mustGet(s.Read(longTimeout)))
				if left -= n; n == 0 || n > limits.Changes {
					t.Errorf("a read gave %d changes, and %d are left", n, left)
					return
				}
			}
		})
	})
}

func TestChanges(t *testing.T) {
	forEachDatabase(t, func(f *fixture) {
		f.runTask(func(env strategies.Env) {
			db := env.DB()
			read := func(stream strategies.ChangeStream, n int) (changes []strategies.Change) {
				for len(changes) < n {
					changes = append(changes, mustGet(stream.Read(longTimeout))...)
				}
				return changes
			}
			reopen := func() (stream strategies.ChangeStream) {
				waitUntil(env, func() bool {
					stream, _ = env.Changes("Any name!", table)
					return stream != nil
				})
				return stream
			}
			must(db.Insert(table, row{ID: "before the slot"}))
			stream := mustGet(env.Changes("Any name!", table))
			_, err := env.Changes("Any name!", table)
			f.assertIndeterminate("a second reader", err)

			slow := mustGet(db.Begin())
			must(errors.Join(slow.Insert(table, row{ID: "slow", Msg: specialBytesMessage}), slow.Insert("other", row{}), slow.Insert(table, row{})))
			must(db.Insert(table, row{ID: "fast"}))
			must(slow.Commit())
			changes := read(stream, 2)
			f.assertEqual("first to commit", listIDs(changes[0].Rows, nil), []string{"fast"})
			f.assertEqual("a whole transaction", changes[1].Rows, mustGet(db.Select(table, query{Seqs: []int64{2, 3}})))
			f.assertEqual("nothing more", len(mustGet(stream.Read(10*time.Millisecond))), 0)

			f.takeSteps()
			must(errors.Join(stream.Confirm(changes[0].End), stream.Confirm(changes[0].End)))
			var steps []string
			waitUntil(env, func() bool { steps = f.takeSteps(); return len(steps) > 0 })
			f.assertEqual("steps", steps, []string{"cdc.confirm"})
			stream.Close()
			stream = reopen()
			f.assertEqual("what was not confirmed", read(stream, 1), changes[1:])

			f.databaseProxy.CloseConnections()
			_, err = stream.Read(longTimeout)
			f.assertIndeterminate("a disconnected stream", err)
			stream.Close()
		})
	})
}

func TestEffectReaderFindsLateCommit(t *testing.T) {
	forEachDatabase(t, func(f *fixture) {
		reader := &effectReader{db: f.lease.Database.DB()}
		pollEffects := func() []observer.Effect { return mustGet(reader.ReadNew(context.Background(), false)) }
		f.runTask(func(env strategies.Env) {
			slow := mustGet(env.DB().Begin())
			must(mustGet(decodeOperation(encodeOperation(1, models.Operation{Key: 2}))).Apply(slow))
			// So many gaps that one poll cannot ask for them all.
			mustGet(f.lease.Database.DB().Exec("INSERT INTO ledger (seq, op, k) VALUES (2000, 2, 1)"))
			f.assertEqual("the fast one", pollEffects(), []observer.Effect{{Op: 2, Version: 1}})
			must(slow.Commit())
			var late []observer.Effect
			for range 20 {
				late = append(late, pollEffects()...)
			}
			f.assertEqual("the slow one, once", late, []observer.Effect{{Op: 1, Version: 1}})
		})
	})
}
