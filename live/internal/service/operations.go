package service

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/commitgap/commitgap/live/internal/sqldb"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// An operation is one invocation of one of the file's operations.
type operation struct {
	*servicefile.Operation
	id     string
	values servicefile.Values

	// These are guarded by the registry's mutex.
	rows           []row // the longest result so far
	deliveryCounts []int // by message
}

// A row is one effect of an operation: its columns as placeholders, in text, and its version.
type row struct {
	columns map[string]any
	version int64
}

// An operationRegistry holds every operation since the last reset, with its rows and deliveries. It is safe for
// concurrent use.
type operationRegistry struct {
	mu         sync.Mutex
	operations []*operation
	lastN      int
	rowCount   int // grows whenever a row is found
}

func newOperationRegistry() *operationRegistry {
	const minN, rangeN = 100_000_000, 800_000_000
	return &operationRegistry{lastN: minN + rand.N(rangeN)}
}

// add registers an operation with fresh ids.
func (registry *operationRegistry) add(spec *servicefile.Operation, values servicefile.Values) *operation {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	registry.lastN++
	op := &operation{Operation: spec, id: uuid.NewString(), deliveryCounts: make([]int, len(spec.Messages))}
	op.values = withValues(values, map[string]any{"id": op.id, "n": registry.lastN})
	registry.operations = append(registry.operations, op)
	return op
}

func (registry *operationRegistry) list() []*operation {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	return slices.Clip(registry.operations)
}

// filter returns those of the operations that satisfy a predicate, which may read their guarded fields.
func (registry *operationRegistry) filter(operations []*operation, keep func(*operation) bool) []*operation {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(operations), func(op *operation) bool { return !keep(op) })
}

func (registry *operationRegistry) listRows(op *operation) []row {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	return op.rows
}

func (registry *operationRegistry) storeRows(op *operation, rows []row) {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if len(rows) >= len(op.rows) {
		registry.rowCount += len(rows) - len(op.rows)
		op.rows = rows
	}
}

func (registry *operationRegistry) countRows() int {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	return registry.rowCount
}

// credit counts a record as a delivery of each message that it is, and returns those. Called again for the same record,
// it returns only the messages that newly found rows have identified.
func (registry *operationRegistry) credit(r *decodedRecord) ([]match, error) {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	matches, err := r.findMatches(registry.operations)
	matches = slices.DeleteFunc(matches, func(m match) bool { return slices.Contains(r.credited, m.operation) })
	for _, m := range matches {
		r.credited = append(r.credited, m.operation)
		if !r.Parked {
			m.operation.deliveryCounts[m.message]++
		}
	}
	return matches, err
}

func (op *operation) isUndelivered() bool {
	return len(op.rows) > 0 && slices.Contains(op.deliveryCounts, 0)
}

func (d *serviceDeployment) addOperation(spec *servicefile.Operation, k *operationKey) *operation {
	return d.registry.add(spec, d.buildActionValues(k.values))
}

// creditRecord is [operationRegistry.credit], with an ambiguous match as an error in the service file.
func (d *serviceDeployment) creditRecord(r *decodedRecord) ([]match, error) {
	matches, err := d.registry.credit(r)
	if ambiguous, ok := errors.AsType[*ambiguousMatchError](err); ok {
		err = d.File.Source.Errorf(ambiguous.second.path()+".match", "%w\nthe record was: %s", err, d.describeRecord(&r.Record))
	}
	return matches, err
}

// completeOperation calls an operation's action, and returns the outcome that its caller saw.
func (d *serviceDeployment) completeOperation(ctx context.Context, op *operation, complete actionFunc) (models.Outcome, *actionResult, error) {
	r, err := complete(ctx)
	switch {
	case err != nil:
		return 0, nil, fmt.Errorf("%s: %w", d.describeLocation("operations."+op.Name), err)
	case r.failure != nil:
		return models.Unknown, r, nil
	case op.Produce != nil:
		return models.Accepted, r, nil
	case op.HTTP == nil || slices.Contains(op.Success, r.status):
		return models.Succeeded, r, nil
	case slices.Contains(op.Failure, r.status):
		return models.Failed, r, nil
	}
	return models.Unknown, r, nil
}

// queryRows runs an operation's committed query, and returns its rows in the order of their versions.
// Once one operation has been found, a dropped table counts as empty: the run continues, and checkCanary names the cause.
func (d *serviceDeployment) queryRows(ctx context.Context, op *operation) ([]row, error) {
	query, args, err := op.Committed.SQL(d.File.Dialect, op.values)
	if err != nil {
		return nil, err
	}
	rows, err := sqldb.CollectRows(ctx, d.lease.Database.DB(), scanRow, query, args...)
	if err != nil && (d.canary == nil || !d.lease.Database.IsUndefinedTable(err)) {
		return nil, fmt.Errorf("%s: %w", d.describeLocation("operations."+op.Name+".committed"), err)
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.version, b.version) })
	d.registry.storeRows(op, rows)
	return rows, nil
}

func scanRow(rows *sql.Rows, r *row) error {
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	texts, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range targets {
		targets[i] = &texts[i]
	}
	if err := rows.Scan(targets...); err != nil {
		return err
	}
	r.columns = map[string]any{}
	for i, name := range names {
		r.columns["row."+strings.ToLower(name)] = texts[i].String
		if strings.EqualFold(name, "version") && texts[i].Valid {
			if r.version, err = strconv.ParseInt(texts[i].String, 10, 64); err != nil || r.version < 0 {
				return fmt.Errorf("the column version orders a key, so it must be a non-negative integer, not %.40q; rename it with AS", texts[i].String)
			}
		}
	}
	return nil
}

// refreshRows reads the rows of some operations.
func (d *serviceDeployment) refreshRows(ctx context.Context, operations []*operation) error {
	for _, op := range operations {
		if _, err := d.queryRows(ctx, op); err != nil {
			return err
		}
	}
	return nil
}
