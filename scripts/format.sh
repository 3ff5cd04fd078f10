#!/usr/bin/env bash
# Usage: format.sh [PATH...]
set -euo pipefail
cd "$(dirname "$0")/.."

each() { xargs --no-run-if-empty --delimiter='\n' "$@"; }

scripts/sources.sh cpp "$@" | each clang-format-16 -i
scripts/sources.sh javascript "$@" | each clang-format-16 -i
scripts/sources.sh python "$@" | each .venv/bin/ruff check --quiet --select I --fix
scripts/sources.sh python "$@" | each .venv/bin/ruff format --quiet
