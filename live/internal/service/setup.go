package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// setupStepTimeout bounds one migration or setup step.
const setupStepTimeout = 5 * time.Minute

var errSetupStepTimeout = fmt.Errorf("it did not complete within %s", setupStepTimeout)

// An operationKey is a ${key}, and what setup saved for it.
type operationKey struct{ values map[string]any }

// describeLocation returns a path in the service file, with its file name and line.
func (d *serviceDeployment) describeLocation(path string) string {
	return fmt.Sprintf("%s (%s:%d)", path, d.File.Source.File, d.File.Source.Lines[path])
}

// runSetup runs the steps that are not for each key.
func (d *serviceDeployment) runSetup(ctx context.Context) error {
	return d.runSetupSteps(ctx, "", d.savedValues)
}

// prepareKeys creates the keys of a run, and reports whether setup ran. Keys are fresh unless they need a setup.
func (d *serviceDeployment) prepareKeys(ctx context.Context, count int) (hasRunSetup bool, err error) {
	needsSetup := slices.ContainsFunc(d.File.Setup, func(s servicefile.SetupStep) bool { return s.Each != "" })
	if !needsSetup {
		d.keys = nil
	}
	for len(d.keys) < count {
		k := &operationKey{values: map[string]any{"key": uuid.NewString()}}
		if err := d.runSetupSteps(ctx, "key", k.values); err != nil {
			return false, err
		}
		d.keys = append(d.keys, k)
		hasRunSetup = needsSetup
	}
	return hasRunSetup, nil
}

func (d *serviceDeployment) runSetupSteps(ctx context.Context, each string, saved map[string]any) error {
	for i := range d.File.Setup {
		if step := &d.File.Setup[i]; step.Each == each {
			if err := d.runSetupStep(ctx, step, saved); err != nil {
				return fmt.Errorf("%s failed: %w", d.describeLocation(fmt.Sprintf("setup[%d]", i)), err)
			}
		}
	}
	return nil
}

func (d *serviceDeployment) runSetupStep(ctx context.Context, step *servicefile.SetupStep, saved map[string]any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, setupStepTimeout, errSetupStepTimeout)
	defer cancel()
	result, err := d.beginAction(&step.Action, 0, d.buildActionValues(saved))(ctx)
	if err != nil {
		return err
	}
	if !result.isSuccess() {
		return errors.New(d.describeResult(result))
	}
	document, parseErr := parseJSON(result.output)
	for _, name := range slices.Sorted(maps.Keys(step.Save)) {
		value, found := resolvePointer(document, step.Save[name])
		object, _ := document.(map[string]any)
		switch {
		case parseErr != nil:
			return fmt.Errorf("the reply is not JSON, so %s cannot be saved from it", name)
		case !found:
			return fmt.Errorf("the reply has nothing at %s; its keys are %v", step.Save[name], slices.Sorted(maps.Keys(object)))
		}
		saved[name] = value
		d.secrets.add(formatValue(value))
	}
	return nil
}
