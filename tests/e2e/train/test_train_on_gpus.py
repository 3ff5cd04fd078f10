"""muster-train on the emulated GPU, where data moves and kernels compute nothing."""

import pytest
from harness import Muster
from harness.library import give_emulated_gpus
from trainer_ranks import Trainer


@pytest.fixture
def emulated(muster: Muster, trainer: Trainer) -> Trainer:
    give_emulated_gpus(muster)
    return trainer


@pytest.mark.parametrize(("model", "precision"), [("mlp", "fp32"), ("cnn", "bf16")])
def test_a_job_runs_on_nccl_and_resumes(muster: Muster, emulated: Trainer, model, precision):
    runtime = {"data": str(emulated.data), "model": model, "precision": precision, "batchSize": 12}
    spec = {"ranksPerNode": 2, "gpusPerRank": 1, "checkpointDir": str(emulated.checkpoints)}
    for epochs, steps in [(1, 5), (2, 10)]:
        result = muster.run(runtime=runtime | {"epochs": epochs}, **spec)
        first, *_, last = result.lines_of(0)
        assert first == f"training {model} on cuda:0, 2 ranks over NCCL"
        assert last.startswith(f"epoch {epochs}/{epochs} step={steps} ")
        assert muster.status(result.id)["warnings"] == []
    assert emulated.saved_steps() == [5, 10]


def test_ranks_that_nccl_takes_for_two_hosts_share_a_gpu_over_it(emulated: Trainer):
    ranks = [emulated.start(r, 2, MUSTER_DEVICE="cuda:0", NCCL_HOSTID=f"host{r}") for r in (0, 1)]
    first, _ = (rank.finish() for rank in ranks)
    assert first.out.startswith("training mlp on cuda:0, 2 ranks over NCCL\n")


def test_alone_it_takes_a_gpu(emulated: Trainer):
    [result] = emulated.run(1)
    assert result.out.startswith("training mlp on cuda:0, 1 rank over NCCL\n")
    assert "using the CPU" not in result.err


def test_with_fewer_gpus_than_ranks_it_says_once_that_it_uses_the_cpu(emulated: Trainer):
    node = {"CUDA_VISIBLE_DEVICES": "0", "LOCAL_WORLD_SIZE": 2}
    ranks = [emulated.start(rank, 2, LOCAL_RANK=rank, **node) for rank in (0, 1)]
    first, second = (rank.finish() for rank in ranks)
    assert first.out.startswith("training mlp on cpu, ")
    assert first.err == (
        "muster: using the CPU: this node has 2 ranks and only 1 GPU. Start fewer ranks, share "
        "with MUSTER_DEVICE=cuda:0, or choose the CPU with MUSTER_DEVICE=cpu\n"
    )
    assert second.err == ""


def test_with_a_gpu_that_cuda_cannot_find_it_says_that_it_uses_the_cpu(trainer: Trainer):
    [result] = trainer.run(1, CUDA_VISIBLE_DEVICES="99")
    assert result.out.startswith("training mlp on cpu\n")
    assert "muster: using the CPU: CUDA_VISIBLE_DEVICES is 99, but " in result.err
    [asked] = trainer.run(1, CUDA_VISIBLE_DEVICES="99", MUSTER_DEVICE="cpu")
    assert asked.err == ""
