"""Logs that a kubelet no longer has."""

import json
import signal
from pathlib import Path

import pytest
from harness import Muster, wait_until
from harness.kubernetes import LocalCluster
from harness.kubernetes_namespace import UNTIL_RELEASED, UNTIL_SECOND_ATTEMPT, Namespace
from harness.kubernetes_storage import Storage

BACKEND = ("--backend", "kubernetes")
# Passes connections on to the API server. At SIGUSR1 it drops all that it has.
RELAY = """
import asyncio, signal, sys

async def pour(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
        await writer.drain()
    writer.close()

async def relay(reader, writer):
    far_reader, far_writer = await asyncio.open_connection(*sys.argv[1].split(":"))
    peers.append(writer)
    await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer), return_exceptions=True)

def drop():
    while peers:
        peers.pop().transport.abort()
    print("dropped", flush=True)

async def main():
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, drop)
    server = await asyncio.start_server(relay, sys.argv[1].split(":")[0])
    print("port", server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()

peers = []
asyncio.run(main())
"""


def test_a_killed_pods_log_is_found_on_its_claim_or_said_to_be_lost(
    muster: Muster, namespace: Namespace, storage: Storage, local_cluster: LocalCluster
):
    storage.offer("ReadWriteOnce")
    script = f'echo "attempt $MUSTER_ATTEMPT"; {UNTIL_SECOND_ATTEMPT}'
    namespace.apply_shell_job("claimed", script)
    namespace.apply_shell_job("bare", script, kubernetes={"storage": {"ephemeral": True}})
    for job in ("claimed", "bare"):
        namespace.wait_for_log(job, "attempt 1")
        (pod,) = namespace.pods_of(job)
        local_cluster.signal_container(pod, "SIGKILL")
    for job in ("claimed", "bare"):
        namespace.wait_for_condition(job, "Complete")
    wait_until(lambda: not namespace.pods("muster.dev/launch=1"), "the killed pods to go")

    second = ["[muster] launch 2", "[rank 0] attempt 2"]
    claimed = muster("logs", "claimed", *BACKEND).out.splitlines()
    assert claimed[0] == "[rank 0] attempt 1"
    assert "was killed" in claimed[1]
    assert claimed[2:4] == second
    bare = muster("logs", "bare", *BACKEND).out.splitlines()
    assert bare[0].endswith("its pod is gone, and no copy was kept.")
    assert bare[1:3] == second
    assert muster("logs", "bare", "--tail", 9, *BACKEND).out.splitlines()[:2] == second


@pytest.mark.slow
def test_a_follower_outlasts_a_dropped_connection_and_a_rotated_file(
    muster: Muster, namespace: Namespace, local_cluster: LocalCluster
):
    config = json.loads(Path(muster.env["KUBECONFIG"]).read_text())
    server = config["clusters"][0]["cluster"]["server"].removeprefix("https://")
    relay = muster.start_program(["python", "-c", RELAY, server])
    port = relay.wait_for_text(r"port (\d+)\n")[1]
    config["clusters"][0]["cluster"]["server"] = f"https://{server.split(':')[0]}:{port}"
    remote = muster.with_env(KUBECONFIG=muster.write("relayed", json.dumps(config), 0o600))

    # A kubelet rotates a file of 10 MiB.
    wide = "x" * 1000
    step = f"{UNTIL_RELEASED}; rm /tmp/released"
    script = f"seq 3; {step}; seq 4 11000 | sed 's/$/{wide}/'; {step}; seq 11001 11003"
    job = namespace.apply_shell_job("job", script)
    following = remote.start("logs", "-f", "--rank", 0, job, *BACKEND)
    following.wait_for_text("3\n")
    relay.process.send_signal(signal.SIGUSR1)
    relay.wait_for_text("dropped")
    namespace.release(job)
    following.wait_for_text("11000x")
    files = local_cluster.folder / "logs"
    wait_until(lambda: list(files.glob(f"*/pods/{namespace.name}_*/worker/0.log.*")), "a rotation")
    assert "may be missing" in muster("logs", job, *BACKEND).out
    namespace.release(job)
    assert following.finish().out.replace(wide, "").split() == [str(n) for n in range(1, 11004)]
    relay.process.kill()

    namespace.wait_until_pods_stop(job)
    namespace.kubectl("delete", "pods", "--all")
    note, *kept = muster("logs", "--rank", 0, job, *BACKEND).out.replace(wide, "").splitlines()
    first = int(kept[0])
    assert note.startswith(f"[muster] {first - 1} earlier lines")
    assert kept == [str(n) for n in range(first, 11004)]
