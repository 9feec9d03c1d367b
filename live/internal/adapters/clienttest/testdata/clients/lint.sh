#!/bin/sh
# Lints and type-checks the client programs that are not in Go.
set -eu
script_directory=$(cd "$(dirname "$0")" && pwd)

sh "$script_directory/install.sh" java >/dev/null # compiles with -Xlint:all -Werror

output_directory=$(sh "$script_directory/install.sh" python)
cd "$output_directory"
lib/bin/ruff check ./*.py
lib/bin/ruff format --check ./*.py
PYTHONPATH=lib python3 -m mypy --strict ./*.py

output_directory=$(sh "$script_directory/install.sh" node)
cd "$output_directory"
node_modules/.bin/tsc
node_modules/.bin/eslint ./*.js
