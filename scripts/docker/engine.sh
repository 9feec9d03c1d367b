#!/usr/bin/env bash
# The part of with-docker.sh that runs as root inside the new namespaces: starts the engine, then the command.
#
#   engine.sh WORK_DIR UID GID COMMAND...
set -euo pipefail

work=$1 uid=$2 gid=$3
shift 3
unpacked=${XDG_CACHE_HOME:-$HOME/.cache}/commitgap/docker-engine
export PATH=$PATH:$unpacked/usr/bin DOCKER_HOST=unix://$work/docker.sock
unset DOCKER_CONTEXT DOCKER_TLS_VERIFY DOCKER_CERT_PATH

start_engine() {
	local libraries legacy
	PATH=$work/bin:$unpacked/usr/sbin:$unpacked/usr/bin:$PATH:/usr/sbin:/sbin
	command -v dockerd >/dev/null || { echo "dockerd was not found; run scripts/setup.sh docker"; exit 1; }
	ip link set lo up
	mount -t tmpfs tmpfs /run # the engine keeps sockets there, whatever its configuration
	mkdir "$work/bin"
	legacy=$(command -v xtables-legacy-multi)
	ln -s "$legacy" "$work/bin/iptables"
	ln -s "$legacy" "$work/bin/ip6tables"
	libraries=$unpacked/usr/lib/$(uname -m)-linux-gnu
	export LD_LIBRARY_PATH=$libraries
	if [ -d "$libraries/xtables" ]; then export XTABLES_LIBDIR=$libraries/xtables; fi
	# Engines before 23 would write a key into /etc/docker; later ones do not know this setting.
	if [[ $(dockerd --version) =~ version\ ([0-9]+) ]] && [ "${BASH_REMATCH[1]}" -lt 23 ]; then
		echo "{\"deprecated-key-path\": \"$work/key.json\"}"
	else
		echo '{}'
	fi >"$work/daemon.json"
	exec setsid dockerd --config-file "$work/daemon.json" --host "$DOCKER_HOST" --group "$gid" \
		--data-root "$work/data" --exec-root /run/engine --pidfile "$work/pid" \
		--exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "/${work##*/}"
}

start_engine >"$work/engine.log" 2>&1 &
engine=$!
until docker version >/dev/null 2>&1; do
	if ! kill -0 "$engine" 2>/dev/null || [ "$SECONDS" -gt 120 ]; then
		echo "with-docker: the test engine did not start; its log ends:" >&2
		tail -n 20 "$work/engine.log" >&2
		exit 1
	fi
	sleep 0.1
done

"$(dirname "$0")/build-images.sh" "$work"
# No exec: this shell is the namespace's first process, and has to reap its orphans.
setpriv --reuid "$uid" --regid "$gid" --init-groups "$@" || exit
