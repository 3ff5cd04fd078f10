"""Hosts that share everything but their network. Making them needs root."""

import subprocess
from contextlib import ExitStack

# For libraries that listen on every address, or look for a cloud's services: loopback alone.
OFFLINE = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


class Namespace:
    """A network namespace. It has no name, and ends with this process at the latest."""

    def __init__(self, cleanup: ExitStack) -> None:
        command = ["unshare", "--net", "sh", "-c", "echo made && exec cat"]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        cleanup.enter_context(holder)
        # Until then, entering its namespace would mean the machine's own.
        assert holder.stdout.readline() == b"made\n", "unshare could not make a network namespace"
        self.pid = holder.pid
        self.prefix = ["nsenter", "--target", str(holder.pid), "--net"]

    def ip(self, *commands: str) -> None:
        script = "\n".join(commands) + "\n"
        subprocess.run([*self.prefix, "ip", "-batch", "-"], input=script, text=True, check=True)


def address_of(host: int) -> str:
    return f"10.0.0.{host + 1}"


def connected_hosts(count: int, cleanup: ExitStack) -> list[Namespace]:
    """They are joined by a bridge in one more namespace, and reach nothing else."""
    switch = Namespace(cleanup)
    switch.ip("link add bridge0 up type bridge")
    hosts = [Namespace(cleanup) for _ in range(count)]
    for number, host in enumerate(hosts):
        peer = f"peer name eth0 netns {host.pid}"
        switch.ip(f"link add port{number} up master bridge0 type veth {peer}")
        address = f"address add {address_of(number)}/24 dev eth0"
        host.ip("link set lo up", address, "link set eth0 up")
    return hosts
