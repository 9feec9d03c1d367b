package rocketmq

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
)

// ErrClosed reports that a connection has closed. The outcome of a request in flight is unknown.
var ErrClosed = errors.New("the RocketMQ connection is closed")

// A StatusError is a response with an error status.
type StatusError struct {
	Request, Status int
	Remark          string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("RocketMQ request %d failed with status %d: %.200s", e.Request, e.Status, e.Remark)
}

// A Conn is one connection to a broker or a name server. It is safe for concurrent use, and never reconnects or retries.
type Conn struct {
	socket    net.Conn
	writeLock chan struct{} // a mutex whose acquisition a context can cancel
	done      chan struct{}

	mu       sync.Mutex
	opaque   int32
	inFlight map[int32]chan *Frame
}

// Dial connects. Each request that the server sends is given to handle, if not nil, on a goroutine of its own.
func Dial(ctx context.Context, address string, handle func(*Conn, *Frame)) (*Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: socket, writeLock: make(chan struct{}, 1), done: make(chan struct{}), inFlight: map[int32]chan *Frame{}}
	go c.readFrames(handle)
	return c, nil
}

// Close ends the connection. It does not wait for handlers.
func (c *Conn) Close() error {
	err := c.socket.Close()
	<-c.done
	return err
}

// Done is closed once the connection has ended, for whatever reason.
func (c *Conn) Done() <-chan struct{} { return c.done }

func (c *Conn) readFrames(handle func(*Conn, *Frame)) {
	defer close(c.done)
	defer c.socket.Close()
	for in := bufio.NewReader(c.socket); ; {
		frame, err := ReadFrame(in)
		switch {
		case err != nil:
			return
		case frame.IsReply():
			if reply := c.unregisterRequest(frame.Opaque); reply != nil {
				reply <- frame
			}
		case handle != nil:
			go handle(c, frame)
		}
	}
}

// Call sends a request and returns its reply, whatever the status.
func (c *Conn) Call(ctx context.Context, request Frame) (*Frame, error) {
	reply := make(chan *Frame, 1)
	request.Opaque = c.registerRequest(reply)
	defer c.unregisterRequest(request.Opaque)
	if err := c.writeFrame(ctx, &request); err != nil {
		return nil, err
	}
	select {
	case frame := <-reply:
		return frame, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-c.done:
		if len(reply) > 0 {
			return <-reply, nil
		}
		return nil, ErrClosed
	}
}

// SendOneWay sends a request that has no reply.
func (c *Conn) SendOneWay(ctx context.Context, request Frame) error {
	request.Opaque = c.registerRequest(nil)
	request.Flag |= FlagOneWay
	return c.writeFrame(ctx, &request)
}

// callChecked is Call, with any status but success and allowedStatuses turned into an error.
func (c *Conn) callChecked(ctx context.Context, request Frame, allowedStatuses ...int) (*Frame, error) {
	reply, err := c.Call(ctx, request)
	if err == nil && reply.Code != StatusOK && !slices.Contains(allowedStatuses, reply.Code) {
		return nil, &StatusError{Request: request.Code, Status: reply.Code, Remark: reply.Remark}
	}
	return reply, err
}

func (c *Conn) registerRequest(reply chan *Frame) int32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.opaque++
	if reply != nil {
		c.inFlight[c.opaque] = reply
	}
	return c.opaque
}

func (c *Conn) unregisterRequest(opaque int32) chan *Frame {
	c.mu.Lock()
	defer c.mu.Unlock()
	reply := c.inFlight[opaque]
	delete(c.inFlight, opaque)
	return reply
}

func (c *Conn) writeFrame(ctx context.Context, frame *Frame) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case c.writeLock <- struct{}{}:
		defer func() { <-c.writeLock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// A partial frame corrupts the stream, so a canceled write closes the connection.
	defer context.AfterFunc(ctx, func() { c.socket.Close() })()
	if _, err := c.socket.Write(frame.Encode()); err != nil {
		c.socket.Close()
		return fmt.Errorf("%w: %w", ErrClosed, err)
	}
	return nil
}
