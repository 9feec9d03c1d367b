package observer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/models"
)

const (
	// trailingTimeout is how long the final reads wait for a trailing transaction, such as a relay's, to end.
	trailingTimeout = 3 * time.Second
	// finalReadTimeout bounds each of the final reads, which are retried after an error.
	finalReadTimeout = time.Minute
	// transactionPollInterval exceeds 100 ms, because MySQL refreshes its transaction list only after that long without a read.
	transactionPollInterval = 120 * time.Millisecond
)

// Finish makes the final reads, of the database, the broker to its end and the database again, and stops the observer.
func (o *Observer) Finish(ctx context.Context) error {
	defer o.Stop()
	if err := o.awaitWriters(ctx); err != nil {
		return err
	}
	if err := o.reportAllRows(ctx, models.FirstRead); err != nil {
		return err
	}
	isResolved, err := o.awaitResolution(ctx)
	if err != nil {
		o.invalidateRun(fmt.Sprintf("the broker could not be read to its end: %v", err))
		return nil
	}
	if !isResolved {
		o.invalidateRun("the broker could not be read to its end: a transaction is unresolved")
	}
	o.Stop()
	return o.reportAllRows(ctx, models.SecondRead)
}

// awaitResolution reads the broker to its end, and reports whether its open transactions ended within their timeouts.
func (o *Observer) awaitResolution(ctx context.Context) (bool, error) {
	checkResolved := func() (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, finalReadTimeout)
		defer cancel()
		hasPending, err := o.Sync(ctx)
		return !hasPending, err
	}
	if isResolved, err := checkResolved(); isResolved || err != nil {
		return isResolved, err
	}
	var timeout time.Duration
	if o.ReadTimers != nil {
		ctx, cancel := context.WithTimeout(ctx, finalReadTimeout)
		defer cancel()
		timers, err := o.ReadTimers(ctx)
		if err != nil {
			return false, err
		}
		for _, transaction := range timers.Transactions {
			timeout = max(timeout, transaction.Timeout-transaction.Age)
		}
	}
	return poll.UntilTimeout(ctx, transactionPollInterval, timeout+trailingTimeout, checkResolved)
}

// awaitWriters waits for the transactions that are open now, any of which might still commit a row.
func (o *Observer) awaitWriters(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, finalReadTimeout)
	defer cancel()
	var awaitedIDs []string
	haveEnded, err := poll.UntilTimeout(ctx, transactionPollInterval, trailingTimeout, func() (bool, error) {
		var openIDs []string
		err := o.retry(ctx, func(ctx context.Context) (err error) {
			openIDs, err = o.ListOpenWriters(ctx)
			return err
		})
		if awaitedIDs != nil {
			openIDs = slices.DeleteFunc(openIDs, func(id string) bool { return !slices.Contains(awaitedIDs, id) })
		}
		awaitedIDs = openIDs
		return len(awaitedIDs) == 0, err
	})
	if err == nil && !haveEnded {
		o.invalidateRun("a database transaction that has written is still open")
	}
	return err
}

func (o *Observer) reportAllRows(ctx context.Context, eventType models.EventType) error {
	ctx, cancel := context.WithTimeout(ctx, finalReadTimeout)
	defer cancel()
	return o.retry(ctx, func(ctx context.Context) error {
		o.databaseMu.Lock()
		defer o.databaseMu.Unlock()
		effects, err := o.Effects.ReadAll(ctx)
		if err != nil {
			return fmt.Errorf("reading the database: %w", err)
		}
		o.WithDriver(func(d *driver.Driver) {
			for _, e := range effects {
				d.OnObserved(models.Event{Type: eventType, Op: e.Op, N: e.Version})
			}
		})
		return nil
	})
}

func (o *Observer) invalidateRun(reason string) {
	o.WithDriver(func(d *driver.Driver) { d.OnObserved(models.Event{Type: models.Unsound, Note: reason}) })
}
