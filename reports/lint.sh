#!/usr/bin/env bash
# Checks the report page's script with TypeScript and ESLint, which it keeps in the user's cache. Needs npm.
set -euo pipefail

packages=(typescript@7.1.2 eslint@10.17.0 @eslint/js@10.0.1)
here=$(cd "$(dirname "$0")" && pwd)
tools=${XDG_CACHE_HOME:-$HOME/.cache}/commitgap/page-lint

mkdir -p "$tools"
cd "$tools"
if [ "$(cat installed 2>/dev/null)" != "${packages[*]}" ]; then
	echo "lint: installing ${packages[*]}" >&2
	npm install --prefix . --loglevel error --no-audit --no-fund --ignore-scripts --save-exact "${packages[@]}" >&2
	echo "${packages[*]}" >installed
fi

node_modules/.bin/tsc --allowJs --checkJs --noEmit --strict --target es2023 --moduleDetection force "$here/page/page.js"

# Undefined names are TypeScript's to find, since it knows the browser's globals.
cat >eslint.config.mjs <<'CONFIG'
import js from "@eslint/js";
export default [js.configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } }];
CONFIG
node_modules/.bin/eslint --max-warnings 0 --stdin --stdin-filename page.js <"$here/page/page.js"
