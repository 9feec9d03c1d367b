package rocketmq

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// With real servers, the watchdog is waited for until this program ends.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait"))
}

func connect(t *testing.T, handle func(*Conn, *Frame)) (client *Conn, server net.Conn) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	client, server = must(Dial(t.Context(), listener.Addr().String(), handle)), must(listener.Accept())
	t.Cleanup(func() { client.Close(); server.Close() })
	return client, server
}

func TestCallMatchesRepliesInAnyOrder(t *testing.T) {
	serverRequests := make(chan int, 1)
	client, server := connect(t, func(_ *Conn, request *Frame) { serverRequests <- request.Code })
	isMatched := make(chan bool)
	for _, remark := range []string{"a", "b"} {
		go func() { isMatched <- must(client.Call(t.Context(), Frame{Remark: remark})).Remark == remark }()
	}
	first, second := must(ReadFrame(server)), must(ReadFrame(server))
	first.Flag, second.Flag = FlagReply, FlagReply
	for _, frame := range []*Frame{{Code: CodeCheck, Opaque: first.Opaque}, second, first} {
		must(server.Write(frame.Encode()))
	}
	if a, b := <-isMatched, <-isMatched; !a || !b || <-serverRequests != CodeCheck {
		t.Error("a frame reached the wrong receiver")
	}
}

func TestCallFailsOnTimeoutOrClose(t *testing.T) {
	client, server := connect(t, nil)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := client.Call(ctx, Frame{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with no reply: %v", err)
	}
	server.Close()
	if _, err := client.Call(t.Context(), Frame{}); !errors.Is(err, ErrClosed) {
		t.Errorf("with no server: %v", err)
	}
}

func TestSeparatorsInTextAreRejected(t *testing.T) {
	client, _ := connect(t, nil)
	if client.Send(t.Context(), "g", Message{Properties: map[string]string{PropertyKeys: "k\x02TRAN_MSG\x01true"}}) == nil {
		t.Error("Send accepted a property with separators")
	}
	if client.UpdateConfig(t.Context(), map[string]string{"a": "1\nb=2"}) == nil {
		t.Error("UpdateConfig accepted a value with a line break")
	}
}
