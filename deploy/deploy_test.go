// Package deploy checks the CI templates beside it. It is a module of its own to keep its dependencies from users.
package deploy

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rhysd/actionlint"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheWorkflowPassesActionlint(t *testing.T) {
	var report bytes.Buffer
	linter, err := actionlint.NewLinter(&report, &actionlint.LinterOptions{Shellcheck: "shellcheck"})
	requireNoError(t, err)
	problems, err := linter.LintFile("github-actions.yml", nil)
	requireNoError(t, err)
	if len(problems) > 0 {
		t.Error(&report)
	}
}

// readJobs decodes the manifest into Kubernetes' own types, and rejects any field that they lack.
func readJobs(t *testing.T, runID string) (shards, merge batch.Job) {
	data, err := os.ReadFile("kubernetes-job.yaml")
	requireNoError(t, err)
	data = bytes.ReplaceAll(data, []byte("__RUN__"), []byte(runID))
	documents := bytes.Split(data, []byte("\n---\n"))
	if len(documents) != 3 {
		t.Fatalf("%d documents, expected a claim and two jobs", len(documents))
	}
	requireNoError(t, errors.Join(
		yaml.UnmarshalStrict(documents[0], new(core.PersistentVolumeClaim)),
		yaml.UnmarshalStrict(documents[1], &shards),
		yaml.UnmarshalStrict(documents[2], &merge),
	))
	return shards, merge
}

// buildCommand returns a new directory with the binary commitgap.
func buildCommand(t *testing.T) string {
	dir := t.TempDir()
	build := exec.Command("go", "build", "-C", "..", "-o", filepath.Join(dir, "commitgap"), "./cmd/commitgap")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return dir
}

func requireExitStatus(t *testing.T, cmd *exec.Cmd, expected int) {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != expected {
		t.Fatalf("%s: %v, expected exit status %d\n%s", cmd, err, expected, output)
	}
}

func TestTheJobsMergeOnlyTheirOwnRun(t *testing.T) {
	path, volume := buildCommand(t)+":"+os.Getenv("PATH"), t.TempDir()
	const neverStarted = -1
	for _, test := range []struct {
		runID, arguments         string
		shardStatus, mergeStatus int
	}{
		{"1", "", 0, 0},
		{"2", "--strategy dual-write", 0, 1},
		{"3", "--strategy unknown", 1, 2},
		{"4", "", neverStarted, 2},
		{"1", "--strategy unknown", 1, 2},
	} {
		shards, merge := readJobs(t, test.runID)
		if *shards.Spec.CompletionMode != batch.IndexedCompletion {
			t.Fatal("only an Indexed Job tells each pod its index")
		}
		if !strings.HasSuffix(shards.Name, test.runID) || !strings.HasSuffix(merge.Name, test.runID) {
			t.Fatal("kubectl apply does not run a Job again under the same name")
		}
		newPod := func(job batch.Job, index int) *exec.Cmd {
			container := job.Spec.Template.Spec.Containers[0]
			cmd := exec.Command(container.Command[0], append(container.Command[1:], container.Args...)...)
			cmd.Dir = volume
			cmd.Env = []string{"PATH=" + path, "JOB_COMPLETION_INDEX=" + strconv.Itoa(index)}
			for _, v := range container.Env {
				if v.Name == "ARGUMENTS" {
					v.Value += " --runs 200 " + test.arguments
				}
				cmd.Env = append(cmd.Env, v.Name+"="+v.Value)
			}
			return cmd
		}
		for index := range int(*shards.Spec.Completions) {
			if test.shardStatus != neverStarted {
				requireExitStatus(t, newPod(shards, index), test.shardStatus)
			}
		}
		requireExitStatus(t, newPod(merge, 0), test.mergeStatus)
	}
}

func TestTheWorkflowMergesOnlyItsOwnRun(t *testing.T) {
	var workflow struct {
		Jobs map[string]struct {
			If    string
			Steps []struct{ Name, Run string }
		}
	}
	data, err := os.ReadFile("github-actions.yml")
	requireNoError(t, err)
	requireNoError(t, yaml.Unmarshal(data, &workflow))
	if condition := workflow.Jobs["verdict"].If; condition != "${{ always() }}" {
		t.Errorf("with the condition %q, the job verdict can be skipped", condition)
	}
	binaryDir, workspace, artifacts := buildCommand(t), t.TempDir(), t.TempDir()
	newStep := func(job, name string, env ...string) *exec.Cmd {
		steps := workflow.Jobs[job].Steps
		index := slices.IndexFunc(steps, func(step struct{ Name, Run string }) bool { return step.Name == name })
		cmd := exec.Command("bash", "-e", "-c", steps[index].Run)
		cmd.Dir = workspace
		cmd.Env = append(env, "PATH="+os.Getenv("PATH"))
		return cmd
	}
	runShard := func(arguments string, expectedStatus int) (runnerTemp string) {
		runnerTemp = t.TempDir()
		requireNoError(t, os.Symlink(filepath.Join(binaryDir, "commitgap"), filepath.Join(runnerTemp, "commitgap")))
		requireExitStatus(t, newStep("shard", "Run this shard", "RUNNER_TEMP="+runnerTemp, "SHARD=1/1", "ARGUMENTS="+arguments), expectedStatus)
		return runnerTemp
	}
	firstAttempt := runShard("run core/no-fault", 0)
	runShard("run --strategy unknown", 1)

	requireNoError(t, os.Symlink(binaryDir, filepath.Join(artifacts, "binary")))
	requireNoError(t, os.Symlink(filepath.Join(firstAttempt, "out"), filepath.Join(artifacts, "shard-1")))
	for shardJobs, expectedStatus := range map[string]int{"success": 0, "failure": 3, "cancelled": 3} {
		requireExitStatus(t, newStep("verdict", "Merge the shards", "RUNNER_TEMP="+artifacts, "SHARD_JOBS="+shardJobs), expectedStatus)
	}
}
