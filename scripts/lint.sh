#!/usr/bin/env bash
# Lints the Go, the shell scripts and the report's page.
# GOLANGCI_LINT names a golangci-lint to use in place of the one that this script installs.
set -euo pipefail
cd "$(dirname "$0")/.."

version=2.12.2
tools=${XDG_CACHE_HOME:-$HOME/.cache}/commitgap/golangci-lint-$version
linter=${GOLANGCI_LINT:-$tools/bin/golangci-lint}
if [ -z "${GOLANGCI_LINT:-}" ] && [ ! -x "$linter" ]; then
	echo "lint: installing golangci-lint $version" >&2
	# Compiling it takes minutes, so a prebuilt package is preferred.
	micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge "golangci-lint=$version" >/dev/null 2>&1 ||
		GOBIN=$tools/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi
export GOGC=300 # the compiler and the linters otherwise spend a third of their time collecting garbage

find_sources() { find . \( -name .git -o -name node_modules -o -name target \) -prune -o -name "$1" -print; }

lint_go() { go vet -tags servers,docker,thorough,searches,bench "$1" && "$linter" run --allow-parallel-runners "$1"; }

for module in $(find_sources go.mod); do
	echo "lint: $module" >&2
	(cd "$(dirname "$module")" && lint_go ./...)
done
(cd live/testdata && lint_go ./...) # from the module root, ./... excludes testdata

echo "lint: the Java launchers" >&2
classes=$(mktemp -d)
trap 'rm -rf "$classes"' EXIT
inventory=$(go run ./live/internal/inventory)
for source in live/internal/adapters/*/java/*.java; do
	jars=$(sed -n "s/^$(basename "${source%/java/*}")_jars='\(.*\)'$/\1/p" <<<"$inventory")
	# The servers' own jars name class path entries and annotations that are absent.
	javac -Xlint:all,-path,-classfile -Werror -proc:none -cp "$jars/*" -d "$classes" live/internal/launcher/java/*.java "$source"
done

echo "lint: shell scripts" >&2
find_sources '*.sh' | xargs shellcheck --external-sources .ci/run

echo "lint: the report page" >&2
reports/lint.sh
