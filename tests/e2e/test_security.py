"""What docs/security.md promises of `muster serve` and of a home."""

import json
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from harness import PATIENCE, Muster, Server, wait_until
from harness.certificates import Authority
from harness.scripts import until_exists

TRUE = Muster.document(command=["true"])


def connect(server: Server, sent: bytes = b"") -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
    connection.sendall(sent)
    return connection


def megabytes(server: Server) -> float:
    return psutil.Process(server.command.process.pid).memory_info().rss / 1e6


@pytest.fixture
def authority(muster: Muster) -> Authority:
    return Authority(muster.folder / "authority")


@pytest.fixture
def tls_server(muster: Muster, authority: Authority) -> Iterator[Server]:
    certificate, key = authority.issue()
    running = Server(muster, "--tls-cert", certificate, "--tls-key", key)
    yield running
    running.stop()


def test_a_job_runs_over_tls_and_its_leader_reports(muster: Muster, tls_server, authority):
    client = tls_server.client().with_env(MUSTER_SERVER_CA=authority.certificate)
    assert tls_server.url.startswith("https://")
    result = client.run(shell="seq 100000", env={"PADDING": "x" * 100_000})
    assert result.lines_of(0) == [str(n) for n in range(1, 100_001)]
    received = muster.home / "jobs" / result.id / "received.json"
    wait_until(lambda: received.exists() and "Succeeded" in received.read_text(), "the last report")
    curl = ["curl", "--silent", "--fail", "--noproxy", "*", "--cacert", authority.certificate]
    assert muster.execute([*curl, f"{tls_server.url}/healthz"]).out == "ok\n"


def test_with_tls_no_token_is_taken_in_the_clear(tls_server: Server):
    refusal = tls_server.request("POST", "/v1/jobs", TRUE)
    assert refusal.status == 403 and "https://" in refusal.json()["fix"]
    assert tls_server.request("GET", "/v1/jobs", token="").status == 401
    assert tls_server.request("GET", "/readyz", token="").status == 200


def test_the_client_checks_the_authority_and_the_name(muster: Muster, tls_server, authority):
    client, other = tls_server.client(), Authority(muster.folder / "other")
    for distrustful in (client, client.with_env(MUSTER_SERVER_CA=other.certificate)):
        error = distrustful("submit", "--", "true", code=2).err
        assert "not trusted" in error and "MUSTER_SERVER_CA" in error
    assert "does not exist" in client.with_env(MUSTER_SERVER_CA="absent")("status", code=2).err
    client = client.with_env(MUSTER_SERVER_CA=authority.certificate)
    by_name = client.with_env(MUSTER_SERVER=f"https://localhost:{tls_server.port}")
    assert "hostname mismatch" in by_name("status", code=2).err

    authority.issue("DNS:localhost")  # A running server takes it up.
    by_name("status")
    assert "IP address mismatch" in client("status", code=2).err
    (authority.folder / "tls.key").write_text("half written")
    by_name("status")
    assert muster.job_ids() == []


def test_https_to_a_plain_server_says_so(server: Server):
    client = server.client().with_env(MUSTER_SERVER=server.url.replace("http", "https"))
    assert "speaks TLS" in client("submit", "--", "true", code=1).err


def test_a_follower_that_leaves_over_tls_frees_its_place(muster: Muster, authority: Authority):
    certificate, key = authority.issue()
    server = Server(muster, "--tls-cert", certificate, "--tls-key", key, "--max-connections", 2)
    job = muster.submit(shell=until_exists("go"))
    context = ssl.create_default_context(cafile=authority.certificate)
    head = (
        f"GET /v1/jobs/{job}/logs?follow HTTP/1.1\r\nAuthorization: Bearer {server.token}\r\n\r\n"
    )

    def follows() -> bool:
        with context.wrap_socket(connect(server), server_hostname="127.0.0.1") as connection:
            connection.sendall(head.encode())
            return connection.recv(4096).startswith(b"HTTP/1.1 200")

    for _ in range(3):
        wait_until(follows, "room for a follower")
    muster("cancel", job)
    server.stop()


def test_bad_tls_options_are_explained(muster: Muster, authority: Authority):
    certificate, key = authority.issue()
    for options, words in [
        (["--tls-cert", certificate], "add --tls-key"),
        (["--tls-cert", "absent", "--tls-key", key], "absent does not exist"),
        (["--tls-cert", key, "--tls-key", key], "no certificate"),
        (["--tls-cert", certificate, "--tls-key", certificate], "no key"),
        (["--tls-cert", certificate, "--tls-key", authority.folder / "ca.key"], "not the cert"),
    ]:
        assert words in muster("serve", "--listen", "127.0.0.1:0", *options, code=2).err


@pytest.mark.parametrize("host", ["0.0.0.0", "*", "[::]", "192.0.2.1"])
def test_plain_http_beyond_loopback_must_be_asked_for(muster: Muster, host: str):
    error = muster("serve", "--listen", f"{host}:0", code=2).err
    assert "--tls-cert" in error and "--allow-plain-http" in error


def test_the_read_only_token_only_reads(muster: Muster, server: Server):
    token = (muster.home / "read-token").read_text().strip()
    job = server.submit(shell="echo up; sleep 600")
    reader = server.client().with_env(MUSTER_TOKEN=token)
    reader.wait_for_log(job, "up")
    assert reader.job_ids() == [job]
    assert server.request("GET", f"/v1/jobs/{job}/events", token=token).status == 200
    for method, path in [
        ("POST", ""),
        ("POST", f"/{job}/cancel"),
        ("POST", f"/{job}/rerun"),
        ("DELETE", f"/{job}"),
        ("PUT", f"/{job}/status"),
    ]:
        assert server.request(method, f"/v1/jobs{path}", TRUE, token=token).status == 403
    assert "may only read" in reader("cancel", job, code=2).err
    assert muster.job_ids() == [job]
    assert not (muster.home / "jobs" / job / "cancel.json").exists()
    muster("cancel", job)


def test_a_large_body_is_read_only_from_those_who_may_write(muster: Muster, server: Server):
    job = muster.run(command=["true"]).id
    jobs_own = (muster.home / "jobs" / job / "token").read_text().strip()
    for token, target, answer in [
        ("", "POST /v1/jobs", b"401"),
        ((muster.home / "read-token").read_text().strip(), "POST /v1/jobs", b"401"),
        (jobs_own, "PUT /v1/jobs/other/status", b"401"),
        (jobs_own, f"PUT /v1/jobs/{job}/status", b"100"),
        (server.token, "POST /v1/jobs", b"100"),
    ]:
        fields = f"Authorization: Bearer {token}\r\nContent-Length: 9000000\r\nExpect: 100-continue"
        with connect(server, f"{target} HTTP/1.1\r\n{fields}\r\n\r\n".encode()) as connection:
            assert connection.recv(4096).split()[1] == answer


@pytest.mark.parametrize("opening", ["[", '{"a":', "- "])
def test_deep_nesting_is_refused(muster: Muster, server: Server, opening: str):
    job = muster.run(command=["true"]).id
    token = (muster.home / "jobs" / job / "token").read_text().strip()
    refusal = server.request("POST", "/v1/jobs", opening * 100_000)
    assert refusal.status == 422 and "nest" in refusal.text
    assert (
        server.request("PUT", f"/v1/jobs/{job}/status", opening * 100_000, token=token).status
        == 400
    )


def test_unfinished_requests_cost_little_and_shut_nobody_out(server: Server):
    before = megabytes(server)
    unfinished = b"POST /v1/jobs HTTP/1.1\r\nContent-Length: 250000\r\n\r\n" + bytes(240_000)
    with ExitStack() as stack:
        connections = [stack.enter_context(connect(server, unfinished)) for _ in range(600)]
        assert connections[0].recv(4096).split()[1] in (b"503", b"408")
        assert server.get("/v1/jobs").json() == {"items": []}
        assert megabytes(server) - before < 60


def test_followers_that_do_not_read_cost_little(muster: Muster, server: Server):
    job = muster.submit(shell=f"yes {'x' * 99} | head -c 30000000; {until_exists('go')}")
    path = f"/v1/jobs/{job}/logs?follow=true&rank=0"
    before = megabytes(server)
    with ExitStack() as stack:
        eager, *idle = (stack.enter_context(server.open("GET", path)) for _ in range(21))
        muster.write("go", "")
        whole = len(eager.read())
        assert whole == 30_000_000
        assert megabytes(server) - before < 50
        assert len(idle[0].read()) == whole


def test_no_id_reaches_outside_the_jobs(muster: Muster, server: Server):
    job = muster.run(shell="echo private").id
    outside = muster.home / "outside"
    (muster.home / "jobs" / job).rename(outside)
    before = sorted(outside.rglob("*"))
    for name in ["../outside", str(outside), "x/../../outside", "..", ".", "../outside\0"]:
        encoded = "".join(f"%{byte:02X}" for byte in name.encode())
        for method, rest in [("GET", ""), ("GET", "/logs"), ("GET", "/events"), ("DELETE", "")]:
            assert server.request(method, f"/v1/jobs/{encoded}{rest}").status == 404
        assert server.request("POST", f"/v1/jobs/{encoded}/cancel").status == 404
        token = (outside / "token").read_text().strip()
        assert server.request("PUT", f"/v1/jobs/{encoded}/status", {}, token=token).status == 401
        for command in ("status", "logs", "cancel") * ("\0" not in name):
            assert "there is no job" in muster(command, name, code=2).err
    assert sorted(outside.rglob("*")) == before


def test_secrets_reach_the_ranks_and_no_reader(muster: Muster, server: Server):
    secrets = ["hunter2-in-env", "hunter2-in-params", "hunter2-in-url"]
    file = muster.job_file(
        shell='echo "$HF_TOKEN" "${params.apiKey}" "$DB" | tee seen; exit 3',
        env={"HF_TOKEN": secrets[0], "DB": f"postgres://me:{secrets[2]}@db/x", "MAX_TOKENS": "77"},
        params={"apiKey": secrets[1]},
    )
    job = muster("run", file, "--status-file", "final.json", code=1).id
    seen = (muster.folder / "seen").read_text()
    assert all(secret in seen for secret in secrets)
    shown = [(muster.folder / "final.json").read_text()]
    shown += [server.get(path).text for path in ("/v1/jobs", f"/v1/jobs/{job}")]
    shown += [server.request("POST", "/v1/jobs", file.read_text()).text]
    shown += [server.request("POST", f"/v1/jobs/{job}/cancel").text]
    for client in (muster, server.client()):
        shown += [client("status", *job_or_all, "-o", "yaml").out for job_or_all in ([job], [])]
        shown += [client("why", job).out]
    for text in shown:
        assert "***" in text and "hunter2" not in text
    assert json.loads(shown[0])["spec"]["env"] == {
        "HF_TOKEN": "***",
        "DB": "postgres://me:***@db/x",
        "MAX_TOKENS": "77",
    }
    assert "in place of a secret" in muster("submit", "final.json", code=2).err
    muster("wait", "job", code=1)


def test_state_is_private_whatever_the_umask(muster: Muster):
    before = os.umask(0)
    try:
        server = Server(muster)
        server.client().run(command=["true"])
        server.get("/v1/jobs")
    finally:
        os.umask(before)
    paths = [muster.home, *muster.home.rglob("*")]
    assert muster.home / "read-token" in paths
    assert [path for path in paths if path.exists() and path.stat().st_mode & 0o077] == []
    server.stop()


def test_what_has_been_opened_is_closed_again(muster: Muster, server: Server):
    muster.run(command=["true"])
    server.stop()
    opened = [muster.home / name for name in ("jobs", "token", "read-token")]
    for path in opened:
        path.chmod(0o755)
    server.start()
    assert [path.stat().st_mode & 0o077 for path in opened] == [0, 0, 0]
    assert "was open to other users" in server.command.so_far().err


def refusals(muster: Muster) -> list[str]:
    commands = [["submit", "--", "true"], ["status"], ["serve", "--listen", "127.0.0.1:0"]]
    return [muster(*command, code=2).err for command in commands]


def test_a_home_that_others_can_write_is_refused(muster: Muster):
    muster.home.mkdir()
    muster.home.chmod(0o777)
    assert all("chmod go-w" in error for error in refusals(muster))
    assert list(muster.home.iterdir()) == []
    muster.home.chmod(0o755)
    muster.run(command=["true"])


@pytest.mark.skipif(os.geteuid() != 0, reason="giving a file away needs root")
@pytest.mark.parametrize("name", [".", "jobs"])
def test_a_home_of_another_user_is_refused(muster: Muster, name: str):
    Path(muster.home, "jobs").mkdir(parents=True)
    os.chown(muster.home / name, 12345, -1)
    assert all("belongs to user 12345" in error for error in refusals(muster))
