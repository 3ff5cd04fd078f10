"""One $MUSTER_HOME under many commands at once, with damaged files, and on a full disk."""

import json
import os
import shutil
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
from harness import Muster, Server, wait_until
from harness.disks import OnASmallDisk
from harness.kills import drafts

TRUE = Muster.document(command=["true"])


def listed(server: Server, query: str = "") -> list[str]:
    return [job["status"]["id"] for job in server.get(f"/v1/jobs?{query}").json()["items"]]


def test_many_commands_and_a_server_share_a_home(muster: Muster, server: Server):
    spec = {"shell": "echo $MUSTER_JOB >>runs"}

    def submit(n: int) -> str:
        if n % 2:
            return muster.submit(**spec)
        key = {"Idempotency-Key": str(n // 4)}  # Each is sent twice.
        return server.request("POST", "/v1/jobs", Muster.document(**spec), key).json()["status"][
            "id"
        ]

    def work(n: int) -> str:
        job = submit(n)
        assert job in listed(server)
        listing = muster("status")
        assert job in listing.out and not listing.err
        muster("wait", job)
        return job

    def churn(_: int) -> None:
        job = muster.submit(name="doomed", command=["sleep", "600"])
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda how: muster("cancel", job, *how), [[], ["--force"], []]))
            deletions = pool.map(lambda _: server.request("DELETE", f"/v1/jobs/{job}"), range(3))
            assert sorted(answer.status for answer in deletions) == [204, 404, 404]

    with ThreadPoolExecutor(12) as pool:
        churning = pool.map(churn, range(3))
        jobs = sorted(set(pool.map(work, range(24))))
        list(churning)
    assert len(jobs) == 12 + 6
    assert sorted((muster.folder / "runs").read_text().split()) == jobs
    assert sorted(listed(server, "phase=Succeeded")) == sorted(muster.job_ids()) == jobs
    assert not drafts(muster.home)


def test_a_cancel_does_not_undo_a_forced_one(muster: Muster):
    job = muster.submit(
        shell="trap '' TERM; echo up; sleep 600", failurePolicy={"gracePeriod": "1h"}
    )
    muster.wait_for_log(job, "up")
    commands = [muster.start("cancel", job, *how) for how in ([], ["--force"], [], [])]
    for command in commands:
        command.finish()
    assert json.loads((muster.home / "jobs" / job / "cancel.json").read_text())["force"]


@pytest.mark.parametrize("name", ["index.sqlite", "index.sqlite-wal"])
@pytest.mark.parametrize(
    "damage",
    [Path.unlink, lambda path: path.write_bytes(b"junk" * 9000), lambda path: os.truncate(path, 9)],
    ids=["deleted", "overwritten", "cut"],
)
def test_the_index_is_rebuilt_under_a_running_server(muster: Muster, server: Server, name, damage):
    first = muster.run(command=["true"]).id
    assert listed(server) == [first]
    damage(muster.home / name)
    second = muster.run(command=["true"]).id
    assert listed(server) == [second, first]
    server.stop()
    with closing(sqlite3.connect(muster.home / "index.sqlite")) as index:
        assert {row[0] for row in index.execute("SELECT id FROM jobs")} == {first, second}


@pytest.mark.parametrize(
    "change",
    ["UPDATE jobs SET document = replace(document, 'Succeeded', 'Failed')", "DROP TABLE digests"],
    ids=["damaged-row", "earlier-release"],
)
def test_a_row_that_cannot_be_trusted_is_read_again(muster: Muster, server: Server, change: str):
    muster.run(command=["true"], env={"HF_TOKEN": "the-real-value"})
    before = server.get("/v1/jobs").text
    server.stop()
    with closing(sqlite3.connect(muster.home / "index.sqlite")) as index, index:
        index.execute("UPDATE jobs SET document = replace(document, '***', 'the-real-value')")
        index.execute(change)
    server.start()
    assert server.get("/v1/jobs").text == before


def replace_by_folder(path: Path) -> None:
    path.unlink()
    path.mkdir()


DAMAGE: dict[str, Callable[[Path], object]] = {
    "no-record": lambda job: (job / "job.json").unlink(),
    "cut-record": lambda job: os.truncate(job / "job.json", 40),
    "record-is-a-folder": lambda job: replace_by_folder(job / "job.json"),
    "deep-record": lambda job: (job / "job.json").write_text("[" * 100_000),
    "later-format": lambda job: (job / "job.json").write_text('{"format": 2}'),
    "zeroed-status": lambda job: (job / "launches/1/status.json").write_bytes(bytes(512)),
    "cut-receipt": lambda job: (job / "receipt.json").write_text("{"),
    "empty-ending": lambda job: (job / "ending.json").write_text(""),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_job_harms_no_other_and_can_be_deleted(muster: Muster, server: Server, damage):
    post = ("POST", "/v1/jobs", TRUE, {"Idempotency-Key": "once"})
    good, bad = muster.run(shell="echo fine").id, server.request(*post).json()["status"]["id"]
    muster("wait", bad)
    server.get(f"/v1/jobs/{bad}")
    DAMAGE[damage](muster.home / "jobs" / bad)
    assert bad in server.request("GET", f"/v1/jobs/{bad}").json()["detail"]
    server.stop()
    (muster.home / "index.sqlite").unlink()
    server.start()

    listing = muster("status")
    assert good in listing.out and bad in listing.err
    assert listed(server) == [good]
    assert 'muster_jobs{phase="Succeeded"} 1' in server.get("/metrics").text
    for client in (muster, server.client()):
        assert client("logs", good).lines_of(0) == ["fine"]
        assert bad in client("status", bad, code=1).err
    assert server.request(*post).status == 500  # and not a second run
    assert server.request("DELETE", f"/v1/jobs/{bad}").status == 204
    assert [path.name for path in (muster.home / "jobs").iterdir()] == [good]


def test_a_damaged_job_that_runs_is_cancelled_before_it_is_deleted(muster: Muster, server: Server):
    job = muster.submit(command=["sleep", "600"])
    muster.wait_for_phase(job, "Running")
    (muster.home / "jobs" / job / "job.json").write_text("{")
    assert server.request("DELETE", f"/v1/jobs/{job}").status == 409
    assert "has been asked to stop" in muster("cancel", job, code=1).err
    wait_until(lambda: server.request("DELETE", f"/v1/jobs/{job}").status == 204, "it to stop")


def test_a_copy_of_a_job_is_a_job_of_its_own(muster: Muster):
    job = muster.run(command=["true"]).id
    shutil.copytree(muster.home / "jobs" / job, muster.home / "jobs/job-copy")
    shutil.rmtree(muster.home / "jobs" / job)
    assert muster.status("job")["id"] == "job-copy"


def test_a_submission_to_a_full_disk_leaves_nothing_wherever_it_fails(cramped: OnASmallDisk):
    file = cramped.job_file(shell="echo ran >>runs")
    for pages in range(64):
        cramped.fill(leaving=pages * 4096)
        result = cramped("submit", file, code=None)
        if result.code == 0:
            break
        assert "is full" in result.err and "fix: delete old jobs" in result.err
        assert list(cramped.home.glob("jobs/*")) == []
        assert not (cramped.folder / "runs").exists()
    assert pages > 3
    cramped("wait", result.out.strip(), code=None)


def test_jobs_are_seen_cancelled_and_deleted_on_a_full_disk(cramped: OnASmallDisk):
    done = cramped.run(shell="echo kept").id
    running, lost = (cramped.submit(command=["sleep", "600"]) for _ in range(2))
    for job in (running, lost):
        cramped.wait_for_phase(job, "Running")
    Server(cramped).stop()
    (cramped.home / "index.sqlite").unlink()
    cramped.fill()
    for process in cramped.marker.processes():
        with suppress(psutil.Error):
            if lost in " ".join(process.cmdline()):
                process.kill()

    server = Server(cramped)
    cramped("wait", lost, code=1)
    assert listed(server) == cramped.job_ids() == [lost, running, done]
    assert server.client()("logs", done).lines_of(0) == ["kept"]
    refusal = server.request("POST", "/v1/jobs", TRUE)
    assert refusal.status == 503 and "is full" in refusal.json()["detail"]
    cramped("cancel", running)
    assert listed(server, "phase=Cancelled") == [running]
    assert server.request("DELETE", f"/v1/jobs/{done}").status == 204
    server.stop()
