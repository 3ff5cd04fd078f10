"""Sweeps in one allocation, and with a job for each trial."""

from collections import Counter

from harness import Muster
from harness.slurm import Cluster, finish
from harness.sweeps import (
    HELD,
    check_portable,
    grid_of,
    phases,
    portable_file,
    running,
    submit_sweep,
    sweep_file,
)


def test_the_portable_file_packs_its_trials_into_one_job(cluster: Cluster, user: Muster):
    hold = user.write("hold", "")
    sweep = user("submit", portable_file(user), "--set", "allocation.nodes=2").out.strip()
    trials = running(user.wait_for_status(sweep, lambda it: len(running(it)) == 4))
    jobs = [user.status(trial["id"]) for trial in trials]
    assert sorted(Counter(job["ranks"][0]["node"] for job in jobs).values()) == [2, 2]
    assert len({(job["ranks"][0]["node"], job["master"]["port"]) for job in jobs}) == 4
    hold.unlink()
    status = finish(user, sweep)
    check_portable(status)
    assert cluster.job_names() == [sweep]
    assert cluster.ending(status) == "COMPLETED 0"


def test_trials_get_their_own_gpus_on_as_few_nodes_as_hold_them(cluster: Cluster, user: Muster):
    sweep = submit_sweep(user, grid_of(list(range(2, 9)), 6, job={"shell": HELD, "gpusPerRank": 1}))
    status = user.wait_for_status(sweep, lambda it: len(running(it)) == 6)
    ranks = [user.status(trial["id"])["ranks"][0] for trial in status["trials"]]
    assert len({(rank["node"], *rank["gpus"]) for rank in ranks}) == 6
    assert cluster.field(status["schedulerId"], "NumNodes") == "2"
    user("cancel", sweep)
    assert phases(user.status(sweep)) == ["Cancelled"] * 6


def test_it_goes_on_after_a_preemption_and_repeats_no_finished_trial(
    cluster: Cluster, user: Muster
):
    sweep = submit_sweep(user, grid_of([1, 2], job={"shell": HELD, "nodes": 2}))
    number = user.wait_for_status(sweep, lambda it: phases(it) == ["Succeeded", "Running"])[
        "schedulerId"
    ]
    cluster("scontrol", "requeue", number)
    cluster.wait_for_state(number, "PENDING")
    user.write("go", "")
    cluster("scontrol", "update", f"JobId={number}", "StartTime=now")
    assert [trial["tries"] for trial in finish(user, sweep)["trials"]] == [1, 2]


def test_scancel_cancels_it(cluster: Cluster, user: Muster):
    sweep = submit_sweep(user, grid_of([2, 3], job={"shell": HELD}))
    cluster("scancel", user.wait_for_status(sweep, running)["schedulerId"])
    assert phases(finish(user, sweep, 130)) == ["Cancelled"]


def test_a_job_for_each_trial(cluster: Cluster, user: Muster):
    spec = grid_of([2, 1], 2, allocation={"perTrial": True}, job={"shell": "echo loss=${params.x}"})
    status = finish(user, submit_sweep(user, spec))
    assert sorted(cluster.job_names()) == [trial["id"] for trial in status["trials"]]
    assert status["best"]["params"] == {"x": 1}


def test_run_uses_the_allocation_that_it_is_in(cluster: Cluster, user: Muster):
    shell = "echo loss=${params.x} gpu=$CUDA_VISIBLE_DEVICES"
    file = sweep_file(user, grid_of([1, 2, 3, 4], 4, job={"shell": shell, "gpusPerRank": 0.5}))
    out = user.execute(["salloc", "-N1", "--gpus-per-node=2", user.program, "run", file]).out
    assert sorted(line[-1] for line in out.splitlines() if "gpu=" in line) == ["0", "0", "1", "1"]
    assert len(cluster.job_names()) == 1
