//go:build servers

package examples_test

import (
	"bufio"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/commitgap/commitgap/models"
)

// flawedExamples lists the examples that violate the contract, with the expected anomaly.
var flawedExamples = []struct {
	file, witness string
	kind          models.Kind
}{
	{"spring-kafka-sync/commitgap.yaml", "spring-kafka-sync/witness.yaml", models.Lost},
	{"spring-rocketmq/commitgap.yaml", "spring-rocketmq/witness.yaml", models.Stalled},
	{"spring-kafka-sync/commitgap-consume.yaml", "spring-kafka-sync/witness-consume.yaml", models.AppliedTwice},
}

const goOutbox, debezium = "go-outbox/commitgap.yaml", "debezium-outbox/commitgap.yaml"

func TestWitnessesFail(t *testing.T) {
	t.Parallel()
	for _, example := range flawedExamples {
		t.Run(example.witness, func(t *testing.T) {
			t.Parallel()
			buildExample(t, example.file)
			result := runExpectingStatus(t, 1, "", "run", example.witness, "--service", example.file)
			if got := result.Cases[0].Broken(); got != models.KindsOf(example.kind) {
				t.Errorf("found [%s], expected %s\n%s", got, example.kind, result.output)
			}
		})
	}
}

func TestDebeziumSurvivesCrash(t *testing.T) {
	t.Parallel()
	buildExample(t, debezium)
	runExpectingStatus(t, 0, "", "run", "debezium-outbox/relay-crash.yaml", "--service", debezium)
}

func TestOutboxPassesDoctorAndSmokeScenarios(t *testing.T) {
	t.Parallel()
	buildExample(t, goOutbox)
	runExpectingStatus(t, 0, "", "doctor", "--service", goOutbox).
		assertOutputContains(t, "Request POST /orders", "Response HTTP 201", "Row id=", "Message topic orders", "db.commit COMMIT", "broker.send Produce")
	result := runExpectingStatus(t, 0, "", "run", "--service", goOutbox)
	result.assertOutputContains(t, "no-fault", "kill-after-db-commit", "kill-before-broker-send")
	if strings.Contains(result.output, "broker-commit") {
		t.Errorf("the smoke scenarios include a step that the service never takes:\n%s", result.output)
	}
}

// writeShopServiceFile writes a copy of the shop's service file with extraYAML appended, and returns its path.
func writeShopServiceFile(t *testing.T, extraYAML string) string {
	text, err := os.ReadFile(shopServiceFile)
	if err != nil {
		t.Fatal(err)
	}
	dir, _ := filepath.Abs(servicesDir)
	edited := strings.NewReplacer("schema.sql", dir+"/schema.sql", "target/shop", dir+"/target/shop").Replace(string(text))
	path := filepath.Join(t.TempDir(), "commitgap.yaml")
	if err := os.WriteFile(path, []byte(edited+extraYAML), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestKnownFindingsPassAndStaleEntryIsReported(t *testing.T) {
	t.Parallel()
	file := writeShopServiceFile(t, "known:\n  - {kind: stalled, after: db.commit}\n  - {kind: lost, do: drop}\n")
	result := runExpectingStatus(t, 0, "-flaw=resend-at-start", "run", servicesDir+"/witnesses/resend-at-start.yaml", "--service", file)
	result.assertOutputContains(t, "lists this finding as known", "(lost) was not found this time")
	if !result.Cases[0].Known || result.Cases[0].Verdict != models.Fail {
		t.Errorf("the case is not a known failure:\n%s", result.output)
	}
}

func TestInterruptedSearchKeepsFindingsAndRedactsSecrets(t *testing.T) {
	t.Parallel()
	const secret = "correct-horse"
	file := writeShopServiceFile(t, "setup:\n  - http: {to: app, path: /login, body: '${env.PASSWORD}'}\n")
	cmd, outputDir := newCommand(t, "-flaw=resend-at-start", "explore", "--service", file, "--only", "drop", "--jobs", "1")
	cmd.Env = append(cmd.Env, "PASSWORD="+secret)
	stdout, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	for lines, stopped := bufio.NewScanner(stdout), false; lines.Scan(); {
		output.WriteString(lines.Text() + "\n")
		if !stopped && strings.Contains(lines.Text(), "[stalled]") {
			stopped = cmd.Process.Signal(syscall.SIGTERM) == nil
		}
	}
	result := checkExitStatus(t, 1, cmd, cmd.Wait(), outputDir, output.String())
	if result.Incomplete == "" || len(result.Searches[0].Untried) == 0 || result.Cases[0].Witness == "" {
		t.Errorf("expected a partial report with a witness and the untried injection points:\n%s", result.output)
	}

	written := result.output
	if err := filepath.WalkDir(outputDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		written += string(data)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(written, secret) || !strings.Contains(written, "a login with [hidden]") {
		t.Errorf("the secret is in the output, or the log that held it is not")
	}
}
