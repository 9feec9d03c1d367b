#!/usr/bin/env bash
# Runs a command where the Docker tests can pass.
#
#   scripts/with-docker.sh COMMAND...
#
# An engine that has the official images, or can pull them, is used unchanged. Otherwise the command runs
# beside a test engine with substitute images, in namespaces of their own: it then has no network but loopback.
set -euo pipefail

[ $# -gt 0 ] || { echo "usage: $0 COMMAND..." >&2; exit 2; }
scripts=$(cd "$(dirname "$0")" && pwd)
log_message() { echo "with-docker: $*" >&2; }

inventory=$(cd "$scripts/.." && go run ./live/internal/inventory)

has_official_images() {
	local image
	docker version >/dev/null 2>&1 || return
	while read -r image; do
		docker image inspect "$image" >/dev/null 2>&1 || docker pull --quiet "$image" >&2 || return
	done < <(sed -n "s/^[a-z]*_image='\(.*\)'$/\1/p" <<<"$inventory")
}

if has_official_images; then
	log_message "using the running engine and the official images"
	exec "$@"
fi
[ "$(uname)" = Linux ] || { log_message "start Docker: the test engine runs only on Linux"; exit 1; }
log_message "no engine with the official images; starting a test engine with substitute images"

(cd "$scripts/.." && go mod download)
as_root=(env)
[ "$(id -u)" = 0 ] || as_root=(sudo --preserve-env env "PATH=$PATH" "HOME=$HOME")
work=$(mktemp -d -t commitgap-engine-XXXXXX)
clean_up() {
	"${as_root[@]}" rm -rf "$work"
	"${as_root[@]}" find /sys/fs/cgroup -depth -type d -path "*/${work##*/}*" -delete 2>/dev/null || true
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP # the trap runs after the engine has exited
echo "$inventory" >"$work/inventory"

# When the first process of a PID namespace exits, the kernel kills the rest, and releases their mounts and network.
"${as_root[@]}" setpriv --pdeathsig KILL unshare --net --mount-proc --pid --fork --kill-child \
	"$scripts/docker/engine.sh" "$work" "$(id -u)" "$(id -g)" "$@"
