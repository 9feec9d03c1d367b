package sim

import (
	"github.com/commitgap/commitgap/strategies"
)

// A payload holds a call's arguments. Each kind of call uses a subset of the fields.
type payload struct {
	messages  []strategies.Message
	offsets   []strategies.Offset
	position  strategies.Position
	decision  strategies.Decision
	halfIndex int // index in rocketMQ.halves of the copy that decision applies to
}
