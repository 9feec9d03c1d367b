package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/models"
)

// A matrix has a row for each scenario and a column for each subject. It omits the cases of searches.
type matrix struct {
	Columns []string
	Rows    []matrixRow
}

type matrixRow struct {
	Name  string
	Cells map[int]int // by column, an index into the result's cases
}

func buildMatrix(r *models.Result) matrix {
	type setting struct {
		subject  string
		world    models.World
		database models.Database
	}
	var cases []int
	var settings []setting
	subjects, columns := map[string]int{}, map[setting]int{}
	worlds, databases := map[models.World]bool{}, map[models.Database]bool{}
	for i := range r.Cases {
		c := &r.Cases[i]
		if isSearchCase(r, c) {
			continue
		}
		cases = append(cases, i)
		worlds[c.World] = true
		databases[c.Database] = true
		if _, exists := subjects[c.Subject]; !exists {
			subjects[c.Subject] = len(subjects)
		}
		s := setting{c.Subject, c.World, c.Database}
		if _, exists := columns[s]; !exists {
			columns[s] = 0
			settings = append(settings, s)
		}
	}
	slices.SortStableFunc(settings, func(a, b setting) int { return subjects[a.subject] - subjects[b.subject] })

	var m matrix
	for column, s := range settings {
		columns[s] = column
		name := s.subject
		if len(worlds) > 1 {
			name = formatSubject(name, s.world)
		}
		if len(databases) > 1 {
			name += fmt.Sprintf(" on %s", s.database)
		}
		m.Columns = append(m.Columns, name)
	}
	// A scenario that one subject ran twice, such as under two contracts, gets a second row.
	type cell struct {
		scenario string
		column   int
	}
	rows, cellCounts := map[string][]int{}, map[cell]int{}
	for _, i := range cases {
		c := &r.Cases[i]
		key := cell{formatTitle(c), columns[setting{c.Subject, c.World, c.Database}]}
		if cellCounts[key] == len(rows[key.scenario]) {
			rows[key.scenario] = append(rows[key.scenario], len(m.Rows))
			m.Rows = append(m.Rows, matrixRow{Name: key.scenario, Cells: map[int]int{}})
		}
		m.Rows[rows[key.scenario][cellCounts[key]]].Cells[key.column] = i
		cellCounts[key]++
	}
	return m
}

// formatCaseCell returns a case's status as text that needs no color. If short is set, each kind is its initial.
func formatCaseCell(c *models.Case, short bool) string {
	var labels []string
	for _, kind := range selectCaseKinds(c).List() {
		label := kind.String()
		if short {
			label = label[:1]
		}
		labels = append(labels, label)
	}
	kinds := strings.Join(labels, ",")
	switch classifyCase(c) {
	case statusFailed:
		return strings.ToUpper(kinds) + "!"
	case statusMissed:
		if short {
			return "M!"
		}
		return "MISSED!"
	case statusInconclusive:
		return "?"
	case statusExpected:
		return "(" + kinds + ")"
	}
	return "ok"
}

// buildLegend returns a legend entry for each type of cell in m.
func buildLegend(r *models.Result, m matrix, short bool) []string {
	var present [statusPassed + 1]bool
	var kinds models.Kinds
	hasEmptyCells := false
	for _, row := range m.Rows {
		hasEmptyCells = hasEmptyCells || len(row.Cells) < len(m.Columns)
		for _, i := range row.Cells {
			present[classifyCase(&r.Cases[i])] = true
			kinds |= selectCaseKinds(&r.Cases[i])
		}
	}
	missedText := "MISSED!"
	if short {
		missedText = "M!"
	}
	var parts []string
	for s, label := range [...]string{"KIND! = not expected", missedText + " = an expected finding was not found", "? = inconclusive", "(kind) = broken, as expected", "ok = contract kept"} {
		if present[s] {
			parts = append(parts, label)
		}
	}
	slices.Reverse(parts)
	if hasEmptyCells {
		parts = append(parts, "· = not run")
	}
	for _, kind := range kinds.List() {
		if short {
			parts = append(parts, kind.String()[:1]+" = "+kind.String())
		}
	}
	return parts
}
