#!/usr/bin/env bash
# Usage: install-test-programs.sh FOLDER
# Installs conda, and as much of Kubernetes as the tests can use on this machine.
set -euo pipefail
scripts=$(dirname "$0")

groups=()
if ((EUID == 0)) && [[ -d /sys/fs/cgroup/memory ]]; then
  "$scripts/install-packages.sh" image kubernetes
  groups+=(kubernetes-clients kubernetes-servers)
elif [[ -n ${MUSTER_TEST_KUBECONFIG-} ]]; then
  groups+=(kubernetes-clients)
fi
# One test needs conda, and says so when it is skipped: that is no reason to demand an installer.
if [[ ${CONDA_EXE:-$1/} == "$1"/* && -n $(type -P micromamba mamba) ]]; then groups+=(conda); fi

((${#groups[@]} == 0)) || "$scripts/install-conda-packages.sh" "$1" "${groups[@]}"
