#!/usr/bin/env bash
# Usage: install-packages.sh GROUP...
# Installs those packages of debian-packages.txt that are missing.
set -euo pipefail

wanted=()
while read -r -a words; do
  if [[ " $* " == *" ${words[0]-#} "* ]]; then wanted+=("${words[@]:1}"); fi
done <"$(dirname "$0")/debian-packages.txt"

if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
  echo "Packages are installed automatically only on Debian and its relatives." >&2
  echo "Install your system's equivalents of these, then run make again with PACKAGES=off:" >&2
  echo "  ${wanted[*]}" >&2
  exit 1
fi

known=$(dpkg-query --show --showformat='${Package} ${db:Status-Status}\n' "${wanted[@]}" \
  2>/dev/null || true)
missing=()
for package in "${wanted[@]}"; do
  grep -qxF "$package installed" <<<"$known" || missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=()
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "There is no sudo here. Ask an administrator to install these, or provide them" >&2
    echo "yourself and run make again with PACKAGES=off:" >&2
    echo "  ${missing[*]}" >&2
    exit 1
  fi
  as_root=(sudo)
fi

# Packages start their daemons unless this policy forbids it. An administrator's own is left alone.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy && ! -L $policy ]]; then
  printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" tee "$policy" >/dev/null
  trap '"${as_root[@]}" rm -f "$policy"' EXIT
  "${as_root[@]}" chmod 755 "$policy"
fi

apt() {
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l \
    apt-get --quiet --yes -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3 \
    -o Dpkg::Options::=--force-confold "$@" </dev/null
}

echo "Installing ${missing[*]}"
# One broken source fails the update, though the others may have all that is needed.
apt update || true
apt install --no-install-recommends "${missing[@]}"
