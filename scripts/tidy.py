"""Runs clang-tidy in parallel, skipping each file whose inputs have passed before.

The inputs are the file, the project headers that it includes, its flags, .clang-tidy and the
tool's version. None of them holds the checkout's path, so all checkouts share one cache.
Files that the build compiles as one are checked as one, so that their headers are read once.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "muster" / "tidy"
# Earlier versions spend most of their time in system headers. Warnings are the compiler's job.
TIDY = ["clang-tidy-22", "--quiet", "--extra-arg=-w", f"--config-file={ROOT}/.clang-tidy"]
INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    source: Path
    flags: list[str]
    compiled_in: Path

    @property
    def name(self) -> str:
        return str(self.source.relative_to(ROOT))

    def inputs(self) -> list[Path]:
        """The source and its project headers, those under an #if that is false included."""
        folders = [Path(flag[2:]) for flag in self.flags if flag.startswith("-I")]
        found = [self.source]
        for file in found:
            for name in INCLUDE.findall(file.read_bytes()):
                candidates = (folder / name.decode() for folder in (file.parent, *folders))
                header = next((path.resolve() for path in candidates if path.is_file()), None)
                if header and header not in found:
                    found.append(header)
        return found


def read_units(build: Path) -> dict[Path, Unit]:
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        # clang cannot read g++'s precompiled header, and without it a missing include shows.
        command = re.sub(r" -include \S+/cmake_pch\.hxx| -o \S+ -c .*", "", entry["command"])
        file = Path(entry["directory"], entry["file"])
        parts = INCLUDE.findall(file.read_bytes()) if file.parent.name == "Unity" else []
        for source in [Path(part.decode()) for part in parts] or [file]:
            units[source.resolve()] = Unit(source.resolve(), shlex.split(command)[1:], file)
    return units


def pass_marker(unit: Unit, build: Path, tool: bytes) -> Path:
    flags = shlex.join(unit.flags).replace(str(build), "BUILD").replace(str(ROOT), "ROOT")
    files = [*unit.inputs(), ROOT / ".clang-tidy"]
    parts = [tool, flags.encode(), *(file.read_bytes() for file in files)]
    digests = b"".join(hashlib.sha256(part).digest() for part in parts)
    return CACHE / "passed" / hashlib.sha256(digests).hexdigest()


def describe_tool() -> bytes:
    version = subprocess.run([TIDY[0], "--version"], check=True, capture_output=True).stdout
    # The other lines name this machine's processor.
    lines = [line for line in version.splitlines() if b"version" in line]
    return b"\n".join([*lines, shlex.join(TIDY[:-1]).encode()])


def check(units: list[Unit], build: Path, tool: bytes) -> bool:
    markers = [pass_marker(unit, build, tool) for unit in units]
    name = units[0].name + (f" and {len(units) - 1} more" if len(units) > 1 else "")
    started = time.monotonic()
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        print(*(f'#include "{unit.source}"' for unit in units), sep="\n", file=joined, flush=True)
        source = joined.name if len(units) > 1 else str(units[0].source)
        command = [*TIDY, source, "--", *units[0].flags]
        result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"FAILED {name}\n{result.stdout}{result.stderr}", end="", flush=True)
        return False
    for unit, marker in zip(units, markers, strict=True):
        # A file that was edited meanwhile may not be the one that passed.
        if marker == pass_marker(unit, build, tool):
            marker.touch()
    print(f"{time.monotonic() - started:5.0f}s {name}\n", end="", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    (CACHE / "passed").mkdir(parents=True, exist_ok=True)

    compiled = read_units(build)
    units = [compiled[path.resolve()] for path in arguments.sources if path.resolve() in compiled]
    unbuilt = [path for path in arguments.sources if path.resolve() not in compiled]
    for path in unbuilt:
        print(f"FAILED {path} is in no compile command: add it to a CMake target, or delete it")

    tool = describe_tool()
    due = [unit for unit in units if not pass_marker(unit, build, tool).exists()]
    batches: dict[Path, list[Unit]] = {}
    for unit in due:
        batches.setdefault(unit.compiled_in, []).append(unit)
    largest_first = sorted(batches.values(), key=len, reverse=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        failures = list(pool.map(lambda it: check(it, build, tool), largest_first)).count(False)
    print(f"clang-tidy: {len(due)} checked, {failures} failed, {len(units) - len(due)} unchanged")
    return 1 if failures or unbuilt else 0


if __name__ == "__main__":
    sys.exit(main())
