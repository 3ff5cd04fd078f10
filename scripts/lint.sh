#!/usr/bin/env bash
# Usage: lint.sh BUILD_FOLDER [PATH...]
# Runs every linter, quickest first, and fails at the end if any of them did.
set -euo pipefail
cd "$(dirname "$0")/.."

build=$1
shift
cpp=$(scripts/sources.sh cpp "$@")
javascript=$(scripts/sources.sh javascript "$@")
python=$(scripts/sources.sh python "$@")
shell=$(scripts/sources.sh shell "$@")

failed=()
# check FILES COMMAND...
check() {
  local files
  [[ -n $1 ]] || return 0
  mapfile -t files <<<"$1"
  shift
  echo "== $*"
  "$@" "${files[@]}" || failed+=("$*")
}

check "$cpp" clang-format-16 --dry-run --Werror
check "$javascript" clang-format-16 --dry-run --Werror
check "$python" .venv/bin/ruff check --quiet
check "$python" .venv/bin/ruff format --check --quiet
check "$shell" shellcheck
# Only Debian's own build of node looks for Debian's modules by itself.
check "$(grep '\.js$' <<<"$javascript")" env NODE_PATH=/usr/share/nodejs eslint --format unix
check "${javascript:+controller/dashboard}" tsc --project
check "$(grep -v '^tests/' <<<"$python")" .venv/bin/mypy
check "$(grep '\.cpp$' <<<"$cpp")" .venv/bin/python scripts/tidy.py --build "$build"

if ((${#failed[@]})); then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
