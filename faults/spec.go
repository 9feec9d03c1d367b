package faults

import (
	"encoding/json"
	"fmt"
	"time"
)

// A Duration is a [time.Duration] that is serialized with a unit, as in "1.5s".
type Duration time.Duration

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf("%.40q is not a duration: write a number and a unit, such as 500ms, 2s or 1m", text)
	}
	*d = Duration(parsed)
	return nil
}

// A Spec is the serialized form of a [Fault].
type Spec struct {
	Do        Kind      `json:"do"`
	Process   string    `json:"process,omitempty"`
	Before    Step      `json:"before,omitempty"`
	After     Step      `json:"after,omitempty"`
	Nth       int       `json:"nth,omitempty"`
	Operation int       `json:"operation,omitempty"`
	At        Duration  `json:"at,omitempty"`
	To        Server    `json:"to,omitempty"`
	Direction Direction `json:"direction,omitempty"`
	Delay     Duration  `json:"delay,omitempty"`
	Wait      Duration  `json:"wait,omitempty"`
	Until     int       `json:"until,omitempty"`
	For       Duration  `json:"for,omitempty"`
}

// Spec returns the fault's serialized form.
func (f Fault) Spec() Spec {
	s := Spec{
		Do: f.Do, Process: f.Process, Operation: f.Operation, At: Duration(f.At), To: f.To, Direction: f.Direction,
		Delay: Duration(f.Delay), Wait: Duration(f.Wait), Until: f.Until, For: Duration(f.For),
	}
	if f.Nth > 1 {
		s.Nth = f.Nth
	}
	if f.Phase == Before {
		s.Before = f.Step
	} else {
		s.After = f.Step
	}
	return s
}

// Fault converts s to a [Fault]. Operation and Nth default to 1.
func (s Spec) Fault() Fault {
	site := Site{Process: s.Process, Operation: max(s.Operation, 1), Step: s.Before, Nth: max(s.Nth, 1)}
	if s.After != 0 {
		site.Phase, site.Step = After, s.After
	}
	return Fault{
		Do: s.Do, Site: site, At: time.Duration(s.At), To: s.To, Direction: s.Direction,
		Delay: time.Duration(s.Delay), Wait: time.Duration(s.Wait), Until: s.Until, For: time.Duration(s.For),
	}
}

// MarshalJSON encodes the fault's [Spec].
func (f Fault) MarshalJSON() ([]byte, error) { return json.Marshal(f.Spec()) }

// UnmarshalJSON decodes a [Spec].
func (f *Fault) UnmarshalJSON(data []byte) error {
	var s Spec
	err := json.Unmarshal(data, &s)
	*f = s.Fault()
	return err
}
