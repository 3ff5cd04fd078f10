"""The muster command, from a kubeconfig."""

import base64
import json
from pathlib import Path

from harness import Muster, Result
from harness.kubernetes_namespace import UNTIL_RELEASED, UNTIL_SECOND_ATTEMPT, Namespace
from harness.muster import Word

BACKEND = ("--backend", "kubernetes")


def ask(muster: Muster, *arguments: Word, code: int | None = 0) -> Result:
    return muster(*arguments, *BACKEND, code=code)


def with_kubeconfig(muster: Muster, user: dict | None = None, **cluster: str) -> Muster:
    config = json.loads(Path(muster.env["KUBECONFIG"]).read_text())
    config["clusters"][0]["cluster"] |= cluster
    if user is not None:
        config["users"][0]["user"] = user
    return muster.with_env(KUBECONFIG=muster.write("other-kubeconfig", json.dumps(config), 0o600))


def test_two_submissions_of_one_name_with_logs_and_cancel(muster: Muster, namespace: Namespace):
    script = f'echo "hello $RANK"; {UNTIL_RELEASED}; echo "bye $RANK"'
    first = ask(muster, "submit", muster.job_file(**namespace.shell_spec(script, nodes=2))).out
    following = muster.start("logs", "-f", first.strip(), *BACKEND)
    second = ask(muster, "submit", muster.job_file(**namespace.shell_spec(script))).out
    first, second = first.strip(), second.strip()
    assert first != second
    assert json.loads(ask(muster, "status", "job", "-o", "json").out)["status"]["id"] == second
    listing = ask(muster, "status").out
    assert first in listing
    assert second in listing

    for rank in (0, 1):
        following.wait_for_text(f"hello {rank}")
    namespace.release("job")
    assert following.finish().lines_of(1) == ["hello 1", "bye 1"]
    assert ask(muster, "logs", first, "--rank", 1).out == "hello 1\nbye 1\n"

    muster.start("logs", "-f", second, *BACKEND).wait_for_text("hello 0")
    ask(muster, "cancel", second)
    ask(muster, "wait", second, code=None)
    status = json.loads(ask(muster, "status", second, "-o", "json").out)["status"]
    assert (status["phase"], status["disruptions"]) == ("Cancelled", 0)
    assert "hello 0" in ask(muster, "logs", second).out


def test_followed_logs_go_on_into_the_next_launch(muster: Muster, namespace: Namespace):
    script = f'echo "attempt $MUSTER_ATTEMPT"; {UNTIL_SECOND_ATTEMPT}'
    running = muster.start("run", muster.job_file(**namespace.shell_spec(script)), *BACKEND)
    running.wait_for_text("attempt 1")
    namespace.wait_for_ranks("job", 1)
    namespace.kubectl("delete", "pods", "--all", "--wait=false")
    assert running.finish().lines_of(0) == ["attempt 1", "attempt 2"]


def test_an_exec_plugin_and_its_users_rights(muster: Muster, namespace: Namespace):
    namespace.apply_shell_job("parked", "true", suspend=True)
    token = namespace.token_for("reader", "view")
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}}
    muster.write("login", '#!/bin/sh\nprintf %s "$ANSWER"\n', 0o755)
    variables = [{"name": "ANSWER", "value": json.dumps(answer)}]
    plugin = {"apiVersion": version, "command": "./login", "env": variables}
    reader = with_kubeconfig(muster, {"exec": plugin})
    assert "parked" in ask(reader, "status").out
    refused = ask(reader, "cancel", "parked", code=None)
    assert refused.code != 0
    assert "forbidden" in refused.err

    muster.write("login", "#!/bin/sh\necho session expired >&2; exit 1\n", 0o755)
    assert "session expired" in ask(reader, "status", code=None).err


def test_a_server_of_another_authority_is_refused(muster: Muster):
    request = ["req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=ca", "-keyout", "key"]
    authority = base64.b64encode(muster.execute(["openssl", *request]).out.encode()).decode()
    stranger = with_kubeconfig(muster, **{"certificate-authority-data": authority})
    refused = ask(stranger, "status", code=None)
    assert refused.code != 0
    assert "certificate" in refused.err
