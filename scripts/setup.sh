#!/usr/bin/env bash
# Installs the prerequisites of the tests that are missing on this machine.
#
#   scripts/setup.sh [postgres|psql|java|maven|chromium|mysql|mysql_client|docker|node|python|shellcheck]...     default: all of them
set -euo pipefail

if [ "$(uname)" = Darwin ]; then
	cache=$HOME/Library/Caches/commitgap
else
	cache=${XDG_CACHE_HOME:-$HOME/.cache}/commitgap
fi
PATH=$PATH:/usr/sbin:/sbin

log_message() { echo "setup: $*" >&2; }
fail() { log_message "$@"; exit 1; }
on_path() { command -v "$1" >/dev/null; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
apt_has() { [ -n "$(apt-cache policy "$1" | sed -n '/Candidate: [0-9]/p')" ]; }

apt_install() {
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
}

has_postgres() {
	on_path initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null ||
		compgen -G '/usr/pgsql-*/bin/initdb' >/dev/null || compgen -G '/opt/homebrew/opt/postgresql*/bin/initdb' >/dev/null
}
has_psql() {
	psql --version >/dev/null 2>&1 || compgen -G '/usr/lib/postgresql/*/bin/psql' >/dev/null ||
		compgen -G '/usr/pgsql-*/bin/psql' >/dev/null || compgen -G '/opt/homebrew/opt/postgresql*/bin/psql' >/dev/null
}
has_java() { [[ $(javac -version 2>&1) =~ javac\ ([0-9]+) ]] && [ "${BASH_REMATCH[1]}" -ge 17 ]; }
has_maven() { on_path mvn; }
has_node() { on_path node && on_path npm; }
has_python() { python3 -m pip --version >/dev/null 2>&1; }
has_shellcheck() { on_path shellcheck; }
has_chromium() {
	on_path chromium || on_path chromium-browser || on_path google-chrome ||
		[ -d '/Applications/Google Chrome.app' ] || [ -d /Applications/Chromium.app ]
}
has_mysql() { has_mysql_program mysql mysqld; }
has_mysql_client() { has_mysql_program mysql-client mysql; }
# has_mysql_program CACHE_ENTRY PROGRAM
has_mysql_program() {
	[ -x "$cache/$1/bin/$2" ] && [ ! -e "$cache/$1.partial" ] && return
	local version
	version=$("$2" --version 2>&1) && [[ $version != *MariaDB* && $version =~ Ver\ ([0-9]+) ]] && [ "${BASH_REMATCH[1]}" -ge 8 ]
}
has_namespace_tools() { on_path ip && on_path unshare && on_path setpriv; }
has_docker() {
	[ "$(uname)" = Linux ] || { on_path docker; return; }
	has_namespace_tools && { on_path dockerd || [ -d "$cache/docker-engine" ]; }
}

install_psql() { apt_install postgresql-client; }
install_maven() { apt_install maven; }
install_node() { apt_install nodejs npm; }
install_python() { apt_install python3-pip; }
install_shellcheck() { apt_install shellcheck; }

# By default, the package would also create and start a database.
install_postgres() {
	local settings=/etc/postgresql-common/createcluster.d status=0
	as_root mkdir -p "$settings"
	echo 'create_main_cluster = false' | as_root tee "$settings/commitgap.conf" >/dev/null
	apt_install postgresql || status=$?
	as_root rm "$settings/commitgap.conf"
	return "$status"
}

install_java() {
	if apt_has openjdk-17-jdk-headless; then apt_install openjdk-17-jdk-headless; else apt_install default-jdk-headless; fi
}

install_chromium() {
	if apt_has chromium; then apt_install chromium; else apt_install chromium-browser; fi
}

install_mysql() { install_mysql_package mysql mysql-server; }
install_mysql_client() { install_mysql_package mysql-client mysql-client; }
# install_mysql_package CACHE_ENTRY PACKAGE
install_mysql_package() {
	local package
	# The core packages contain the program, and start no service.
	for package in "$2-core" "$2-core-8.0"; do
		if apt_has "$package"; then
			apt_install "$package"
			return
		fi
	done
	on_path micromamba || fail "this system has no package $2; install micromamba, or put MySQL 8 or later on PATH"
	# A conda prefix cannot be renamed, so a marker file identifies an interrupted installation.
	touch "$cache/$1.partial"
	rm -rf "${cache:?}/$1"
	micromamba create --quiet --yes --prefix "$cache/$1" --override-channels --channel conda-forge "$2>=8" >/dev/null
	rm "$cache/$1.partial"
}

# The engine is unpacked, not installed: installing would start a daemon and change the firewall.
install_docker() {
	has_namespace_tools || apt_install iproute2 util-linux
	on_path dockerd && return
	local work=$cache/docker-engine.partial packages=(docker.io iptables) package
	if apt_has docker-cli; then packages+=(docker-cli); fi
	rm -rf "$work"
	mkdir -p "$work/root"
	mapfile -t packages < <(apt-get install --simulate --no-install-recommends "${packages[@]}" | awk '$1 == "Inst" { print $2 }')
	(cd "$work" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${packages[@]}")
	for package in "$work"/*.deb; do dpkg -x "$package" "$work/root"; done
	rm -rf "$cache/docker-engine"
	mv "$work/root" "$cache/docker-engine"
	rm -rf "$work"
}

describe_prerequisite() {
	case $1 in
	postgres) echo "PostgreSQL 14 or later" ;;
	psql) echo "PostgreSQL's client, psql" ;;
	java) echo "a JDK, 17 or later" ;;
	maven) echo "Maven" ;;
	chromium) echo "Chromium or Chrome" ;;
	mysql) echo "MySQL 8 or later (not MariaDB)" ;;
	mysql_client) echo "MySQL's client, 8 or later (not MariaDB's)" ;;
	docker) echo "a Docker engine" ;;
	node) echo "Node.js with npm" ;;
	python) echo "Python 3 with pip" ;;
	shellcheck) echo "ShellCheck" ;;
	*) return 1 ;;
	esac
}

all=(postgres psql java maven chromium mysql mysql_client docker node python shellcheck)
[ $# -gt 0 ] || set -- "${all[@]}"
missing=()
for name; do
	describe_prerequisite "$name" >/dev/null || { log_message "unknown name '$name'; choose from: ${all[*]}"; exit 2; }
	"has_$name" || missing+=("$name")
done
[ ${#missing[@]} -gt 0 ] || exit 0

if ! on_path apt-get || { [ "$(id -u)" != 0 ] && ! on_path sudo; }; then
	for name in "${missing[@]}"; do log_message "please install $(describe_prerequisite "$name")"; done
	fail "this script installs them by itself only on Debian and Ubuntu, as root or with sudo"
fi

mkdir -p "$cache"
as_root apt-get update -qq
for name in "${missing[@]}"; do
	log_message "installing $(describe_prerequisite "$name")"
	"install_$name"
	"has_$name" || fail "$(describe_prerequisite "$name") is still missing"
done
