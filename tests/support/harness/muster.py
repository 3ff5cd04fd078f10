"""Drives the real `muster` program as one user would."""

import copy
import itertools
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from harness.processes import Marker
from harness.waiting import PATIENCE, wait_until

ROOT = Path(__file__).resolve().parents[3]
BIN = Path(os.environ.get("MUSTER_BIN", ROOT / "build/bin")).resolve()
FINAL_PHASES = {"Succeeded", "Failed", "Cancelled"}

Document = dict[str, Any]
Word = str | int | Path


def as_text(data: bytes) -> str:
    """Unlike text mode, this keeps carriage returns and bytes that are not UTF-8."""
    return data.decode(errors="surrogateescape")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def id(self) -> str:
        """The job that `muster run` announced."""
        match = re.search(r"^muster: job (\S+)$", self.err, re.MULTILINE)
        assert match, self
        return match[1]

    def lines_of(self, rank: int) -> list[str]:
        prefix = f"[rank {rank}] "
        return [line[len(prefix) :] for line in self.out.split("\n") if line.startswith(prefix)]


@dataclass
class Started:
    """A command in the background. It writes to files, so that it never waits for a reader."""

    process: subprocess.Popen[bytes]
    out_path: Path
    err_path: Path

    def so_far(self) -> Result:
        out, err = as_text(self.out_path.read_bytes()), as_text(self.err_path.read_bytes())
        return Result(self.process.returncode, out, err)

    def wait_for_text(self, pattern: str) -> re.Match[str]:
        def search() -> re.Match[str] | None:
            ended = self.process.poll() is not None
            result = self.so_far()
            match = re.search(pattern, result.out + result.err)
            assert match or not ended, f"it ended without printing {pattern!r}: {result}"
            return match

        return wait_until(search, lambda: f"{pattern!r} in {self.so_far()}")

    @property
    def id(self) -> str:
        return self.wait_for_text(r"muster: job (\S+)\n")[1]

    def finish(self, code: int | None = 0) -> Result:
        self.process.wait(PATIENCE)
        result = self.so_far()
        assert code is None or result.code == code, result
        return result


class Muster:
    """One user's muster, with its own home and leases under `folder`, where commands also run.

    `prefix` goes before every command, to run it as another user or on another host. `folder` and
    `bin_folder` must have the same paths there.
    """

    def __init__(self, folder: Path, *, prefix: Sequence[Word] = (), bin_folder: Path = BIN):
        self.folder = folder
        self.prefix = [str(word) for word in prefix]
        self.program = bin_folder / "muster"
        self.marker = Marker()
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "MUSTER_HOME": str(folder / "home"),
            "MUSTER_LEASE_DIR": str(folder / "leases"),
            # The machine's own GPUs would change what ranks get.
            "CUDA_VISIBLE_DEVICES": "",
            Marker.NAME: self.marker.value,
        }
        self._numbers = itertools.count()
        self._started: list[Started] = []

    @property
    def home(self) -> Path:
        return Path(self.env["MUSTER_HOME"])

    def with_env(self, **variables: Word | None) -> "Muster":
        """The same user in another shell. None unsets a variable."""
        other = copy.copy(self)
        merged = self.env | variables
        other.env = {name: str(value) for name, value in merged.items() if value is not None}
        return other

    def write(self, name: str, text: str, mode: int = 0o644) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    @staticmethod
    def document(name: str = "job", labels: dict[str, str] | None = None, **spec: Any) -> Document:
        metadata = {"name": name} | ({"labels": labels} if labels else {})
        head = {"apiVersion": "muster.dev/v1", "kind": "TrainingJob"}
        return head | {"metadata": metadata, "spec": spec}

    def job_file(self, name: str = "job", **spec: Any) -> Path:
        text = yaml.safe_dump(self.document(name, **spec), sort_keys=False)
        return self.write(f"{name}-{next(self._numbers)}.yaml", text)

    def popen(self, command: Sequence[Word], **options: Any) -> subprocess.Popen[bytes]:
        """Starts any program as this user."""
        words = [str(word) for word in command]
        options = {"stdin": subprocess.DEVNULL, "start_new_session": True} | options
        if not self.prefix:
            return subprocess.Popen(words, env=self.env, cwd=self.folder, **options)
        variables = [f"{name}={value}" for name, value in self.env.items()]
        inner = ["env", "-i", "-C", str(self.folder), *variables, *words]
        return subprocess.Popen(self.prefix + inner, **options)

    def execute(self, command: Sequence[Word], code: int | None = 0, input: str = "") -> Result:
        """Runs any program as this user, and checks its exit code unless `code` is None."""
        pipe = subprocess.PIPE
        with self.popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as process:
            try:
                out, err = process.communicate(input.encode(), PATIENCE)
            finally:
                process.kill()
        result = Result(process.returncode, as_text(out), as_text(err))
        assert code is None or result.code == code, f"exit {result.code}\n{result.out}{result.err}"
        return result

    def __call__(self, *arguments: Word, code: int | None = 0, input: str = "") -> Result:
        return self.execute([self.program, *arguments], code, input)

    def start(self, *arguments: Word) -> Started:
        return self.start_program([self.program, *arguments])

    def start_program(self, command: Sequence[Word]) -> Started:
        stem = self.folder / f"command-{next(self._numbers)}"
        out_path, err_path = stem.with_suffix(".out"), stem.with_suffix(".err")
        with out_path.open("wb") as out, err_path.open("wb") as err:
            process = self.popen(command, stdout=out, stderr=err)
        self._started.append(Started(process, out_path, err_path))
        return self._started[-1]

    def run(self, *, code: int | None = 0, input: str = "", **spec: Any) -> Result:
        return self("run", self.job_file(**spec), code=code, input=input)

    def submit(self, **spec: Any) -> str:
        return self("submit", self.job_file(**spec)).out.strip()

    def status(self, job: str) -> Document:
        return json.loads(self("status", job, "-o", "json").out)["status"]

    def job_ids(self) -> list[str]:
        return [
            job["status"]["id"] for job in json.loads(self("status", "-o", "json").out)["items"]
        ]

    def wait_for_status(self, job: str, condition: Callable[[Document], Any]) -> Document:
        def look() -> Document | None:
            status = self.status(job)
            if condition(status):
                return status
            assert status["phase"] not in FINAL_PHASES, f"it has ended otherwise: {status}"
            return None

        return wait_until(look, lambda: f"a change in {self.status(job)}")

    def wait_for_phase(self, job: str, phase: str) -> Document:
        return self.wait_for_status(job, lambda status: status["phase"] == phase)

    def wait_for_log(self, job: str, text: str, times: int = 1) -> None:
        self.wait_for_status(job, lambda _: self("logs", job).out.count(text) >= times)

    def close(self, patience: float = 10) -> None:
        """Fails if any process of this test is left, and kills those."""
        try:
            self.marker.wait_until_none(patience)
        finally:
            self.marker.kill_all()
            for started in self._started:
                started.process.kill()
                started.process.wait()
