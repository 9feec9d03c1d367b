package commitgap_test

import (
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/commitgap/commitgap"
	"github.com/commitgap/commitgap/strategies"
)

// The code between the markers must appear in docs/writing-a-strategy.md.

// tutorial {
func newOutbox(deleteQuery func(batch []strategies.Row) strategies.Query) strategies.Strategy {
	app := func(env strategies.Env) (strategies.Handler, error) {
		return func(op strategies.Op) error {
			return strategies.Transact(env.DB(), func(tx strategies.Tx) error {
				err := op.Apply(tx)
				for _, m := range op.Messages() {
					if err == nil {
						err = tx.Insert("outbox", strategies.Row{Msg: m})
					}
				}
				return err
			})
		}, nil
	}
	relay := func(env strategies.Env) (strategies.Handler, error) {
		producer := env.Producer()
		env.Go(func() {
			for ; ; env.Sleep(env.Timers().Poll) {
				batch, _ := env.DB().Select("outbox", strategies.Query{Limit: 100})
				if len(batch) > 0 && strategies.PublishRows(producer, batch) == nil {
					_, _ = env.DB().Delete("outbox", deleteQuery(batch)) // if this fails, the batch is sent again
				}
			}
		})
		return nil, nil
	}
	return strategies.Strategy{
		Name:      "mine",
		Tables:    []string{"outbox"},
		Processes: []strategies.Process{{Name: "app", Start: app}, {Name: "relay", Start: relay}},
	}
}

func deleteUpToLastSeq(batch []strategies.Row) strategies.Query {
	return strategies.Query{UpToSeq: batch[len(batch)-1].Seq}
}

// }

// tutorial {
func deleteExactSeqs(batch []strategies.Row) (q strategies.Query) {
	for _, row := range batch {
		q.Seqs = append(q.Seqs, row.Seq)
	}
	return q
}

// }

// tutorial {
func TestOutbox(t *testing.T) {
	commitgap.Explore(t, newOutbox(deleteExactSeqs), commitgap.Faults(2), commitgap.PerKeyOrder())
}

func TestOutboxFuzz(t *testing.T) { commitgap.Fuzz(t, newOutbox(deleteExactSeqs)) }

func TestOutboxProperty(t *testing.T) {
	rapid.Check(t, commitgap.Property(t, newOutbox(deleteExactSeqs)))
}

func FuzzOutbox(f *testing.F) { commitgap.FuzzTarget(f, newOutbox(deleteExactSeqs)) }

// }

func TestTutorialMatchesCodeAndOutput(t *testing.T) {
	page, err := os.ReadFile("docs/writing-a-strategy.md")
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile("tutorial_test.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range strings.Split(string(source), "\n// tutorial {\n")[1:] {
		if code, _, _ := strings.Cut(part, "\n// }"); !strings.Contains(string(page), code) {
			t.Errorf("the page lacks this code:\n%s", code)
		}
	}

	r := &failureRecorder{T: t}
	result := commitgap.Explore(r, newOutbox(deleteUpToLastSeq), commitgap.Faults(2))
	if len(r.failures) == 0 {
		t.Fatal("the bug was not found")
	}
	if !strings.Contains(string(page), r.failures[0]) {
		t.Errorf("the page lacks this failure:\n%s", r.failures[0])
	}
	for _, c := range result.Cases {
		commitgap.Run(t, newOutbox(deleteExactSeqs), c.WitnessText)
	}
}
