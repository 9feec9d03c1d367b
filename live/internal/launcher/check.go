package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Prerequisite is a program or resource that a server requires.
type Prerequisite struct {
	// Name is what is needed, such as "Java".
	Name  string
	Found bool
	// Version and Path say what was found, where that applies.
	Version, Path string
	// Problem says what is wrong if it is not Found, and Remedy what to do, usually as a command.
	Problem, Remedy string
}

// Readiness is the result of checking the prerequisites of one definition.
type Readiness struct {
	Definition *Definition
	// Mode is the one that Start will use, or Auto if neither Native nor Docker is available.
	Mode Mode
	// Prerequisites are those of Mode; of both modes, if that is Auto.
	Prerequisites []Prerequisite
	// NativeProblems holds the missing prerequisites that made Auto select Docker.
	NativeProblems []Prerequisite
}

// Err is nil if the server can run, and otherwise says what is missing and how to get it.
func (r Readiness) Err() error {
	missingPrerequisites := filterMissing(r.Prerequisites)
	if len(missingPrerequisites) == 0 {
		return nil
	}
	var text strings.Builder
	modeText := map[Mode]string{Auto: "natively or in Docker", Native: "natively", Docker: "in Docker"}[r.Mode]
	fmt.Fprintf(&text, "cannot run %s %s:", r.Definition.Title, modeText)
	for _, p := range missingPrerequisites {
		fmt.Fprintf(&text, "\n  %s: %s\n    %s", p.Name, p.Problem, p.Remedy)
	}
	return errors.New(text.String())
}

// summarize describes the mode that Auto selected, and the reason.
func (r Readiness) summarize() string {
	title := r.Definition.Title
	switch {
	case r.Mode == Native:
		return title + " runs natively"
	case len(r.NativeProblems) == 0:
		return title + " runs in Docker"
	}
	return fmt.Sprintf("%s runs in Docker (%s: %s)", title, r.NativeProblems[0].Name, r.NativeProblems[0].Problem)
}

// Check checks the prerequisites of each definition. It starts no server.
func (l *Launcher) Check(ctx context.Context, definitions ...*Definition) []Readiness {
	results := make([]Readiness, len(definitions))
	var group sync.WaitGroup
	for i, definition := range definitions {
		group.Go(func() { results[i] = l.checkCached(ctx, definition) })
	}
	group.Wait()
	return results
}

// Require is Check as one error, for a command to call before it starts anything.
func (l *Launcher) Require(ctx context.Context, definitions ...*Definition) error {
	var errs []error
	for _, readiness := range l.Check(ctx, definitions...) {
		errs = append(errs, readiness.Err())
	}
	return errors.Join(errs...)
}

func (l *Launcher) checkCached(ctx context.Context, definition *Definition) Readiness {
	// The error only prevents a failed check from being cached.
	readiness, _ := l.checks.get(definition, func() (Readiness, error) {
		readiness := l.selectMode(ctx, definition)
		return readiness, errors.Join(readiness.Err(), ctx.Err())
	})
	return readiness
}

func (l *Launcher) selectMode(ctx context.Context, definition *Definition) Readiness {
	_, image := l.options.findOverride(definition)
	switch {
	case image != "" && l.options.Mode == Native:
		return Readiness{Definition: definition, Mode: Native, Prerequisites: []Prerequisite{{
			Name: "Version", Problem: fmt.Sprintf("%q is an image, not a version", image), Remedy: "Use --servers docker, or name a version.",
		}}}
	case image != "" || l.options.Mode == Docker:
		return Readiness{Definition: definition, Mode: Docker, Prerequisites: []Prerequisite{CheckDocker(ctx)}}
	}
	native := l.checkNativePrerequisites(ctx, definition)
	if l.options.Mode == Native || len(filterMissing(native)) == 0 {
		return Readiness{Definition: definition, Mode: Native, Prerequisites: native}
	}
	docker := CheckDocker(ctx)
	if docker.Found {
		return Readiness{Definition: definition, Mode: Docker, Prerequisites: []Prerequisite{docker}, NativeProblems: filterMissing(native)}
	}
	return Readiness{Definition: definition, Mode: Auto, Prerequisites: append(native, docker)}
}

// checkNativePrerequisites lists first the program that runs the server.
func (l *Launcher) checkNativePrerequisites(ctx context.Context, definition *Definition) []Prerequisite {
	if definition.Artifacts == nil {
		version, _ := l.options.findOverride(definition)
		return []Prerequisite{definition.Executable.locate(ctx, version), checkTempSpace(definition.MaxDiskPercent)}
	}
	prerequisites := []Prerequisite{locateJava(ctx)}
	if !l.options.resolveJars(definition).isCached() {
		prerequisites = append(prerequisites, locateMaven(ctx))
	}
	return append(prerequisites, checkTempSpace(definition.MaxDiskPercent))
}

func filterMissing(prerequisites []Prerequisite) []Prerequisite {
	return slices.DeleteFunc(slices.Clone(prerequisites), func(p Prerequisite) bool { return p.Found })
}
