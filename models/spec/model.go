// Package spec is the executable specification: a porcupine model that cross-checks the linear checker. It must not
// import the checker, so that the two cannot share a bug.
package spec

import (
	"fmt"
	"hash/maphash"
	"math/big"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/commitgap/commitgap/models"
)

// The model covers one key and topic.

// A message is message n, from zero, of operation op.
type message struct{ op, n int }

func (m message) String() string { return fmt.Sprintf("%d.%d", m.op, m.n+1) }

// The calls of the model. A slot numbers a commit within its key and topic; -1 means no commit.
type (
	commitCall struct {
		op, slot        int
		messages        []message
		version         int64 // 0 if there is none, or if the contract does not require order
		minPredecessors int   // the number of commits with lower versions
	}
	deliverCall struct {
		message
		slot int
	}
	absentCall struct{ op, slot int }
	// A storeCall is a record on a broker's partition. The key may use at most limit partitions.
	storeCall struct {
		message
		partition, limit int
	}
	finalCall struct {
		rows               *big.Int // the slots whose operation has a row
		uncommittedWithRow []int    // the operations that have a row and no commit
	}
)

// A state is the committed sequence and the undelivered messages. It is immutable.
type state struct {
	committed      *big.Int
	count          int
	version        int64
	pending        []pendingMessage // committed and undelivered: oldest first under per-key order, else by slot
	digest         uint64
	usedPartitions []int // the broker's partitions that hold the key's records, ascending
}

type pendingMessage struct {
	message
	slot int
}

func (s state) isCommitted(slot int) bool { return slot >= 0 && s.committed.Bit(slot) == 1 }

func (s state) commit(call commitCall, order models.Order) (bool, state) {
	if s.count < call.minPredecessors || call.version != 0 && call.version < s.version {
		return false, s
	}
	at := len(s.pending)
	if order == models.Unordered {
		at, _ = slices.BinarySearchFunc(s.pending, call.slot, func(pending pendingMessage, slot int) int { return pending.slot - slot })
	}
	added := make([]pendingMessage, len(call.messages))
	for i, m := range call.messages {
		added[i] = pendingMessage{m, call.slot}
	}
	return true, state{
		committed: new(big.Int).SetBit(s.committed, call.slot, 1),
		count:     s.count + 1,
		version:   max(s.version, call.version),
		pending:   slices.Concat(s.pending[:at], added, s.pending[at:]),
		digest:    s.digest + maphash.Comparable(hashSeed, uint64(call.slot)),
	}
}

func (s state) deliver(call deliverCall, order models.Order) (bool, state) {
	if !s.isCommitted(call.slot) {
		return false, s
	}
	at := slices.Index(s.pending, pendingMessage(call))
	if at < 0 {
		return true, s // a duplicate
	}
	if order == models.PerKey && s.pending[0].slot != call.slot {
		return false, s
	}
	s.pending = slices.Concat(s.pending[:at], s.pending[at+1:])
	return true, s
}

func (s state) store(call storeCall) (bool, state) {
	if index, found := slices.BinarySearch(s.usedPartitions, call.partition); !found {
		s.usedPartitions = slices.Concat(s.usedPartitions[:index], []int{call.partition}, s.usedPartitions[index:])
	}
	return len(s.usedPartitions) <= call.limit, s
}

var hashSeed = maphash.MakeSeed()

func newModel(order models.Order) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return state{committed: new(big.Int)} },
		Step: func(before, input, _ any) (bool, any) {
			s := before.(state)
			switch call := input.(type) {
			case commitCall:
				return s.commit(call, order)
			case deliverCall:
				return s.deliver(call, order)
			case absentCall:
				return !s.isCommitted(call.slot), s
			case storeCall:
				return s.store(call)
			}
			call := input.(finalCall)
			return len(call.uncommittedWithRow) == 0 && s.committed.Cmp(call.rows) == 0 && len(s.pending) == 0, s
		},
		Equal: func(x, y any) bool {
			a, b := x.(state), y.(state)
			return a.committed.Cmp(b.committed) == 0 && slices.Equal(a.pending, b.pending) && slices.Equal(a.usedPartitions, b.usedPartitions)
		},
		Hash: func(x any) uint64 {
			s := x.(state)
			hash := s.digest
			for _, pending := range s.pending {
				hash = maphash.Comparable(hashSeed, hash+uint64(pending.slot))
			}
			return hash
		},
		DescribeOperation: describeCall,
		DescribeState:     describeState,
	}
}

// Porcupine's page does not escape these descriptions, so they must contain no user text.
func describeCall(input, _ any) string {
	switch call := input.(type) {
	case commitCall:
		return fmt.Sprintf("commit(%d)", call.op)
	case deliverCall:
		return fmt.Sprintf("deliver(%s)", call.message)
	case absentCall:
		return fmt.Sprintf("absent(%d)", call.op)
	case storeCall:
		return fmt.Sprintf("store(%s, partition %d)", call.message, call.partition)
	}
	return "final()"
}

func describeState(x any) string {
	s := x.(state)
	if len(s.usedPartitions) > 0 {
		return fmt.Sprintf("partitions %v", s.usedPartitions)
	}
	var undelivered []string
	for _, pending := range s.pending {
		undelivered = append(undelivered, pending.String())
	}
	return fmt.Sprintf("%d committed, undelivered [%s]", s.count, strings.Join(undelivered, " "))
}
