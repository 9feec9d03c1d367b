package sqlproto

import "github.com/commitgap/commitgap/faults"

// A Transaction is the state that carries over from one batch to the next.
type Transaction struct {
	IsOpen          bool // a write would not commit by itself
	IsAutocommitOff bool // a new transaction is always open
	HasTouchedRows  bool
	// preparedEmpty says that the session's last prepared transaction touched no row, so that its commit is not a step.
	preparedEmpty bool
}

// End applies a commit or a rollback.
func (t *Transaction) End() {
	t.IsOpen = t.IsAutocommitOff
	t.HasTouchedRows = false
}

func (t *Transaction) isCommit(s Statement) bool {
	return s.Kind == Commit || s.Kind == CommitPrepared || s.Kind == AutocommitOn && t.IsAutocommitOff || s.commitsImplicitly && t.IsOpen
}

func (t *Transaction) selectStep(s Statement) faults.Step {
	switch {
	case s.Kind == Read:
		return faults.DBRead
	case t.IsOpen:
		return faults.DBWrite
	default:
		return faults.DBCommit
	}
}

// A Batch reduces the statements of one round trip to their most significant step.
type Batch struct {
	Transaction
	Step faults.Step // 0 for none
	Wire string
}

// addStatement applies a statement that succeeds.
func (b *Batch) addStatement(s Statement, touchesRows bool) {
	if s.commitsImplicitly && b.IsOpen {
		b.commit("implicit COMMIT")
	}
	switch s.Kind {
	case Read, Modify, Insert, Call:
		if touchesRows {
			b.raiseStep(b.selectStep(s), s.Wire)
			b.HasTouchedRows = b.IsOpen
		}
	case Confirm:
		b.raiseStep(faults.CDCConfirm, s.Wire)
	case Begin:
		b.IsOpen = true
	case AutocommitOff:
		b.IsOpen = true
		b.IsAutocommitOff = true
	case Commit, AutocommitOn:
		if b.isCommit(s) {
			b.IsAutocommitOff = b.IsAutocommitOff && s.Kind == Commit
			b.commit(s.Wire)
		}
	case Rollback:
		b.preparedEmpty = false
		b.End()
	case Prepare:
		if b.HasTouchedRows {
			b.raiseStep(faults.DBWrite, s.Wire)
		}
		b.preparedEmpty = !b.HasTouchedRows
		b.End()
	case CommitPrepared: // possibly of another session, as in recovery
		b.HasTouchedRows = !b.preparedEmpty
		b.preparedEmpty = false
		b.commit(s.Wire)
	}
}

func (b *Batch) commit(wire string) {
	if b.HasTouchedRows {
		b.raiseStep(faults.DBCommit, wire)
	}
	b.End()
}

func (b *Batch) raiseStep(step faults.Step, wire string) {
	if step > b.Step { // the database steps are declared in order of significance
		b.Step = step
		b.Wire = wire
	}
}
