"""examples/own-model, built outside the tree against the installed library."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, Muster, wait_until
from harness.library import BUILD, needs_library

# In one group, so that it is built once.
pytestmark = [needs_library, pytest.mark.xdist_group("own-model")]


def cmake(*arguments: str | Path) -> None:
    # Under `make test`, its variables would reach the make that CMake starts.
    environment = {name: text for name, text in os.environ.items() if name != "MAKEFLAGS"}
    subprocess.run(["cmake", *arguments], check=True, env=environment, timeout=900)


@pytest.fixture(scope="module")
def built(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("own-model")
    cmake("--install", BUILD, "--prefix", folder / "staged", "--component", "ddp")
    prefix = (folder / "staged").rename(folder / "moved")
    for file in prefix.rglob("*.cmake"):
        assert str(ROOT / "worker") not in file.read_text(), file
    source = shutil.copytree(
        ROOT / "examples/own-model",
        folder / "source",
        ignore=shutil.ignore_patterns("build", "checkpoints"),
    )
    cmake("-S", source, "-B", source / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    cmake("--build", source / "build")
    return source


@pytest.fixture
def job_file(built: Path, muster: Muster) -> str:
    (muster.folder / "build").symlink_to(built / "build")
    return shutil.copy(built / "job.yaml", muster.folder)


def final_error(output: str) -> float:
    """It depends on the running statistics, so it is the same only if they are."""
    errors = dict(re.findall(r"rank (\d) of 2: error=(\S+)", output))
    assert errors.keys() == {"0", "1"}, output
    assert errors["0"] == errors["1"]
    return float(errors["0"])


def test_it_learns_the_same_under_muster_and_torchrun(job_file: str, muster: Muster):
    result = muster("run", job_file)
    # The targets' variance is 2.9.
    assert final_error(result.out) < 1
    status = muster.status(result.id)
    assert (status["step"], status["warnings"]) == (5 * 64, [])
    assert status["metrics"]["loss"] < 1.5

    torchrun = ["torchrun", "--standalone", "--nproc-per-node", "2", "--no-python", "build/train"]
    assert final_error(muster.execute(torchrun).out) == final_error(result.out)


def test_it_goes_on_from_where_it_was_cancelled(job_file: str, muster: Muster):
    checkpoints = muster.folder / "checkpoints"
    job = muster("submit", job_file, "--set", "params.epochs=1000000").out.strip()
    try:
        wait_until(lambda: list(checkpoints.glob("step-*[0-9]")), "the first checkpoint")
    finally:
        muster("cancel", job)
    stopped = muster.wait_for_phase(job, "Cancelled")
    assert [rank["exitCode"] for rank in stopped["ranks"]] == [143, 143]

    # Asked for no more epochs, it shows the model that it has restored, and takes no step.
    restored = muster("run", job_file, "--set", "params.epochs=0")
    assert final_error(restored.out) < 10

    epochs = ["--set", f"params.epochs={stopped['step'] // 64 + 2}"]
    resumed = muster("run", job_file, *epochs)
    left_alone = muster("run", job_file, *epochs, "--set", "checkpointDir=others")
    assert final_error(resumed.out) == final_error(left_alone.out)
