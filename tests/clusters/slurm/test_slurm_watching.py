"""Following jobs: the commands, the REST API, and what they cost Slurm."""

import json
import signal

import pytest
from harness import Muster, Started, wait_until
from harness.scripts import until_exists
from harness.slurm import Cluster, finish

HELD = {"options": ["--hold"]}
WAITS = f"echo up; {until_exists('go')}; echo done"


def serve(user: Muster, host: str) -> tuple[Started, str]:
    server = user.start("serve", "--listen", f"{host}:0", "--allow-plain-http")
    return server, server.wait_for_text(r"listening on (\S+)\n")[1]


def stop(server: Started) -> None:
    server.process.terminate()
    server.finish()


def curl(user: Muster, url: str, *options: str) -> str:
    header = f"Authorization: Bearer {(user.home / 'token').read_text().strip()}"
    return user.execute(["curl", "--silent", "--fail", "--header", header, *options, url]).out


def wait_for_last_report(user: Muster, job: str) -> None:
    received = user.home / "jobs" / job / "received.json"
    wait_until(
        lambda: json.loads(received.read_text())["status"]["phase"] == "Succeeded",
        "the leader's last report",
    )


def test_every_command_works_with_no_controller_alive(cluster: Cluster, user: Muster):
    job = user.submit(shell=f"{WAITS}; exit $((RANK * 3))", nodes=2, slurm=HELD)
    follower, waiter = user.start("logs", "-f", job), user.start("wait", job)
    number = user.status(job)["schedulerId"]
    wait_until(lambda: "scontrol release" in user("why", job).out, "the reason")
    user.execute(["scontrol", "release", number])
    follower.wait_for_text(r"\[rank 1\] up")
    user.wait_for_phase(job, "Running")
    assert f"slurm job: {number}" in " ".join(user("status", job).out.split())
    assert job in user("status").out
    user.write("go", "")
    assert "Rank 1" in waiter.finish(1).err
    assert follower.finish().lines_of(1) == ["up", "done"]
    assert "RankFailed" in user("why", job).out


def test_the_rest_api_and_a_job_that_outlives_its_server(cluster: Cluster, user: Muster):
    server, url = serve(user, "127.0.0.1")
    body = json.dumps(user.document(shell=WAITS, nodes=2))
    first, second = (
        json.loads(curl(user, f"{url}/v1/jobs", "--data-binary", body))["status"]["id"]
        for _ in "12"
    )
    user.wait_for_log(second, "] up", 2)
    curl(user, f"{url}/v1/jobs/{second}/cancel", "-X", "POST")
    assert cluster.ending(finish(user, second, 130)) == "CANCELLED"
    stop(server)
    user.write("go", "")
    assert cluster.ending(user.status(first)) == "COMPLETED 0"

    server, url = serve(user, "127.0.0.1")
    items = json.loads(curl(user, f"{url}/v1/jobs?backend=slurm&phase=Succeeded"))["items"]
    assert [item["status"]["id"] for item in items] == [first]
    assert curl(user, f"{url}/v1/jobs/{first}/logs").count("done") == 2
    assert "Running" in curl(user, f"{url}/v1/jobs/{first}/events")
    curl(user, f"{url}/v1/jobs/{first}", "-X", "DELETE")
    assert user.job_ids() == [second]
    stop(server)


def test_the_leader_reports_to_a_server_on_the_login_node(user: Muster):
    server, url = serve(user, "login")
    job_file = user.job_file(shell=WAITS, nodes=2)
    jobs = [user("submit", job_file, flag, url).out.strip() for flag in ("--report-to", "--server")]
    for job in jobs:
        wait_until((user.home / "jobs" / job / "received.json").exists, "a report")
    user.write("go", "")
    for job in jobs:
        wait_for_last_report(user, job)
    stop(server)
    user("run", job_file, "--report-to", url)


def test_a_pending_job_says_why(user: Muster):
    def waits(words: str, **spec) -> str:
        job = user.submit(command=["true"], **spec)
        status = user.wait_for_status(job, lambda status: words in status["message"])
        assert status["phase"] == "Pending"
        return job

    hog = user.submit(shell=WAITS, nodes=3, gpusPerRank=4)
    user.wait_for_phase(hog, "Running")
    queued = waits("it waits for nodes to become free (Resources)", gpusPerRank=1)
    user("cancel", waits("can never start as it is", nodes=4))
    user.write("go", "")
    finish(user, queued)
    after_failure = {"dependency": f"afternotok:{finish(user, hog)['schedulerId']}"}
    user("cancel", waits("can never start as it is: a job that it depends", slurm=after_failure))


def test_one_squeue_serves_all_jobs_and_commands(cluster: Cluster, user: Muster):
    calls = user.folder / "calls"
    cluster.wrap("sacct", f"echo sacct >>{calls}; exit 1")
    counted = cluster.wrap("squeue", f'echo squeue >>{calls}; exec $real "$@"')
    jobs = [counted.submit(command=["true"], slurm=HELD) for _ in range(12)]
    # As if they had been waiting for a day.
    user.execute(
        ["find", user.home, "-name", "receipt.json", "-exec", "touch", "-dyesterday", "{}", "+"]
    )
    cluster.profile.write_text("slurm: {pollInterval: 1h}")
    for answer in user.home.glob("slurm-queue-*.json"):
        answer.unlink()
    calls.unlink(missing_ok=True)
    items = json.loads(counted("status", "-o", "json").out)["items"]
    assert ["held" in item["status"]["message"] for item in items] == [True] * len(jobs)
    for job in jobs[:3]:
        counted("why", job)
    assert calls.read_text() == "squeue\n"

    cluster.profile.write_text("slurm: {pollInterval: 1s}")
    wait_until(lambda: counted("status") and calls.read_text() == "squeue\n" * 2, "another call")


def test_an_outage_of_the_user_directory_loses_no_job(cluster: Cluster, user: Muster):
    job = user.submit(command=["true"], slurm=HELD)
    passwd = cluster.dir / "passwd"
    users = passwd.read_text()
    passwd.write_text(users[: users.rindex("ada:")])
    # Newer versions of squeue make do with the number.
    is_blind = "Invalid user" in user.execute(["squeue", f"--user={cluster.uid}"]).err
    sign = "Invalid user" if is_blind else "held"
    status = user.wait_for_status(job, lambda status: sign in status["message"])
    passwd.write_text(users)
    user.execute(["scontrol", "release", status["schedulerId"]])
    finish(user, job)


def test_ctrl_c_of_a_run_cancels_its_batch_job(cluster: Cluster, user: Muster):
    for slurm, sign in [({}, r"\] up"), (HELD, "it is held")]:
        run = user.start("run", user.job_file(shell=WAITS, slurm=slurm))
        run.wait_for_text(sign)
        run.process.send_signal(signal.SIGINT)
        assert cluster.ending(user.status(run.finish(130).id)) == "CANCELLED"


@pytest.mark.slurm_conf("MessageTimeout=4")
@pytest.mark.slow
def test_an_outage_of_slurm_loses_no_job(cluster: Cluster, user: Muster):
    running = user.submit(shell=WAITS, nodes=2)
    queued = user.submit(command=["true"], slurm=HELD)
    user.wait_for_log(running, "] up", 2)
    cluster.stop_controller()
    status = user.wait_for_status(queued, lambda status: "did not answer" in status["message"])
    assert status["phase"] == "Pending"
    assert user.status(running)["phase"] == "Running"
    user.write("go", "")
    finish(user, running)

    cluster.start_controller()
    user.execute(["scontrol", "release", status["schedulerId"]])
    finish(user, queued)
