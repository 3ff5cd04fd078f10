"""`notify`, with a real HTTP server. tests/conformance has its command on every backend."""

import json
from pathlib import Path

import pytest
from harness import Muster, wait_until
from harness.certificates import Authority
from harness.webhook import SECRET_PATH, Webhook

HOOK = {"webhook": {"urlEnv": "SLACK_URL"}}
HANG = """import torch, torch.distributed as dist
dist.init_process_group("gloo")
dist.all_reduce(torch.ones(1))
if dist.get_rank() == 0:
    dist.all_reduce(torch.ones(1))
else:
    import os, time
    while not os.path.exists("go"):
        time.sleep(0.1)
    dist.all_reduce(torch.ones(1))
"""


@pytest.fixture
def webhook(muster: Muster):
    with Webhook() as running:
        muster.env["SLACK_URL"] = running.url
        yield running


def events_of(muster: Muster, job: str) -> list[dict]:
    muster.marker.wait_until_none()
    logs = (muster.home / "jobs" / job).rglob("events.jsonl")
    events = [json.loads(line) for log in logs for line in log.read_text().splitlines()]
    return [event for event in events if "Notified" in event["reason"]]


def test_a_job_that_fails_after_its_submitter_has_gone_is_told_of_once(muster, webhook):
    muster.write(
        "train.py",
        "import os, time\nprint(os.environ['SLACK_URL'])\n"
        "while not os.path.exists('go'):\n    time.sleep(0.05)\n"
        "if os.environ['RANK'] == '1':\n    raise ValueError('<!channel> a & b')\n"
        "time.sleep(600)\n",
    )
    job = muster.submit(command=["python", "train.py"], nodes=2, notify=HOOK)
    muster.write("go", "")
    webhook.wait_for(1)
    muster("wait", job, code=1)
    assert [event["reason"] for event in events_of(muster, job)] == ["Notified"]
    [body] = webhook.bodies
    verdict = muster.status(job)["verdict"]
    assert (body["event"], body["id"], body["phase"]) == ("Failed", job, "Failed")
    assert body["verdict"] == verdict | {"evidence": []}
    assert body["text"].startswith(f"{job} failed (RankFailed): ")
    assert "train.py:6" in body["text"] and "&lt;!channel&gt; a &amp; b" in body["text"]
    stored = [path for path in muster.home.rglob("*") if path.is_file()]
    assert not [path for path in stored if SECRET_PATH.encode() in path.read_bytes()]


def test_a_stall_is_told_while_the_job_runs_and_success_only_if_asked_for(muster, webhook):
    muster.write("train.py", HANG)
    spec = {"ranksPerNode": 2, "failurePolicy": {"stallWarning": "2s"}, "notify": HOOK}
    job = muster.submit(command=["python", "train.py"], **spec)
    wait_until(lambda: any("train.py:9" in body["text"] for body in webhook.bodies), "the stall")
    assert (webhook.bodies[-1]["phase"], webhook.bodies[-1]["verdict"]["culprits"]) == (
        "Running",
        [1],
    )
    muster.write("go", "")
    muster("wait", job)
    muster.marker.wait_until_none()
    assert set(webhook.events()) == {"Stalled"}
    assert len(webhook.bodies) == len(muster.status(job)["warnings"])


def test_restarts_warnings_and_success_are_told_if_asked_for(muster, webhook):
    notify = HOOK | {"events": ["Restarted", "Warning", "Succeeded"]}
    script = '[ "$MUSTER_ATTEMPT" = 2 ] || kill -9 $$; sleep 600 &'
    job = muster.run(shell=script, notify=notify, failurePolicy={"maxRestarts": 1}).id
    assert len(events_of(muster, job)) == 3
    reasons = {body["event"]: body.get("verdict", {}).get("reason") for body in webhook.bodies}
    assert reasons == {"Restarted": "RankKilled", "Warning": "Leftovers", "Succeeded": None}


def test_a_cancelled_job_is_not_told_of(muster, webhook):
    job = muster.submit(command=["sleep", "600"], notify=HOOK)
    muster.wait_for_phase(job, "Running")
    muster("cancel", job)
    assert events_of(muster, job) == webhook.bodies == []


def test_the_first_to_see_that_the_leader_was_killed_tells_of_it(muster, webhook):
    job = muster.submit(command=["sleep", "600"], notify=HOOK)
    muster.wait_for_phase(job, "Running")
    muster.marker.the_one_running("lead").kill()
    muster.marker.wait_until_none()
    for looker in [muster.start("wait", job) for _ in range(3)]:
        looker.finish(1)
    assert len(events_of(muster, job)) == 1
    assert [body["verdict"]["reason"] for body in webhook.bodies] == ["NodeLost"]


def test_receivers_that_never_answer_do_not_hold_the_job(muster, webhook):
    webhook.answers = [None]
    command = ["sh", "-c", "touch started; until [ -e go ]; do sleep 0.1; done"]
    muster.run(code=1, command=["false"], notify=HOOK | {"command": command})
    webhook.wait_for(1)
    wait_until((muster.folder / "started").exists, "the command")
    assert sum(" notify" in line for line in muster.marker.command_lines()) == 2
    muster.write("go", "")


@pytest.mark.parametrize(
    ("answers", "requests", "said"),
    [([503, 429], 3, "was told"), ([500], 1, "answered 500"), ([302], 1, "answered 302")],
)
def test_it_is_sent_again_only_if_it_was_surely_not_taken(muster, webhook, answers, requests, said):
    webhook.answers = list(answers)
    [event] = events_of(muster, muster.run(code=1, command=["false"], notify=HOOK).id)
    assert said in event["message"]
    assert len(webhook.bodies) == requests


def test_a_server_over_tls_must_be_trusted(muster: Muster, tmp_path: Path):
    authority = Authority(tmp_path / "tls")
    with Webhook(tls=authority.issue("DNS:localhost")) as webhook:
        user = muster.with_env(SLACK_URL=webhook.url + "\n")
        [event] = events_of(user, user.run(code=1, command=["false"], notify=HOOK).id)
        assert "CERTIFICATE_VERIFY_FAILED" in event["message"] and not webhook.bodies
        user = user.with_env(SSL_CERT_FILE=authority.certificate)
        events_of(user, user.run(code=1, command=["false"], notify=HOOK).id)
        assert webhook.events() == ["Failed"]


def test_a_command_that_fails_is_quoted_without_secrets(muster: Muster):
    notify = {"command": ["sh", "-c", "cat >document; echo no mail for $API_TOKEN >&2; exit 1"]}
    job = muster.run(code=1, command=["false"], env={"API_TOKEN": "hunter2hunter2"}, notify=notify)
    [event] = events_of(muster, job.id)
    assert event["reason"] == "NotNotified" and "no mail for ***" in event["message"]
    assert json.loads((muster.folder / "document").read_text())["spec"]["env"]["API_TOKEN"] == "***"


@pytest.mark.parametrize(
    ("spec", "url", "said"),
    [
        ({"notify": HOOK}, None, "SLACK_URL is not set"),
        ({"notify": HOOK}, "hooks.example" + SECRET_PATH, "does not start with https://"),
        ({"notify": {"webhook": {"urlEnv": "http://a" + SECRET_PATH}}}, None, "name of a variable"),
        ({"notify": HOOK, "env": {"SLACK_URL": "http://a"}}, None, "is a secret"),
        ({"notify": {"events": ["Failed"]}}, None, "whom to tell"),
        ({"notify": HOOK | {"events": ["Faild"]}}, "http://a", "Failed"),
        ({"notify": {"command": ["mail me"]}}, None, "mail me is not a program"),
    ],
)
def test_what_could_not_be_sent_is_refused_at_once(muster: Muster, spec, url, said):
    complaint = muster.with_env(SLACK_URL=url).run(code=2, command=["true"], **spec).err
    assert said in complaint and SECRET_PATH not in complaint
    assert muster.job_ids() == []
