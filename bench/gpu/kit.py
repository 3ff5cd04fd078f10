"""What a machine needs that has a compiler and PyTorch, but none of muster's other dependencies.

Usage: kit.py BUILD_FOLDER KIT_FOLDER
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ["package/muster", "bin/muster-agent"]
SOURCES = ["backends", "cli", "common", "controller", "jobspec", "store", "worker"]
HEADERS = ["include/nlohmann", "share/cmake/nlohmann_json", "include/zlib.h", "include/zconf.h"]
HEADERS += ["include/CLI", "share/cmake/CLI11"]


def digest_of_sources() -> str:
    """Of the kit's programs. The borrowed machine may have neither git nor the files' times."""
    digest = hashlib.sha256()
    for folder in SOURCES:
        for path in sorted((ROOT / folder).rglob("*")):
            if path.suffix in (".cpp", ".h", ".py") and ROOT / "worker/runtime" not in path.parents:
                digest.update(path.read_bytes())
    return digest.hexdigest()


def pack(build: Path, kit: Path) -> None:
    (kit / "bin").mkdir(parents=True, exist_ok=True)
    for program in map(Path, PROGRAMS):
        subprocess.run(["strip", "-o", kit / "bin" / program.name, build / program], check=True)
    subprocess.run(["cp", "-rL", "--parents", *HEADERS, kit.resolve()], cwd="/usr", check=True)
    (kit / "sources.sha256").write_text(digest_of_sources())


def check_is_current(kit: Path) -> None:
    if (kit / "sources.sha256").read_text() != digest_of_sources():
        raise RuntimeError(
            f"{kit} was made from other sources than these\n"
            "  fix: run `make gpu-kit` again, or delete it to build everything here"
        )


def build_trainer(kit: Path, build: Path) -> Path:
    """LibTorch has no stable ABI, so muster-train is built for this Python's."""

    def run(*command: str | Path) -> None:
        # The drill runs meanwhile, and its verdicts depend on time.
        done = subprocess.run(["nice", *command], capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"muster-train could not be built\n{done.stdout}{done.stderr}")

    options = [f"-DMUSTER_PYTHON={sys.executable}", "-DMUSTER_NCCL=ON"]
    options += [f"-DCMAKE_PREFIX_PATH={kit.resolve()}"]
    # Without zlib's headers there is no libz.so either, but every system has the library itself.
    ask = [os.environ.get("CXX", "c++"), "-print-file-name=libz.so.1"]
    if (zlib := Path(subprocess.check_output(ask, text=True).strip())).is_file():
        options += [f"-DZLIB_LIBRARY={zlib}"]
    if shutil.which("ninja"):
        options += ["-GNinja"]
    if shutil.which("ccache"):
        options += ["-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"]
    # It remembers where another Python's headers were.
    (build / "CMakeCache.txt").unlink(missing_ok=True)
    run("cmake", "-S", ROOT / "worker/runtime", "-B", build, *options)
    run("cmake", "--build", build, "-j", str(max(1, len(os.sched_getaffinity(0)) // 2)))
    return build.resolve() / "bin/muster-train"


if __name__ == "__main__":
    pack(*map(Path, sys.argv[1:]))
