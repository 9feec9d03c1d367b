//go:build servers && searches

package examples_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/commitgap/commitgap/models"
)

// exploreExpectingKind explores a service, and returns the witness path of the first finding of kind.
func exploreExpectingKind(t *testing.T, kind models.Kind, shopFlags, file string) (witness string) {
	result := runExpectingStatus(t, 1, shopFlags, "explore", "--service", file)
	first := slices.IndexFunc(result.Cases, func(c models.Case) bool { return c.Group != nil && c.Group.Kind == kind })
	if first < 0 || result.Incomplete != "" {
		t.Fatalf("expected a complete search that finds %s:\n%s", kind, result.output)
	}
	t.Logf("%d runs in %.0f s; %s after %s", result.Stats.Runs, result.Stats.Seconds, kind, result.Cases[first].Group.Cause)
	return filepath.Join(result.outputDir, result.Cases[first].Witness)
}

func exploreExpectingPass(t *testing.T, shopFlags, file string) {
	result := runExpectingStatus(t, 0, shopFlags, "explore", "--service", file)
	t.Logf("%d runs at %d injection points in %.0f s", result.Stats.Runs, result.Searches[0].SitesTried, result.Stats.Seconds)
}

func assertWitnessReproduces(t *testing.T, kind models.Kind, shopFlags, witness, file string) {
	const repeatCount = 10
	result := runExpectingStatus(t, 1, shopFlags, slices.Concat([]string{"run", "--service", file}, slices.Repeat([]string{witness}, repeatCount))...)
	if len(result.Cases) != repeatCount || slices.ContainsFunc(result.Cases, func(c models.Case) bool { return !c.Broken().Has(kind) }) {
		t.Errorf("expected %s %d times out of %[2]d:\n%s", kind, repeatCount, result.output)
	}
}

func TestFullExplorationOfExamples(t *testing.T) {
	for _, example := range flawedExamples {
		t.Run(example.file, func(t *testing.T) {
			buildExample(t, example.file)
			assertWitnessReproduces(t, example.kind, "", exploreExpectingKind(t, example.kind, "", example.file), example.file)
		})
	}
	for _, file := range []string{goOutbox, debezium} {
		t.Run(file, func(t *testing.T) {
			buildExample(t, file)
			exploreExpectingPass(t, "", file)
		})
	}
}

func TestFullExplorationOfShop(t *testing.T) {
	for flaw, kind := range map[string]models.Kind{
		"id-cursor": models.Lost, "confirm-on-receive": models.Lost, "unawaited-send": models.Lost,
		"resend-at-start": models.Stalled, "publish-before-rollback": models.Phantom,
	} {
		t.Run(flaw, func(t *testing.T) { exploreExpectingKind(t, kind, "-flaw="+flaw, shopServiceFile) })
		t.Run(flaw+" fixed", func(t *testing.T) { exploreExpectingPass(t, "-fix="+flaw, shopServiceFile) })
	}
}
