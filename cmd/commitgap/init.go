package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/commitgap/commitgap/reports"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

func (s *session) newInitCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init [FILE]", Short: "Write a service file template (default commitgap.yaml)", Args: cobra.MaximumNArgs(1),
		Example: "  commitgap init",
		RunE:    func(_ *cobra.Command, args []string) error { return s.writeTemplate(append(args, "commitgap.yaml")[0]) },
	}
}

func (s *session) writeTemplate(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return inputErrorf("%s already exists, and init never overwrites: pass another file name", path)
	} else if err != nil {
		return asInputError(err)
	}
	_, err = file.WriteString(servicefile.InitTemplate)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	fmt.Fprintf(s.stdout, "Wrote %s. Fill in your command, request and query, and then check them:\n\n  commitgap doctor --service %s\n",
		reports.Printable(path), reports.Printable(reports.ShellQuote(path)))
	return nil
}
