"""AMD's GPUs, against a stand-in amd-smi."""

import pytest
from harness import Muster
from harness.gpus import FakeAmdGpus

SHOW = (
    'echo "${ROCR_VISIBLE_DEVICES-unset}|${HIP_VISIBLE_DEVICES-unset}|'
    '${CUDA_VISIBLE_DEVICES-unset}|$MUSTER_DEVICE"'
)
ONE_EACH = {"gpusPerRank": 1}


@pytest.fixture
def amd(muster: Muster) -> FakeAmdGpus:
    return FakeAmdGpus(muster)


@pytest.mark.parametrize(
    ("variables", "spec", "second_rank"),
    [
        ({}, {}, "unset|unset|unset|cuda:1"),
        ({}, ONE_EACH, "0,1|unset|0,1|cuda:1"),
        ({"ROCR": "3,2"}, ONE_EACH, "3,2|unset|0,1|cuda:1"),
        ({"HIP": "2,3"}, ONE_EACH | {"gpuVisibility": "rank"}, "3|unset|0|cuda:0"),
        ({"ROCR": "1,2,3", "HIP": "2,0"}, ONE_EACH, "3,1|unset|0,1|cuda:1"),
        ({"HIP": "0,1"}, {"gpusPerRank": 0}, "|unset||cpu"),
        # As Slurm sets them by default, which would leave HIP with no GPU.
        ({"ROCR": "2,3", "CUDA": "2,3"}, {}, "2,3|unset|0,1|cuda:1"),
    ],
)
def test_what_a_rank_sees(muster: Muster, amd: FakeAmdGpus, variables, spec, second_rank):
    user = muster.with_env(**{f"{it}_VISIBLE_DEVICES": gpus for it, gpus in variables.items()})
    assert user.run(shell=SHOW, ranksPerNode=2, **spec).lines_of(1) == [second_rank]


def test_a_busy_gpu_is_taken_last(muster: Muster, amd: FakeAmdGpus):
    amd.occupy(0, "python")
    result = muster.run(shell=SHOW, ranksPerNode=2, **ONE_EACH)
    assert result.lines_of(0) == ["1,2|unset|0,1|cuda:0"]


def test_only_a_gpu_of_the_job_fails_its_check(muster: Muster, amd: FakeAmdGpus):
    amd.spoil(2)
    muster.run(command=["true"], ranksPerNode=2, **ONE_EACH)
    result = muster.run(command=["true"], ranksPerNode=3, code=1, **ONE_EACH)
    verdict = muster.status(result.id)["verdict"]
    assert verdict["reason"] == "HardwareFault"
    assert "GPU 2 (0000:01:00.0) has had 1 uncorrectable ECC error" in verdict["message"]


def test_a_template_chooses_amds_resource(muster: Muster):
    worker = {"name": "worker", "resources": {"limits": {"amd.com/gpu": 2}}}
    kubernetes = {"image": "train", "podTemplate": {"spec": {"containers": [worker]}}}
    job = muster.job_file(
        command=["true"], backend="kubernetes", kubernetes=kubernetes, ranksPerNode=2, **ONE_EACH
    )
    rendered = muster("render", job).out
    assert "amd.com/gpu" in rendered and "nvidia.com/gpu" not in rendered
