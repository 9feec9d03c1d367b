package servicefile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/internal/filetest"
	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

const minimalService = `deadline: 1s
processes: {app: {image: app}}
operations:
  place:
    exec: [./app]
    env: {ORDER: "${id}"}
    committed: SELECT 1 FROM orders WHERE id = ${id}
    messages: [{topic: orders}]
`

func loadMinimalService(t *testing.T, extraKeys string, files map[string]string) (*Service, error) {
	files["app"] = ""
	return loadServiceText(t, filetest.WriteFiles(t, files), minimalService+extraKeys)
}

func TestPartitionsFollowTheCurrentContract(t *testing.T) {
	s, err := loadMinimalService(t, "topics: {Audit.Log: {partitions: 5}, plain: {}}\nignore_topics: [metrics]", map[string]string{})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"Audit.Log", "orders", "plain"}, s.Topics()); diff != "" {
		t.Error(diff)
	}
	for order, expected := range map[models.Order][]int{models.Unordered: {5, 1, 1}, models.PerKey: {5, 3, 3}} {
		s.Contract.Order = order
		if diff := cmp.Diff(expected, []int{s.Partitions("Audit.Log"), s.Partitions("orders"), s.Partitions("plain")}); diff != "" {
			t.Errorf("order %s: %s", order, diff)
		}
	}
}

func TestLikeInheritsEnvOnlyWithExec(t *testing.T) {
	s, err := loadMinimalService(t, "  same: {like: place, exec: [./app, again]}\n  other: {like: place, produce: {topic: in, body: '${id}'}}", map[string]string{})
	if err != nil {
		t.Fatal(err)
	}
	if same, other := s.Operations[1].Env, s.Operations[2].Env; same["ORDER"] != "${id}" || other != nil {
		t.Errorf("env is %v with exec and %v with produce", same, other)
	}
}

func TestEnvFileIgnoresBOMAndLineEndings(t *testing.T) {
	t.Setenv("EXPORTED", "secret")
	const clean = "# comment\nA=1\n\nexport B='x $A'\nC=\"two\nlines\"\nD=${A}2 # comment\nE=$EXPORTED\nF="
	expected := map[string]string{"A": "1", "B": "x $A", "C": "two\nlines", "D": "12", "E": "", "F": ""}
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")} {
		s, err := loadMinimalService(t, "env_file: .env", map[string]string{".env": text})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(expected, s.EnvFileValues); diff != "" {
			t.Error(diff)
		}
	}
}

func TestEnvFileErrorsGiveTheLineAndNoValue(t *testing.T) {
	for text, line := range map[string]int{
		"A='1\n2'\nB=\"hunter2\nC=3": 3, "A=1\nhunter2": 2, "a-b=hunter2": 1, "\n=hunter2": 2,
		strings.Repeat("#", limits.EnvFileBytes+1): 0,
	} {
		_, err := loadMinimalService(t, "env_file: .env", map[string]string{".env": text})
		input, ok := errors.AsType[*yamlfile.InputError](err)
		if !ok || filepath.Base(input.File) != ".env" || input.Line != line || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, expected an error at line %d of .env", text, err, line)
		}
	}
}

func TestMigrationScriptsAreInExecutionOrder(t *testing.T) {
	for name, c := range map[string]struct{ pattern, expected, excluded string }{
		"flyway": {"m", "m/V1__a.sql m/z/V1.1__b.sql m/V1_2__c.sql m/V2__d.sql m/a/V10__e.sql m/R__view.sql m/R__view_2.sql", "m/U2__d.sql m/README.md"},
		"prisma": {"m/", "m/0_init/migration.sql m/20240101_a/migration.sql m/20240102_b/migration.sql", "m/migration_lock.toml m/20240101_a/down.sql"},
		"pairs":  {"m", "m/2_a.up.sql m/7_scale_down.sql m/010_b.up.SQL m/Users.sql", "m/2_a.down.sql m/3.undo.a.sql m/._2_a.up.sql m/.old/1.sql"},
		"glob":   {"m/*.sql", "m/9.sql m/10.sql", "m/9.down.sql m/seeds/1.sql"},
		"dirs":   {"*/db", "a/db/1.sql b/db/1.sql", "a/1.sql"},
		"file":   {"down.sql", "down.sql", "up.sql"},
	} {
		t.Run(name, func(t *testing.T) {
			// The directory of the service file is not part of the glob.
			files := map[string]string{"[x]/app": ""}
			for path := range strings.FieldsSeq(c.expected + " " + c.excluded) {
				files["[x]/"+path] = ""
			}
			dir := filepath.Join(filetest.WriteFiles(t, files), "[x]")
			s, err := loadServiceText(t, dir, minimalService+"migrate: [{sql: '"+c.pattern+"'}]")
			if err != nil {
				t.Fatal(err)
			}
			var expected []string
			for path := range strings.FieldsSeq(c.expected) {
				expected = append(expected, filepath.Join(dir, path))
			}
			if diff := cmp.Diff(expected, s.Migrate[0].Scripts); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMigrationDirectoryMayBeASymbolicLink(t *testing.T) {
	dir := filetest.WriteFiles(t, map[string]string{"real/1.sql": ""})
	if err := os.Symlink("real", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	if scripts, err := findScripts(dir, "link"); err != nil || len(scripts) != 1 {
		t.Errorf("got %v, %v; expected one script", scripts, err)
	}
}
