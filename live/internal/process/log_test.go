package process

import (
	"fmt"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/internal/base/limits"
)

func TestLogKeepsABoundedTail(t *testing.T) {
	log := NewLog()
	for i := range 500_000 {
		fmt.Fprintln(log, "line", i)
	}
	if tail := log.Tail(2); tail != "line 499998\nline 499999" {
		t.Errorf("the tail is %q", tail)
	}
	if len(log.String()) != limits.LogBytes || cap(log.text) > 4*limits.LogBytes {
		t.Errorf("keeps %d bytes in %d", len(log.String()), cap(log.text))
	}
}

func TestAwaitMatchesSplitTextBeforeLargeWrite(t *testing.T) {
	log := NewLog()
	result := make(chan error)
	go func() { result <- log.Await(t.Context(), "ready now") }()
	waitUntil(t, "waiting", func() bool {
		log.mutex.Lock()
		defer log.mutex.Unlock()
		return len(log.waiters) == 1
	})
	fmt.Fprint(log, "I am rea")
	fmt.Fprint(log, "dy now"+strings.Repeat(".", 3*limits.LogBytes))
	log.Close()
	requireNoError(t, <-result)
	if err := log.Await(t.Context(), "never"); err == nil || !strings.Contains(err.Error(), `exited without printing "never"`) {
		t.Errorf("got %v", err)
	}
}
