#!/usr/bin/env bash
# Usage: check.sh BUILD_FOLDER REVISION PYTEST...
# Lints and tests what differs from REVISION, in a build that is up to date.
set -euo pipefail
cd "$(dirname "$0")/.."

build=$1 since=$2
shift 2
mapfile -t changed < <(git diff --name-only --diff-filter=d "$since" && git ls-files --others --exclude-standard)
((${#changed[@]})) || { echo "Nothing differs from $since."; exit 0; }

linted=("${changed[@]}")
tests=()
for file in "${changed[@]}"; do
  # clang-tidy reads a header through a source that includes it.
  if [[ $file == *.h && -f ${file%.h}.cpp ]]; then linted+=("${file%.h}.cpp"); fi
  case $file in
    tests/*/test_*.py) tests+=("$file") ;;
    *.md) tests+=(tests/e2e/test_manual.py) ;;
    worker/python/*) tests+=(tests/unit/probe) ;;
    controller/dashboard/*) tests+=(tests/e2e/browser) ;;
  esac
done

scripts/lint.sh "$build" "${linted[@]}"
ctest --output-on-failure --no-tests=error -j "$(nproc)" --test-dir "$build"
"$@" tests/conformance -k local
((${#tests[@]} == 0)) || "$@" -m 'not slow' "${tests[@]}"
