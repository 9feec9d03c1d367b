package strategyenv

import (
	"slices"
	"testing"
	"time"
)

func TestTasksRunInFIFOOrder(t *testing.T) {
	var e clientEnv
	var trace []string
	done := make(chan struct{})
	e.Go(func() {
		defer close(done)
		finished := e.NewSignal()
		e.Go(func() { trace = append(trace, "second") })
		e.Go(func() {
			finished.Notify()
			trace = append(trace, "third")
		})
		time.Sleep(20 * time.Millisecond) // not a method of Env, so the task does not yield
		trace = append(trace, "first")
		if !finished.Wait(time.Minute) {
			t.Error("no notification came")
		}

		own := e.NewSignal()
		own.Notify()
		own.Notify()
		if !own.Wait(0) || own.Wait(time.Millisecond) {
			t.Error("two notifications with no waiter must count as one")
		}
	})
	<-done
	if expected := []string{"first", "second", "third"}; !slices.Equal(trace, expected) {
		t.Errorf("ran %v, expected %v", trace, expected)
	}
}
