package main

import (
	"strings"
	"testing"
)

func TestAPathNamedLikeASuite(t *testing.T) {
	enterTempDir(t)
	writeFile(t, "core/main.go", "package core")
	writeFile(t, "core/package.json", `{"name": "core", "scripts": {"format": "prettier"}}`)
	writeFile(t, "stock", "\x7fELF\x00")
	for _, line := range []string{"run", "run core", "run core/crash-after-commit"} {
		requireExit(t, 0, line, "crash-after-commit")
	}
	requireExit(t, 0, "run stock")
	requireExit(t, 2, "run ./core", "package.json")
	requireExit(t, 2, "run core/", "package.json")

	writeFile(t, "outages/lossy.yaml", lossyScenario)
	requireExit(t, 1, "run outages", "[lost]")
	writeFile(t, "outages/lossy.yaml", strings.Replace(lossyScenario, "}", "", 1))
	requireExit(t, 2, "run outages", "lossy.yaml:")

	writeFile(t, "core/lossy.yaml", lossyScenario)
	requireExit(t, 0, "run", "crash-after-commit")
}
