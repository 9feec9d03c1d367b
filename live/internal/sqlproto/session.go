package sqlproto

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/live/internal/proxy"
)

// A Request is the statements that are forwarded together: a batch, or a part of one.
type Request struct {
	Statements []Statement
	EndsBatch  bool
	Command    byte      // the message type, which the decoder needs to parse the response
	Prepared   Statement // what the statement id in the response will refer to
	inFlight   *proxy.InFlightRequest
}

// MayBeStep reports whether the response could complete a step, and so must be held until that is known.
func (r *Request) MayBeStep() bool {
	return slices.ContainsFunc(r.Statements, func(s Statement) bool {
		return s.Kind != Other || s.IsOpaque || s.commitsImplicitly || s.call != nil
	})
}

// A Session tracks the transactions of one connection. The request goroutine predicts each batch's effect, which gives
// the Before step. The response goroutine observes the actual effect, which gives the After step.
type Session struct {
	Pending proxy.Queue[Request]
	ID      atomic.Uint32 // the server's id for the session
	Actual  Batch         // owned by the response goroutine

	conn      *proxy.Conn
	calls     *CallTracker
	completed chan struct{} // signaled when a request completes

	mu        sync.Mutex
	confirmed Transaction // as of the last completed batch

	// Owned by the request goroutine.
	predicted    Batch
	waitFlags    proxy.WaitFlags
	reportedStep faults.Step
	isInBatch    bool
}

// NewSession returns the session of conn.
func NewSession(conn *proxy.Conn, calls *CallTracker) *Session {
	return &Session{conn: conn, calls: calls, completed: make(chan struct{}, 1)}
}

// SubmitRequest intercepts the Before step of r, if any, and appends r to Pending. The caller then forwards it.
func (s *Session) SubmitRequest(requests *proxy.Stream, r *Request) error {
	if !s.isInBatch {
		s.startBatch(requests, r)
	}
	s.isInBatch = !r.EndsBatch
	for i, statement := range r.Statements {
		r.Statements[i] = s.calls.watchCall(s.ID.Load(), statement)
		s.predictEffect(r.Statements[i])
	}
	if s.predicted.Step > s.reportedStep {
		s.reportedStep = s.predicted.Step
		if err := s.conn.Intercept(requests, faults.Before, proxy.Step{Step: s.predicted.Step, Wire: s.predicted.Wire}); err != nil {
			return err
		}
	}
	if err := s.conn.Err(); err != nil {
		return err
	}
	if r.EndsBatch {
		s.conn.CountRoundTrip()
	}
	r.inFlight = s.conn.TrackRequest(s.waitFlags)
	s.Pending.Push(r)
	return nil
}

func (s *Session) predictEffect(statement Statement) {
	if statement.call != nil {
		statement = statement.resolveCall(statement.call.expectsWrite)
	}
	isWrite := Modify <= statement.Kind && statement.Kind <= Confirm
	isCommit := s.predicted.isCommit(statement)
	isTwoPhase := statement.Kind == Prepare || statement.Kind == CommitPrepared
	if isWrite || isTwoPhase || isCommit && s.predicted.HasTouchedRows {
		s.waitFlags.MayWrite = true
	}
	if isCommit || isTwoPhase || (isWrite || statement.IsOpaque || statement.call != nil) && !s.predicted.IsOpen {
		s.waitFlags.MayCommit = true
		s.waitFlags.DelaysClose = true
	}
	s.predicted.addStatement(statement, statement.Kind == Insert || statement.Kind == Call)
}

func (s *Session) startBatch(requests *proxy.Stream, r *Request) {
	// Whether a pipelined COMMIT is a step may depend on pending responses. The server would run it after them anyway.
	if s.predicted.IsOpen && !s.predicted.HasTouchedRows && slices.ContainsFunc(r.Statements, s.predicted.isCommit) {
		requests.Flush()
		s.waitForResponses()
	}
	transaction := s.predicted.Transaction
	if s.Pending.Peek() == nil {
		s.mu.Lock()
		transaction = s.confirmed
		s.mu.Unlock()
	}
	s.predicted = Batch{Transaction: transaction}
	s.waitFlags = proxy.WaitFlags{}
	s.reportedStep = 0
}

func (s *Session) waitForResponses() {
	for s.Pending.Peek() != nil {
		select {
		case <-s.completed:
		case <-s.conn.RequestsDone():
			return
		}
	}
}

// AddResult applies a statement that has succeeded to Actual. If isLikelyIdle, a call that usually writes nothing skips
// the detector, which another session's commit can mislead.
func (s *Session) AddResult(statement Statement, touchesRows, isLikelyIdle bool) {
	if call := statement.call; call != nil {
		wrote := (call.expectsWrite || !isLikelyIdle) && call.hasWritten(s.Actual.IsOpen)
		statement.RecordCall(wrote)
		statement = statement.resolveCall(wrote)
	}
	s.Actual.addStatement(statement, touchesRows || statement.Kind == Call)
}

// CompleteRequest removes the oldest pending request, whose response has been read.
func (s *Session) CompleteRequest() {
	r := s.Pending.Peek()
	s.Pending.Pop()
	r.inFlight.Complete()
	poll.Notify(s.completed)
}

// CompleteBatch is CompleteRequest for a request that ends its batch. It intercepts the After step, if any, and then
// releases responses.
func (s *Session) CompleteBatch(responses *proxy.Stream) {
	batch := s.Actual
	s.Actual = Batch{Transaction: batch.Transaction}
	s.mu.Lock()
	s.confirmed = batch.Transaction
	s.mu.Unlock()
	s.CompleteRequest()
	if batch.Step != 0 {
		s.conn.InterceptResponse(responses, faults.After, proxy.Step{Step: batch.Step, Wire: batch.Wire})
	}
	responses.Release()
}
