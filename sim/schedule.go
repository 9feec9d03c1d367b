package sim

import (
	"math/bits"
	"math/rand/v2"
	"time"
)

// A schedule supplies latencies. The default schedule (seed 0) uses constants close to those of real servers on one
// machine. A seeded schedule draws each latency at random, which reorders concurrent work.
type schedule struct {
	seeded     bool
	overloaded bool // models a machine with CPU contention
	random     rand.PCG
}

func (s *schedule) reset(seed uint64) {
	s.random.Seed(seed, seed*0x9e3779b97f4a7c15)
	s.seeded, s.overloaded = seed != 0, seed != 0 && s.random.Uint64()%4 == 0
}

// drawDuration returns defaultValue in the default schedule, and otherwise a random value in [low, high).
func (s *schedule) drawDuration(low, defaultValue, high time.Duration) time.Duration {
	if !s.seeded {
		return defaultValue
	}
	drawn, _ := bits.Mul64(s.random.Uint64(), uint64(high-low))
	return low + time.Duration(drawn)
}

// drawBool returns defaultValue in the default schedule, and otherwise a random value.
func (s *schedule) drawBool(defaultValue bool) bool {
	if !s.seeded {
		return defaultValue
	}
	return s.random.Uint64()&1 == 0
}

// drawRoundTrip returns the latencies of a request and its reply. Nearly all of the time goes to the request: only the
// process itself can tell a late reply from a late next request, and one wait costs half as much as two.
func (s *schedule) drawRoundTrip() (requestLatency, replyLatency time.Duration) {
	if !s.seeded {
		return time.Millisecond, 0
	}
	r := s.random.Uint64()
	requestLatency = 100*time.Microsecond + time.Duration(r>>43) // up to 2.2 ms
	switch r & 31 {
	case 0:
		requestLatency *= 8
	case 1:
		replyLatency = 4 * requestLatency
	case 2, 3:
		if s.overloaded {
			requestLatency *= 40
		}
	}
	return requestLatency, replyLatency
}

// drawExtraRoundTrips returns how many round trips a request needs to connect or to prepare its statement. They matter
// only on a slow link.
func (s *schedule) drawExtraRoundTrips() int { return int(max(s.drawDuration(-3, 0, 4), 0)) }

// drawCommitDelay returns how long RocketMQ's thread pool takes to apply a commit, so concurrent commits can be
// reordered.
func (s *schedule) drawCommitDelay() time.Duration { return s.drawDuration(0, 0, 4*time.Millisecond) }

func (s *schedule) drawTaskStartDelay() time.Duration { return s.drawDuration(0, 0, time.Millisecond) }

func (s *schedule) drawProcessStartDelay() time.Duration {
	latency := s.drawDuration(5*time.Millisecond, 20*time.Millisecond, 60*time.Millisecond)
	if s.overloaded {
		return 4 * latency
	}
	return latency
}

// drawConsumerLag returns the time from a record becoming visible until the observer has read it and queried the
// database.
func (s *schedule) drawConsumerLag() time.Duration {
	return s.drawDuration(0, 10*time.Millisecond, 15*time.Millisecond)
}

func (s *schedule) drawSleepJitter(duration time.Duration) time.Duration {
	return s.drawDuration(0, 0, min(duration/8, 5*time.Millisecond)+1)
}
