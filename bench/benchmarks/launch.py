"""What the launcher itself costs: the time to run nothing, and memory while the ranks wait."""

import json

import psutil
from measuring import Command, Comparison, Setup, wait_for

RANKS = 2
IDLE = ["sleep", "600"]


def torchrun(setup: Setup, *command: str) -> Command:
    options = ["--standalone", "--nproc-per-node", str(RANKS), "--no-python"]
    return [setup.python_bin / "torchrun", *options, *command]


def muster(setup: Setup, verb: str, *command: str) -> Command:
    return [setup.muster, verb, "-n", str(RANKS), "--", *command]


def megabytes(*processes: psutil.Process) -> float:
    return sum(process.memory_info().rss for process in processes) / 1e6


def torchrun_memory(setup: Setup) -> float:
    with setup.start(torchrun(setup, *IDLE)) as process:
        launcher = psutil.Process(process.pid)

        def memory() -> float | None:
            if process.poll() is not None:
                raise RuntimeError(f"torchrun ended early:\n{process.communicate()[1]}")
            try:
                ranks = [child for child in launcher.children() if child.cmdline() == IDLE]
            except psutil.NoSuchProcess:
                return None
            return megabytes(launcher) if len(ranks) == RANKS else None

        try:
            return wait_for("torchrun's ranks", memory)
        finally:
            process.terminate()
            process.communicate()


def supervisors(setup: Setup, job: str) -> list[psutil.Process] | None:
    """The agent, its watchdog and the leader, once every rank has started."""
    status = json.loads(setup.output([setup.muster, "status", job, "-o", "json"]))["status"]
    if status["phase"] == "Failed":
        raise RuntimeError(f"the job failed: {status.get('message')}")
    pids = [rank["pid"] for rank in status.get("ranks", []) if rank.get("pid")]
    if len(pids) < RANKS:
        return None
    agent, watchdog = psutil.Process(pids[0]).parents()[:2]
    leaders = [
        process
        for process in psutil.process_iter(["cmdline"])
        if (words := process.info["cmdline"] or [])[1:2] == ["lead"] and job in " ".join(words)
    ] or [process for process in watchdog.parents() if process.cmdline()[1:2] == ["lead"]]
    found = [agent, watchdog, *leaders]
    if [process.cmdline()[1] for process in found] != ["node", "node", "lead"]:
        raise RuntimeError(f"expected an agent, a watchdog and a leader, and found {found}")
    return found


def muster_memory(setup: Setup) -> tuple[float, float]:
    job = setup.output(muster(setup, "submit", *IDLE)).strip()
    processes: list[psutil.Process] = []
    try:
        processes = wait_for("muster's ranks", lambda: supervisors(setup, job))
        return megabytes(processes[0]), megabytes(*processes)
    finally:
        setup.output([setup.muster, "cancel", job])
        # They write into the folder that is about to be removed.
        psutil.wait_procs(processes, timeout=10)


def run(setup: Setup) -> list[Comparison]:
    ours, theirs = setup.medians(
        lambda: setup.milliseconds(muster(setup, "run", "true")),
        lambda: setup.milliseconds(torchrun(setup, "true")),
    )
    agent, all_three = muster_memory(setup)
    peer = torchrun_memory(setup)
    return [
        Comparison(f"run `true` on {RANKS} ranks", "ms", ours, "torchrun", theirs, least_ratio=120),
        Comparison("resident: agent", "MB", agent, "torchrun", peer, limit=15),
        Comparison("resident: leader, watchdog and agent", "MB", all_three, "torchrun", peer),
    ]
