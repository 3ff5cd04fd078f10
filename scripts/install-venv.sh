#!/usr/bin/env bash
# Usage: [OTHER_VENV=FOLDER] install-venv.sh NAME...
# Makes .venv if need be, and installs each requirements/NAME.txt that has changed since last time.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=${OTHER_VENV:-.venv}

# The system's Python, not the first in PATH: that may be a conda environment that comes and goes.
[[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"

for name in "$@"; do
  installed=$venv/installed-$name.txt
  cmp -s "requirements/$name.txt" "$installed" && continue
  "$venv/bin/python" -m pip install --disable-pip-version-check --no-input --progress-bar off \
    --requirement "requirements/$name.txt" | { grep -v '^Requirement already satisfied' || true; }
  cp "requirements/$name.txt" "$installed"
done
