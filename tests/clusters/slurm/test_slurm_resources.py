"""The CPUs, GPUs and memory that a job is granted, and what its ranks get of them."""

import os

import pytest
from harness import Document, Muster
from harness.slurm import Cluster, finish, printed

WITH_A_DEFAULT = "PartitionName=gpu Nodes=ALL DefCpuPerGPU=2"
# A node's 8 CPUs may be fewer on this machine, so the step's count is asked of Slurm.
SHOWS = """
step=$(scontrol show step $SLURM_JOB_ID.$SLURM_STEP_ID | grep -o ' CPUs=[0-9]*')
job=$(sed -n 's|.*:cpuset:\\(.*/job_[0-9]*\\).*|\\1|p' /proc/self/cgroup)
own=$(sed -n 's/Cpus_allowed_list:.//p' /proc/self/status)
[ -z "$job" ] || [ "$own" = "$(cat /sys/fs/cgroup/cpuset$job/cpuset.cpus)" ] || echo "only $own"
echo $step $SLURM_CPUS_PER_TASK $CUDA_VISIBLE_DEVICES
"""
EATS = "head -c 1G /dev/zero | tail -c 1G"


@pytest.mark.slurm_conf(WITH_A_DEFAULT)
def test_the_ranks_get_all_that_the_site_grants(cluster: Cluster, user: Muster):
    two_gpus: Document = {"ranksPerNode": 2, "gpusPerRank": 1}
    cases: list[tuple[Document, list[str], int, int]] = [
        (two_gpus, ["--partition=gpu"], 4, 2),
        (two_gpus, [], 2, 2),
        ({"ranksPerNode": 3}, [], 3, 0),
        ({"ranksPerNode": 4, "gpusPerRank": 0.25}, ["--partition=gpu"], 4, 1),
        (two_gpus | {"cpusPerRank": 3}, ["--partition=gpu"], 6, 2),
        (two_gpus, ["--gres=gpu", "--cpus-per-gpu=3", "--mem-per-gpu=1G"], 6, 2),
        ({"ranksPerNode": 2, "gpusPerRank": 0.5}, ["--cpus-per-gpu=1"], 2, 1),
        ({}, ["--exclusive"], 8, 0),
        ({"cpusPerRank": 1}, ["--exclusive"], 8, 0),
    ]
    jobs = [user.submit(shell=SHOWS, slurm={"options": it[1]}, **it[0]) for it in cases]
    for job, (spec, options, cpus, gpus) in zip(jobs, cases, strict=True):
        number = finish(user, job)["schedulerId"]
        assert cluster.field(number, "NumCPUs") == str(cpus), (spec, options)
        for line in printed(user, job):
            in_step, told, *devices = line.replace(",", " ").split()
            assert (in_step, told) == (f"CPUs={cpus}", str(cpus)), (spec, options)
            assert gpus in {0, len(devices)}


@pytest.mark.usefixtures("cgroups")
def test_a_job_is_kept_to_its_cpus_and_its_memory(user: Muster):
    assert user.run(command=["nproc"]).lines_of(0) == ["1"]
    whole = user.run(command=["nproc"], slurm={"options": ["--exclusive"]})
    assert whole.lines_of(0) == [str(min(8, os.cpu_count() or 1))]
    verdict = finish(user, user.submit(shell=EATS, memoryPerRank="100Mi"), 1)["verdict"]
    assert (verdict["reason"], verdict["culprits"]) == ("OutOfMemory", [0])
    assert "may use 100 MiB" in verdict["message"]


@pytest.mark.usefixtures("cgroups")
def test_a_step_that_is_killed_whole_for_its_memory(cluster: Cluster, user: Muster):
    # Under OOMKillStep, cgroup v2 kills all of the step's processes. Here the rank does that part.
    group = "/sys/fs/cgroup/memory$(sed -n 's/.*:memory://p' /proc/self/cgroup)"
    spec = {"shell": f"{EATS} || kill -KILL $(<{group}/cgroup.procs)", "memoryPerRank": "100Mi"}
    batch = finish(user, user.submit(**spec), 1)
    assert cluster.ending(batch) in {"FAILED 1", "OUT_OF_MEMORY"}
    assert cluster.field(batch["schedulerId"], "RestartCnt") == "0"
    assert (batch["verdict"]["reason"], batch["verdict"]["culprits"]) == ("OutOfMemory", [0])
    assert "on node1, and Slurm killed its whole step" in batch["message"]

    # In an allocation, the leader is in the step too.
    run = [user.program, "run", user.job_file("inside", **spec)]
    assert "killed its whole step" in user.execute(["salloc", "--mem=100M", *run], code=1).err


def test_each_node_keeps_the_probe_on_its_own_disk(cluster: Cluster, user: Muster):
    result = user.run(command=["python", "-c", "import muster; print(muster.__file__)"], nodes=2)
    assert result.lines_of(1)[0].startswith("/run/local/muster-probe-")
    assert len(list(cluster.dir.glob("disks/node*/muster-probe-*/sitecustomize.py"))) == 2
    assert not list(user.home.rglob("sitecustomize.py"))
