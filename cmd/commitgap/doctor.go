//go:build !windows

package main

import (
	"cmp"
	"fmt"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/commitgap/commitgap/live"
)

func (s *session) runDoctor(cmd *cobra.Command, _ []string) error {
	if s.servicePath != "" {
		return s.checkService(cmd.Context())
	}
	servers, err := live.Doctor(cmd.Context(), s.newLiveOptions(s.db.Database))
	if err != nil {
		return asInputError(err)
	}
	table := tabwriter.NewWriter(s.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "simulator\tready\tneeds nothing")
	for _, server := range servers {
		state := "ready\t" + server.Way
		if server.Err != nil {
			state = "missing\t"
			if !slices.Contains(listDatabases(), server.Server) || server.Server == s.db.String() {
				s.exitStatus = exitInternalError
			}
		}
		fmt.Fprintf(table, "%s\t%s\n", server.Server, state)
		for _, p := range server.Prerequisites {
			if p.Found {
				fmt.Fprintf(table, "\t\t%s: %s\n", p.Name, cmp.Or(p.Version, p.Path, "found"))
			} else {
				fmt.Fprintf(table, "\t\t%s: %s; %s\n", p.Name, p.Problem, p.Remedy)
			}
		}
	}
	return table.Flush()
}
