package commitgap

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/commitgap/commitgap/strategies"
)

// seedCorpusSize is the number of inputs in a target's seed corpus. Plain `go test` runs only these.
const seedCorpusSize = 64

// FuzzTarget makes f a target for `go test -fuzz`, whose coverage guidance steers the scenarios toward the strategy's
// uncovered branches.
func FuzzTarget(f *testing.F, s strategies.Strategy, options ...Option) {
	f.Helper()
	random := rand.NewPCG(1, 1)
	for range seedCorpusSize {
		var input []byte
		for range 128 {
			input = binary.LittleEndian.AppendUint64(input, random.Uint64())
		}
		f.Add(input)
	}
	f.Fuzz(rapid.MakeFuzz(Property(f, s, options...)))
}
