#!/usr/bin/env bash
# Usage: build-images.sh BIN_FOLDER OUTPUT_FOLDER [muster|muster-train]...
# Writes OUTPUT_FOLDER/NAME-image.tar, the image localhost/NAME:dev, if its contents have changed.
# IMAGE_BUILDER chooses among buildah, podman, docker and tar; the default is the first that works.
set -euo pipefail

die() { echo "build-images.sh: $*" >&2; exit 1; }

(($# >= 2)) || die "usage: build-images.sh BIN_FOLDER OUTPUT_FOLDER [muster|muster-train]..."
bin=$(realpath "$1")
mkdir -p "$2"
output=$(realpath "$2")
shift 2
(($#)) || set -- muster muster-train
recipes=$(realpath "$(dirname "$0")/images")

work=$(mktemp -d -p "$output" images.XXXXXX)
# A rootless builder leaves read-only folders in its store.
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT

# The store is private and of the plainest kind: it needs no mounts, and nothing stays behind.
builder() {
  if [[ $IMAGE_BUILDER == docker ]]; then
    docker "$@"
  else
    "$IMAGE_BUILDER" --storage-driver vfs --root "$work/store" --runroot "$work/run" "$@"
  fi
}

# A docker client with no daemon fails here, or waits for one that does not answer.
choose_builder() {
  local candidates=${IMAGE_BUILDER:-buildah podman docker tar}
  for IMAGE_BUILDER in $candidates; do
    case $IMAGE_BUILDER in
      tar) return 0 ;;
      docker) timeout 20 docker version &>>"$work/builders.log" && return ;;
      *) builder info &>>"$work/builders.log" && return ;;
    esac
  done
  cat "$work/builders.log" >&2
  die "none of these works here: $candidates"
}

# write_archive ROOT RECIPE TAG ARCHIVE: as `docker save` would. An image from scratch, in which
# nothing is run, is one layer and a few settings.
write_archive() {
  local folder=$1.archive settings='' instruction value layer architecture
  while read -r instruction value; do
    case "$instruction $value" in
      '#'* | ' ' | 'FROM scratch' | 'COPY root/ /') ;;
      'ENV '*) settings+=",\"Env\":[\"$value\"]" ;;
      'USER '*) settings+=",\"User\":\"$value\"" ;;
      'WORKDIR '*) settings+=",\"WorkingDir\":\"$value\"" ;;
      'ENTRYPOINT '*) settings+=",\"Entrypoint\":$value" ;;
      *) die "$2: \`$instruction\` needs buildah, podman or docker" ;;
    esac
  done <"$2"
  architecture=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  mkdir "$folder"
  tar --create --file "$folder/layer.tar" --directory "$1" --owner 0 --group 0 --numeric-owner .
  layer=$(sha256sum <"$folder/layer.tar" | cut -d ' ' -f 1)
  printf '{"architecture":"%s","os":"linux","config":{%s},"rootfs":%s}' "$architecture" \
    "${settings#,}" "{\"type\":\"layers\",\"diff_ids\":[\"sha256:$layer\"]}" >"$folder/config.json"
  printf '[{"Config":"config.json","RepoTags":["%s"],"Layers":["layer.tar"]}]' "$3" \
    >"$folder/manifest.json"
  tar --create --file "$4" --directory "$folder" manifest.json config.json layer.tar
}

# Prints "NAME PATH" for each shared library. The loader's name is its absolute path.
libraries_of() {
  local listing
  listing=$(ldd "$1") || die "cannot list the libraries of $1"
  ! grep 'not found' <<<"$listing" >&2 || die "$1 needs libraries that are missing"
  sed -nE 's/^\t(\S+) => (.+) \(0x.*/\1 \2/p; s/^\t(\/\S+) \(0x.*/\1 \1/p' <<<"$listing"
}

# stage ROOT LIBRARIES PROGRAM...
stage() {
  local root=$1 libraries=$2 name path system_folder
  shift 2
  install -D -t "$root/usr/local/bin" "$@"
  # A search path would name a folder of this machine, which a pod might mount.
  echo "file(RPATH_REMOVE FILE [[$root/usr/local/bin/${1##*/}]])" >"$work/rpath.cmake"
  cmake -P "$work/rpath.cmake"
  # The loader looks beside its own libc without any configuration.
  system_folder=$(dirname "$(sed -n 's/^libc\.so\.6 //p' <<<"$libraries")")
  while read -r name path; do
    [[ $name == /* ]] || name=$system_folder/$name
    install -D "$path" "$root$name"
  done <<<"$libraries"
  install -d -m 1777 "$root/tmp"
  install -d "$root/etc"
  echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
  # PyTorch looks up the user's name.
  printf '%s\n' root:x:0:0::/tmp:/sbin/nologin muster:x:65532:65532::/tmp:/sbin/nologin \
    >"$root/etc/passwd"
}

# build NAME: the program NAME comes first, and is the only one that is linked dynamically.
build() {
  local archive=$output/$1-image.tar tag=localhost/$1:dev context=$work/$1
  local programs=("$bin/$1") program libraries inputs
  [[ -f $recipes/$1.containerfile ]] || die "there is no image called $1"
  [[ $1 != muster ]] || programs+=("$bin/muster-agent")
  for program in "${programs[@]}"; do
    [[ -x $program ]] || die "$program is missing; run make"
  done
  libraries=$(libraries_of "$bin/$1")
  # The libraries are too large to read each time.
  inputs=$(
    cat "$0" "$recipes/$1.containerfile" "${programs[@]}" | cksum
    cut -d ' ' -f 2- <<<"$libraries" | xargs --delimiter='\n' stat -L -c '%n %s %Y'
  )
  [[ -f $archive && -f $archive.inputs && $(<"$archive.inputs") == "$inputs" ]] && return

  choose_builder
  echo "Building $tag with $IMAGE_BUILDER"
  stage "$context/root" "$libraries" "${programs[@]}"
  if [[ $IMAGE_BUILDER != tar ]]; then
    builder build --quiet --tag "$tag" --file "$recipes/$1.containerfile" "$context" >/dev/null
  fi
  case $IMAGE_BUILDER in
    tar) write_archive "$context/root" "$recipes/$1.containerfile" "$tag" "$work/image.tar" ;;
    buildah) builder push --quiet "$tag" "docker-archive:$work/image.tar:$tag" ;;
    *) builder save --output "$work/image.tar" "$tag" ;;
  esac
  mv "$work/image.tar" "$archive"
  echo "$inputs" >"$archive.inputs"
}

umask 022
# Nothing is run inside an image, so buildah needs no container runtime.
export BUILDAH_ISOLATION=chroot
for name in "$@"; do build "$name"; done
