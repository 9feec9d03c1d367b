package process

import (
	"os"
	"path"
	"slices"
	"strings"
)

// allowlist names the variables that every child inherits. None can hold a secret or the address of a database.
// docs/service-file.md lists them for users.
var allowlist = []string{
	"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TZ", "LANG", "LANGUAGE", "LC_*", "JAVA_HOME", "DOTNET_ROOT", "LD_LIBRARY_PATH",
}

// SelectEnv returns the NAME=value pairs of this process's environment whose name matches a [path.Match] pattern.
func SelectEnv(patterns ...string) []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
			return matched
		})
	})
}
