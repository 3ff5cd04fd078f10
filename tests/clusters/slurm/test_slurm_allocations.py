"""`muster run` inside an allocation that the user already has."""

import signal
from collections.abc import Iterator

import pytest
from harness import Muster, Started, wait_until
from harness.scripts import until_exists
from harness.slurm import Cluster, finish, printed

WHOLE = ["--nodes=2", "--gpus-per-node=4", "--exclusive"]
HOLDS = f'echo "$(hostname) $CUDA_VISIBLE_DEVICES $MASTER_PORT"; {until_exists("go")}'


@pytest.fixture
def inside(user: Muster) -> Iterator[Muster]:
    """The user in salloc's shell, on the login node, with a profile that names no backend."""
    user.write(".config/muster/profile.yaml", "slurm: {pollInterval: 1s}")
    salloc = user.start_program(
        ["salloc", *WHOLE, "sh", "-c", f"env; echo ok; {until_exists('out')}"]
    )
    salloc.wait_for_text(r"(?m)^ok$")
    lines = [line for line in salloc.so_far().out.split("\n") if line.startswith("SLURM_")]
    yield user.with_env(**dict(line.split("=", 1) for line in lines))
    user.write("out", "")
    salloc.finish(code=None)


def hold(user: Muster, gpus: int, shell: str = HOLDS) -> Started:
    return user.start("run", user.job_file(shell=shell, nodes=2, gpusPerRank=gpus))


def share_of(run: Started) -> list[list[str]]:
    return [run.wait_for_text(rf"\[rank {rank}\] (.*)\n")[1].split() for rank in (0, 1)]


def test_runs_side_by_side_get_their_own_gpus_and_ports(cluster: Cluster, inside: Muster):
    runs = [hold(inside, 2), hold(inside, 2)]
    first, second = (share_of(run) for run in runs)
    for node, one, other in zip(["node1", "node2"], first, second, strict=True):
        assert one[0] == other[0] == node
        assert {one[1], other[1]} == {"0,1", "2,3"}
        assert one[2] != other[2]

    patient, impatient = hold(inside, 1), hold(inside, 1)
    for run in (patient, impatient):
        run.wait_for_text("Waiting for its share of allocation")
    inside("cancel", impatient.id)
    assert impatient.finish(130).out == ""
    inside.run(command=["true"], nodes=2)  # It needs no GPU, so it does not wait.
    inside.write("go", "")
    for run in (*runs, patient):
        run.finish()
        assert inside.status(run.id)["schedulerId"] == inside.env["SLURM_JOB_ID"]
    assert len(cluster.job_names()) == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "sigkill"])
def test_a_stopped_run_leaves_nothing(cluster: Cluster, inside: Muster, stop: signal.Signals):
    run = hold(inside, 4, f"setsid sleep 601 & {HOLDS}")
    share_of(run)
    waiting = hold(inside, 1)
    waiting.wait_for_text("Waiting for its share")
    for each in (waiting, run):
        job = each.id
        each.process.send_signal(stop)
        each.finish(130 if stop == signal.SIGINT else -stop)
        assert finish(inside, job, 130)["phase"] == "Cancelled"
    wait_until(lambda: not cluster.steps(), "the steps to end")
    wait_until(
        lambda: not any("sleep 601" in line for line in inside.marker.command_lines()),
        "the ranks' daemons to end",
    )
    inside.run(command=["true"], nodes=2, gpusPerRank=4)


def test_a_run_that_does_not_fit_is_refused(inside: Muster):
    error = inside.run(command=["true"], nodes=3, gpusPerRank=5, code=2).err
    assert "needs 3 nodes" in error and "needs 5 GPUs on each node" in error


def test_a_failure_is_judged_and_input_reaches_rank_0(inside: Muster):
    result = inside.run(shell="read -r line; echo $line; exit $RANK", nodes=2, input="hi\n", code=1)
    assert inside.status(result.id)["verdict"]["culprits"] == [1]
    assert inside.run(command=["cat"], nodes=2, input="hi\n").lines_of(0) == ["hi"]


def test_the_end_of_the_allocation_cancels_the_run(cluster: Cluster, inside: Muster):
    run = hold(inside, 1)
    share_of(run)
    cluster("scancel", inside.env["SLURM_JOB_ID"])
    assert "Cancelled in Slurm." in run.finish(130).err


@pytest.mark.parametrize("how", ["sbatch", "srun"])
def test_trials_in_the_users_own_job(cluster: Cluster, user: Muster, how: str):
    nodes = 2 if how == "sbatch" else 1
    meet = f"touch $$.up; until [ $(ls *.up | wc -l) = {2 * nodes} ]; do sleep 0.1; done"
    job_file = user.job_file(shell=f"{meet}; {HOLDS}", nodes=nodes, gpusPerRank=2)
    run = f"{user.program} run {job_file}"
    script = user.write("trials.sh", f"#!/bin/bash -e\n{run} >a &\n{run} >b\nwait $!\n", 0o755)
    user.write("go", "")
    if how == "sbatch":
        number = user.execute(["sbatch", "--parsable", *WHOLE, script]).out.strip()
        assert cluster.ending({"schedulerId": number}) == "COMPLETED 0"
    else:
        user.execute(["srun", "--gpus-per-node=4", script])
    first, second = (sorted((user.folder / name).read_text().splitlines()) for name in "ab")
    assert len(first) == nodes
    for one, other in zip(first, second, strict=True):
        assert {one.split()[3], other.split()[3]} == {"0,1", "2,3"}
        assert one.split()[4] != other.split()[4]
    assert len(cluster.job_names()) == 1
    assert [user.status(job)["phase"] for job in user.job_ids()] == ["Succeeded"] * 2


def test_a_run_in_a_preempted_script_says_so_and_sees_the_requeue(cluster: Cluster, user: Muster):
    shell = 'echo "up $CUDA_VISIBLE_DEVICES"; [ "$SLURM_RESTART_COUNT" = 1 ] || exec sleep 600'
    script = user.write("own.sh", f"#!/bin/bash\n{user.program} run {user.job_file(shell=shell)}\n")
    per_task = ["--nodes=1", "--ntasks-per-node=4", "--gpus-per-task=1"]
    number = user.execute(["sbatch", "--parsable", *per_task, script]).out.strip()
    (first,) = wait_until(user.job_ids, "the run to start")
    user.wait_for_log(first, "] up")
    assert printed(user, first) == ["up 0,1,2,3"]
    cluster.preempt()
    assert cluster.ending({"schedulerId": number}) == "COMPLETED 0"
    assert finish(user, first, 1)["verdict"]["reason"] == "Preempted"


def test_under_srun_the_tasks_make_one_job_and_start_no_step(cluster: Cluster, inside: Muster):
    flags = ["--nnodes=2", "--rdzv-backend=c10d", "--rdzv-endpoint=node1:29400", "--no-python"]
    script = f'echo "$RANK of $WORLD_SIZE on $(hostname)"; {until_exists("go")}'
    line = [inside.program, "run", *flags, "sh", "-c", script]
    run = inside.start_program(["srun", "--ntasks-per-node=1", *line])
    assert share_of(run) == [["0", "of", "2", "on", "node1"], ["1", "of", "2", "on", "node2"]]
    assert (len(cluster.job_names()), len(cluster.steps())) == (1, 1)
    inside.write("go", "")
    assert run.finish().err.count("succeeded") == 2
