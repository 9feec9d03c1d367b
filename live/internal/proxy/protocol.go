package proxy

import (
	"slices"
	"strings"

	"github.com/commitgap/commitgap/faults"
)

// A Protocol decodes the connections of one client process to one server, and owns all state that they share. It is
// safe for concurrent use.
type Protocol interface {
	NewDecoder(conn *Conn) Decoder
}

// A Decoder forwards the two directions of one connection, each on its own goroutine, and reports the steps in them.
// A method returns when its stream fails. If it returns a [Warning], the proxy records it and aborts the connection.
type Decoder interface {
	ForwardRequests(stream *Stream) error
	ForwardResponses(stream *Stream) error
}

// A Step is a fault injection point in a connection's traffic.
type Step struct {
	Phase  faults.Phase
	Step   faults.Step
	Wire   string   // describes the message in the history, such as "INSERT orders"
	Topics []string // the distinct topics of a broker.send, sorted; it must not be modified
}

// NewSendStep returns a broker.send step whose Wire is command followed by the topics. It omits invalid topic names.
func NewSendStep(command string, topics ...string) Step {
	topics = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(topics))), isInvalidTopic)
	return Step{Step: faults.BrokerSend, Wire: strings.Join(append([]string{command}, topics...), " "), Topics: topics}
}

// isInvalidTopic reports whether name is empty, too long, or has a character that would make Wire ambiguous.
func isInvalidTopic(name string) bool {
	const maxLength = 255
	return name == "" || len(name) > maxLength || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' })
}

// An Interceptor is called for each step, from many goroutines at once. While it blocks, the step and all later bytes
// in its direction are held. True forwards the step, even if its sender has disconnected. False closes the connection at
// both ends. It may call any method of its proxy except Close and WaitForCommits.
type Interceptor func(step Step) (forward bool)
