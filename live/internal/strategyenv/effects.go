package strategyenv

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/commitgap/commitgap/live/internal/observer"
	"github.com/commitgap/commitgap/live/internal/sqldb"
)

// gapsPerPoll bounds a poll's cost, since each rollback leaves a permanent gap.
const gapsPerPoll = 256

const selectBusinessRows = "SELECT seq, op, version FROM " + businessTable

// An effectReader implements [observer.EffectReader] on the business table. A row gets its sequence number at insert and
// not at commit, so a cursor alone would miss a slow transaction: the reader also polls the numbers that it has skipped.
type effectReader struct {
	db       *sql.DB
	cursor   int64
	gaps     []int64 // ascending
	gapIndex int     // of the first older gap in the latest poll
}

type businessRow struct {
	seq int64
	observer.Effect
}

func (r *effectReader) queryRows(ctx context.Context, query string) ([]businessRow, []observer.Effect, error) {
	scan := func(rows *sql.Rows, row *businessRow) error { return rows.Scan(&row.seq, &row.Op, &row.Version) }
	rows, err := sqldb.CollectRows(ctx, r.db, scan, query)
	// Within a key, version order is commit order.
	slices.SortFunc(rows, func(a, b businessRow) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.seq, b.seq))
	})
	effects := make([]observer.Effect, len(rows))
	for i, row := range rows {
		effects[i] = row.Effect
	}
	return rows, effects, err
}

func (r *effectReader) ReadAll(ctx context.Context) ([]observer.Effect, error) {
	_, effects, err := r.queryRows(ctx, selectBusinessRows)
	return effects, err
}

func (r *effectReader) ReadNew(ctx context.Context, exhaustive bool) ([]observer.Effect, error) {
	query := fmt.Sprintf("%s WHERE seq > %d", selectBusinessRows, r.cursor)
	if gaps := r.selectGaps(exhaustive); len(gaps) > 0 {
		query += " UNION ALL " + selectBusinessRows + " WHERE seq IN (" + sqldb.FormatList(gaps) + ")"
	}
	rows, effects, err := r.queryRows(ctx, query)
	if len(rows) == 0 {
		return nil, err
	}
	seen := make(map[int64]bool, len(rows))
	for _, row := range rows {
		seen[row.seq] = true
		for ; r.cursor < row.seq; r.cursor++ {
			r.gaps = append(r.gaps, r.cursor+1)
		}
	}
	r.gaps = slices.DeleteFunc(r.gaps, func(seq int64) bool { return seen[seq] })
	return effects, nil
}

// selectGaps returns the newest gaps and, round-robin, a part of the older ones.
func (r *effectReader) selectGaps(exhaustive bool) []int64 {
	olderCount := len(r.gaps) - gapsPerPoll
	if exhaustive || olderCount <= gapsPerPoll {
		return r.gaps
	}
	r.gapIndex += gapsPerPoll
	if r.gapIndex >= olderCount {
		r.gapIndex = 0
	}
	return slices.Concat(r.gaps[r.gapIndex:min(r.gapIndex+gapsPerPoll, olderCount)], r.gaps[olderCount:])
}
