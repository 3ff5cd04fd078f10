"""SIGKILL of the CLI and of the server at every point of submitting, cancelling and deleting."""

import http.client
import json
import re
from typing import Any

import pytest
from harness import Muster, Response, Server
from harness.kills import CALLS, FORK, RENAME, drafts, killing, points, run_killed
from harness.muster import FINAL_PHASES


def runs_of(muster: Muster, name: str) -> list[str]:
    path = muster.folder / f"{name}.runs"
    return path.read_text().split() if path.exists() else []


def counted(name: str) -> dict[str, str]:
    return {"name": name, "shell": f"echo $MUSTER_JOB >>{name}.runs"}


def named(muster: Muster, name: str) -> list[str]:
    return [job for job in muster.job_ids() if job.startswith(f"{name}-")]


def try_request(server: Server, *arguments: Any) -> Response | None:
    try:
        return server.request(*arguments)
    except (OSError, http.client.HTTPException):
        return None


@pytest.mark.parametrize("call", CALLS)
def test_a_killed_submit_leaves_one_run_or_says_that_there_was_none(muster: Muster, call: str):
    for nth in points():
        name = f"n{nth}"
        answer = run_killed(muster, call, nth, "submit", muster.job_file(**counted(name)))
        jobs = named(muster, name)
        assert len(jobs) <= 1
        assert not drafts(muster.home)
        if jobs and (ending := muster("wait", jobs[0], code=None)).code != 0:
            assert "killed while it submitted" in ending.err
            jobs = []
        assert runs_of(muster, name) == jobs
        if answer:
            assert jobs == [answer.out.strip()]
            break
    assert nth > 1 or "unlink" in call


@pytest.mark.parametrize("call", CALLS)
def test_a_retry_across_a_killed_server_runs_the_job_once(muster: Muster, server: Server, call):
    for nth in points():
        name = f"n{nth}"
        post = ("POST", "/v1/jobs", Muster.document(**counted(name)), {"Idempotency-Key": name})
        with killing(server, call, nth):
            answer = try_request(server, *post)
        server.start()
        assert not drafts(muster.home)
        job, again = (server.request(*post).json()["status"]["id"] for _ in range(2))
        muster("wait", job)
        assert runs_of(muster, name) == named(muster, name) == [job] == [again]
        if answer:
            assert answer.json()["status"]["id"] == job
            break
    assert nth > 1 or "unlink" in call


def test_a_client_repeats_its_submission_to_a_server_that_comes_back(
    muster: Muster, server: Server
):
    with killing(server, FORK, 1):
        submit = server.client().start("submit", muster.job_file(**counted("job")))
        submit.wait_for_text("lost the server")
    server.start()
    job = submit.finish().out.strip()
    muster("wait", job)
    assert runs_of(muster, "job") == muster.job_ids() == [job]


@pytest.mark.parametrize("call", [call for call in CALLS if call != FORK])
@pytest.mark.parametrize("through_server", [False, True], ids=["cli", "server"])
def test_a_killed_cancel_can_be_repeated(muster: Muster, server: Server, through_server, call):
    for nth in points():
        job = muster.submit(command=["sleep", "600"])
        if through_server:
            with killing(server, call, nth):
                answer = try_request(server, "POST", f"/v1/jobs/{job}/cancel")
            server.start()
        else:
            answer = run_killed(muster, call, nth, "cancel", "--no-wait", job)
        if not answer:
            muster("cancel", "--no-wait", job)
        muster("wait", job, code=130)
        if answer:
            break


@pytest.mark.parametrize("call", [RENAME, pytest.param("/^unlink", marks=pytest.mark.slow)])
def test_a_killed_delete_leaves_a_whole_job_or_nothing(muster: Muster, server: Server, call: str):
    for nth in points():
        job = muster.run(shell="echo kept").id
        with killing(server, call, nth):
            answer = try_request(server, "DELETE", f"/v1/jobs/{job}")
        server.start()
        assert not drafts(muster.home)
        if job in muster.job_ids():
            assert not answer
            assert muster("logs", job).lines_of(0) == ["kept"]
        if answer:
            break
    assert nth > 1


@pytest.mark.parametrize("call", [RENAME, "write"])
def test_a_killed_look_at_a_lost_job_does_not_keep_it_from_ending(muster: Muster, call: str):
    for nth in points():
        name = f"n{nth}"
        assert not run_killed(muster, FORK, 1, "submit", muster.job_file(**counted(name)))
        (folder,) = muster.home.glob(f"jobs/{name}-*")
        answer = run_killed(muster, call, nth, "status", name)
        assert muster.status(name)["phase"] in FINAL_PHASES
        assert json.loads((folder / "ending.json").read_text())["status"]["phase"] == "Failed"
        if answer:
            break


def synced_and_renamed(muster: Muster, *arguments: str) -> tuple[str, list[str]]:
    """What a command printed, and what it had done to make its work last before it ended."""
    trace = muster.folder / "trace"
    tracer = ["strace", "-y", "-s", "4096", "-o", trace, "-etrace=/sync$|^rename|^link"]
    out = muster.execute([*tracer, muster.program, *arguments]).out.strip()
    steps = []
    for line in trace.read_text().splitlines():
        if paths := re.findall(r'[<"](/[^>"]*)[>"]', line):
            path = re.sub(r"(\.new|\.draft|job)-\w+", r"\1", paths[-1])
            verb = "sync" if "sync(" in line else "name"
            steps.append(f"{verb} {path.removeprefix(str(muster.home)) or '/'}")
    return out, steps


def in_order(steps: list[str], *wanted: str) -> bool:
    rest = iter(steps)
    return all(step in rest for step in wanted)


def test_what_is_acknowledged_has_been_synced_with_its_folder(muster: Muster):
    job, steps = synced_and_renamed(
        muster, "submit", str(muster.job_file(command=["sleep", "600"]))
    )
    draft = "/jobs/.new"
    assert in_order(
        steps,
        "sync /",
        *(f"sync {draft}/.draft", f"name {draft}/token"),
        *(f"sync {draft}/.draft", f"name {draft}/job.json", f"sync {draft}"),
        *("name /jobs/job", "sync /jobs"),
        *("sync /jobs/job/.draft", "name /jobs/job/receipt.json", "sync /jobs/job"),
    ), steps
    _, steps = synced_and_renamed(muster, "cancel", job)
    assert in_order(
        steps, "sync /jobs/job/.draft", "name /jobs/job/cancel.json", "sync /jobs/job"
    ), steps
