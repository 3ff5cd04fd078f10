"""To whom a client gives its token and the values of `passEnv`, over plain HTTP."""

import os
from collections.abc import Iterator
from contextlib import ExitStack

import pytest
from harness import Muster, Started
from harness.network import address_of, connected_hosts

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="other users and hosts need root")

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# Prints what one client sends. With a third argument, the kernel holds it back until there is data.
LISTENER = """
import socket, sys
family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
server = socket.create_server((sys.argv[1], 0), family=family, dualstack_ipv6=sys.argv[1] == "::")
if sys.argv[2:]:
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 60)
print("port", server.getsockname()[1], flush=True)
print("got", server.accept()[0].recv(65536), flush=True)
"""


@pytest.fixture
def hosts(muster: Muster) -> Iterator[list[Muster]]:
    with ExitStack() as cleanup:
        users = [muster.with_env(MUSTER_TOKEN="sesame", KEY="swordfish") for _ in "12"]
        for user, host in zip(users, connected_hosts(2, cleanup), strict=True):
            user.prefix = host.prefix
        yield users


def listen(user: Muster, *arguments: str, prefix: list[str] = NOBODY) -> tuple[Started, str]:
    listener = user.start_program([*prefix, "/usr/bin/python3", "-Ic", LISTENER, *arguments])
    return listener, listener.wait_for_text(r"port (\d+)\n")[1]


@pytest.mark.parametrize(
    ("listens", "host"),
    [
        (["127.0.0.1"], "127.0.0.1"),
        (["127.0.0.1", "late"], "127.0.0.1"),
        (["0.0.0.0", "late"], address_of(0)),
        (["::", "late"], "127.0.0.2"),
        (["::1"], "[::1]"),
    ],
)
def test_another_users_port_gets_nothing(hosts: list[Muster], listens: list[str], host: str):
    user = hosts[0].with_env(MUSTER_ALLOW_PLAIN_HTTP=1)
    listener, port = listen(user, *listens)
    file = user.job_file(shell="true", passEnv=["KEY"])
    refusal = user("submit", file, "--server", f"http://{host}:{port}", code=2).err
    assert "belongs to the user nobody" in refusal
    assert listener.finish().out.endswith("got b''\n")


@pytest.mark.parametrize("listens", [["127.0.0.1"], ["::", "late"]])
def test_ones_own_tunnel_and_a_named_users_port_get_it(hosts: list[Muster], listens: list[str]):
    for user, prefix in [(hosts[0], []), (hosts[0].with_env(MUSTER_SERVER_USER="nobody"), NOBODY)]:
        listener, port = listen(user, *listens, prefix=prefix)
        user("status", "--server", f"http://127.0.0.1:{port}", code=1)
        assert "Bearer sesame" in listener.finish().out


@pytest.mark.parametrize("allowed", [False, True])
def test_another_host_gets_it_only_when_that_is_asked_for(hosts: list[Muster], allowed: bool):
    listener, port = listen(hosts[1], "0.0.0.0")
    user = hosts[0].with_env(MUSTER_ALLOW_PLAIN_HTTP=1 if allowed else None)
    result = user("status", "--server", f"http://{address_of(1)}:{port}", code=1 if allowed else 2)
    assert ("is another machine" in result.err) != allowed
    assert ("sesame" in listener.finish().out) == allowed
