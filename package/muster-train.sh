#!/bin/sh
# Starts the installed muster-train on the user's LibTorch, which must be the release that it was
# compiled against: LibTorch has no stable ABI.
set -eu

needed='@torch_version@'
self=$(readlink -f "$0")
prefix=${self%/*/*}
program=$prefix/libexec/muster-train
seen=''

refuse() {
  cat >&2 <<END
muster-train: $1
  fix: ${2:+$2, or }rebuild it for your PyTorch, with CMake, a C++20 compiler, CLI11, nlohmann/json and zlib:
    cmake -S '$prefix/share/muster/runtime' -B muster-runtime -DMUSTER_PYTHON="\$(command -v python3)"
    cmake --build muster-runtime && cmake --install muster-runtime --prefix '$prefix'
END
  exit 127
}

# Of Python's torch folder, or of an unpacked LibTorch; without a suffix such as +cpu.
release_in() {
  sed -nE "s/^(__version__ = .)?([0-9]+\.[0-9]+\.[0-9]+).*/\2/p" "$1/version.py" "$1/build-version" \
    2>/dev/null || true
}

libraries() { LD_TRACE_LOADED_OBJECTS=1 "$program" 2>&1 || true; }

# Returns only if the folder has another release, or none.
try() {
  folder=$1
  shift
  [ -e "$folder/lib/libtorch_cpu.so" ] || return 0
  release=$(release_in "$folder")
  if [ "$release" != "$needed" ]; then
    case $seen in *" in $folder"*) ;; *) seen="${seen:+$seen, }${release:-another} in $folder" ;; esac
    return 0
  fi
  # In conda these are links into the environment's lib, which has the libstdc++ that they need.
  actual=$(readlink -f "$folder/lib/libtorch_cpu.so")
  export LD_LIBRARY_PATH="$folder/lib:${actual%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
  missing=$(libraries | sed -n '/not found/{s/^[[:space:]]*//p;q;}')
  [ -z "$missing" ] || refuse "it was built for another system than this one ($missing)" ''
  exec "$program" "$@"
}

if [ -z "$needed" ] || [ ! -x "$program" ]; then refuse 'this muster was built without PyTorch' ''; fi

if [ -n "${MUSTER_LIBTORCH-}" ]; then
  try "$MUSTER_LIBTORCH" "$@"
  refuse "it needs PyTorch $needed, and MUSTER_LIBTORCH names ${seen:-a folder with no lib/libtorch_cpu.so}" \
    'correct that'
fi
# Finding torch takes no time, where importing it takes seconds.
find_torch='from importlib.util import find_spec; print(find_spec("torch").submodule_search_locations[0])'
for python in python3 "$prefix/bin/python3"; do
  try "$(cd / && "$python" -c "$find_torch" 2>/dev/null </dev/null)" "$@"
done
try "$(libraries | sed -n 's|^[[:space:]]*libtorch_cpu.so => \(.*\)/lib/libtorch_cpu.so .*|\1|p')" "$@"
refuse "it needs PyTorch $needed, and found ${seen:-none}" \
  "run \`pip install torch==$needed\`, or set MUSTER_LIBTORCH to such a torch folder"
