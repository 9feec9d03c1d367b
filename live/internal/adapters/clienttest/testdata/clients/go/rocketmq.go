package main

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

// runRocketMQ sends three half messages: it commits one, rolls one back, and leaves one to the check-back. It then runs
// until its standard input ends.
func runRocketMQ(address, topic string) {
	rlog.SetLogLevel("error")
	p := must(producer.NewTransactionProducer(tagListener{}, producer.WithGroupName(topic), producer.WithSendMsgTimeout(5*time.Second),
		producer.WithNsResolver(primitive.NewPassthroughResolver([]string{address}))))
	exitOnError(p.Start())
	for _, tag := range []string{"commit", "rollback", "unknown"} {
		must(p.SendMessageInTransaction(context.Background(), primitive.NewMessage(topic, value).WithTag(tag)))
	}
	must(io.ReadAll(os.Stdin))
}

type tagListener struct{}

func (tagListener) ExecuteLocalTransaction(m *primitive.Message) primitive.LocalTransactionState {
	switch m.GetTags() {
	case "commit":
		return primitive.CommitMessageState
	case "rollback":
		return primitive.RollbackMessageState
	default:
		return primitive.UnkonwnState
	}
}

func (tagListener) CheckLocalTransaction(m *primitive.MessageExt) primitive.LocalTransactionState {
	if m.GetTags() == "rollback" {
		return primitive.RollbackMessageState
	}
	return primitive.CommitMessageState
}
