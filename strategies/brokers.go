package strategies

// A Producer is an idempotent Kafka producer: it retries automatically, without duplicates or reordering.
type Producer interface {
	// Send queues a message and returns immediately. One request is in flight at a time. It is sent when the caller
	// next blocks, and carries every message queued by then.
	Send(Message) Receipt
}

// A Receipt is the pending acknowledgement of one message.
type Receipt interface {
	// Wait returns nil once the broker has stored the message. If [Timers.Send] elapses first, counted from the send,
	// the outcome is unknown: Wait fails for this and every other unacknowledged message of the producer, though a
	// request that is in flight may still arrive. The producer reconnects at its next send.
	Wait() error
}

// A TxProducer publishes to Kafka in transactions, one at a time. The first send begins one. After any error from
// Commit or a Receipt, call Abort before using the producer again.
type TxProducer interface {
	Producer
	// Commit waits for the sends, adds the consumed inputs' offsets to the transaction, and commits it. It retries
	// each request for up to [Timers.Send]; an error leaves the outcome unknown.
	Commit(consumed ...Offset) error
	// Abort aborts the open transaction, if any. If the broker is unreachable or has fenced the producer, the next
	// transaction reconnects first, which aborts the old transaction and fences any other producer with the same id.
	Abort()
}

// An Offset is a consumer group's position in a partition.
type Offset struct {
	Group     string
	Partition int32
	Next      int64
}

// A Consumer reads operations from Kafka.
type Consumer interface {
	// Next blocks until the next input is available, even through an outage. It returns each input once, so the caller
	// must keep the input to retry it.
	Next() (Op, Offset)
	// Commit stores an offset outside any transaction. It retries for up to [Timers.Send].
	Commit(Offset) error
}

// A Decision is the transaction state that a producer reports for a half message.
type Decision uint8

// The decisions.
const (
	Unknown Decision = iota // the broker checks back later
	Commit
	Rollback
)

// A HalfProducer publishes to RocketMQ in two phases, over one connection.
type HalfProducer interface {
	// Prepare stores a half message, which consumers cannot see. It makes up to three attempts within [Timers.Send], so
	// a lost reply may leave an extra copy. After a timeout, the connection is replaced.
	Prepare(Message) (HalfMessage, error)
}

// A HalfMessage is a stored half message.
type HalfMessage interface {
	// End sends the decision as a one-way request, without retries. If it is lost, the broker checks back.
	End(Decision)
}

// Publish sends messages in one request, and waits until the broker has stored them all.
func Publish(p Producer, messages []Message) error {
	return publish(p, len(messages), func(i int) *Message { return &messages[i] })
}

// PublishRows is [Publish] for the messages of rows.
func PublishRows(p Producer, rows []Row) error {
	return publish(p, len(rows), func(i int) *Message { return &rows[i].Msg })
}

func publish(p Producer, count int, messageAt func(int) *Message) error {
	receipts := make([]Receipt, 0, 8)
	for i := range count {
		receipts = append(receipts, p.Send(*messageAt(i)))
	}
	var lastErr error
	for _, receipt := range receipts {
		if err := receipt.Wait(); err != nil {
			lastErr = err
		}
	}
	return lastErr
}
