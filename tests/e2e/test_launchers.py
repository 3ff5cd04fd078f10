"""Ranks that another launcher starts: their port, their GPUs, and how they ended."""

import pytest
from harness import Muster
from harness.pythons import python_with_pytorch

ENDS_ITSELF = """
import ctypes, os, signal, sys, time
if os.environ["RANK"] == "0":
    time.sleep(600)
time.sleep(1)  # Until its probe has spoken.
if sys.argv[1] == "exit":
    ctypes.CDLL(None)._exit(7)
os.kill(os.getpid(), getattr(signal, sys.argv[1]))
"""
SHOWS_ITS_PLACE = """
import os
names = "RANK", "WORLD_SIZE", "MASTER_PORT", "CUDA_VISIBLE_DEVICES"
os.write(1, ("place " + " ".join(os.environ[name] for name in names) + "\\n").encode())
"""


@pytest.mark.parametrize(
    ("how", "reason", "said"),
    [("exit", "RankFailed", "exited with code 7"), ("SIGXCPU", "RankKilled", "by SIGXCPU")],
)
def test_a_rank_under_torchrun_ended_as_torchrun_saw(muster: Muster, how, reason, said):
    muster.write("train.py", ENDS_ITSELF)
    result = muster.run(command=["torchrun", "--nproc-per-node=2", "train.py", how], code=1)
    verdict = muster.status(result.id)["verdict"]
    assert (verdict["reason"], verdict["culprits"]) == (reason, [1])
    assert said in verdict["message"]


def test_no_signal_is_named_that_nobody_saw(muster: Muster):
    muster.write("train.py", ENDS_ITSELF)
    shell = "echo 'SIGKILL is near'; RANK=1 LOCAL_RANK=1 python train.py exit || exit 1"
    result = muster.run(shell=shell, launch="node", ranksPerNode=2, code=1)
    verdict = muster.status(result.id)["verdict"]
    assert (verdict["reason"], verdict["culprits"]) == ("RankFailed", [1])
    assert "only its launcher saw how" in verdict["message"]


@pytest.mark.parametrize(
    "error",
    [
        "OSError(98, 'Address already in use')",
        "RuntimeError('The server socket has failed to listen. port: 29500, name: EADDRINUSE')",
    ],
)
def test_a_port_that_was_taken_is_tried_again(muster: Muster, error: str):
    script = f"import os\nif int(os.environ['MUSTER_ATTEMPT']) < 4: raise {error}"
    policy = {"maxRestarts": 3, "backoff": "10ms"}
    job = muster.run(command=["python", "-c", script], failurePolicy=policy).id
    assert muster.status(job)["restarts"] == 3


def places_in(user: Muster, **spec) -> tuple[list[list[str]], str]:
    user.write("train.py", SHOWS_ITS_PLACE)
    result = user.run(**spec)
    places = [it.split("place ")[1].split(" ") for it in result.out.splitlines() if "place " in it]
    return sorted(places), str(user.status(result.id)["master"]["port"])


def test_accelerate_launch_starts_the_ranks_on_the_jobs_port(muster: Muster):
    places, port = places_in(muster, command=["accelerate", "launch", "train.py"], ranksPerNode=2)
    assert places == [["0", "2", port, ""], ["1", "2", port, ""]]


@pytest.mark.slow
@pytest.mark.parametrize(("nodes", "gpus"), [(1, ["2,3", "2,3"]), (2, ["2", "3"])])
def test_deepspeed_starts_the_ranks_on_the_jobs_port_and_gpus(muster: Muster, nodes, gpus):
    python = python_with_pytorch("2.14")
    user = muster.with_env(CUDA_VISIBLE_DEVICES="2,3", DS_ACCELERATOR="cpu")
    command = [str(python.with_name("deepspeed")), f"--num_gpus={2 // nodes}", "train.py"]
    places, port = places_in(
        user, command=command, nodes=nodes, ranksPerNode=2 // nodes, gpusPerRank=1
    )
    assert places == [["0", "2", port, gpus[0]], ["1", "2", port, gpus[1]]]
