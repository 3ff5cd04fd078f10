"""The REST API of `muster serve`."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import jsonschema
import pytest
import yaml
from harness import Document, Muster, Response, Server, wait_until
from harness.scripts import until_exists

TRUE = Muster.document(command=["true"])
OWNER_ROUTES = [
    ("POST", "/v1/jobs"),
    ("GET", "/v1/jobs"),
    ("GET", "/v1/jobs/{id}"),
    ("GET", "/v1/jobs/{id}/logs"),
    ("GET", "/v1/jobs/{id}/events"),
    ("POST", "/v1/jobs/{id}/cancel"),
    ("POST", "/v1/jobs/{id}/rerun"),
    ("DELETE", "/v1/jobs/{id}"),
]


def problem(response: Response, status: int) -> Document:
    assert response.status == status, response.text
    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()


def listed(server: Server, query: str = "") -> list[str]:
    return [job["status"]["id"] for job in server.get(f"/v1/jobs?{query}").json()["items"]]


def token_of(muster: Muster, job: str) -> str:
    return (muster.home / "jobs" / job / "token").read_text().strip()


def report_of(muster: Muster, job: str) -> Document:
    return json.loads((muster.home / "jobs" / job / "launches/1/status.json").read_text())


def test_only_the_owners_token_opens_the_job_routes(muster: Muster, server: Server):
    job = server.submit(command=["sleep", "600"])
    for token in ("", "wrong", server.token[:-1], token_of(muster, job)):
        for method, path in OWNER_ROUTES:
            body = TRUE if method == "POST" else None
            response = server.request(method, path.format(id=job), body, token=token)
            problem(response, 401)
            assert response.headers["WWW-Authenticate"] == "Bearer"
    assert listed(server) == [job]
    muster.wait_for_phase(job, "Running")
    muster("cancel", job)


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/metrics", "/openapi.json"])
def test_service_routes_need_no_token(server: Server, path: str):
    assert server.request("GET", path, token="").status == 200


@pytest.mark.parametrize(("form", "write"), [("json", json.dumps), ("yaml", yaml.safe_dump)])
def test_a_job_is_posted_as_json_or_yaml(muster: Muster, server: Server, form: str, write):
    body = write(Muster.document(shell="echo $GREETING; pwd", env={"GREETING": "héllo 🙂"}))
    response = server.request("POST", "/v1/jobs", body, {"Content-Type": f"application/{form}"})
    assert response.status == 201
    muster("wait", response.json()["status"]["id"])
    location = response.headers["Location"]
    assert server.get(location).json()["status"]["phase"] == "Succeeded"
    assert server.get(f"{location}/logs?rank=0").text == f"héllo 🙂\n{muster.folder}\n"


def test_every_error_of_a_body_comes_with_its_position(server: Server):
    head = "apiVersion: muster.dev/v1\nkind: TrainingJob\nmetadata: {name: a}\n"
    body = head + "spec:\n  command: [a]\n  rankPerNode: 2\n  nodes: many\n"
    errors = problem(server.request("POST", "/v1/jobs", body), 422)["errors"]
    assert [(error["line"], error["column"]) for error in errors] == [(6, 3), (7, 10)]
    assert "ranksPerNode" in errors[0]["fix"]
    assert listed(server) == []


@pytest.mark.parametrize("body", ["", "{", "[]", "\0", "a: " + "x" * (2 << 20)], ids=len)
def test_a_body_that_is_no_job_is_refused(server: Server, body: str):
    problem(server.request("POST", "/v1/jobs", body), 422)


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/v1/jobs/absent", 404),
        ("GET", "/v1/jobs/absent/logs", 404),
        ("GET", "/v1/jobs/..%2F..%2Ftoken", 404),
        ("DELETE", "/v1/jobs/..", 404),
        ("GET", "/v2/jobs", 404),
        ("PATCH", "/v1/jobs", 405),
        ("GET", "/v1/jobs?phase=Sleeping", 400),
        ("GET", "/v1/jobs?phaze=Running", 400),
        ("GET", "/v1/jobs?limit=0", 400),
        ("GET", "/v1/jobs?continue=nonsense", 400),
        ("GET", "/v1/sweeps?continue=nonsense", 400),
        ("GET", "/v1/jobs?label=team", 400),
    ],
)
def test_a_bad_request_gets_a_problem_document(server: Server, method: str, path: str, status: int):
    assert problem(server.request(method, path), status)["detail"]


def test_an_idempotency_key_starts_one_job_even_across_a_restart(muster: Muster, server: Server):
    def post(document: Document = TRUE) -> Response:
        return server.request("POST", "/v1/jobs", document, {"Idempotency-Key": "one"})

    with ThreadPoolExecutor(6) as pool:
        [job] = set(pool.map(lambda _: post().json()["status"]["id"], range(6)))
    muster("wait", job)
    server.kill()
    for path in muster.home.glob("index.sqlite*"):
        path.unlink()
    server.start()
    assert post().json()["status"]["id"] == job
    assert job in problem(post(Muster.document(command=["false"])), 422)["detail"]
    assert listed(server) == [job]


def test_filters_and_pages(muster: Muster, server: Server):
    a = server.submit(name="a", command=["true"], labels={"team": "x", "run": "1"})
    muster("wait", a)
    b = server.submit(name="b", command=["false"], labels={"team": "x"})
    muster("wait", b, code=1)
    from_cli = muster.run(name="a", command=["true"]).id
    assert listed(server) == listed(server, "backend=local") == [from_cli, b, a]
    assert listed(server, "name=a") == [from_cli, a]
    assert listed(server, "phase=Failed") == [b]
    assert listed(server, "label=team=x") == [b, a]
    assert listed(server, "label=team=x,run=1&phase=Succeeded") == [a]

    first = server.get("/v1/jobs?limit=2").json()
    muster.run(command=["true"])  # A new job does not shift the pages.
    last = server.get(f"/v1/jobs?limit=2&continue={first['continue']}").json()
    assert [job["status"]["id"] for job in first["items"] + last["items"]] == [from_cli, b, a]
    assert "continue" not in last


def test_logs_and_events_follow_until_the_job_ends(muster: Muster, server: Server):
    job = server.submit(shell=f"echo first; {until_exists('go')}; echo second")
    with ExitStack() as stack:
        # More than the server has threads.
        streams = [
            stack.enter_context(server.open("GET", f"/v1/jobs/{job}/{what}?follow=true"))
            for what in ["events"] + ["logs"] * 20
        ]
        events, *followers = streams
        assert json.loads(events.readline())["reason"] == "Submitted"
        assert {logs.readline() for logs in followers} == {b"[rank 0] first\n"}
        assert server.get(f"/v1/jobs/{job}/logs").text == "[rank 0] first\n"
        muster.write("go", "")
        assert {logs.read() for logs in followers} == {b"[rank 0] second\n"}
        reasons = [json.loads(line)["reason"] for line in events]
    assert reasons == ["Starting", "Running", "Succeeded"]


def test_checkpoints_are_deleted_only_when_that_is_asked_for(muster: Muster, server: Server):
    job = server.submit(shell='touch "$MUSTER_CHECKPOINT_DIR/model"')
    muster("wait", job)
    assert "has checkpoints" in server.request("DELETE", f"/v1/jobs/{job}").json()["detail"]
    assert (muster.home / "jobs" / job / "checkpoints/model").exists()
    assert server.request("DELETE", f"/v1/jobs/{job}?checkpoints=true").status == 204


def test_cancel_and_then_delete(muster: Muster, server: Server):
    job = server.submit(command=["sleep", "600"])
    path = f"/v1/jobs/{job}"
    problem(server.request("DELETE", path), 409)
    assert server.request("POST", f"{path}/cancel").status == 202
    muster("wait", job, code=130)
    assert listed(server, "phase=Cancelled") == [job]
    problem(server.request("DELETE", "/v1/jobs/job"), 404)  # A name is not enough to delete by.
    assert server.request("DELETE", path).status == 204
    problem(server.request("GET", path), 404)
    assert listed(server) == []
    assert list(muster.home.glob("jobs/*")) == []


def test_status_is_written_with_the_jobs_own_token_and_in_order(muster: Muster, server: Server):
    job, other = (server.submit(command=["sleep", "600"]) for _ in range(2))
    muster.wait_for_phase(job, "Running")
    report = report_of(muster, job)
    report["status"]["step"] = 77

    def put(token: str, sequence: int) -> Response:
        body = report | {"sequence": sequence}
        return server.request("PUT", f"/v1/jobs/{job}/status", body, token=token)

    problem(put("", 1000), 401)
    problem(put(token_of(muster, other), 1000), 401)
    problem(put(server.token, 1000), 403)
    assert put(token_of(muster, job), 1000).status == 204
    assert server.get(f"/v1/jobs/{job}").json()["status"]["step"] == 77
    problem(put(token_of(muster, job), 999), 409)
    for each in (job, other):
        muster("cancel", each)
        assert muster.status(each)["phase"] == "Cancelled"


def test_the_leader_reports_over_rest_and_catches_up(muster: Muster, server: Server):
    job = server.submit(shell=until_exists("go$RANK"), ranksPerNode=2)
    received = muster.home / "jobs" / job / "received.json"

    def wait_for_report(phases: list[str]) -> None:
        def reported() -> list[str]:
            return [rank["phase"] for rank in json.loads(received.read_text())["status"]["ranks"]]

        wait_until(lambda: received.exists() and reported() == phases, f"a report of {phases}")

    wait_for_report(["Running", "Running"])
    server.kill()
    muster.write("go0", "")
    muster.wait_for_status(job, lambda status: status["ranks"][0]["phase"] == "Succeeded")
    server.start()
    wait_for_report(["Succeeded", "Running"])
    muster.write("go1", "")
    wait_for_report(["Succeeded", "Succeeded"])


@pytest.mark.parametrize("end", [Server.stop, Server.kill])
def test_a_job_outlives_the_server_and_is_found_again(muster: Muster, server: Server, end):
    job = server.submit(shell=f"echo ready; {until_exists('go')}")
    assert listed(server) == [job]
    with server.open("GET", f"/v1/jobs/{job}/logs?follow=true") as logs:
        logs.readline()
        end(server)
    muster.write("go", "")
    muster("wait", job)
    server.start()
    assert listed(server, "phase=Succeeded") == [job]


def test_a_client_sits_out_a_restart_of_the_server(muster: Muster, server: Server):
    script = f"echo before; {until_exists('back')}; until [ -e go ]; do echo after; sleep 0.1; done"
    run = server.client().start("run", muster.job_file(shell=script))
    run.wait_for_text("before")
    server.kill()
    run.wait_for_text("lost the server")
    server.start()
    muster.write("back", "")
    run.wait_for_text("after")
    muster.write("go", "")
    assert run.finish().lines_of(0).count("before") == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b"not a database" * 1000),
        lambda path: path.write_bytes(path.read_bytes()[:4096] + b"\xff" * 40960),
    ],
    ids=["deleted", "overwritten", "bad-pages"],
)
def test_the_index_is_rebuilt(muster: Muster, server: Server, damage):
    jobs = [muster.run(command=["true"]).id for _ in range(2)][::-1]
    assert listed(server) == jobs
    server.stop()
    damage(muster.home / "index.sqlite")
    server.start()
    assert listed(server) == jobs


def test_a_damaged_or_removed_job_hides_no_other(muster: Muster, server: Server):
    good, removed = (muster.run(command=["true"]).id for _ in range(2))
    assert listed(server) == [removed, good]
    shutil.rmtree(muster.home / "jobs" / removed)
    damaged = muster.run(command=["true"]).id
    (muster.home / "jobs" / damaged / "job.json").write_text("{")
    assert listed(server) == muster.job_ids() == [good]
    assert "job.json" in problem(server.request("GET", f"/v1/jobs/{damaged}"), 500)["detail"]


def test_metrics_count_jobs_and_requests(muster: Muster, server: Server):
    muster.run(command=["false"], code=1)
    server.request("GET", "/v1/jobs", token="")
    samples = dict(re.findall(r"^(muster\S+) (\d+)$", server.get("/metrics").text, re.MULTILINE))
    assert samples['muster_jobs{phase="Failed"}'] == "1"
    assert samples['muster_jobs{phase="Running"}'] == "0"
    assert samples["muster_http_requests_total"] == samples["muster_http_errors_total"] == "1"


def test_the_openapi_document_is_valid_and_true(muster: Muster, server: Server):
    import openapi_spec_validator  # Slow, and every worker would pay for it.

    api = server.get("/openapi.json").json()
    openapi_spec_validator.validate(api)

    def check(instance: Document, content: Document) -> None:
        schema = content["schema"] | {"components": api["components"]}
        jsonschema.Draft202012Validator(schema).validate(instance)

    def call(method: str, route: str, job: str = "", body: Document | None = None) -> None:
        response = server.request(method, route.format(id=job), body)
        answers = api["paths"][route][method.lower()]["responses"]
        described = answers[str(response.status) if response.status < 400 else "default"]
        if not response.text:
            assert "content" not in described
            return
        kind = response.headers.get_content_type()
        for line in response.text.splitlines():
            check(line if kind == "text/plain" else json.loads(line), described["content"][kind])

    job = server.submit(shell="echo a; false", params={"a": 1}, failurePolicy={"maxRestarts": 1})
    muster("wait", job, code=1)
    put = api["paths"]["/v1/jobs/{id}/status"]["put"]
    check(report_of(muster, job), put["requestBody"]["content"]["application/json"])
    for method, route in OWNER_ROUTES:
        call(method, route, job, TRUE if route == "/v1/jobs" and method == "POST" else None)
    call("GET", "/v1/jobs/{id}", "absent")
    call("POST", "/v1/jobs", body=Muster.document(nodes=0))
    with pytest.raises(jsonschema.ValidationError):
        check({"status": {"phase": 3}}, put["requestBody"]["content"]["application/json"])


def test_a_second_server_is_refused(muster: Muster, server: Server):
    assert "another `muster serve`" in muster("serve", "--listen", "127.0.0.1:0", code=2).err
    elsewhere = muster.with_env(MUSTER_HOME=Path(muster.folder, "other"))
    assert "in use" in elsewhere("serve", "--listen", f"127.0.0.1:{server.port}", code=None).err
