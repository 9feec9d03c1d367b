package main

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/reports"
)

// runAndReport validates the flags, calls work with the --time deadline, stops the servers, and writes any result,
// even after an error.
func (s *session) runAndReport(cmd *cobra.Command, work func(context.Context, *factoryCache) (*models.Result, error)) error {
	if err := s.validate(); err != nil {
		return err
	}
	if err := s.loadService(); err != nil {
		return err
	}
	if err := s.addInputsToPlan(); err != nil {
		return err
	}
	if err := s.prepareOutputDir(); err != nil {
		return err
	}
	ctx := cmd.Context()
	if timeout := time.Duration(s.timeout); timeout > 0 {
		var cancel context.CancelFunc
		s.progress.deadline = time.Now().Add(timeout)
		ctx, cancel = context.WithDeadline(ctx, s.progress.deadline)
		defer cancel()
	}
	cache := s.newFactoryCache()
	result, err := work(ctx, cache)
	servers, closeErr := cache.close()
	err = errors.Join(err, closeErr)
	if result == nil || err != nil && len(result.Cases) == 0 {
		return err
	}
	if err != nil && result.Incomplete == "" {
		result.Incomplete = "stopped by an error"
	}
	result.Command, result.Version, result.Servers = cmd.Name(), getVersion(), servers
	if s.shard.Of > 0 {
		result.Shard = &models.Shard{Index: s.shard.Index, Of: s.shard.Of, Plan: s.hashPlan(result.Command)}
	}
	s.markKnownFindings(result)
	for i := range result.Cases {
		s.setReplayCommand(&result.Cases[i])
	}
	return errors.Join(err, s.writeResult(result))
}

func (s *session) setReplayCommand(c *models.Case) {
	if c.WitnessText == "" {
		return
	}
	c.Replay = "commitgap run " + reports.WitnessPath
	if s.servicePath != "" {
		c.Replay += " --service " + reports.ShellQuote(s.servicePath)
	} else if c.World == models.Live {
		c.Replay += " --world live"
	}
}

func (s *session) prepareOutputDir() error {
	if s.outputDir == "" {
		return nil
	}
	discardSignal(syscall.SIGPIPE) // the reports are saved even if the reader of the output has exited
	return asInputError(reports.Prepare(s.outputDir, s.inputPaths...))
}

// writeResult saves a result and prints it. One that cannot be saved is still printed.
func (s *session) writeResult(result *models.Result) (err error) {
	s.progress.clear()
	result.Finalize()
	if s.outputDir != "" {
		err = reports.Save(s.outputDir, result, s.inputPaths...)
	}
	width := getTerminalWidth(s.stdout)
	options := reports.Options{Color: width > 0 && os.Getenv("NO_COLOR") == "", Width: width, Verbose: s.verbose}
	err = errors.Join(err, reports.Terminal(s.stdout, result, options))
	if err == nil && s.outputDir != "" {
		s.progress.printLine("Reports are in " + s.outputDir + "; open report.html.")
	}
	s.exitStatus = result.ExitStatus()
	return err
}
