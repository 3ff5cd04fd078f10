#!/usr/bin/env bash
# Builds muster-train, checks that it trains on a GPU as it does on the CPU, and times it.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
headers=$root/build-headers

usage() {
  cat <<'END'
usage: check-gpu.sh [OPTIONS]
       check-gpu.sh --pack-headers

Needs PyTorch, CMake and a C++20 compiler, and for NCCL a CUDA toolkit; no root and no network.

  --python PROGRAM  the Python that has PyTorch      default: .venv's, or else python3
  --device cpu      take the same steps with no GPU  default: cuda
  --build FOLDER    where to build                   default: build-gpu
  --program FILE    check this muster-train, and build nothing
  --data FOLDER     Fashion-MNIST's IDX files        default: Debian's, or else made-up images
  --samples N       how many of them to train on     default: 60000
  --pack-headers    copy this machine's nlohmann/json and zlib headers to build-headers/, which
                    is used wherever it exists; take it along to a machine that lacks them
END
}

die() {
  echo "check-gpu.sh: $*" >&2
  exit 1
}

pack_headers() {
  local parts=(include/nlohmann share/cmake/nlohmann_json include/zlib.h include/zconf.h) part
  for part in "${parts[@]}"; do
    [[ -e /usr/$part ]] || die "/usr/$part is missing; install nlohmann-json3-dev and zlib1g-dev"
  done
  mkdir -p "$headers"
  (cd /usr && cp --recursive --dereference --parents "${parts[@]}" "$headers")
  echo "Packed $headers. Git ignores it, so copy it along with the sources."
}

build_trainer() {
  local options=(-DMUSTER_PYTHON="$python") log=$build/configure.log zlib
  command -v cmake >/dev/null || die "cmake is not on PATH; install CMake 3.21 or later"
  if [[ -d $headers ]]; then
    options+=(-DCMAKE_PREFIX_PATH="$headers")
    # Without zlib's headers there is no libz.so either, but every system has the library itself.
    zlib=$("${CXX:-c++}" -print-file-name=libz.so.1)
    if [[ -f $zlib ]]; then options+=(-DZLIB_LIBRARY="$zlib"); fi
  fi
  mkdir -p "$build"
  if ! cmake -S "$root/worker/runtime" -B "$build" "${options[@]}" 2>&1 | tee "$log"; then
    if grep -qE 'provided by "nlohmann_json"|Could NOT find ZLIB' "$log"; then
      die "nlohmann/json or zlib is missing. Install nlohmann-json3-dev and zlib1g-dev, or run" \
        "\`scripts/check-gpu.sh --pack-headers\` where they are, and copy build-headers/ here"
    fi
    die "CMake could not configure worker/runtime; the cause is above"
  fi
  cmake --build "$build" -j "${JOBS:-$(nproc)}"
}

python=python3 device=cuda build=$root/build-gpu program='' passed_on=()
if [[ -x $root/.venv/bin/python ]]; then python=$root/.venv/bin/python; fi
while (($#)); do
  case $1 in
    -h | --help) usage && exit ;;
    --pack-headers) pack_headers; exit ;;
    --python | --device | --build | --program | --data | --samples) (($# > 1)) || die "$1 needs a value" ;;
    *) die "unknown option '$1'; see --help" ;;
  esac
  case $1 in
    --python) python=$2 ;;
    --device) device=$2 ;;
    --build) build=$2 ;;
    --program) program=$2 ;;
    *) passed_on+=("$1" "$2") ;;
  esac
  shift 2
done
[[ $device == cuda || $device == cpu ]] || die "--device must be cuda or cpu, not '$device'"

gpus=$("$python" -c 'import torch; print(torch.cuda.device_count())') ||
  die "$python cannot import PyTorch; name a Python that can with --python"
python=$(command -v "$python")
if [[ $device == cpu ]]; then
  gpus=0
elif ((gpus == 0)); then
  die "PyTorch sees no GPU, so nothing was checked; --device cpu takes the same steps without one"
fi

if [[ -z $program ]]; then
  build_trainer
  program=$build/bin/muster-train
fi
[[ -x $program ]] || die "$program is not a program"
exec "$python" "$root/bench/check_gpu.py" "$program" --gpus "$gpus" "${passed_on[@]}"
