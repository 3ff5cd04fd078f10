"""Makes muster's tarball and wheel from a CMake build. It is also pip's build backend (PEP 517).

Usage: backend.py BUILD_FOLDER, which writes both into BUILD_FOLDER/dist.
"""

from __future__ import annotations

import base64
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VERSION = re.findall(r"project\(muster VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
DISTRIBUTION = f"muster_ddp-{VERSION}"
TAG = f"py3-none-linux_{platform.machine()}"
METADATA = f"""Metadata-Version: 2.1
Name: muster-ddp
Version: {VERSION}
Summary: Runs distributed PyTorch training, and says why when it cannot go on
Requires-Python: >=3.8
Requires-Dist: cloudpickle>=2
Requires-Dist: py-spy>=0.4
Description-Content-Type: text/markdown

"""
PYTHON_PACKAGES = Path("share/muster/python")
# What a file that includes LibTorch takes to compile.
BYTES_PER_COMPILER = 2 << 30

Settings = Mapping[str, object]


def run(*command: str | Path) -> None:
    subprocess.run([str(word) for word in command], check=True, stdin=subprocess.DEVNULL)


def files_in(folder: Path) -> Iterator[Path]:
    return (path for path in sorted(folder.rglob("*")) if path.is_file())


def has_portable_program(build: Path) -> bool:
    return "muster-portable" in (build / "CMakeFiles/TargetDirectories.txt").read_text()


def compile_all(build: Path) -> None:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    jobs = max(1, min(len(os.sched_getaffinity(0)), memory // BYTES_PER_COMPILER))
    parallel = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(jobs)
    targets = ["all", "muster-portable"] if has_portable_program(build) else ["all"]
    run("cmake", "--build", build, "--parallel", parallel, "--target", *targets)


def stage(build: Path, prefix: Path) -> None:
    """Installs a tree that names no folder of this machine."""
    for component in ("portable" if has_portable_program(build) else "program", "common", "train"):
        command = ["cmake", "--install", build, "--strip", "--component", component]
        subprocess.run([*map(str, command), "--prefix", prefix], check=True, stdout=subprocess.PIPE)
    edits = {
        "libexec/muster-train": "file(RPATH_SET FILE [==[{}]==] NEW_RPATH [[$ORIGIN/../lib]])",
        "lib/libmuster-nccl.so": "file(RPATH_REMOVE FILE [==[{}]==])",
    }
    script = build / "relocate.cmake"
    for name, edit in edits.items():
        if (prefix / name).exists():
            script.write_text(edit.format(prefix / name))
            run("cmake", "--log-level=warning", "-P", script)


def write_tarball(prefix: Path, folder: Path) -> Path:
    def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member

    path = folder / f"muster-{VERSION}-linux-{platform.machine()}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        # No folders: tar would put one in the place of a user's link, or change its mode.
        for file in files_in(prefix):
            archive.add(file, f"muster-{VERSION}/{file.relative_to(prefix)}", filter=without_owner)
    return path


def descriptions() -> dict[str, bytes]:
    wheel = f"Wheel-Version: 1.0\nGenerator: muster\nRoot-Is-Purelib: false\nTag: {TAG}\n"
    readme = (ROOT / "README.md").read_bytes()
    return {"METADATA": METADATA.encode() + readme, "WHEEL": wheel.encode()}


def place_in_wheel(path: Path) -> str:
    if PYTHON_PACKAGES in path.parents:
        return str(path.relative_to(PYTHON_PACKAGES))
    # The programs themselves, and no entry points, which would cost each call a Python's start.
    if path.parent == Path("bin"):
        return f"{DISTRIBUTION}.data/scripts/{path.name}"
    return f"{DISTRIBUTION}.data/data/{path}"


def write_wheel(prefix: Path, folder: Path) -> Path:
    path, info = folder / f"{DISTRIBUTION}-{TAG}.whl", f"{DISTRIBUTION}.dist-info"
    record = []
    with zipfile.ZipFile(path, "w") as archive:

        def add(name: str, data: bytes, is_program: bool = False) -> None:
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100755 if is_program else 0o100644) << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            record.append(f"{name},sha256={digest},{len(data)}\n")

        for file in files_in(prefix):
            is_program = bool(file.stat().st_mode & 0o100)
            add(place_in_wheel(file.relative_to(prefix)), file.read_bytes(), is_program)
        for name, data in descriptions().items():
            add(f"{info}/{name}", data)
        add(f"{info}/RECORD", "".join([*record, f"{info}/RECORD,,\n"]).encode())
    return path


def configure(build: Path) -> None:
    """muster-train is built if the Python that muster is being installed for has PyTorch."""
    # pip hides that Python's packages from its backends, by variables that a cmake from pip needs.
    python = build / "python"
    python.write_text(
        f'#!/bin/sh\nunset PYTHONPATH PYTHONNOUSERSITE\nexec {shlex.quote(sys.executable)} "$@"\n'
    )
    python.chmod(0o755)
    options = [f"-DMUSTER_PYTHON={python}", "-DMUSTER_TESTS=off", "-DMUSTER_CPPREST=off"]
    options += shlex.split(os.environ.get("CMAKE_ARGS", ""))
    try:
        run("cmake", "-S", ROOT, "-B", build, "-G", "Ninja", *options)
    except subprocess.CalledProcessError:
        lines = (ROOT / "scripts/debian-packages.txt").read_text().splitlines()
        needed = " ".join(line[len("build ") :] for line in lines if line.startswith("build "))
        sys.exit(
            "muster is compiled when it is installed from source, and CMake lacks something "
            f"(above).\n  fix: install these, or your system's equivalents: {needed}\n"
            "  Without root, install the wheel that `make package` makes on another machine."
        )


def get_requires_for_build_wheel(config_settings: Settings | None = None) -> list[str]:
    return [program for program in ("cmake", "ninja") if not shutil.which(program)]


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Settings | None = None
) -> str:
    folder = Path(metadata_directory, f"{DISTRIBUTION}.dist-info")
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in descriptions().items():
        (folder / name).write_bytes(data)
    return folder.name


def build_wheel(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
    if sys.platform != "linux":
        sys.exit("muster runs on Linux only, WSL2 included.")
    # Beside the sources, where ccache knows the files again. `build` may be a developer's own.
    with tempfile.TemporaryDirectory(prefix="build-", dir=ROOT) as temporary:
        build = Path(temporary)
        configure(build)
        compile_all(build)
        stage(build, build / "staged")
        return write_wheel(build / "staged", Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: Settings | None = None) -> str:
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    path = Path(sdist_directory, f"{DISTRIBUTION}.tar.gz")
    with tarfile.open(path, "w:gz") as archive, tempfile.NamedTemporaryFile() as described:
        for name in filter(None, listed.split("\0")):
            archive.add(ROOT / name, f"{DISTRIBUTION}/{name}")
        described.write(descriptions()["METADATA"])
        described.flush()
        archive.add(described.name, f"{DISTRIBUTION}/PKG-INFO")
    return path.name


def main(build: Path) -> None:
    if not has_portable_program(build):
        sys.exit(
            "A package needs libssl.a, libsqlite3.a and libyaml-cpp.a, and CMake did not find "
            "them all.\n  fix: install them, or use `cmake --install`, which needs none."
        )
    compile_all(build)
    (build / "dist").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as staged:
        stage(build, Path(staged))
        for write in (write_tarball, write_wheel):
            print(write(Path(staged), build / "dist"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
