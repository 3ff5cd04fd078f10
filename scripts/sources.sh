#!/usr/bin/env bash
# Usage: sources.sh cpp|javascript|python|shell [PATH...]
# Lists the source files in one language, committed or not, one to a line.
set -euo pipefail
cd "$(dirname "$0")/.."

language=$1
shift
git ls-files --cached --others --exclude-standard --deduplicate -z -- "$@" |
  while IFS= read -r -d '' file; do
    [[ -f $file ]] || continue
    case $language:$file in
      cpp:*.cpp | cpp:*.h | javascript:*.js | javascript:*.ts | python:*.py | shell:*.sh) echo "$file" ;;
      shell:*.in) ;; # A template is no script until it is filled in.
      shell:*) if grep -qE '^#!.*[/ ](ba)?sh\b' <(head -n 1 "$file"); then echo "$file"; fi ;;
    esac
  done
