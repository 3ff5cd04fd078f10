"""A lone rank loads the probe only when it needs it, and loses no verdict by that."""

import pytest
from harness import Muster

PYTHON = ["python", "train.py"]
IS_LOADED = "'muster_probe.probe' in sys.modules"


def verdict_on(muster: Muster, script: str):
    muster.write("train.py", script)
    return muster.status(muster.run(command=PYTHON, code=1).id)["verdict"]


def test_a_rank_with_peers_has_the_probe_from_its_first_line(muster: Muster):
    muster.write("train.py", f"import sys\nprint({IS_LOADED})")
    assert muster.run(command=PYTHON, ranksPerNode=2).lines_of(1) == ["True"]


def test_a_lone_rank_starts_without_it_and_then_gets_it(muster: Muster):
    muster.write(
        "train.py",
        f"import sys, time\nprint({IS_LOADED})\nwhile not {IS_LOADED}: time.sleep(0.01)\n",
    )
    # A busy machine may take the first moment to reach the first line.
    assert any(muster.run(command=PYTHON).lines_of(0) == ["False"] for _ in range(20))


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("raise ValueError('no data')", "ValueError: no data"),
        ("sys.exit(3)", "3"),
        ("raise SystemExit(3)", "3"),
        ("os._exit(3)", "3"),
        ("os.kill(os.getpid(), 11)", "SIGSEGV"),
    ],
)
def test_a_quick_failure_has_its_line(muster: Muster, ending, words):
    verdict = verdict_on(muster, f"import colorsys, os, sys\n\n{ending}\n")
    assert verdict["location"] == "train.py:3 in <module>"
    assert words in verdict["message"]


def test_the_scripts_folder_may_hide_the_standard_library(muster: Muster):
    for name in ("json", "signal", "socket", "traceback"):
        muster.write(f"{name}.py", "print('the script has not asked for this')")
    muster.write("train.py", "import colorsys, sys\nsys.exit(3)\n")
    result = muster.run(command=PYTHON, code=1)
    assert not result.lines_of(0)
    assert muster.status(result.id)["verdict"]["location"] == "train.py:2 in <module>"


def test_each_package_that_the_probe_patches_loads_it(muster: Muster):
    muster.write(
        "train.py",
        "import sys\n"
        "from muster_probe import _starter, starter\n"
        "patched = {name.split('.')[0] for name in _starter._hook.patches}\n"
        "print('torch' in patched, sorted(patched - set(starter.WATCHED)))\n",
    )
    assert muster.run(command=PYTHON, ranksPerNode=2).lines_of(0) == ["True []"]
