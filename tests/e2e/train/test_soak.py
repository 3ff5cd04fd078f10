"""Kills, stops and partitions cost time, and nothing else."""

import json
import os
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import Document
from soak import FAULTS, Soak
from trainer_ranks import Trainer

SEED = int(os.environ.get("MUSTER_SOAK_SEED", "1"))


pytestmark = [
    pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root"),
    pytest.mark.usefixtures("points"),
]


@pytest.fixture
def runtime(trainer: Trainer, scripts: Path) -> Document:
    return {
        "model": str(scripts / "noisy.pt"),
        "data": str(trainer.data),
        "epochs": 500,
        "batchSize": 6,
        "checkpoint": {"everySteps": 53},
    }


@pytest.mark.parametrize("faults", [len(FAULTS), pytest.param(200, marks=pytest.mark.slow)])
def test_soak(trainer: Trainer, runtime: Document, faults: int):
    spec = {"runtime": runtime, "nodes": 2, "spareNodes": 1}
    with ExitStack() as cleanup:
        soak = Soak(trainer.muster.folder, spec, SEED, cleanup)
        soak.submit()
        soak.finish_run()
        soak.submit()
        soak.inflict(faults)
        soak.finish_run()
        listing = json.loads(soak.server.client()("status", "-o", "json").out)["items"]

    undisturbed, *disturbed = soak.endings
    assert disturbed and all(ending == undisturbed for ending in disturbed)

    statuses = [job["status"] for job in listing]
    assert sorted(status["id"] for status in statuses) == sorted(soak.jobs)
    assert sum(status["phase"] == "Succeeded" for status in statuses) == len(soak.endings)
    # Only the leader's death ends a job. All else is got over by a restart in place.
    assert len(statuses) - len(soak.endings) <= soak.done["kill", "leader"]
    assert sum(status["restarts"] for status in statuses) > 0
    causes = Counter()
    for status in statuses:
        assert status["phase"] in {"Succeeded", "Failed"}
        assert "current" not in status["timeSpent"]
        causes.update(attempt["verdict"]["reason"] for attempt in status.get("attempts", [])[:-1])
        if status["phase"] == "Failed":
            causes[status["verdict"]["reason"]] += 1
    assert {"RankKilled", "NodeLost"} <= set(causes) and "Unknown" not in causes
    print(f"{faults} faults, {len(disturbed)} runs, {len(statuses) - 1} jobs: {dict(causes)}")


# Each size sums its gradients in another order, so there are no weights to compare.
@pytest.mark.parametrize("faults", [3, pytest.param(60, marks=pytest.mark.slow)])
def test_soak_with_changing_sizes(trainer: Trainer, runtime: Document, faults: int):
    spec = {"runtime": runtime | {"epochs": 200}, "nodes": 3, "minNodes": 1}
    kinds = [("kill", "agent"), ("kill", "watchdog"), ("freeze", "agent")]
    with ExitStack() as cleanup:
        soak = Soak(trainer.muster.folder, spec, SEED, cleanup)
        # Losing the first node brings back all nodes, and each of a few faults may hit that one.
        for count in range(faults, faults + 12):
            soak.submit()
            soak.inflict(count, kinds)
            soak.finish_run()
            statuses = [soak.user.status(job) for job in soak.jobs]
            sizes = {it["nodes"] for status in statuses for it in status["attempts"]}
            if len(sizes) > 1:
                break
    assert {status["phase"] for status in statuses} == {"Succeeded"}
    assert len(sizes) > 1
