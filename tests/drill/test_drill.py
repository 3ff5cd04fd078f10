"""Faulty scripts get the right verdict, and healthy ones that look like them get none."""

import argparse
import json
import os
import sys
from pathlib import Path

import drill
import pytest
from harness import BIN

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
OLD_PYTHON = CACHE / "muster/programs/old-pytorch/bin/python"


def cases_in(folder, keep=lambda case: True):
    cases = filter(keep, json.loads((HERE / folder / "cases.json").read_text()))
    return [pytest.param(HERE / folder, case, id=case["file"][:-3]) for case in cases]


def fault_of(folder, case, python):
    options = argparse.Namespace(muster=BIN / "muster", python=python, cases=folder, verbose=True)
    return drill.run(case, options)


@pytest.mark.parametrize(("folder", "case"), cases_in("cases"))
def test_a_reported_case(folder, case):
    assert fault_of(folder, case, sys.executable) is None


@pytest.mark.slow
@pytest.mark.parametrize(("folder", "case"), cases_in("more-cases"))
def test_a_rule_or_its_healthy_twin(folder, case):
    assert fault_of(folder, case, sys.executable) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "case"), cases_in("cases") + cases_in("more-cases", lambda case: "needs" not in case)
)
def test_on_pytorch_2_4_and_python_3_8(folder, case):
    if not OLD_PYTHON.exists():
        pytest.skip("`make test-full` installs the old PyTorch, unless PACKAGES=off")
    assert fault_of(folder, case, OLD_PYTHON) is None
