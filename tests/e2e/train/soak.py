"""Training that goes on under faults of its real processes, in a network namespace of its own."""

import random
import signal
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from harness import Document, Muster, Server, wait_until
from harness.muster import FINAL_PHASES
from harness.network import Namespace
from trainer_ranks import bytes_of

POLICY = {
    "maxRestarts": 1000,
    "backoff": "0s",
    "nodeTimeout": "3s",
    "stallWarning": "1s",
    "stallTimeout": "3s",
    "gracePeriod": "1s",
}
# "freeze" and "cut" last until muster has acted; "pause" and "flap" end before its deadline.
FAULTS = [
    *(("kill", victim) for victim in ("rank", "agent", "watchdog", "leader", "server")),
    *(("freeze", victim) for victim in ("rank", "agent", "leader")),
    *(("pause", victim) for victim in ("rank", "agent", "server")),
    *(("cut", victim) for victim in ("leader", "everything")),
    *(("flap", victim) for victim in ("leader", "server", "everything")),
]


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Soak:
    """A run is the jobs that share a checkpoint folder. Where one fails, the next takes over."""

    def __init__(self, folder: Path, spec: Document, seed: int, cleanup: ExitStack):
        self.network = Namespace(cleanup)
        # Local addresses are looked up first, unless that is moved behind the rules that cut.
        self.network.ip("link set lo up", "rule add pref 100 lookup local", "rule del pref 0")
        self.user = Muster(folder, prefix=self.network.prefix)
        cleanup.callback(self.user.close)
        self.server = Server(self.user)
        cleanup.callback(self.server.stop)
        self.spec = spec
        self.random = random.Random(seed)
        self.jobs: list[str] = []
        self.endings: list[dict[str, bytes]] = []
        self.done: Counter[tuple[str, str]] = Counter()

    @property
    def checkpoints(self) -> Path:
        return self.user.folder / f"run-{len(self.endings)}"

    def newest_checkpoint(self) -> list[Path]:
        return sorted(self.checkpoints.glob("step-?????????"))[-1:]

    def submit(self) -> None:
        spec = self.spec | {"failurePolicy": POLICY}
        self.jobs.append(self.server.client().submit(checkpointDir=str(self.checkpoints), **spec))

    def ranks(self) -> list[psutil.Process]:
        """Also checks that they are all of one attempt, and that no two have one number."""
        attempts, numbers = {}, {}
        for process in self.user.marker.processes():
            with suppress(psutil.Error, KeyError):
                variables = process.environ()
                numbers[process] = variables["RANK"]
                attempts[process] = variables["MUSTER_JOB"], variables["MUSTER_ATTEMPT"]
        # Those that have outlived the search were all alive at its end.
        alive = {process: attempt for process, attempt in attempts.items() if is_alive(process)}
        assert len(set(alive.values())) <= 1, f"two attempts are alive: {alive}"
        assert len({numbers[it] for it in alive}) == len(alive), f"a rank runs twice: {numbers}"
        return list(alive)

    def has_run_ended(self) -> bool:
        self.ranks()
        phase = self.user.status(self.jobs[-1])["phase"]
        if phase == "Succeeded":
            self.endings.append(bytes_of(*self.newest_checkpoint()))
        elif phase in FINAL_PHASES:
            self.submit()
        return phase == "Succeeded"

    def finish_run(self) -> None:
        wait_until(self.has_run_ended, self.describe)

    def describe(self) -> str:
        return f"progress after {self.done}: {self.user.status(self.jobs[-1])}"

    def next_target(self) -> dict[str, psutil.Process]:
        """A rank and those above it: mostly of a job that trains, else in whatever state."""
        before = self.newest_checkpoint() if self.random.random() < 0.7 else None

        def look() -> dict[str, psutil.Process] | None:
            if self.has_run_ended():
                self.submit()
            ranks = self.ranks()
            if not ranks or self.newest_checkpoint() == before:
                return None
            with suppress(psutil.NoSuchProcess):
                rank = self.random.choice(ranks)
                line = [rank, *rank.parents()]
                names = [process.name() for process in line[1:4]]
                if names == ["muster-agent", "muster-watchdog", "muster-agent"]:
                    return dict(zip(["rank", "agent", "watchdog", "leader"], line, strict=False))
            return None

        return wait_until(look, self.describe) | {
            "server": psutil.Process(self.server.command.process.pid)
        }

    @contextmanager
    def cut_off(self, process: psutil.Process | None) -> Iterator[None]:
        """Nothing gets to or from the ports on which it listens. With no process, any port."""
        matches = [""]
        if process:
            sockets = process.net_connections()
            ports = {it.laddr.port for it in sockets if it.status == psutil.CONN_LISTEN}
            matches = [f"{end} {port}" for port in ports for end in ("sport", "dport")]
        self.network.ip(*(f"rule add pref 10 {match} blackhole" for match in matches))
        try:
            yield
        finally:
            self.network.ip(*["rule del pref 10"] * len(matches))

    def strike(self, fault: str, victim: str) -> None:
        parts = self.next_target()
        ranks = self.ranks()

        def until_ranks_end() -> None:
            wait_until(lambda: not set(ranks) & set(self.ranks()), self.describe)

        def for_a_few_looks() -> None:
            for _ in range(self.random.randint(1, 10)):
                self.user.status(self.jobs[-1])

        lasting: Callable[[], None] = (
            until_ranks_end if fault in {"freeze", "cut"} else for_a_few_looks
        )
        if (fault, victim) == ("kill", "server"):
            self.server.kill()
            lasting()
            self.server.start()
        elif fault == "kill":
            parts[victim].kill()
        elif fault in {"cut", "flap"}:
            with self.cut_off(parts.get(victim)):
                lasting()
        else:
            parts[victim].suspend()
            lasting()
            if fault == "pause":
                with suppress(psutil.NoSuchProcess):
                    parts[victim].send_signal(signal.SIGCONT)

    def inflict(self, count: int, faults: list[tuple[str, str]] = FAULTS) -> None:
        """Every kind comes once before any comes again."""
        deck: list[tuple[str, str]] = []
        while self.done.total() < count:
            deck = deck or self.random.sample(faults, len(faults))
            with suppress(psutil.NoSuchProcess):  # Then another is found for the same fault.
                self.strike(*deck[-1])
                self.done[deck.pop()] += 1
