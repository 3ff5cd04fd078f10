"""A job's number may also be that of another job, on another cluster or in its own array."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
from harness import Muster, wait_until
from harness.scripts import until_exists
from harness.slurm import Cluster, finish

HELD = {"options": ["--hold"]}


@pytest.fixture
def other(request: pytest.FixtureRequest, user: Muster, tmp_path: Path) -> Iterator[Cluster]:
    """A second cluster, named by the parameter, whose user has the same home."""
    (tmp_path / "other").mkdir()
    settings = f"ClusterName={request.param}"
    with closing(Cluster(tmp_path / "other", settings, shared=[user.folder])) as second:
        second.user.env["MUSTER_HOME"] = str(user.home)
        yield second


def submit_stranger(cluster: Cluster) -> str:
    command = ["sbatch", "--parsable", "--hold", "--output=/dev/null", "--wrap=true"]
    return cluster.user.execute(command).out.strip()


@pytest.mark.parametrize("other", ["second"], indirect=True)
def test_a_job_of_another_cluster_is_left_to_it(cluster: Cluster, user: Muster, other: Cluster):
    doomed, kept = (user.submit(command=["true"], slurm=HELD) for _ in "12")
    assert submit_stranger(other) == user.status(doomed)["schedulerId"]
    for job in (doomed, kept):
        status = other.user.status(job)
        assert status["phase"] == "Pending"
        assert "on the cluster test@login, and this is second@login" in status["message"]
    assert "on its own cluster" in other.user("cancel", doomed, code=1).err
    assert other.field("1", "State") == "PENDING"

    user.execute(["scontrol", "release", "1,2"])
    finish(user, kept)
    finish(other.user, kept)
    assert not finish(user, doomed, 130).get("attempts")


@pytest.mark.parametrize("other", ["test"], indirect=True)
def test_clusters_of_one_name_keep_their_jobs_apart(user: Muster, other: Cluster):
    job = user.submit(command=["true"], slurm=HELD)
    number = submit_stranger(other)
    other.user.wait_for_status(job, lambda status: "is another one" in status["message"])
    other.user("cancel", job, "--force")
    assert other.field(number, "State") == "PENDING"


@pytest.mark.parametrize("other", ["second"], indirect=True)
def test_one_script_on_two_clusters_is_two_jobs(cluster: Cluster, user: Muster, other: Cluster):
    script = user.write("job.sbatch", user("render", user.job_file(shell="true")).out)
    for each in (cluster, other):
        assert each.user.execute(["sbatch", "--parsable", script]).out == "1\n"
        assert each.ending({"schedulerId": "1"}) == "COMPLETED 0"
    assert [user.status(job)["phase"] for job in user.job_ids()] == ["Succeeded"] * 2


def start_array(user: Muster, script: Path) -> dict[int, str]:
    """The jobs of two running tasks, by index. The last has the array's own number."""
    number = user.execute(["sbatch", "--parsable", "--array=0-1", script]).out.strip()
    jobs = wait_until(lambda: len(ids := user.job_ids()) == 2 and ids, "both tasks")
    statuses = [user.wait_for_phase(job, "Running") for job in jobs]
    return {int(status["schedulerId"] == number): status["id"] for status in statuses}


def rendered(user: Muster) -> Path:
    file = user.job_file(shell=until_exists("go$SLURM_ARRAY_TASK_ID"))
    return user.write("job.sbatch", user("render", file).out)


def test_the_last_task_is_cancelled_alone(cluster: Cluster, user: Muster):
    jobs = start_array(user, rendered(user))
    user("cancel", jobs[1])
    user.write("go0", "")
    assert cluster.ending(finish(user, jobs[0])) == "COMPLETED 0"


def test_the_last_task_ends_by_its_own_state(cluster: Cluster, user: Muster):
    jobs = start_array(user, rendered(user))
    cluster("scancel", "1_0")
    finish(user, jobs[0], 130)
    user.write("go1", "")
    finish(user, jobs[1])


def test_the_last_task_is_requeued_alone(cluster: Cluster, user: Muster):
    jobs = start_array(user, rendered(user))
    cluster(
        "kill", "-KILL", cluster("ps", "-oppid=", user.status(jobs[1])["ranks"][0]["pid"]).strip()
    )
    wait_until(lambda: cluster.field("1_1", "RestartCnt") == "1", "its requeue")
    assert cluster.field("1_0", "RestartCnt") == "0"
    for job in jobs.values():
        user("cancel", job)


def test_a_run_inside_the_last_task_ends_by_its_own_state(cluster: Cluster, user: Muster):
    file = user.job_file(shell=until_exists("go"))
    script = user.write("runs.sbatch", f"#!/bin/sh\nexec {user.program} run {file}\n")
    jobs = start_array(user, script)
    cluster("scancel", "1_0")
    cluster.wait_for_state("1_0", "CANCELLED")
    user.write("go", "")
    finish(user, jobs[1])
