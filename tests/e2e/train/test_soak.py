"""Kills, stops and partitions cost time, and nothing else."""

import json
import os
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from soak import FAULTS, Soak
from trainer_ranks import Trainer

SEED = int(os.environ.get("MUSTER_SOAK_SEED", "1"))


@pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root")
@pytest.mark.usefixtures("points")
@pytest.mark.parametrize("faults", [len(FAULTS), pytest.param(200, marks=pytest.mark.slow)])
def test_soak(trainer: Trainer, scripts: Path, faults: int):
    runtime = {
        "model": str(scripts / "noisy.pt"),
        "data": str(trainer.data),
        "epochs": 500,
        "batchSize": 6,
        "checkpoint": {"everySteps": 53},
    }
    with ExitStack() as cleanup:
        soak = Soak(trainer.muster.folder, runtime, SEED, cleanup)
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
