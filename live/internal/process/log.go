package process

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/commitgap/commitgap/internal/base/limits"
)

// Log keeps the latest output of a process in bounded memory. It is safe for concurrent use.
type Log struct {
	mutex   sync.Mutex
	text    []byte // trimmed only at twice the limit, so that writing stays linear
	waiters map[*waiter]struct{}
	closed  chan struct{}
}

type waiter struct {
	text  []byte
	found chan struct{}
}

// NewLog returns an empty log.
func NewLog() *Log {
	return &Log{waiters: map[*waiter]struct{}{}, closed: make(chan struct{})}
}

// Write appends output. It never fails.
func (l *Log) Write(output []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	oldLength := len(l.text)
	l.text = append(l.text, output...)
	// Matching here, before trimming, means that a waiter sees its text even in a write that exceeds the limit.
	for w := range l.waiters {
		if bytes.Contains(l.text[max(0, oldLength-len(w.text)):], w.text) {
			close(w.found)
			delete(l.waiters, w)
		}
	}
	if len(l.text) > 2*limits.LogBytes {
		l.text = l.text[:copy(l.text, l.text[len(l.text)-limits.LogBytes:])]
	}
	return len(output), nil
}

// Close marks the end of the output. The writer calls it once.
func (l *Log) Close() { close(l.closed) }

// String returns the retained output.
func (l *Log) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return string(l.text[max(0, len(l.text)-limits.LogBytes):])
}

// Tail returns the last lines, with no final newline.
func (l *Log) Tail(lineCount int) string {
	lines := strings.Split(strings.TrimRight(l.String(), "\r\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-lineCount):], "\n")
}

// Await returns once the output contains text, whether it came before the call or comes after.
// It fails if the output or ctx ends first.
func (l *Log) Await(ctx context.Context, text string) error {
	w := &waiter{text: []byte(text), found: make(chan struct{})}
	l.mutex.Lock()
	if bytes.Contains(l.text, w.text) {
		l.mutex.Unlock()
		return nil
	}
	l.waiters[w] = struct{}{}
	l.mutex.Unlock()
	select {
	case <-w.found:
	case <-l.closed:
	case <-ctx.Done():
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if _, waiting := l.waiters[w]; !waiting {
		return nil
	}
	delete(l.waiters, w)
	if ctx.Err() != nil {
		return fmt.Errorf("waiting for %q in the log: %w", text, context.Cause(ctx))
	}
	return fmt.Errorf("the process exited without printing %q", text)
}
