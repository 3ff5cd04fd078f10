"""Which GPUs ranks get, and how jobs on one machine share them."""

import json
import shutil

import psutil
import pytest
from harness import FakeGpus, Muster

SHOW = 'echo "$CUDA_VISIBLE_DEVICES $LOCAL_RANK $MUSTER_DEVICE $MUSTER_DIST_BACKEND"'


def hold(muster: Muster, count: int) -> str:
    return muster.submit(command=["sleep", "600"], gpusPerRank=1, ranksPerNode=count)


def gpus_of(muster: Muster, job: str) -> list[str]:
    return [gpu for rank in muster.wait_for_phase(job, "Running")["ranks"] for gpu in rank["gpus"]]


def wait_for_queueing(muster: Muster, job: str) -> str:
    status = muster.wait_for_status(job, lambda status: "GPU" in status["message"])
    assert status["phase"] == "Pending"
    return status["message"]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"gpusPerRank": 1}, ["4,5 0 cuda:0 nccl", "4,5 1 cuda:1 nccl"]),
        ({"gpusPerRank": 1, "gpuVisibility": "rank"}, ["4 0 cuda:0 nccl", "5 0 cuda:0 nccl"]),
        ({"gpusPerRank": 0.4}, ["4 0 cuda:0 gloo", "4 0 cuda:0 gloo"]),
        ({"gpusPerRank": 0}, [" 0 cpu gloo", " 1 cpu gloo"]),
        ({}, ["4,5,6,7 0 cuda:0 nccl", "4,5,6,7 1 cuda:1 nccl"]),
        (
            {"gpusPerRank": 2, "nodes": 2, "ranksPerNode": 1},
            ["4,5 0 cuda:0 nccl", "6,7 0 cuda:0 nccl"],
        ),
    ],
    ids=["whole", "rank-visibility", "shared", "hidden", "unset", "two-nodes"],
)
def test_what_ranks_see_is_what_plan_shows(muster: Muster, spec: dict, expected: list[str]):
    FakeGpus(muster, 8)
    user = muster.with_env(CUDA_VISIBLE_DEVICES="4,5,6,7")
    file = user.job_file(shell=SHOW, **{"ranksPerNode": 2} | spec)
    result = user("run", file)
    assert result.lines_of(0) + result.lines_of(1) == expected
    planned = json.loads(user("plan", file, "-o", "json").out)["ranks"]
    assert [rank["device"] for rank in planned] == [line.split(" ")[2] for line in expected]


def test_an_isolated_rank_looks_like_a_node(muster: Muster, gpus: FakeGpus):
    result = muster.run(
        shell="echo $LOCAL_WORLD_SIZE $GROUP_RANK $CUDA_DEVICE_ORDER",
        ranksPerNode=2,
        gpusPerRank=1,
        gpuVisibility="rank",
    )
    assert result.lines_of(1) == ["1 1 PCI_BUS_ID"]


def test_with_too_few_gpus_and_none_asked_for_ranks_use_the_cpu(muster: Muster, gpus: FakeGpus):
    result = muster.run(shell="echo $MUSTER_DEVICE ${CUDA_VISIBLE_DEVICES-unset}", ranksPerNode=5)
    assert {result.lines_of(rank)[0] for rank in range(5)} == {"cpu unset"}
    [warning] = muster.status(result.id)["warnings"]
    assert warning["reason"] == "BadDevice"
    assert "has 4 GPUs for 5 ranks" in warning["message"]
    assert warning["message"] in result.err
    assert warning["message"] in muster("plan", "-n", 5, "--", "true").err


@pytest.mark.parametrize("spec", [{}, {"gpusPerRank": 1}], ids=["unset", "leased"])
def test_each_rank_gets_a_mig_instance_of_its_own(muster: Muster, gpus: FakeGpus, spec: dict):
    instances = [f"  MIG 1g.5gb Device {index}: (UUID: MIG-{index})\n" for index in range(3)]
    muster.write("gpus/listing", "GPU 0: A100 (UUID: GPU-a)\n" + "".join(instances))
    result = muster.run(shell=SHOW + " $LOCAL_WORLD_SIZE $GROUP_RANK", ranksPerNode=2, **spec)
    assert result.lines_of(0) == ["MIG-0 0 cuda:0 gloo 1 0"]
    assert result.lines_of(1) == ["MIG-1 0 cuda:0 gloo 1 1"]


def test_a_users_nccl_conf_is_not_overridden(muster: Muster, gpus: FakeGpus):
    show = "echo ${NCCL_DEBUG-unset}"
    assert muster.run(shell=show).lines_of(0) == ["WARN"]
    muster.write(".nccl.conf", "NCCL_DEBUG=INFO\n")
    assert muster.run(shell=show).lines_of(0) == ["unset"]


def test_a_plan_for_unseen_nodes_says_that_it_asks_for_no_gpus(muster: Muster):
    file = muster.job_file(command=["true"], backend="ssh", ssh={"host": "localhost"})
    assert "asks for no GPUs" in muster("plan", file).err
    assert muster("plan", file, "--gpus-per-rank", 0).err == ""


def test_launch_node_gets_the_nodes_gpus(muster: Muster, gpus: FakeGpus):
    result = muster.run(
        shell="echo $CUDA_VISIBLE_DEVICES", launch="node", nodes=2, ranksPerNode=2, gpusPerRank=1
    )
    assert result.lines_of(0) + result.lines_of(2) == ["0,1", "2,3"]


@pytest.mark.parametrize("verb", ["run", "submit", "plan"])
def test_too_many_are_refused_before_anything_starts(muster: Muster, gpus: FakeGpus, verb: str):
    result = muster(verb, "-n", 5, "--gpus-per-rank", 1, "--", "true", code=2)
    assert "needs 5 GPUs, and this machine has 4" in result.err
    assert list(muster.home.glob("jobs/*")) == []


def test_a_broken_driver_is_quoted(muster: Muster, gpus: FakeGpus):
    muster.write("gpus/nvidia-smi", "#!/bin/sh\necho version mismatch; exit 18\n", 0o755)
    assert "version mismatch" in muster.run(command=["true"], gpusPerRank=1, code=2).err
    assert "version mismatch" in muster.run(command=["true"]).err
    assert "version mismatch" in muster("plan", "--", "true").err
    assert "version mismatch" not in muster.run(command=["true"], gpusPerRank=0).err


def test_a_second_job_waits_says_for_what_and_then_runs(muster: Muster, gpus: FakeGpus):
    first = hold(muster, 3)
    assert gpus_of(muster, first) == ["0", "1", "2"]
    second = muster.start("run", "-n", 2, "--gpus-per-rank", 1, "--", "true")
    second.wait_for_text(f"Waiting for 2 GPUs, with 1 of 4 free: {first} has GPU 0, 1, 2")
    assert f"{first} has GPU" in muster("why", second.id).out
    muster.run(command=["true"])  # It asks for none, so it does not queue.
    muster("cancel", first)
    second.finish()


def test_jobs_of_different_homes_never_share(muster: Muster, gpus: FakeGpus):
    users = [muster.with_env(MUSTER_HOME=muster.folder / f"home{i}") for i in range(4)]
    file = muster.job_file(command=["sleep", "600"], gpusPerRank=1)
    for submit in [user.start("submit", file) for user in users]:
        submit.finish()
    assert sorted(gpu for user in users for gpu in gpus_of(user, "job")) == ["0", "1", "2", "3"]
    for user in users:
        user("cancel", "job")


def test_a_crash_frees_the_lease(muster: Muster, gpus: FakeGpus):
    rank = muster.wait_for_phase(hold(muster, 4), "Running")["ranks"][0]
    second = muster.submit(command=["true"], gpusPerRank=1)
    wait_for_queueing(muster, second)
    psutil.Process(rank["pid"]).parents()[2].kill()
    muster("wait", second)


@pytest.mark.parametrize("share", [1, 0.6])
def test_a_lease_outlives_its_folder(muster: Muster, share: float):
    FakeGpus(muster, 1)
    first = muster.submit(command=["sleep", "600"], gpusPerRank=share)
    leader = psutil.Process(muster.wait_for_phase(first, "Running")["ranks"][0]["pid"]).parents()[2]
    leader.suspend()  # So it cannot put the files back.
    shutil.rmtree(muster.folder / "leases")
    second = muster.submit(command=["true"], gpusPerRank=share)
    assert "another job has GPU 0" in wait_for_queueing(muster, second)
    leader.resume()
    muster.wait_for_status(second, lambda status: first in status["message"])
    muster("cancel", first)
    muster("wait", second)


def test_waiting_jobs_of_all_homes_are_served_in_order(muster: Muster):
    FakeGpus(muster, 2)
    first = hold(muster, 1)
    gpus_of(muster, first)
    waiting = []
    for name, count in [("a", 2), ("b", 1), ("c", 2), ("d", 1)]:
        user = muster.with_env(MUSTER_HOME=muster.folder / name)
        job = user.submit(shell=f"echo {name} >>order", gpusPerRank=count)
        waiting.append((user, job, wait_for_queueing(user, job)))
        shutil.rmtree(muster.folder / "leases", ignore_errors=True)
    assert "an earlier job waits for GPU 1" in waiting[1][2]
    muster("cancel", first)
    for user, job, _ in waiting:
        user("wait", job)
    assert (muster.folder / "order").read_text().split() == ["a", "b", "c", "d"]


def test_a_waiting_job_can_be_cancelled(muster: Muster, gpus: FakeGpus):
    first = hold(muster, 4)
    gpus_of(muster, first)
    second = muster.submit(command=["touch", "ran"], gpusPerRank=1)
    wait_for_queueing(muster, second)
    muster("cancel", second)
    muster("cancel", first)
    assert muster.status(second)["phase"] == "Cancelled"
    assert not (muster.folder / "ran").exists()


@pytest.mark.parametrize("length", [None, 12], ids=["whole", "abbreviated"])
def test_an_index_and_a_uuid_are_one_gpu(muster: Muster, gpus: FakeGpus, length: int | None):
    first = hold(muster.with_env(CUDA_VISIBLE_DEVICES="2"), 1)
    gpus_of(muster, first)
    uuid = gpus.uuids[2][:length]
    second = hold(muster.with_env(CUDA_VISIBLE_DEVICES=uuid), 1)
    assert first in wait_for_queueing(muster, second)
    muster("cancel", first)
    assert gpus_of(muster, second) == [uuid]
    muster("cancel", second)


def test_a_relative_lease_folder_starts_where_the_user_is(muster: Muster, gpus: FakeGpus):
    # No such parent exists anywhere else.
    (muster.folder / muster.marker.value).mkdir()
    relative = f"{muster.marker.value}/leases"
    muster.with_env(MUSTER_LEASE_DIR=relative).run(command=["true"], gpusPerRank=1)
    assert list((muster.folder / relative).glob("gpu-*"))


def test_busy_gpus_are_taken_last_with_a_warning(muster: Muster, gpus: FakeGpus):
    gpus.occupy(0, "/usr/bin/blender")
    spec = {"shell": "echo $CUDA_VISIBLE_DEVICES", "gpusPerRank": 1}
    result = muster.run(ranksPerNode=3, **spec)
    assert result.lines_of(0) == ["1,2,3"]
    assert "warning" not in result.err

    result = muster.run(ranksPerNode=4, **spec)
    assert result.lines_of(0) == ["1,2,3,0"]
    [warning] = muster.status(result.id)["warnings"]
    assert "GPU 0 with /usr/bin/blender (pid 4711)" in warning["message"]
    assert warning["message"] in result.err
