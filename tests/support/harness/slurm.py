"""A real Slurm cluster of one test's own, from tests/clusters/slurm.sh."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.muster import BIN, ROOT, Document, Muster, Word
from harness.waiting import PATIENCE, wait_until

SCRIPT = ROOT / "tests/clusters/slurm.sh"
# MUSTER_TEST_SLURM names the prefix of a Slurm other than the system's.
PREFIX = Path(os.environ.get("MUSTER_TEST_SLURM", "/usr"))
PATH = f"{PREFIX}/sbin:{PREFIX}/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENDED = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "PREEMPTED", "NODE_FAIL", "OUT_OF_MEMORY"}


class Cluster:
    """Its methods act as the administrator. `user` is an ordinary user on the login node."""

    def __init__(self, folder: Path, settings: str = "", shared: Sequence[Path] = ()):
        self.dir = folder / "cluster"
        home = folder / "ada"
        home.mkdir()
        usual = [home, BIN, ROOT / "examples", ROOT / "slurm", PREFIX, sys.prefix, sys.base_prefix]
        self.script("up", *usual, *shared, settings=settings)
        self.uid = int(self.script("user", "id", "-u"))
        os.chown(home, self.uid, self.uid)
        self.user = self.user_in(home)
        profile = "defaults: {backend: slurm}\nslurm: {pollInterval: 1s}\n"
        self.profile = self.user.write(".config/muster/profile.yaml", profile)

    def user_in(self, folder: Path) -> Muster:
        user = Muster(folder, prefix=[SCRIPT, "user", self.dir])
        path = user.env["PATH"].replace(":", f":{PREFIX}/bin:", 1)
        return user.with_env(
            SLURM_CONF="/run/slurm.conf", USER="ada", PATH=path, TMPDIR="/run/local"
        )

    @property
    def confines(self) -> bool:
        """Whether cgroups keep jobs to their CPUs and memory."""
        return (self.dir / "cgroups").exists()

    def script(self, verb: str, *arguments: Word, settings: str = "") -> str:
        done = subprocess.run(
            [str(word) for word in (SCRIPT, verb, self.dir, *arguments)],
            env={"PATH": PATH, "EXTRA_SLURM_CONF": settings},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, f"{verb} {arguments}: {done.stdout}{done.stderr}"
        return done.stdout

    def __call__(self, *command: Word) -> str:
        return self.script("exec", *command)

    def shell(self, host: str, text: str) -> str:
        return self.script("on", host, "bash", "-ec", text)

    def field(self, number: str, name: str) -> str:
        """One of squeue's fields for a job."""
        return self("squeue", "-h", "-t", "all", "-j", number, "-O", f"{name}:").strip()

    def wait_for_state(self, number: str, *states: str) -> str:
        return wait_until(
            lambda: (state := self.field(number, "State")) in states and state,
            lambda: f"{states} in {self('scontrol', 'show', 'job', number)}",
        )

    def ending(self, status: Document) -> str:
        """Slurm's record of a job: its state, and its exit code if the job ended by itself."""
        number = status["schedulerId"]
        state = self.wait_for_state(number, *ENDED)
        if state not in {"COMPLETED", "FAILED"}:
            return state
        # A wait status, or in newer versions CODE:SIGNAL.
        code, colon, _ = self.field(number, "exit_code").partition(":")
        return f"{state} {code if colon else os.waitstatus_to_exitcode(int(code))}"

    def job_names(self) -> list[str]:
        return self("squeue", "-h", "-t", "all", "-o", "%j").split()

    def steps(self) -> list[str]:
        return self("squeue", "-h", "--steps", "-o", "%j").split()

    def preempt(self) -> str:
        """Submits an urgent job for all nodes, which ends as soon as it has had them."""
        options = ["-p", "urgent", "-N", "3", "--exclusive", "-o", "/dev/null", "-D", "/"]
        return self("sbatch", "--parsable", *options, "--wrap", "true").strip()

    def wrap(self, program: str, script: str) -> Muster:
        """The user, with `script` in place of a Slurm command. The real one is "$real"."""
        text = f"#!/bin/bash\nreal={PREFIX}/bin/{program}\n{script}\n"
        wrapper = self.user.write(f"wrappers/{program}", text, 0o755)
        return self.user.with_env(PATH=f"{wrapper.parent}:{self.user.env['PATH']}")

    def stop_controller(self) -> None:
        self("scontrol", "shutdown", "slurmctld")
        wait_until(lambda: not self.shell("login", "ss -Hltn sport = 6817"), "slurmctld to stop")

    def start_controller(self) -> None:
        self.shell("login", "slurmctld </dev/null &>/dev/null")

    def close(self) -> None:
        """Fails if a process of the user's is left."""
        try:
            self.user.close(patience=30)
        finally:
            self.script("down")


def finish(user: Muster, job: str, code: int = 0) -> Document:
    user("wait", job, code=code)
    return user.status(job)


def printed(user: Muster, job: str) -> list[str]:
    """What the ranks printed, rank by rank within each attempt."""
    return re.findall(r"^\[rank \d+\] (.*)$", user("logs", job).out, re.MULTILINE)
