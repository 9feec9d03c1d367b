//go:build servers && docker

package tests

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/models/files"
)

func TestDockerServers(t *testing.T) {
	for _, c := range []struct {
		name, args     string
		cases, servers int
	}{
		{"the four strategies", "core/crash-after-commit --strategy half-message,outbox,cdc,kafka-sync", 4, 3},
		{"MySQL", "core/relay-crash-after-send --strategy cdc --db mysql", 1, 2},
		{"a server's crash", "outages/database-crash-after-commit --strategy outbox", 1, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			out := t.TempDir()
			args := append(strings.Fields("run --world live --servers docker "+c.args), "--out", out)
			requireExit(t, exec.CommandContext(t.Context(), binary, args...), 0)
			result, err := files.ReadResult(filepath.Join(out, "result.json"))
			requireNoError(t, err)
			if len(result.Cases) != c.cases || len(result.Servers) != c.servers {
				t.Errorf("%d cases on %v, expected %d on %d servers", len(result.Cases), result.Servers, c.cases, c.servers)
			}
			for _, server := range result.Servers {
				if !strings.Contains(server, "Docker") {
					t.Errorf("%s ran outside Docker", server)
				}
			}
		})
	}
}
