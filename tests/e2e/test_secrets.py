"""A secret is planted, the job fails in each way, and the secret is looked for everywhere."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from harness import Muster, Server, wait_until
from harness.packets import SNIFFER
from harness.scripts import until_exists

PASSED, INHERITED, WRITTEN = "passed-Zq81xw", "$inherited/Kp27+vn", "written-Lm54tc"
ISSUED = "hf_" + "AbCdEfGhIjKlMnOpQrStUvWxYz012345"
SECRETS = [PASSED, INHERITED, WRITTEN, ISSUED]

PRELUDE = f"""
import os, sys, time, urllib.parse
said = " ".join(os.environ[name] for name in ("LOGIN", "SERVICE_TOKEN", "DB_PASSWORD"))
for letter in said:
    os.write(1, letter.encode())
print(" then", urllib.parse.quote(said, safe=""), "{ISSUED}", file=sys.stderr)
"""
FAILURES = {
    "an exception": f"raise RuntimeError('401 for ' + said + '{ISSUED}')",
    "an exception that is cut short": "raise RuntimeError((said + ' ') * 500)",
    "an exception in a handler": "try:\n raise KeyError(said)\nfinally:\n int(said)",
    "an exit code": "print(said, end=''); os._exit(3)",
    "an exit with a message": "sys.exit(said)",
    "an abort": "print('what():', said); os.abort()",
    "a stall": f"token = '{ISSUED}'; time.sleep(600)",
    "an unreadable metric": "print('loss=1' + said); sys.exit(1)",
}


def with_secrets(muster: Muster) -> Muster:
    return muster.with_env(LOGIN=PASSED, SERVICE_TOKEN=INHERITED)


def spec_of(**more) -> dict:
    return {"passEnv": ["LOGIN"], "env": {"DB_PASSWORD": WRITTEN}} | more


def leaks_in(text: str, secrets: list[str] = SECRETS) -> list[str]:
    """By their second halves too, which is what a cut or a quoted secret would show."""
    return [it for it in secrets if it[:12] in text or it[-6:] in text]


def leaks_in_home(muster: Muster) -> dict[str, list[str]]:
    found = {}
    for path in filter(Path.is_file, muster.home.rglob("*")):
        # What is written in a job file is stored as it is, for the leader to read.
        is_the_job = path.name in ("job.json", "submitted")
        secrets = [PASSED, INHERITED, ISSUED] if is_the_job else SECRETS
        if leaks := leaks_in(path.read_text(errors="replace"), secrets):
            found[str(path)] = leaks
    return found


def test_no_failure_leaves_a_secret_in_a_file_or_a_response(muster: Muster, server: Server):
    user = with_secrets(muster)
    jobs = {
        "setup": user.submit(
            **spec_of(setup="set -x; echo $LOGIN $DB_PASSWORD; false", shell="true")
        )
    }
    for name, failure in FAILURES.items():
        script = user.write(f"{name}.py", PRELUDE + failure)
        policy = {"stallTimeout": "3s", "stallWarning": "1s"} if name == "a stall" else {}
        limit = {"timeLimit": "4s"} if name == "a stall" else {}
        spec = spec_of(command=["python", str(script)], metrics={"objective": {"metric": "loss"}})
        jobs[name] = user.submit(**spec, failurePolicy=policy, **limit)
    for name, job in jobs.items():
        user("wait", job, code=1)
        shown = ""
        for reader in (muster, server.client()):
            for words in (["status"], ["status", "-o", "json"], ["why"], ["logs"], ["metrics"]):
                result = reader(*words, job, code=None)
                shown += result.out + result.err
        curl = ["curl", "--silent", "--fail", "--header", f"Authorization: Bearer {server.token}"]
        for path in ("", f"/{job}", f"/{job}/events", f"/{job}/logs"):
            shown += muster.execute([*curl, f"{server.url}/v1/jobs{path}"]).out
        assert "***" in muster("logs", job).out, name
        assert leaks_in(shown) == [], name
    assert leaks_in_home(muster) == {}


def test_no_command_line_holds_a_secret_or_a_script(muster: Muster):
    script = f"export API_KEY={WRITTEN}\ntouch $WHAT\n{until_exists('$WHAT-seen')}\ntrue"
    user = with_secrets(muster)
    job = user.submit(**spec_of(setup=f"WHAT=setup\n{script}", shell=f"WHAT=shell\n{script}"))
    for what in ("setup", "shell"):
        wait_until((muster.folder / what).exists, f"{what} to run")
        lines = [" ".join(it.info["cmdline"] or []) for it in psutil.process_iter(["cmdline"])]
        assert any(job in line for line in lines)
        assert [line for line in lines if leaks_in(line) or "touch $WHAT" in line] == []
        (muster.folder / f"{what}-seen").touch()
    user("wait", job)


@pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root")
def test_no_packet_holds_a_secret_or_the_jobs_env(muster: Muster):
    holder = muster.start_program(
        [
            "unshare",
            "--net",
            "sh",
            "-c",
            'ip link set lo up && exec "$@"',
            "-",
            sys.executable,
            "-c",
            SNIFFER,
        ]
    )
    holder.wait_for_text("listening")
    muster.write("train.py", PRELUDE + FAILURES["an exception"])
    spec = spec_of(command=["python", "train.py"], nodes=2)
    spec["env"]["DATASET"] = "an-ordinary-value"
    enter = ["nsenter", f"--net=/proc/{holder.process.pid}/ns/net"]
    with_secrets(muster).execute([*enter, muster.program, "run", muster.job_file(**spec)], code=1)
    holder.wait_for_text(r"RuntimeError: 401 for \*\*\*")
    holder.process.kill()
    packets = holder.finish(code=None).out
    assert "GET /v1/briefing" in packets
    assert leaks_in(packets, [*SECRETS, "an-ordinary-value"]) == []


def test_a_setting_that_is_only_called_a_key_stays_in_the_output(muster: Muster):
    result = muster.run(shell="echo ${params.monitor_key}=0.5", params={"monitor_key": "val_loss"})
    assert result.lines_of(0) == ["val_loss=0.5"]


REPORTER = """
import socket, sys, time
with socket.socket(socket.AF_UNIX) as agent:
    agent.connect("\\0" + sys.argv[1][1:])
    try:
        agent.sendall(b'{"v":1,"rank":0,"metrics":{"%s":1}}\\n' % sys.argv[2].encode())
        agent.shutdown(socket.SHUT_WR)
        agent.recv(1)
    except OSError:
        pass
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="being another user needs root")
def test_an_agent_that_is_root_hears_its_job_as_any_user_and_nobody_else(muster: Muster):
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    reporter = [*as_nobody, "/usr/bin/python3", "-I", "-c", REPORTER]
    shell = f'"$@" $MUSTER_AGENT own; echo $MUSTER_AGENT; {until_exists("go")}'
    job = muster.submit(command=["sh", "-c", shell, "-", *reporter])
    muster.wait_for_log(job, "@muster")
    subprocess.run([*reporter, muster("logs", job, "--rank", 0).out.strip(), "foreign"], check=True)
    (muster.folder / "go").touch()
    muster("wait", job)
    assert json.dumps(muster.status(job)["metrics"]) == '{"own": 1}'
