"""Faulty scripts get the right verdict, and healthy ones that look like them get none."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BIN
from harness.emulated_gpu import on_emulated_gpus
from harness.pythons import python_with_pytorch

HERE = Path(__file__).parent
ON_GLOO, ON_NCCL = ("cases", "reports", "more-cases"), ("nccl", "more-nccl")


def numbers(version):
    return tuple(map(int, version.split(".")))


def cases_in(*folders, version="99"):
    return [
        pytest.param(folder, case["file"], id=f"{folder}/{case['file'][:-3]}")
        for folder in folders
        for case in json.loads((HERE / folder / "cases.json").read_text())
        if numbers(case.get("needs", "0")) <= numbers(version)
    ]


def check(folder, file, python):
    gpus = on_emulated_gpus(python) if folder in ON_NCCL else []
    options = ["--muster", BIN / "muster", "--python", python, "--cases", HERE / folder]
    drill = [sys.executable, HERE / "drill.py", *options, "--verbose", file]
    assert subprocess.run([*gpus, *drill]).returncode == 0


@pytest.mark.parametrize(("folder", "file"), cases_in("cases", "reports", "nccl"))
def test_a_reported_case(folder, file):
    check(folder, file, sys.executable)


@pytest.mark.slow
@pytest.mark.parametrize(("folder", "file"), cases_in("more-cases", "more-nccl"))
def test_a_rule_or_its_healthy_twin(folder, file):
    check(folder, file, sys.executable)


@pytest.mark.slow
@pytest.mark.parametrize(("folder", "file"), cases_in(*ON_GLOO, *ON_NCCL, version="2.14"))
def test_on_pytorch_2_14(folder, file):
    check(folder, file, python_with_pytorch("2.14"))


@pytest.mark.slow
@pytest.mark.parametrize(("folder", "file"), cases_in(*ON_GLOO, version="2.4"))
def test_on_pytorch_2_4_and_python_3_8(folder, file):
    check(folder, file, python_with_pytorch("2.4"))
