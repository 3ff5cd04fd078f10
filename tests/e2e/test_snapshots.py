"""A job that runs in a snapshot reads what git ignores, and never writes to the original."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import Muster
from harness.sweeps import finish_sweep, grid_of

IN_PROJECT = {"workingDir": "project", "snapshot": True}


def state_of(folder: Path) -> dict[Path, object]:
    return {
        path: os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()
        for path in folder.rglob("*")
    }


@pytest.fixture
def project(muster: Muster) -> Path:
    muster.write("project/.gitignore", "*.pt\noutputs/\ndata/\n")
    for name in ("model.pt", "old.pt", "outputs/results.csv", "outputs/run/log", "code.py"):
        muster.write(f"project/{name}", "original\n")
    return muster.folder / "project"


def test_no_write_reaches_the_original(muster: Muster, project: Path):
    muster.write("outside/file", "shared\n")
    for link, target in {
        "project/absolute": project / "code.py",
        "project/outputs/latest": project / "outputs/run",
        "project/round": "../project/model.pt",
        "project/up": "..",
        "project/dangling": project / "absent",
        "outside/back": project,
        "project/through": muster.folder / "outside/back/code.py",
        "project/leaves": "../outside",
    }.items():
        (muster.folder / link).symlink_to(target)
    before = state_of(project)
    shell = """
        set -e
        cat model.pt outputs/latest/log leaves/file
        for name in model.pt outputs/results.csv outputs/new absolute outputs/latest/log round \\
            up/project/code.py dangling through; do echo job >>$name; done
        mv outputs/run outputs/moved; rm old.pt; chmod 600 model.pt
        echo job >>leaves/file
        grep -c job code.py
    """
    result = muster.run(shell=shell, **IN_PROJECT)
    assert result.lines_of(0) == ["original", "original", "shared", "3"]
    assert state_of(project) == before
    assert (muster.folder / "outside/file").read_text() == "shared\njob\n"


LARGE = """
    wc -c <data/large; cat data/latest
    echo job >data/large && cat data/large
    echo job >>data/latest && echo job >data/new && rm data/large && echo wrote
"""


def add_large_data(muster: Muster, project: Path) -> None:
    muster.write("project/data/large", "x" * (3 << 20))
    muster.write("project/data/small", "original\n")
    (project / "data/latest").symlink_to(project / "data/small")


def can_mount() -> bool:
    return subprocess.run(["unshare", "-Urm", "true"], check=False).returncode == 0


@pytest.mark.skipif(not can_mount(), reason="user namespaces are off")
@pytest.mark.parametrize("in_a_sweep", [False, True])
def test_data_beyond_the_limit_is_read_in_place(muster: Muster, project: Path, in_a_sweep: bool):
    add_large_data(muster, project)
    muster.write("project/config.yaml", "lr: 1")
    before = state_of(project)
    spec = {"shell": LARGE, "copyLimit": "1Mi", **IN_PROJECT}
    if in_a_sweep:
        spec["configFile"] = {"path": "project/config.yaml", "set": {"lr": "${params.x}"}}
        job = finish_sweep(muster, grid_of([1], job=spec) | {"objective": None})["trials"][0]["id"]
    else:
        job = muster.run(**spec).id
    lines = muster("logs", job, "--rank", 0).out.splitlines()
    assert lines == [str(3 << 20), "original", "job", "wrote"]
    assert state_of(project) == before


@pytest.mark.skipif(not can_mount(), reason="user namespaces are off")
def test_with_no_overlay_such_data_is_read_only(muster: Muster, project: Path):
    add_large_data(muster, project)
    before = state_of(project)
    # An overlay would hide the mount.
    script = 'mount --bind project/data project/data; exec "$@"'
    file = muster.job_file(shell=LARGE, copyLimit="1Mi", **IN_PROJECT)
    result = muster.execute(
        ["unshare", "-Urm", "sh", "-c", script, "-", muster.program, "run", file]
    )
    assert "read-only: data (3.0Mi)" in result.err
    size, text, refusal, last = result.lines_of(0)
    assert (size, text, last) == (str(3 << 20), "original", "wrote") and "Read-only" in refusal
    assert state_of(project) == before


@pytest.mark.skipif(not can_mount(), reason="user namespaces are off")
def test_where_nothing_can_be_mounted_such_data_is_left_out_aloud(muster: Muster, project: Path):
    add_large_data(muster, project)
    forbid = 'echo 0 >/proc/sys/user/max_mnt_namespaces; exec "$@"'
    file = muster.job_file(shell="! ls -d data; cat model.pt", copyLimit="1Mi", **IN_PROJECT)
    result = muster.execute(
        ["unshare", "-Ur", "sh", "-c", forbid, "-", muster.program, "run", file]
    )
    assert "left out of the snapshot" in result.err and "data (3.0Mi)" in result.err
    assert "No such file" in result.lines_of(0)[0] and result.lines_of(0)[1] == "original"


def test_a_venv_works_without_being_copied_or_changed(muster: Muster, project: Path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    [packages] = project.glob(".venv/lib/*/site-packages")
    (packages / "library.py").write_text("#" * (2 << 20))
    (packages / "editable.pth").write_text(str(project / "src"))
    muster.write("project/src/own.py", "")
    before = state_of(project)
    code = "import library, own, sys; print(own.__file__); open(sys.prefix + '/new', 'w')"
    shell = f'source .venv/bin/activate; python -c "{code}"'
    result = muster.run(shell=shell, copyLimit="1Mi", **IN_PROJECT)
    work = muster.home / "jobs" / result.id / "work"
    assert result.lines_of(0) == [str(work / "src/own.py")]
    assert (work / ".venv/new").exists() and not list(work.rglob("library.py"))
    assert state_of(project) == before
