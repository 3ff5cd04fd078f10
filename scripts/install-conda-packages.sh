#!/usr/bin/env bash
# Usage: install-conda-packages.sh FOLDER GROUP...
# Installs each group of conda-packages.txt into FOLDER/GROUP, unless it is there and up to date.
set -euo pipefail

folder=$1
shift

install_group() {
  local prefix=$folder/$1 wanted packages installer
  wanted=$(sed -n "s/^$1 //p" "$(dirname "$0")/conda-packages.txt")
  [[ -n $wanted ]] || { echo "conda-packages.txt has no group $1." >&2; exit 2; }
  [[ -f $prefix/installed.txt && $(<"$prefix/installed.txt") == "$wanted" ]] && return

  if ! installer=$(type -P micromamba mamba conda | head -n 1) && [[ -z $installer ]]; then
    echo "These come from conda-forge, but there is no micromamba, mamba or conda on PATH:" >&2
    echo "  $wanted" >&2
    echo "Install one of the three. Or put these programs on PATH yourself, and run make" >&2
    echo "again with PACKAGES=off." >&2
    exit 1
  fi
  echo "Installing $wanted"
  read -r -a packages <<<"$wanted"
  rm -rf "$prefix"
  "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "${packages[@]}" </dev/null
  echo "$wanted" >"$prefix/installed.txt"
}

# All checkouts share the folder.
mkdir -p "$folder"
exec 9>"$folder/lock"
flock 9
for group in "$@"; do install_group "$group"; done
