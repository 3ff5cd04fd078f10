"""The checks of nodes, rehearsed on this machine with stand-in GPUs."""

import socket

import pytest
from harness import FakeGpus, Muster
from harness.emulated_gpu import emulate_gpus
from harness.gpus import build_nvml

HOST = socket.gethostname()
TWO_GPUS = {"shell": "touch started", "nodes": 2, "gpusPerRank": 1}
# The first attempt ends as if each rank had lost the others.
LOSES_ITS_PEERS = '[ $MUSTER_ATTEMPT != 1 ] || { echo "Connection closed by peer"; exit 1; }'


@pytest.fixture(scope="module")
def nvml(tmp_path_factory: pytest.TempPathFactory):
    return build_nvml(tmp_path_factory.mktemp("nvml"))


def test_a_bad_gpu_is_named_before_any_rank_starts(muster: Muster, gpus: FakeGpus):
    gpus.spoil(1)
    verdict = muster.status(muster.run(code=1, **TWO_GPUS).id)["verdict"]
    assert (verdict["reason"], verdict["culprits"]) == ("HardwareFault", [1])
    assert verdict["message"] == (
        f"{HOST} (node 1) failed its check: GPU 1 ({gpus.uuids[1]}) has had 1 uncorrectable ECC "
        "error since its driver was loaded."
    )
    assert not (muster.folder / "started").exists()
    muster.run(failurePolicy={"checkNodes": False}, **TWO_GPUS)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("lost:1", "GPU 1 has fallen off the bus"),
        ("ecc:1", "1 uncorrectable ECC error"),
        ("remap:1", "could not be remapped"),
        ("reset:1", "needs a reset"),
        ("reboot:1", "rebooted"),
        ("contained:1", None),
        ("lost:2", None),
        ("unloaded:0", None),
    ],
)
def test_nvml_is_asked_first(muster: Muster, gpus: FakeGpus, nvml, fault, words):
    user = muster.with_env(LD_LIBRARY_PATH=nvml, NVML_FAULT=fault)
    status = user.status(user.run(code=1 if words else 0, **TWO_GPUS).id)
    assert not words or words in status["verdict"]["message"]
    assert status["warnings"] == []


def test_a_spare_takes_the_place_of_a_node_that_fails(muster: Muster, gpus: FakeGpus):
    gpus.spoil(1)
    result = muster.run(**TWO_GPUS | {"shell": "echo $CUDA_VISIBLE_DEVICES", "spareNodes": 1})
    status = muster.status(result.id)
    assert (result.lines_of(1), len(status["attempts"])) == (["2"], 1)
    assert [it["reason"] for it in status["warnings"]] == ["HardwareFault"]


def test_a_job_that_asked_for_no_gpu_is_only_warned(muster: Muster, gpus: FakeGpus):
    gpus.spoil(0)
    [warning] = muster.status(muster.run(command=["true"]).id)["warnings"]
    assert (warning["reason"], "GPU 0" in warning["message"]) == ("HardwareFault", True)


def test_a_driver_that_does_not_answer_holds_up_no_job(muster: Muster, gpus: FakeGpus):
    tool = muster.folder / "gpus/nvidia-smi"
    hangs = 'case "$1" in --query-gpu*) exec sleep 600 ;; esac\ncase'
    tool.write_text(tool.read_text().replace("case", hangs, 1))
    run = muster.start("run", muster.job_file(**TWO_GPUS))
    assert muster.status(run.finish().id)["warnings"] == []


def test_a_gpu_that_goes_bad_explains_a_crash(muster: Muster, gpus: FakeGpus):
    gpus.spoil(1, "later")
    crash = "[ $CUDA_VISIBLE_DEVICES != 1 ] || { cp gpus/health-later gpus/health; kill -SEGV $$; }"
    status = muster.status(muster.run(**TWO_GPUS | {"shell": crash, "spareNodes": 1}).id)
    verdict = status["attempts"][0]["verdict"]
    assert (verdict["reason"], verdict["culprits"]) == ("HardwareFault", [1])
    assert "GPU 1" in verdict["message"] and "SIGSEGV" in verdict["message"]


def test_pairs_find_the_node_that_cannot_take_part(muster: Muster):
    job = muster.job_file(
        shell=LOSES_ITS_PEERS,
        nodes=3,
        spareNodes=1,
        env={"NODE": "${rank.global}"},
        setup='[ "$NODE" != 1 ] || export GLOO_SOCKET_IFNAME=dead0',
    )
    run = muster.start("run", job)
    muster.wait_for_status(run.id, lambda it: "a collective in pairs" in it["message"])
    first, second = muster.status(run.finish().id)["attempts"]
    assert (first["verdict"]["reason"], first["verdict"]["culprits"]) == ("HardwareFault", [1])
    assert "dead0" in first["verdict"]["evidence"][0]["lines"][0]
    assert "verdict" not in second


def test_without_pytorch_nobody_is_blamed(muster: Muster):
    muster.write("torch.py", "raise ImportError")
    result = muster.run(shell=LOSES_ITS_PEERS, nodes=3, failurePolicy={"maxRestarts": 1})
    status = muster.status(result.id)
    assert status["attempts"][0]["verdict"]["reason"] == "RankFailed"
    assert status["warnings"] == []


@pytest.mark.slow
def test_pairs_find_a_gpu_that_fails_only_in_use(muster: Muster):
    emulate_gpus(muster)
    result = muster.run(
        shell=LOSES_ITS_PEERS,
        nodes=3,
        spareNodes=1,
        gpusPerRank=1,
        env={"EMULATED_GPU_FAULT": "ecc:2:2"},
    )
    verdict = muster.status(result.id)["attempts"][0]["verdict"]
    assert (verdict["reason"], verdict["culprits"]) == ("HardwareFault", [2])
    assert "cuda:0" in verdict["evidence"][0]["lines"][0]
