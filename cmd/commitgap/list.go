package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/catalog"
)

func (s *session) newListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the built-in strategies and suites", Args: cobra.NoArgs,
		Example: "  commitgap list",
		RunE:    func(*cobra.Command, []string) error { return s.printCatalog() },
	}
}

func (s *session) printCatalog() error {
	table := tabwriter.NewWriter(s.stdout, 0, 0, 2, ' ', 0)
	printSection := func(title string, list []strategies.Strategy) {
		fmt.Fprintln(table, title)
		for _, strategy := range list {
			fmt.Fprintf(table, "  %s\t%s\n", strategy.Name, strategy.Summary)
		}
	}
	printSection("Strategies", append(catalog.Main(), catalog.Relatives()...))
	printSection("\nFlawed variants, each with one defect", catalog.Flawed())
	for _, name := range scenarios.Suites() {
		suite, err := scenarios.Suite(name)
		if err != nil {
			return err
		}
		fmt.Fprintln(table, "\nSuite", name)
		for _, scenario := range suite {
			fmt.Fprintf(table, "  %s/%s\t%s\n", name, scenario.Name, scenario.Description)
		}
	}
	return table.Flush()
}

func (s *session) newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check that real servers, or your service, can run here", Args: cobra.NoArgs,
		Example: `  commitgap doctor                            each server's prerequisites, and how to install them
  commitgap doctor --service commitgap.yaml   one operation: its request, row, message and steps`,
		RunE: s.runDoctor,
	}
	s.addServiceFlag(cmd)
	s.addServerFlags(cmd)
	return cmd
}
