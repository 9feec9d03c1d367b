package process

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestChildInheritsOnlyTheAllowlist(t *testing.T) {
	for _, name := range []string{"DATABASE_URL", "PGOPTIONS", "MYSQL_PWD", "KAFKA_OPTS", "JAVA_TOOL_OPTIONS", "STRIPE_SECRET_KEY", "PATH_TOKEN"} {
		t.Setenv(name, "exported")
	}
	t.Setenv("LC_TIME", "C")
	t.Setenv("TZ", "exported")
	child := startChild(t, Options{Command: []string{"env"}, Env: []string{"TZ=first", "TZ=UTC"}})
	requireNoError(t, Wait(t.Context(), child))
	output := child.Log().String()
	if strings.Contains(output, "exported") || strings.Contains(output, "first") {
		t.Errorf("the environment has an exported or overridden value:\n%s", output)
	}
	for _, expected := range []string{"LC_TIME=C", "TZ=UTC", "PATH=" + os.Getenv("PATH")} {
		if !slices.Contains(strings.Split(output, "\n"), expected) {
			t.Errorf("the environment lacks %s", expected)
		}
	}
}

func TestDocsListTheAllowlist(t *testing.T) {
	page, err := os.ReadFile("../../../docs/service-file.md")
	requireNoError(t, err)
	for _, name := range allowlist {
		if !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("docs/service-file.md does not list %s", name)
		}
	}
}
