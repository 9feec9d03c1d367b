//go:build servers

package tests

import (
	"os"
	"os/exec"
	"regexp"
	"testing"
)

// newMountNamespaceCommand runs a shell script whose mounts no other process sees. In it, $0 is the command.
func newMountNamespaceCommand(t *testing.T, script string, args ...string) *exec.Cmd {
	flags := []string{"--mount"}
	if os.Geteuid() != 0 {
		flags = append(flags, "--map-root-user")
	}
	return exec.CommandContext(t.Context(), "unshare", append(append(flags, "/bin/sh", "-c", script, binary), args...)...)
}

func TestAMissingToolGetsItsInstallCommand(t *testing.T) {
	const hideToolsScript = `for dir in /usr/lib/jvm /usr/lib/postgresql /usr/pgsql-* /usr/local/pgsql; do
		[ ! -d "$dir" ] || mount -t tmpfs none "$dir" || exit 99
	done
	PATH=$HOME exec "$0" "$@"`
	for _, args := range [][]string{{"run", "--world", "live"}, {"doctor"}} {
		cmd := newMountNamespaceCommand(t, hideToolsScript, append(args, "--servers", "native")...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
		output := requireExit(t, cmd, 3)
		for _, tool := range []string{"postgresql", "jdk", "maven"} {
			if !regexp.MustCompile(`(apt-get|dnf) install \S*` + tool).MatchString(output) {
				t.Errorf("%s does not say how to install %s:\n%s", args[0], tool, output)
			}
		}
	}
}

func TestAFullDiskIsAClearErrorAndTheNextRunWorks(t *testing.T) {
	const script = `mount -t tmpfs -o size=16m none "$1" && cd "$1" || exit 99
	cat /dev/zero >filler 2>/dev/null
	"$0" run --out out; echo "full: $?"
	truncate -s -64K filler
	"$0" run --out out >/dev/null; echo "nearly full: $?"
	rm filler
	"$0" run --out out >/dev/null && "$0" report out >/dev/null; echo "with free space: $?"`
	requireExit(t, newMountNamespaceCommand(t, script, t.TempDir()), 0,
		"cannot write to the output directory out: no space left on device\nfull: 2",
		"no space left on device\nnearly full: 3", "with free space: 0")
}
