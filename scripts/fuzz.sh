#!/usr/bin/env bash
# Usage: fuzz.sh BUILD_FOLDER SECONDS [FUZZER...]
# Runs each fuzzer in turn. What it learns stays in the build folder, for its next run.
set -euo pipefail

build=$1
seconds=$2
shift 2
seeds=$(dirname "$0")/../tests/fuzz/seeds
names=("$@")
((${#names[@]})) || mapfile -t names < <(ls "$build/fuzzers")

status=0
for name in "${names[@]}"; do
  mkdir -p "$build/corpus/$name" "$build/findings"
  log=$build/findings/$name.log
  # Without address randomisation, which newer kernels spread wider than the sanitizers allow.
  if setarch -R "$build/fuzzers/$name" -max_total_time="$seconds" -max_len=8192 -timeout=30 \
    -print_funcs=0 -artifact_prefix="$build/findings/$name-" \
    "$build/corpus/$name" "$seeds/$name" 2>"$log"; then
    echo "$name: $(grep DONE "$log")"
  else
    grep -v '^#[0-9]' "$log" | tail -n 60
    echo "$name FAILED. To see it again, give $build/fuzzers/$name the file that is named above."
    status=1
  fi
done
exit $status
