package live

import (
	"context"

	"github.com/commitgap/commitgap/live/internal/adapters"
)

// A Readiness says whether one server can run on this machine.
type Readiness struct {
	Server string // such as "postgres" or "kafka"
	Way    string // the launch mode: "native" or "docker"; "auto" if neither is available
	// Prerequisites are those of that mode, or of both.
	Prerequisites []Prerequisite
	// Err is nil if the server can run, and otherwise says what is missing and how to get it.
	Err error
}

// A Prerequisite is one thing that a server needs of this machine.
type Prerequisite struct {
	Name            string // such as "Java"
	Found           bool
	Version, Path   string // what was found, where that applies
	Problem, Remedy string // if it was not
}

// Doctor checks each server's prerequisites, and starts none. It fails only on invalid options.
func Doctor(ctx context.Context, options Options) ([]Readiness, error) {
	serverLauncher, err := options.newLauncher()
	if err != nil {
		return nil, err
	}
	defer serverLauncher.Close()
	var results []Readiness
	for _, checked := range serverLauncher.Check(ctx, adapters.ListDefinitions()...) {
		result := Readiness{Server: checked.Definition.Name, Way: checked.Mode.String(), Err: checked.Err()}
		for _, prerequisite := range checked.Prerequisites {
			result.Prerequisites = append(result.Prerequisites, Prerequisite(prerequisite))
		}
		results = append(results, result)
	}
	return results, nil
}
