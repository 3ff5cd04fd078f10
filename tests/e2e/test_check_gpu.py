"""`make test-gpu`, on the emulated GPU."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BIN, ROOT, Muster, Result
from harness.library import BUILD, give_emulated_gpus, needs_library
from harness.pythons import python_with_pytorch

pytestmark = needs_library


@pytest.fixture
def one_gpu(muster: Muster) -> Muster:
    give_emulated_gpus(muster)
    return muster.with_env(CUDA_VISIBLE_DEVICES="0")


def check_gpu(muster: Muster, *words: str | Path, build: Path = BUILD, code: int) -> Result:
    command = [sys.executable, ROOT / "bench/check_gpu.py", "--build", build, *words]
    started = muster.start_program(command)
    started.process.wait(600)
    return started.finish(code)


def test_ranks_share_one_gpu_and_the_table_says_what_ran_where(one_gpu: Muster):
    table = check_gpu(one_gpu, "set-device", "slow-gpu", "mlp-fp32-2-ranks", code=0).out
    assert re.search(r"^drill/set-device-forgotten +ok .* 2 ranks sharing a GPU$", table, re.M)
    assert re.search(r"^train/mlp-fp32-2-ranks-nccl +ok .*x: .* sharing a GPU$", table, re.M)
    assert re.search(r"^drill/slow-gpu +skipped .* ranks that share a GPU ", table, re.M)
    assert "2 passed, 0 failed, 1 skipped on the emulated GPU (1 device)" in table


@pytest.mark.slow
def test_it_fails_where_there_is_no_gpu(muster: Muster):
    assert "cannot use a GPU, so nothing was checked" in check_gpu(muster, code=1).err


@pytest.mark.slow
def test_a_trainer_without_nccl_fails_and_the_other_checks_are_made(one_gpu: Muster):
    one_gpu.write("build/bin/muster", f'#!/bin/sh\nexec "{BIN}/muster" "$@"\n', 0o755)
    on_gloo = f'#!/bin/sh\nMUSTER_DIST_BACKEND=gloo exec "{BIN}/muster-train" "$@"\n'
    one_gpu.write("build/bin/muster-train", on_gloo, 0o755)
    words = ["mlp-fp32-2-ranks-nccl", "mlp-bf16"]
    table = check_gpu(one_gpu, *words, build=one_gpu.folder / "build", code=1).out
    assert re.search(r"^train/mlp-fp32-2-ranks-nccl +FAILED .* it used shared memory$", table, re.M)
    assert re.search(r"^train/mlp-bf16-\S+ +ok .* \d+\.\d\dx: ", table, re.M)


def test_a_kit_from_other_sources_is_refused(muster: Muster):
    kit = muster.write("kit/sources.sha256", "0" * 64).parent
    assert "made from other sources" in check_gpu(muster, "--kit", kit, code=1).err


def test_a_gpu_that_learns_otherwise_than_the_cpu_is_found(monkeypatch: pytest.MonkeyPatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    from gpu.training import Epoch, faults_of

    on_cpu = Epoch(0.5, 0.8, 1)
    assert faults_of(Epoch(0.51, 0.79, 9), on_cpu) == []
    assert faults_of(Epoch(float("nan"), 0.7, 9), on_cpu) == [
        "accuracy 0.7000, but 0.8000 on the CPU",
        "loss nan, but 0.5000 on the CPU",
    ]
    at_chance = Epoch(2.3, 0.1, 1)
    assert faults_of(at_chance, at_chance) == ["the CPU has learnt too little to compare with"]


@pytest.mark.slow
def test_a_kit_builds_the_plugin_for_pytorch_2_14_and_trains_on_it():
    python = python_with_pytorch("2.14")
    # Kept between runs, since it takes minutes to compile.
    build = BUILD / "pytorch-2.14"
    make = ["make", "-C", ROOT, "PACKAGES=off", f"KIT={build}-kit"]
    subprocess.run([*make, "gpu-kit", f"BUILD={BUILD}"], check=True)
    options = [f"BUILD={build}", f"PYTHON={python}", "GPU=emulated", "ONLY=probe 2-ranks-nccl"]
    table = subprocess.check_output([*make, "test-gpu", *options], text=True)
    assert (
        "3 passed, 0 failed, 0 skipped on the emulated GPU (1 device), with PyTorch 2.14" in table
    )
