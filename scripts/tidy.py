"""Runs clang-tidy in parallel, skipping each file whose inputs have passed before.

The inputs are the file, the project headers that it includes, its flags, .clang-tidy and the
tool's version. None of them holds the checkout's path, so all checkouts share one cache.
"""

import argparse
import hashlib
import json
import math
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "muster" / "tidy"
# The compile commands are g++'s, which has warning options that clang lacks.
TIDY = ["clang-tidy-16", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]
INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    source: Path
    flags: list[str]

    @property
    def name(self) -> str:
        return str(self.source.relative_to(ROOT))

    @property
    def timing_file(self) -> Path:
        return CACHE / "seconds" / self.name.replace("/", "-")

    def last_duration(self) -> float:
        try:
            return float(self.timing_file.read_text())
        except (OSError, ValueError):
            return math.inf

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
        flags = shlex.split(entry["command"])
        source = Path(entry["directory"], entry["file"]).resolve()
        units[source] = Unit(source, flags)
    return units


def pass_marker(unit: Unit, build: Path, tool: bytes) -> Path:
    flags = shlex.join(unit.flags).replace(str(build), "BUILD").replace(str(ROOT), "ROOT")
    settings = [folder / ".clang-tidy" for folder in unit.source.parents]
    files = unit.inputs() + [p for p in settings if p.is_relative_to(ROOT) and p.is_file()]
    parts = [tool, flags.encode(), *(file.read_bytes() for file in files)]
    digests = b"".join(hashlib.sha256(part).digest() for part in parts)
    return CACHE / "passed" / hashlib.sha256(digests).hexdigest()


def describe_tool() -> bytes:
    version = subprocess.run([TIDY[0], "--version"], check=True, capture_output=True).stdout
    # The other lines name this machine's processor.
    lines = [line for line in version.splitlines() if b"version" in line]
    return b"\n".join([*lines, shlex.join(TIDY).encode()])


def check(unit: Unit, build: Path, tool: bytes) -> bool:
    marker = pass_marker(unit, build, tool)
    started = time.monotonic()
    result = subprocess.run([*TIDY, "-p", build, unit.source], capture_output=True, text=True)
    seconds = time.monotonic() - started
    unit.timing_file.write_text(f"{seconds:.1f}")
    if result.returncode != 0:
        print(f"FAILED {unit.name}\n{result.stdout}{result.stderr}", end="", flush=True)
        return False
    # A file that was edited meanwhile may not be the one that passed.
    if marker == pass_marker(unit, build, tool):
        marker.touch()
    print(f"{seconds:5.0f}s {unit.name}\n", end="", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    for folder in ("passed", "seconds"):
        (CACHE / folder).mkdir(parents=True, exist_ok=True)

    compiled = read_units(build)
    units = [compiled[path.resolve()] for path in arguments.sources if path.resolve() in compiled]
    unbuilt = [path for path in arguments.sources if path.resolve() not in compiled]
    for path in unbuilt:
        print(f"FAILED {path} is in no compile command: add it to a CMake target, or delete it")

    tool = describe_tool()
    due = [unit for unit in units if not pass_marker(unit, build, tool).exists()]
    due.sort(key=lambda unit: (unit.last_duration(), unit.source.stat().st_size), reverse=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        failures = list(pool.map(lambda unit: check(unit, build, tool), due)).count(False)
    print(f"clang-tidy: {len(due)} checked, {failures} failed, {len(units) - len(due)} unchanged")
    return 1 if failures or unbuilt else 0


if __name__ == "__main__":
    sys.exit(main())
