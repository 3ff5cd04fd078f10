"""Under `muster run`, C++ ranks get the verdicts that Python ranks do. Rank 1 is the culprit."""

import os
import signal
from pathlib import Path

import pytest
from harness import Document, Muster
from harness.library import BUILD, RANK_PROGRAM, give_emulated_gpus, needs_library

pytestmark = needs_library

FAULTS = Path(__file__).with_name("faults.h").read_text().splitlines()


@pytest.fixture
def transport(request: pytest.FixtureRequest, muster: Muster):
    if request.param == "NCCL":
        give_emulated_gpus(muster)
    yield request.param
    (job,) = muster.job_ids()
    assert f"transport: {request.param}" in muster("logs", job).out


def also_on_nccl(*marks: pytest.MarkDecorator):
    both = ["shared memory", pytest.param("NCCL", marks=marks)]
    parametrize = pytest.mark.parametrize("transport", both, indirect=True)
    return lambda test: parametrize(pytest.mark.usefixtures("transport")(test))


def spec_of(scenario: str, **policy: str) -> Document:
    # The compiler may have been given the sources' paths from the build folder.
    spec = {"command": [str(RANK_PROGRAM), scenario], "workingDir": str(BUILD)}
    return spec | {"ranksPerNode": 3, "failurePolicy": policy}


def line_of(comment: str) -> int:
    (number,) = (n for n, text in enumerate(FAULTS, 1) if text.endswith(f"  // {comment}"))
    return number


def check(verdict: Document, reason: str, comment: str, *phrases: str) -> None:
    assert (verdict["reason"], verdict["culprits"]) == (reason, [1]), verdict
    line = line_of(comment)
    assert verdict["location"].split()[0].endswith(f"faults.h:{line}"), verdict
    assert verdict["source"] == FAULTS[line - 1].strip()
    for phrase in phrases:
        assert phrase in verdict["message"]
    assert verdict["hint"]


def first_warning(muster: Muster, job: str) -> Document:
    return muster.wait_for_status(job, lambda status: status["warnings"])["warnings"][0]


def ending_of(muster: Muster, job: str) -> Document:
    return muster.wait_for_phase(job, "Failed")["verdict"]


def pid_once_training(muster: Muster, job: str) -> int:
    def trains(status: Document) -> bool:
        return len(status["ranks"]) == 3 and all(it.get("step", 0) > 1 for it in status["ranks"])

    return muster.wait_for_status(job, trains)["ranks"][1]["pid"]


ENDINGS = {
    "other-operation": (
        "CollectiveMismatch",
        "extra barrier",
        "Rank 1 called barrier",
        "all_reduce",
    ),
    "other-size": ("CollectiveMismatch", "uneven all_reduce", "on 12 bytes", "on 16 bytes"),
    "other-root": ("CollectiveMismatch", "uneven broadcast", "Rank 1 called broadcast"),
    "other-model": ("ReplicasDiffer", "uneven model", "262150 parameters in 2 tensors on rank 1"),
    "returns-early": ("RankLeft", "backward", "Rank 1 ", "all_reduce"),
    "throws": ("RankFailed", "before the throw", "std::runtime_error: bad shard"),
    "exits": ("RankFailed", "before the exit", "Rank 1 exited with code 3"),
    "outlasts-the-timeout": ("RankStalled", "before the stall", "own time-out then ended"),
    "crashes": ("RankKilled", "before the crash", "Rank 1 was killed by SIGSEGV"),
}
QUICK_ON_NCCL = ["other-operation", "returns-early"]


@pytest.mark.parametrize(
    ("transport", "scenario"),
    [("shared memory", name) for name in ENDINGS]
    + [
        pytest.param("NCCL", name, marks=[] if name in QUICK_ON_NCCL else pytest.mark.slow)
        for name in ENDINGS
    ],
    indirect=["transport"],
)
def test_a_fault_ends_the_job_with_its_rank_and_line(muster: Muster, transport: str, scenario: str):
    result = muster.run(**spec_of(scenario), code=1)
    verdict = muster.status(result.id)["verdict"]
    check(verdict, *ENDINGS[scenario])
    assert verdict["message"] in result.err


def test_a_mismatch_across_nodes_names_the_lines_of_both_sides(muster: Muster):
    result = muster.run(**spec_of("other-operation") | {"nodes": 3, "ranksPerNode": 1}, code=1)
    verdict = muster.status(result.id)["verdict"]
    check(verdict, "CollectiveMismatch", "extra barrier", f"faults.h:{line_of('backward')})")


@also_on_nccl()
def test_a_killed_rank_is_blamed_and_not_those_that_lost_it(muster: Muster):
    job = muster.submit(**spec_of("endless"))
    os.kill(pid_once_training(muster, job), signal.SIGKILL)
    check(ending_of(muster, job), "RankKilled", "backward", "Rank 1 was killed by SIGKILL")


@also_on_nccl()
def test_a_stall_is_warned_of_and_ends_the_job_at_its_timeout(muster: Muster):
    job = muster.submit(**spec_of("stalls", stallWarning="3s", stallTimeout="10s"))
    status = muster.wait_for_phase(job, "Failed")
    waiting = f"faults.h:{line_of('backward')}) for it"
    for verdict in (status["warnings"][-1], status["verdict"]):
        check(verdict, "RankStalled", "before the stall", "loading data", waiting)


@also_on_nccl(pytest.mark.slow)
def test_a_stopped_rank_is_named_and_the_warning_is_over_when_it_goes_on(muster: Muster):
    job = muster.submit(**spec_of("endless", stallWarning="2s"))
    pid = pid_once_training(muster, job)

    def stops(status: Document) -> list[Document]:
        return [it for it in status["warnings"] if "stopped by a signal" in it["message"]]

    try:
        os.kill(pid, signal.SIGSTOP)
        warning = stops(muster.wait_for_status(job, stops))[0]
        check(warning, "RankStalled", "backward")
        os.kill(pid, signal.SIGCONT)
        muster.wait_for_status(job, lambda status: stops(status)[0].get("over"))
    finally:
        muster("cancel", job)


@also_on_nccl(pytest.mark.slow)
def test_a_straggler_is_warned_of(muster: Muster):
    job = muster.submit(**spec_of("straggles"))
    try:
        check(first_warning(muster, job), "Straggler", "before the delay", "Rank 1 is slow")
    finally:
        muster("cancel", job)


@also_on_nccl(pytest.mark.slow)
def test_a_healthy_job_gets_no_verdict_and_no_warning(muster: Muster):
    job = muster.submit(**spec_of("healthy") | {"workingDir": str(muster.folder)})

    def others_are_gone(status: Document) -> bool:
        return [rank.get("exitCode") for rank in status["ranks"]] == [None, 0, 0]

    muster.wait_for_status(job, others_are_gone)
    muster.write("go-on", "")
    status = muster.wait_for_phase(job, "Succeeded")
    assert "verdict" not in status
    assert status["warnings"] == []
    assert (status["step"], status["metrics"]) == (300, {"loss": pytest.approx(1 / 300)})


def test_a_gpu_that_is_not_there_is_a_bad_device(muster: Muster):
    result = muster.run(
        command=["env", "MUSTER_DEVICE=cuda:0", str(RANK_PROGRAM), "barrier"], code=1
    )
    verdict = muster.status(result.id)["verdict"]
    assert verdict["reason"] == "BadDevice"
    has_cuda = (BUILD / "lib/libmuster-nccl.so").exists()
    assert "cannot use cuda:0: " + ("No CUDA GPUs" if has_cuda else "") in verdict["message"]
