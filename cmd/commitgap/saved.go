package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/explain"
	"github.com/commitgap/commitgap/models/files"
	"github.com/commitgap/commitgap/models/merge"
)

func (s *session) newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check HISTORY ...", Short: "Check saved histories against a contract", Args: cobra.MinimumNArgs(1),
		Example: "  commitgap check results/histories/*.json --order per-key",
		RunE:    func(_ *cobra.Command, paths []string) error { return s.checkHistories(paths) },
	}
	s.addContractFlags(cmd)
	s.addOutputFlags(cmd)
	return cmd
}

func (s *session) checkHistories(paths []string) error {
	result := &models.Result{Format: models.Format, Command: "check", Version: getVersion()}
	s.inputPaths = paths
	for _, path := range paths {
		h, err := files.ReadHistory(path)
		if err != nil {
			return asInputError(err)
		}
		s.overrideContract(&h.Contract)
		c, err := explain.NewCase(h)
		if err != nil {
			return err
		}
		result.Cases = append(result.Cases, c)
		result.Stats.Runs++
		result.Stats.Steps += h.Costs.RoundTrips
	}
	if err := s.prepareOutputDir(); err != nil {
		return err
	}
	return s.writeResult(result)
}

func (s *session) newReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "report RESULT ...", Short: "Render saved results again, and merge them", Args: cobra.MinimumNArgs(1),
		Long: "Render saved results again, and merge them. A RESULT is a result.json, or the directory that contains one.",
		Example: `  commitgap report sim live --out both     both worlds, side by side
  commitgap report shard-* --out merged    shards; an incomplete set does not pass`,
		RunE: func(_ *cobra.Command, paths []string) error { return s.mergeResults(paths) },
	}
	s.addOutputFlags(cmd)
	return cmd
}

func (s *session) mergeResults(paths []string) error {
	results := make([]*models.Result, len(paths))
	for i, path := range paths {
		info, err := os.Stat(path)
		if err == nil && info.IsDir() {
			path = filepath.Join(path, "result.json")
		}
		// The histories and logs are beside the target of a symbolic link.
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
		if results[i], err = files.ReadResult(path); err != nil {
			return asInputError(err)
		}
		// A result is rendered in place only if its file still describes the reports afterwards.
		if isMerge := len(paths) > 1 || results[i].Shard != nil; isMerge && s.isOutputResult(path) {
			return inputErrorf("--out %s would replace the input %s with the merged result; choose another directory", s.outputDir, path)
		}
		s.addResultInputs(path, results[i])
	}
	merged, err := merge.Results(results...)
	if err != nil {
		return asInputError(err)
	}
	if err := s.prepareOutputDir(); err != nil {
		return err
	}
	return s.writeResult(merged)
}

// isOutputResult reports whether path is the result.json in --out.
func (s *session) isOutputResult(path string) bool {
	input, inputErr := os.Stat(path)
	output, outputErr := os.Stat(filepath.Join(s.outputDir, "result.json"))
	return s.outputDir != "" && inputErr == nil && outputErr == nil && os.SameFile(input, output)
}

// addResultInputs records the result file at path, and the histories and logs that it names, as inputs.
func (s *session) addResultInputs(path string, result *models.Result) {
	s.inputPaths = append(s.inputPaths, path)
	for _, c := range result.Cases {
		for _, name := range append(slices.Collect(maps.Values(c.LogFiles)), c.HistoryFile) {
			if name != "" {
				s.inputPaths = append(s.inputPaths, filepath.Join(filepath.Dir(path), name))
			}
		}
	}
}
