"""A server that is killed while it submits to Slurm, and a Slurm job whose files are damaged."""

import json
from typing import Any

import pytest
from harness import Muster, wait_until
from harness.kills import FORK, MKDIR, RENAME, SYNC, points, strace
from harness.slurm import Cluster, finish

HELD = {"options": ["--hold"]}


class Api:
    """A server on the login node, and curl."""

    def __init__(self, user: Muster, *prefix: Any):
        self.user = user
        self.command = user.start_program(
            [*prefix, user.program, "serve", "--listen", "127.0.0.1:0"]
        )
        self.url = self.command.wait_for_text(r"listening on (\S+)\n")[1]

    def call(self, path: str, *options: str) -> str:
        header = f"Authorization: Bearer {(self.user.home / 'token').read_text().strip()}"
        command = ["curl", "--silent", "--header", header, *options, self.url + path]
        return self.user.execute(command, code=None).out

    def submit(self, name: str, **spec: Any) -> str | None:
        body = json.dumps(Muster.document(name, **spec))
        answer = self.call(
            "/v1/jobs", "--header", f"Idempotency-Key: {name}", "--data-binary", body
        )
        return json.loads(answer)["status"]["id"] if answer else None

    def kill(self) -> None:
        for process in self.user.marker.processes():
            if process.name() == "muster":
                process.kill()
        self.command.finish(code=None)


@pytest.mark.parametrize(
    "sbatch",
    ["kill -KILL $PPID", '$real "$@"; kill -KILL $PPID', 'kill -KILL $PPID; $real "$@" >/dev/null'],
    ids=["before-sbatch", "after-sbatch", "during-sbatch"],
)
def test_a_retry_across_a_killed_server_runs_once(cluster: Cluster, user: Muster, sbatch: str):
    spec = {"shell": "echo $MUSTER_JOB >>runs"}
    assert Api(cluster.wrap("sbatch", sbatch)).submit("job", **spec) is None
    api = Api(user)
    job = api.submit("job", **spec)
    assert job and api.submit("job", **spec) == job
    finish(user, job)
    assert (user.folder / "runs").read_text().split() == cluster.job_names() == [job]
    api.kill()


@pytest.mark.slow
@pytest.mark.parametrize("call", [RENAME, FORK, SYNC, MKDIR])
def test_slurm_gets_the_job_once_wherever_the_server_dies(cluster: Cluster, user: Muster, call):
    api = Api(user)
    for nth in points():
        name, spec = f"n{nth}", {"command": ["true"], "slurm": HELD}
        (pid,) = (each.pid for each in user.marker.processes() if each.name() == "muster")
        tracer = Muster(user.folder.parent).start_program(
            [*strace(call, nth), "-f", "-bexecve", "-p", pid]
        )
        tracer.wait_for_text("attached")
        answer = api.submit(name, **spec)
        api.kill()
        tracer.finish(code=None)
        api = Api(user)
        job = api.submit(name, **spec)
        assert [each for each in cluster.job_names() if each.startswith(f"{name}-")] == [job]
        if answer:
            assert answer == job
            break
    assert nth > 1
    api.kill()


def test_a_damaged_job_leaves_the_queue_before_it_is_deleted(cluster: Cluster, user: Muster):
    job = user.submit(command=["true"], slurm=HELD)
    number = user.status(job)["schedulerId"]
    (user.home / "jobs" / job / "job.json").write_text("{")
    api = Api(user)
    assert "has not ended" in api.call(f"/v1/jobs/{job}", "--request", "DELETE")
    assert "has been asked to stop" in user("cancel", job, code=1).err
    cluster.wait_for_state(number, "CANCELLED")
    wait_until(lambda: api.call(f"/v1/jobs/{job}", "--request", "DELETE") == "", "its deletion")
    assert user.job_ids() == []
    api.kill()
