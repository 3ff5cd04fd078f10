"""One real leader, from its start to its verdict on a job whose agents are simulated."""

import json
import secrets
import statistics
import tempfile
import time
from pathlib import Path

from measuring import PATIENCE, Command, Comparison, Setup

NODES, RANKS_PER_NODE = 4096, 8
EVIDENCE = Path(__file__).parents[2] / "tests/unit/worker/recorded/barrier-on-rank-zero-only.json"


def write_plan(folder: Path) -> Path:
    spec = {
        "command": ["python", "train.py"],
        "backend": "slurm",
        "nodes": NODES,
        "ranksPerNode": RANKS_PER_NODE,
        "workingDir": "/job",
    }
    head = {"apiVersion": "muster.dev/v1", "kind": "TrainingJob", "metadata": {"name": "large"}}
    plan = {"format": 1, "id": "large-00000", "dir": str(folder), "job": head | {"spec": spec}}
    (folder / "token").write_text(secrets.token_hex(32))
    (folder / "submitted").write_text(json.dumps(plan))
    return folder / "submitted"


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    peaks = [line.split()[1] for line in status.splitlines() if line.startswith("VmHWM:")]
    return int(peaks[0]) * 1024 / 1e6 if peaks else 0


def lead(setup: Setup) -> tuple[float, float]:
    """The seconds until the leader has recorded its verdict and gone, and its peak memory."""
    folder = Path(tempfile.mkdtemp(dir=setup.folder))
    leader_program = setup.muster.with_name("muster-agent")
    agents = [setup.muster.parents[1] / "bench/simulate-agents", EVIDENCE, folder]
    command: Command = [leader_program, "lead", "--plan", write_plan(folder), "--", *agents]
    started, peak = time.perf_counter(), 0.0
    with setup.start(command) as leader:
        # The kernel's own account would include the simulator, which is the leader's child.
        while leader.poll() is None:
            peak = max(peak, peak_megabytes(leader.pid))
            time.sleep(0.005)
            if time.perf_counter() - started > PATIENCE:
                leader.terminate()
    seconds = time.perf_counter() - started
    if seconds > PATIENCE:  # It was stopped, and has missed its target by that much at least.
        return seconds, peak
    status = json.loads((folder / "launches/1/status.json").read_text())["status"]
    verdict = status.get("verdict", {})
    expected = ("CollectiveMismatch", [NODES * RANKS_PER_NODE - 1])
    if (verdict.get("reason"), verdict.get("culprits")) != expected:
        raise RuntimeError(f"the leader's verdict is wrong: {status['message']}")
    return seconds, peak


def run(setup: Setup) -> list[Comparison]:
    rounds = [lead(setup)]
    while len(rounds) < setup.rounds and rounds[-1][0] < PATIENCE / 4:
        rounds.append(lead(setup))
    times, peaks = zip(*rounds, strict=True)
    job = f"A leader of {NODES} agents of {RANKS_PER_NODE} ranks"
    return [
        Comparison(f"{job}: roll call to verdict", "s", statistics.median(times), limit=8),
        Comparison(f"{job}: peak memory", "MB", max(peaks), limit=400),
    ]
