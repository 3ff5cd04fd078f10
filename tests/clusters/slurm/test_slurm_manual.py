"""The examples of docs/slurm.md and the tutorial's last step, cut to the test cluster's size."""

import pytest
from harness import Muster
from harness.manual import examples, lay_out_project, run_script
from harness.tutorial import LOCAL_PART, ON_SLURM, write_files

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


def test_the_tutorial(reader: Muster):
    for block in LOCAL_PART:
        write_files(reader, block)
    assert "[rank 0] loss=" in run_script(reader, ON_SLURM.text).out
    status = reader.status("train")
    assert status["phase"] == "Succeeded"
    assert len({rank["node"] for rank in status["ranks"]}) == 2
