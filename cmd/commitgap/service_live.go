//go:build !windows

package main

import (
	"context"
	"errors"
	"fmt"
	"text/tabwriter"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live"
	"github.com/commitgap/commitgap/reports"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// loadService reads the file that --service names, if any.
func (s *session) loadService() (err error) {
	if s.servicePath == "" {
		return nil
	}
	products := live.Products()
	if s.changed("db") {
		products.DatabaseOverride = s.db.String()
	}
	s.serviceFile, err = servicefile.Load(s.servicePath, products)
	return err
}

func (cache *factoryCache) newServiceFactory(hasManyRuns bool) (driver.EnvironmentFactory, error) {
	lab, err := cache.getLab(cache.session.serviceFile.Database)
	if err != nil {
		return nil, err
	}
	return lab.Service(cache.session.serviceFile, cache.session.jobs, hasManyRuns)
}

// checkService implements doctor --service.
func (s *session) checkService(ctx context.Context) error {
	if err := s.loadService(); err != nil {
		return err
	}
	cache := s.newFactoryCache()
	lab, err := cache.getLab(s.serviceFile.Database)
	if err != nil {
		return err
	}
	traces, err := lab.CheckService(ctx, s.serviceFile)
	_, closeErr := cache.close()
	s.progress.clear()
	for _, trace := range traces {
		if err := s.printTrace(trace); err != nil {
			return err
		}
	}
	if err = errors.Join(err, closeErr); err != nil {
		return err
	}
	fmt.Fprintf(s.stdout, "The service file works. Next:\n\n  commitgap run --service %s\n", reports.Printable(reports.ShellQuote(s.servicePath)))
	return nil
}

func (s *session) printTrace(trace live.OperationTrace) error {
	fmt.Fprintln(s.stdout, trace.Operation)
	table := tabwriter.NewWriter(s.stdout, 0, 0, 2, ' ', 0)
	printSection := func(title string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(table, "  %s\t%s\n", title, reports.Printable(line))
			title = ""
		}
	}
	printSection("Request", trace.Request)
	printSection("Response", trace.Answer)
	printSection("Row", trace.Rows...)
	printSection("Message", trace.Messages...)
	printSection("Other", trace.Unmatched...)
	title := "Steps"
	for _, step := range trace.Steps {
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", title, step.Process, step.Step, reports.Printable(step.Wire))
		title = ""
	}
	if len(trace.Unmatched) > 0 {
		printSection("Warning", "The other records match no operation. Unless setup published them, a run will report them as phantoms:",
			"list them under messages, or exclude them with only.")
	}
	fmt.Fprintln(table)
	return table.Flush()
}
