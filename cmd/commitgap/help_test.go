package main

import (
	"io"
	"strings"
	"testing"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range newSession(io.Discard, io.Discard).newRootCommand().Commands() {
		if cmd.Name() == "version" {
			continue
		}
		requireExit(t, 0, cmd.Name()+" --help", "Examples:", "commitgap "+cmd.Name())
		for example := range strings.Lines(cmd.Example) {
			// Two spaces separate an example from its explanation.
			line, _, _ := strings.Cut(strings.TrimSpace(example), "  ")
			if words := strings.Fields(line); len(words) > 0 && words[0] == "commitgap" {
				checkUsage(t, words[1:])
			}
		}
	}
	requireExit(t, 0, "--help", "Examples:", "Exit status")
}

// checkUsage checks a command line's command, flags and number of arguments, and runs nothing.
func checkUsage(t *testing.T, args []string) {
	t.Helper()
	root := newSession(io.Discard, io.Discard).newRootCommand()
	root.InitDefaultCompletionCmd()
	cmd, rest, err := root.Find(args)
	if err == nil {
		cmd.InitDefaultHelpFlag()
		err = cmd.ParseFlags(rest)
	}
	if err == nil {
		err = cmd.ValidateArgs(cmd.Flags().Args())
	}
	if err != nil {
		t.Errorf("commitgap %s: %v", strings.Join(args, " "), err)
	}
}

func TestShellCompletion(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		requireExit(t, 0, "completion "+shell, "__complete")
	}
	requireExit(t, 0, "__complete ex", "explore")
	requireExit(t, 0, "__complete run --strategy k", "kafka-sync/consume")
	requireExit(t, 0, "__complete run --world l", "live")
	requireExit(t, 0, "__complete fuzz --only k", "kill-server")
}

func TestListAndVersion(t *testing.T) {
	requireExit(t, 0, "list", "half-message", "outbox/id-cursor", "core/crash-after-commit")
	version = "v1.2.3"
	defer func() { version = "" }()
	requireExit(t, 0, "version", "commitgap v1.2.3")
	requireExit(t, 0, "--version", "v1.2.3")
}
