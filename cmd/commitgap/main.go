// Command commitgap injects faults at every step between a database commit and a message's publication, and reports
// anomalies such as lost and phantom messages.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/commitgap/commitgap/reports"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// The exit statuses other than 0.
const (
	exitViolation     = 1
	exitInvalidInput  = 2
	exitInternalError = 3
)

// version is set by release builds.
var version string

func main() {
	runIfChildProcess()
	os.Exit(execute(newSignalContext(), os.Args[1:], os.Stdout, os.Stderr))
}

// A session is one invocation: its flags, output streams and exit status.
type session struct {
	flags
	stdout, stderr io.Writer
	progress       *progressPrinter
	serviceFile    *servicefile.Service // loaded from --service
	hasParsedArgs  bool                 // later errors are not usage errors
	planData       []byte
	inputPaths     []string // the histories, logs and results that were read, which --out must not change
	exitStatus     int
}

// An inputError is an error in the user's input, with exit status 2.
type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

func inputErrorf(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

// asInputError wraps err in an inputError, unless it is nil.
func asInputError(err error) error {
	if err == nil {
		return nil
	}
	return inputError{err}
}

func newSession(stdout, stderr io.Writer) *session {
	return &session{stdout: stdout, stderr: stderr, progress: newProgressPrinter(stderr)}
}

func (s *session) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "commitgap",
		Short: "Prove what happens between a database commit and its message",
		Long: `commitgap injects faults at every step between a database commit and a message's publication, reads the
final state of the database and the broker, and explains anomalies such as lost and phantom messages.

Exit status: 0 all as expected; 1 a contract violation or an unmet expectation; 2 invalid usage or input;
3 inconclusive, or commitgap or a server failed.`,
		Example: `  commitgap run                                  the built-in suite, in the simulator
  commitgap run --world live                     the same on real servers
  commitgap explore --strategy kafka-sync        try every fault at every step
  commitgap explore --service commitgap.yaml     the same for your own service`,
		Version:          getVersion(),
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(cmd *cobra.Command, _ []string) { s.hasParsedArgs, s.changed = true, cmd.Flags().Changed },
	}
	root.AddCommand(s.newRunCommand(), s.newExploreCommand(), s.newFuzzCommand(), s.newCompareCommand(), s.newCheckCommand(), s.newReportCommand(), s.newListCommand(), s.newInitCommand(), s.newDoctorCommand(), s.newVersionCommand())
	root.SetOut(s.stdout)
	root.SetErr(s.stderr)
	return root
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	s := newSession(stdout, stderr)
	root := s.newRootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	s.progress.clear()
	if err == nil {
		return s.exitStatus
	}
	fmt.Fprintln(stderr, "commitgap:", reports.Printable(err.Error()))
	switch {
	case s.exitStatus == exitViolation: // a violation takes precedence over a later error
		return exitViolation
	case !s.hasParsedArgs:
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitInvalidInput
	case errors.As(err, new(inputError)) || errors.As(err, new(*scenarios.InputError)):
		return exitInvalidInput
	default:
		return exitInternalError
	}
}

func getVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func (s *session) newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Fprintln(s.stdout, "commitgap", getVersion()) },
	}
}
