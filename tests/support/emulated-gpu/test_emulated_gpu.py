"""The emulator itself, with no muster. Importing PyTorch is slow, so a script checks a lot."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness.emulated_gpu import ABORT_AT_ONCE, on_emulated_gpus

SCRIPTS = Path(__file__).parent / "scripts"


def start(script, *arguments, **variables):
    command = [*on_emulated_gpus(), sys.executable, SCRIPTS / script, *map(str, arguments)]
    return subprocess.Popen(
        command,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def output_of(process):
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0, output
    return output


def test_graphs_replay_and_captures_forbid_what_cuda_forbids():
    assert "all checked" in output_of(start("graphs.py"))


def test_captured_nccl_calls_are_made_only_by_a_replay(tmp_path):
    assert output_of(start("nccl_graphs.py", tmp_path / "store")).count("all checked") == 2


def test_a_waiting_host_spins_if_asked_and_errors_stick():
    share, *errors = output_of(start("waits_then_fails.py", EMULATED_GPU_SPIN="1")).splitlines()
    assert share == "spun"
    assert errors == ["CUDA error: uncorrectable ECC error encountered"] * 2


@pytest.mark.slow
def test_a_waiting_host_sleeps_by_default():
    assert output_of(start("waits_then_fails.py")).splitlines()[0] == "slept"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "text"),
    [
        ("nvlink", "uncorrectable NVLink error detected during the execution"),
        ("launch-failure", "unspecified launch failure"),
        ("illegal-address", "an illegal memory access was encountered"),
        ("infiniband", "status=IBV_WC_FATAL_ERR(19)"),
        ("remote", "Connection closed by remote peer"),
        ("nccl-memory", "Cuda failure 2 'out of memory'"),
    ],
)
def test_a_variable_injects_a_fault_at_a_call(fault, text):
    process = start(
        "all_reduces.py", EMULATED_GPU_FAULT=f"{fault}:0:3", NCCL_DEBUG="WARN", **ABORT_AT_ONCE
    )
    output, _ = process.communicate(timeout=300)
    assert process.returncode != 0
    assert text in output
    assert "call 2 ended" in output
    assert "call 4 ended" not in output
