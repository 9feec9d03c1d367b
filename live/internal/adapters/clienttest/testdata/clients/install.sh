#!/bin/sh
# Builds one language's clients, with their pinned dependencies, in the user's cache directory, and prints the output directory.
# usage: install.sh go|java|python|node
set -eu
language=$1
source_directory=$(cd "$(dirname "$0")/$language" && pwd)
cache_directory=${XDG_CACHE_HOME:-$HOME/.cache}/commitgap
output_directory=$cache_directory/proxy-clients-$language-$(cat "$0" "$source_directory"/* | cksum | cut -d ' ' -f 1)

if [ ! -d "$output_directory" ]; then
  mkdir -p "$cache_directory"
  build_directory=$(mktemp -d "$output_directory.XXXXXX")
  trap 'rm -rf "$build_directory"' EXIT
  cp "$source_directory"/* "$build_directory"
  cd "$build_directory"
  case $language in
  go) go build -o clients . ;;
  java)
    mvn --quiet --batch-mode --strict-checksums org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
      -DincludeScope=runtime -DoutputDirectory=lib
    javac -Xlint:all -Werror -cp 'lib/*' -d classes ./*.java ;;
  python) python3 -m pip install --quiet --disable-pip-version-check --only-binary :all: --target lib -r requirements.txt ;;
  node) npm ci --ignore-scripts --no-audit --no-fund ;;
  esac >&2
  [ -d "$output_directory" ] || mv "$build_directory" "$output_directory"
fi
echo "$output_directory"
