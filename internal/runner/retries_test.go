package runner

import (
	"context"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// A scriptedService is a service whose runs end as its script says: "pass", "stalled", "phantom", or "suspended" and stalled.
type scriptedService struct {
	driver.Environment
	script     []string
	resetCount int
}

func (s *scriptedService) Subject() driver.Subject {
	return driver.Subject{IsService: true, Roles: []driver.Role{{Name: "app", Instances: 1}}, Requests: []driver.Request{{Role: "app", Topics: []string{"t"}}}}
}
func (s *scriptedService) World() models.World         { return models.Live }
func (s *scriptedService) Acquire() driver.Environment { return s }
func (s *scriptedService) Reset()                      { s.resetCount++ }
func (s *scriptedService) Close()                      {}

func (s *scriptedService) Run(_ context.Context, d *driver.Driver) error {
	outcome, h := s.script[0], d.History()
	s.script = s.script[1:]
	h.Events = []models.Event{{Type: models.Invoked, Op: 1}, {Type: models.Committed, Op: 1}, {Type: models.StageBegan, N: models.StageWait}}
	if outcome != "pass" {
		h.AddEvent(models.Event{Type: models.TimedOut, N: models.StageWait})
	}
	if outcome == "suspended" {
		d.OnSuspended(maxSuspension)
	}
	delivery := models.Event{Type: models.Delivered, Op: 1}
	if outcome == "phantom" {
		h.AddEvent(models.Event{Type: models.Delivered})
	}
	h.Events = append(h.Events, delivery, models.Event{Type: models.StageBegan, N: models.StageRead},
		models.Event{Type: models.FirstRead, Op: 1}, models.Event{Type: models.SecondRead, Op: 1})
	return nil
}

func TestOutcomeThatLoadMayCauseIsConfirmed(t *testing.T) {
	for script, expected := range map[string]models.Verdict{
		"pass": models.Pass, "phantom": models.Fail, "stalled stalled": models.Fail, "stalled pass stalled": models.Fail,
		"stalled pass pass": models.Pass, "suspended pass": models.Pass, "suspended phantom": models.Fail,
		strings.TrimSpace(strings.Repeat("suspended ", MaxAttempts)): models.Inconclusive,
	} {
		service := &scriptedService{script: strings.Fields(script)}
		runCount := len(service.script)
		r := New(service)
		h, err := r.Run(t.Context(), &scenarios.Scenario{Workload: scenarios.Workload{Operations: 1}})
		if actual := r.Check(h).Verdict(); err != nil || actual != expected || len(service.script) > 0 || service.resetCount != runCount-1 {
			t.Errorf("%s: %s, expected %s; %d resets, runs left %q, error %v", script, actual, expected, service.resetCount, service.script, err)
		}
		if isReported := r.TakeUnconfirmedCount() == 1; isReported != (script == "stalled pass pass") {
			t.Errorf("%s: reported as unconfirmed: %t", script, isReported)
		}
	}
}
