package scenarios

import (
	"math"
	"math/bits"
	"math/rand/v2"

	"pgregory.net/rapid"
)

const maxGeneratedOperations = 12

// A randomSource makes the random choices of a generated scenario.
type randomSource interface {
	// drawIndex draws an index below n: 0 about one time in eleven, and otherwise a uniform one.
	drawIndex(n int, label string) int
	// drawOperationCount draws from 1 to maxGeneratedOperations, with a bias toward small counts.
	drawOperationCount() int
	// drawSeed draws the seed of a schedule, which is sometimes 0: the default schedule.
	drawSeed() uint64
}

// The generators are created once: building one costs more than drawing from it.
var (
	seedGenerator           = rapid.Uint64()
	operationCountGenerator = rapid.IntRange(0, maxGeneratedOperations-1)
	indexGenerator          = rapid.Uint64Range(0, 1<<16-1)
)

// A rapidSource draws from rapid, which records each draw so that it can shrink it.
type rapidSource struct{ t *rapid.T }

// drawIndex hashes the drawn value, because rapid is biased toward small numbers and range bounds. It still shrinks to 0.
func (s rapidSource) drawIndex(n int, label string) int {
	return int(indexGenerator.Draw(s.t, label) * 0x9e3779b97f4a7c15 >> 32 * uint64(n) >> 32)
}

func (s rapidSource) drawOperationCount() int {
	return 1 + operationCountGenerator.Draw(s.t, "operations")
}

func (s rapidSource) drawSeed() uint64 { return seedGenerator.Draw(s.t, "schedule") }

// A seededSource draws from a pseudorandom generator and records nothing. Its biases approximate rapid's.
type seededSource struct{ random rand.PCG }

func newSeededSource(seed uint64) *seededSource {
	s := &seededSource{}
	s.random.Seed(seed, seed*0x9e3779b97f4a7c15)
	return s
}

func (s *seededSource) drawIndex(n int, _ string) int {
	index, fraction := bits.Mul64(s.random.Uint64(), uint64(n))
	if fraction < math.MaxUint64/11 {
		return 0
	}
	return int(index)
}

func (s *seededSource) drawOperationCount() int {
	// One draw in ten each has an upper bound of 2, 4 and 8.
	bound := min(2<<(s.random.Uint64()%10), maxGeneratedOperations)
	return 1 + int(s.random.Uint64()%uint64(bound))
}

func (s *seededSource) drawSeed() uint64 {
	if s.random.Uint64()%18 == 0 {
		return 0
	}
	return s.random.Uint64()
}
