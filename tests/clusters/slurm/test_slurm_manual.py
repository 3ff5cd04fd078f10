"""The examples of docs/slurm.md, cut to the test cluster's size."""

import pytest
from harness import Muster
from harness.manual import examples, lay_out_project, run_script

SUBMITTING, IN_AN_ALLOCATION = (example.text for example in examples("sh", "docs/slurm.md"))


@pytest.fixture
def reader(user: Muster) -> Muster:
    reader = lay_out_project(user)
    job = reader.folder / "job.yaml"
    job.write_text(job.read_text().replace("ranksPerNode: 4", "ranksPerNode: 2"))
    return reader


def test_submitting(reader: Muster):
    result = run_script(reader, SUBMITTING.replace("partition=gpu", "partition=urgent"))
    assert "[rank 1] val_loss=0.31" in result.out
    reader.execute(["sbatch", "--wait", "job.sbatch"])
    assert [reader.status(job)["phase"] for job in reader.job_ids()] == ["Succeeded"] * 2


def test_runs_side_by_side_in_an_allocation(reader: Muster):
    script = IN_AN_ALLOCATION.replace("node=4", "node=2").replace("task=16", "task=2")
    reader.execute(["sbatch", "--wait", reader.write("runs.sbatch", "#!/bin/bash\n" + script)])
    assert [reader.status(job)["phase"] for job in reader.job_ids()] == ["Succeeded"] * 4
