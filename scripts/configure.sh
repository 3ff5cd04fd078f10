#!/usr/bin/env bash
# Usage: configure.sh FOLDER -DNAME=VALUE...
# Runs CMake, unless FOLDER is already configured with these values.
set -euo pipefail

folder=$1
shift

is_configured() {
  local cached option
  [[ -f $folder/build.ninja && -f $folder/CMakeCache.txt ]] || return 1
  cached=$(sed -E 's/^([A-Za-z_]+):[A-Z]+=/-D\1=/' "$folder/CMakeCache.txt")
  for option in "$@"; do
    grep -qxF -- "$option" <<<"$cached" || return 1
  done
}

is_configured "$@" || cmake -S "$(dirname "$0")/.." -B "$folder" -G Ninja "$@"
