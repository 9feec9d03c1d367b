package observer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// fakeServers is both sources, and the environment of a driver that only records events.
type fakeServers struct {
	driver.Environment
	records chan adapter.Record

	mu            sync.Mutex
	driver        *driver.Driver
	rows          []Effect
	reportedCount int
	readErr       error
	pendingUntil  time.Time
}

func (*fakeServers) Now() time.Duration                  { return 0 }
func (*fakeServers) After(time.Duration, driver.TimerID) {}
func (*fakeServers) Wake()                               {}

func (s *fakeServers) ReadAll(context.Context) ([]Effect, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rows, s.readErr
}

func (s *fakeServers) ReadNew(ctx context.Context, _ bool) ([]Effect, error) {
	rows, err := s.ReadAll(ctx)
	if err != nil {
		return nil, err
	}
	newRows := rows[s.reportedCount:]
	s.reportedCount = len(rows)
	return newRows, nil
}

func (s *fakeServers) Read(ctx context.Context, deliver func([]adapter.Record)) error {
	select {
	case record := <-s.records:
		deliver([]adapter.Record{record})
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (s *fakeServers) Sync(context.Context) (bool, error) {
	return time.Now().Before(s.pendingUntil), nil
}

func (s *fakeServers) withDriver(f func(*driver.Driver)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f(s.driver)
}

func (s *fakeServers) expectEvents(t *testing.T, expected ...models.EventType) {
	t.Helper()
	s.withDriver(func(d *driver.Driver) {
		var actual []models.EventType
		for _, e := range d.History().Events {
			actual = append(actual, e.Type)
		}
		if !slices.Equal(actual, expected) {
			t.Errorf("events = %v, expected %v", actual, expected)
		}
	})
}

func (*fakeServers) Run(context.Context, *driver.Driver) error { return nil }

func newFakeServers(t *testing.T) (*fakeServers, Config) {
	s := &fakeServers{records: make(chan adapter.Record)}
	subject := driver.Subject{Name: "test", Roles: []driver.Role{{Name: "app", Instances: 1}}, Requests: []driver.Request{{Role: "app"}}}
	scenario := scenarios.Scenario{Name: "test"}
	if err := runner.ResolveScenario(subject, &scenario); err != nil {
		t.Fatal(err)
	}
	s.driver = driver.New(s, models.Live, subject)
	if _, err := s.driver.Run(t.Context(), &scenario); err != nil { // no process becomes ready, so the driver only records
		t.Fatal(err)
	}
	recognize := func(*models.History, *adapter.Record) models.Event {
		return models.Event{Type: models.Delivered, Op: 1}
	}
	return s, Config{
		Sources: Sources{Effects: s, Reader: s, Recognize: recognize}, WithDriver: s.withDriver,
		Fence:           func(context.Context) error { return nil },
		ListOpenWriters: func(context.Context) ([]string, error) { return nil, nil },
	}
}

func TestRowIsAbsentOnlyIfItIsMissingBehindTheFence(t *testing.T) {
	for name, c := range map[string]struct {
		rowsAfterFence []Effect
		expected       models.EventType
	}{"commit in flight": {[]Effect{{Op: 1}}, models.Committed}, "no commit": {nil, models.Absent}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, config := newFakeServers(t)
				config.Fence = func(context.Context) error {
					time.Sleep(time.Second)
					s.withDriver(func(*driver.Driver) { s.rows = c.rowsAfterFence })
					return nil
				}
				defer Start(t.Context(), config).Stop()
				s.records <- adapter.Record{}
				s.records <- adapter.Record{}
				s.records <- adapter.Record{Parked: true}
				time.Sleep(time.Minute)
				s.expectEvents(t, models.Delivered, models.Delivered, models.Parked, c.expected)
			})
		})
	}
}

func TestReadsAreRetriedThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, config := newFakeServers(t)
		s.rows = []Effect{{Op: 1}}
		s.readErr = errors.New("connection refused")
		defer Start(t.Context(), config).Stop()
		time.Sleep(time.Minute)
		s.withDriver(func(*driver.Driver) { s.readErr = nil })
		time.Sleep(time.Second)
		s.expectEvents(t, models.Committed)
	})
}

func TestFinalReadsWaitForTheTransactionTimeout(t *testing.T) {
	for name, c := range map[string]struct {
		timeout  time.Duration
		expected []models.EventType
	}{"aborted at its timeout": {2 * finalReadTimeout, nil}, "open after its timeout": {finalReadTimeout, []models.EventType{models.Unsound}}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, config := newFakeServers(t)
				s.pendingUntil = time.Now().Add(2 * finalReadTimeout)
				config.ReadTimers = func(context.Context) (adapter.PendingTimers, error) {
					return adapter.PendingTimers{Transactions: []adapter.OpenTransaction{{Timeout: c.timeout}}}, nil
				}
				if err := Start(t.Context(), config).Finish(t.Context()); err != nil {
					t.Error(err)
				}
				s.expectEvents(t, c.expected...)
			})
		})
	}
}

func TestOnlyAWriterThatStaysOpenInvalidatesTheRun(t *testing.T) {
	for name, c := range map[string]struct {
		getWriterID func() string
		expected    []models.EventType
	}{
		"one transaction":         {func() string { return "1" }, []models.EventType{models.Unsound}},
		"successive transactions": {func() string { return time.Now().String() }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, config := newFakeServers(t)
				config.ListOpenWriters = func(context.Context) ([]string, error) { return []string{c.getWriterID()}, nil }
				if err := Start(t.Context(), config).Finish(t.Context()); err != nil {
					t.Error(err)
				}
				s.expectEvents(t, c.expected...)
			})
		})
	}
}

func TestFinalReadsEndWhenTheDatabaseKeepsFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, config := newFakeServers(t)
		s.readErr = errors.New("connection refused")
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if err := Start(ctx, config).Finish(ctx); !errors.Is(err, s.readErr) || ctx.Err() != nil {
			t.Errorf("Finish returned %v with context error %v, expected %v before the context ends", err, ctx.Err(), s.readErr)
		}
	})
}
