"""What goes to a host and what comes back, through a stand-in ssh that runs the command here."""

import os
from pathlib import Path

import pytest
from harness import Muster, Server, wait_until
from harness.processes import Marker
from harness.sweeps import finish_sweep, grid_of

SSH = """#!/bin/bash
exec env -i PATH=/usr/bin:/bin HOME={0} SCRATCH={0}/scratch {1} sh -c "${{@: -1}}"
"""
REMOTE = {"backend": "ssh", "ssh": {"host": "box"}, "workingDir": "project"}
LIST = "find . ! -type d ! -name .gitignore | sort | cut -c3- | xargs"


@pytest.fixture(autouse=True)
def host(muster: Muster) -> Path:
    home = muster.folder / "box"
    home.mkdir()
    ssh = muster.write("bin/ssh", SSH.format(home, f"{Marker.NAME}={muster.marker.value}"), 0o755)
    muster.env["PATH"] = f"{ssh.parent}:{muster.env['PATH']}"
    muster.write("project/a.py", "one")
    return home


def files_in(folder: Path) -> dict[str, str]:
    return {
        str(path.relative_to(folder)): f"> {os.readlink(path)}"
        if path.is_symlink()
        else path.read_text()
        for path in folder.rglob("[!.]*")
        if path.is_symlink() or path.is_file()
    }


@pytest.mark.parametrize("in_a_repository", [True, False])
def test_what_git_ignores_is_not_shipped(muster: Muster, in_a_repository: bool):
    muster.write(".config/git/ignore", ".env\n")
    muster.write("project/.gitignore", "*.log\ndata/\n")
    muster.write("project/nested/.gitignore", "own\n")
    for name in (".env", ":odd.log", "data/x", "logs/a.log", "forced.log"):
        muster.write(f"project/{name}", "")
    for name in (".env", "own", "excluded", "b.py", "c.log", "data/d.py"):
        muster.write(f"project/nested/{name}", "")
    script = "cd project/nested; git init -q; git add data; echo excluded >.git/info/exclude"
    muster.execute(["sh", "-ec", script + in_a_repository * "; cd ..; git init -q; git add -f f*"])
    expected = f"a.py {in_a_repository * 'forced.log '}nested/b.py nested/data/d.py"
    spec = REMOTE | {"shell": f"[ -d logs ] && {LIST}"}
    assert muster.run(**spec).lines_of(0) == [expected]
    [trial] = finish_sweep(muster, grid_of([1], job=spec) | {"objective": None})["trials"]
    assert muster("logs", trial["id"], "--rank", 0).out == expected + "\n"


def test_results_on_the_host_are_deleted_only_when_that_is_asked_for(muster: Muster, host: Path):
    muster.write("project/train.py", "")
    saved = muster.run(shell="echo weights >model", ttlSecondsAfterFinished=0, **REMOTE).id
    gone = muster.run(command=["true"], ttlSecondsAfterFinished=0, **REMOTE).id
    wait_until(lambda: gone not in muster.job_ids(), "its deletion")
    assert [path.name for path in host.rglob("jobs/job-*")] == [saved]
    assert "muster pull" in muster("delete", saved, code=2).err
    again = muster("rerun", saved, "--set", "shell=test ! -e model").out.strip()
    muster("wait", again)
    muster("delete", "--checkpoints", saved)
    assert not list(host.rglob(f"jobs/{saved}"))


def test_a_deleted_jobs_files_leave_the_host(muster: Muster, host: Path, server: Server):
    def holds(text: str) -> bool:
        return any(path.read_text() == text for path in host.rglob("files/[!.]*"))

    secret = muster.write("project/key", "secret")
    first = muster.run(command=["true"], **REMOTE).id
    secret.unlink()
    muster.run(command=["true"], **REMOTE)
    assert holds("secret")
    assert server.request("DELETE", f"/v1/jobs/{first}?checkpoints=true").status < 300
    assert holds("one") and not holds("secret")


def test_pull_fetches_or_names_all_that_the_job_made(muster: Muster, host: Path):
    muster.write("project/b.py", "two")
    muster.write("project/same.py", "")
    muster.write("box/elsewhere/w", "far")
    shell = """
        cp -p a.py b.py; cp -p a.py c.py; ln -s a.py to-code; ln -s ~/elsewhere data; mkfifo pipe
        ln -s "$MUSTER_CHECKPOINT_DIR/9.pt" best.pt
        cd "$MUSTER_CHECKPOINT_DIR"
        printf nine >9.pt; ln -s 9.pt last.pt; ln -s ~/elsewhere linked; ln -s absent broken
    """
    said = muster("pull", muster.run(shell=shell, **REMOTE).id, "--to", "got").err
    assert files_in(muster.folder / "got") == {
        "work/b.py": "one",
        "work/c.py": "one",
        "work/to-code": "one",
        "work/best.pt": "> ../checkpoints/9.pt",
        "checkpoints/9.pt": "nine",
        "checkpoints/last.pt": "> 9.pt",
        "checkpoints/linked/w": "far",
    }
    left_out = [line.split()[3] for line in said.splitlines() if "left out" in line]
    assert left_out == ["checkpoints/broken", "work/data", "work/pipe"]


def test_pull_replaces_only_what_it_brought(muster: Muster, host: Path):
    shell = 'cd "$MUSTER_CHECKPOINT_DIR"; mkdir sub; printf 1 | tee model same edited >sub/file'
    job = muster.run(shell=shell, checkpointDir="~/runs", **REMOTE).id
    for name, text in {"model": "mine", "same": "1", "sub": "a file"}.items():
        muster.write(f"got/checkpoints/{name}", text)
    assert "got/checkpoints/model.~1~" in muster("pull", job, "--to", "got").err
    assert "fetched 0 of 4" in muster("pull", job, "--to", "got").err

    muster.write("got/checkpoints/edited", "3")
    before = (host / "runs/model").stat()
    (host / "runs/model").write_text("2")
    os.utime(host / "runs/model", ns=(before.st_atime_ns, before.st_mtime_ns))
    muster("pull", job, "--to", "got")
    assert files_in(muster.folder / "got/checkpoints") == {
        **{"model": "2", "same": "1", "edited": "1", "sub/file": "1"},
        **{"model.~1~": "mine", "edited.~1~": "3", "sub.~1~": "a file"},
    }


def test_pull_finds_the_job_of_a_server(muster: Muster, server: Server):
    client = server.client().with_env(MUSTER_HOME=muster.folder / "another home")
    client.env["MUSTER_TOKEN"] = (muster.home / "token").read_text().strip()
    url = client.env.pop("MUSTER_SERVER")
    for options, code in [(["-p", "22"], 0), (["-oProxyCommand=true"], 2)]:
        ssh = {"ssh": {"host": "box", "options": options}}
        job = muster.run(shell="printf 1 >result", **REMOTE | ssh).id
        said = client("pull", job, "--server", url, code=code).err
        assert files_in(muster.folder / job) == ({} if code else {"work/result": "1"})
    assert "does not take from a server" in said


def test_checkpoint_dir_takes_the_hosts_variables(muster: Muster, host: Path):
    user = muster.with_env(SCRATCH="/not/this", ONLY_HERE="x")
    spec = REMOTE | {"shell": "echo $MUSTER_CHECKPOINT_DIR"}
    result = user.run(checkpointDir="$SCRATCH/${job.id}", **spec)
    assert result.lines_of(0) == [f"{host}/scratch/{result.id}"]
    assert "needs ONLY_HERE" in user.run(checkpointDir="$ONLY_HERE", code=2, **spec).err
