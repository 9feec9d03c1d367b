package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// migrate runs the steps under migrate, from the first one again whenever the session asks for that.
func (d *serviceDeployment) migrate(ctx context.Context) error {
	for i := range d.File.Migrate {
		err := d.runMigration(ctx, &d.File.Migrate[i])
		if errors.Is(err, adapter.ErrRepeatMigrations) {
			return d.migrate(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s failed: %w", d.describeLocation(fmt.Sprintf("migrate[%d]", i)), err)
		}
	}
	return d.lease.Database.FinishMigrations(ctx)
}

func (d *serviceDeployment) runMigration(ctx context.Context, a *servicefile.Action) error {
	ctx, cancel := context.WithTimeoutCause(ctx, setupStepTimeout, errSetupStepTimeout)
	defer cancel()
	if a.Exec != nil {
		result, err := d.runCommand(ctx, a.Exec, a.Env, nil, d.buildProcessValues(d.ownProcessIndex()))
		if err != nil {
			return err
		}
		return result.failure
	}
	for _, path := range a.Scripts {
		if err := d.lease.Database.ExecScript(ctx, path); err != nil {
			return err
		}
	}
	return nil
}
