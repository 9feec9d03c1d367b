package proxy

import (
	"bufio"
	"bytes"
	"io"
)

// Size limits, in bytes.
const (
	// WindowSize is how much of one message a decoder inspects, and how much a stream holds. The rest is streamed.
	WindowSize = 1 << 20
	// MaxRewriteSize is the largest response that a decoder rewrites, which takes the whole response in memory.
	MaxRewriteSize = 16 << 20
	// BufferSize is how much a stream reads without allocating.
	BufferSize = 32 << 10
)

// A Stream is one direction of a [Conn]. A decoder reads the head of each message, and forwards it with the rest.
// Output is buffered until the stream is about to wait for input, or a step is intercepted.
type Stream struct {
	in         *bufio.Reader
	out        io.Writer
	writeErr   error // every later read returns it
	pending    []byte
	isHolding  bool
	holdOffset int // the index in pending of the first held byte
}

func newStream(in io.Reader, out io.Writer) *Stream {
	s := &Stream{out: out}
	s.in = bufio.NewReaderSize(flushingReader{s, in}, BufferSize)
	return s
}

type flushingReader struct {
	stream *Stream
	source io.Reader
}

func (r flushingReader) Read(data []byte) (int, error) {
	r.stream.Flush()
	if err := r.stream.writeErr; err != nil {
		return 0, err
	}
	return r.source.Read(data)
}

// Peek returns the next n bytes, at most BufferSize, without consuming them.
func (s *Stream) Peek(n int) ([]byte, error) {
	if s.writeErr != nil {
		return nil, s.writeErr
	}
	return s.in.Peek(n)
}

// Next consumes the next n bytes, which are valid until the next read from s.
func (s *Stream) Next(n int) ([]byte, error) {
	if n > BufferSize {
		var data bytes.Buffer // grows with the bytes received, not with the declared length
		_, err := io.CopyN(&data, s.in, int64(n))
		return data.Bytes(), err
	}
	data, err := s.Peek(n)
	if err == nil {
		_, err = s.in.Discard(n)
	}
	return data, err
}

// ReadHead consumes up to limit bytes of a message of the given size.
func (s *Stream) ReadHead(size, limit int) (head []byte, restSize int, err error) {
	head, err = s.Next(min(size, limit))
	return head, size - len(head), err
}

// Forward outputs head, and then the next restSize bytes of input.
func (s *Stream) Forward(head []byte, restSize int) error {
	s.enqueue(head)
	for restSize > 0 {
		if _, err := s.Peek(1); err != nil {
			return err
		}
		chunk, err := s.Next(min(restSize, s.in.Buffered()))
		if err != nil {
			return err
		}
		s.enqueue(chunk)
		restSize -= len(chunk)
	}
	return s.writeErr
}

func (s *Stream) enqueue(data []byte) {
	if !s.CanHold(len(data)) {
		s.writePending(len(s.pending))
	}
	s.pending = append(s.pending, data...)
}

// CanHold reports whether n more bytes of output fit in WindowSize.
func (s *Stream) CanHold(n int) bool { return len(s.pending)+n <= WindowSize }

// Hold withholds all further output until Release, or until it exceeds WindowSize.
func (s *Stream) Hold() {
	if !s.isHolding {
		s.isHolding = true
		s.holdOffset = len(s.pending)
	}
}

// Release ends a Hold.
func (s *Stream) Release() { s.isHolding = false }

// Flush writes the output that is not held.
func (s *Stream) Flush() {
	if s.isHolding {
		s.writePending(s.holdOffset)
	} else {
		s.writePending(len(s.pending))
	}
}

func (s *Stream) writePending(n int) {
	if n == 0 {
		return
	}
	if s.writeErr == nil {
		_, s.writeErr = s.out.Write(s.pending[:n])
	}
	s.pending = append(s.pending[:0], s.pending[n:]...)
	s.holdOffset = 0
	if len(s.pending) == 0 && cap(s.pending) > 4*BufferSize {
		s.pending = nil
	}
}

// ForEachMessage calls forwardMessage until it fails, and returns that error.
func (s *Stream) ForEachMessage(forwardMessage func(*Stream) error) error {
	for {
		if err := forwardMessage(s); err != nil {
			return err
		}
	}
}
