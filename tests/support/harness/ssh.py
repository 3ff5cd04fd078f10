"""A laptop and a box with a real sshd, each in its own network namespace. It needs root."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

from harness.muster import Muster
from harness.network import address_of, connected_hosts
from harness.processes import Marker
from harness.waiting import wait_until

SERVER = """
ListenAddress {address}
HostKey {keys}/host
AuthorizedKeysFile {keys}/ours.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
ClientAliveInterval 2
SetEnv HOME={home} PATH=/usr/bin:/bin MUSTER_LEASE_DIR={home}/leases {marker}
"""
CLIENT = """
Host box stranger unknown
  HostName {address}
Host nowhere
  HostName {address}
  Port 23
Host stranger
  IdentityFile {keys}/other
Host box unknown
  IdentityFile {keys}/ours
Host unknown
  UserKnownHostsFile /dev/null
Host *
  IdentitiesOnly yes
  UserKnownHostsFile {keys}/known_hosts
"""
# The box cannot see the laptop's files.
HIDDEN = 'mount -t tmpfs none /run && mkdir /run/sshd && mount -t tmpfs none "$0" && exec "$@"'


class Box:
    """`user` is on the laptop, whose ssh config calls this host `box`."""

    def __init__(self, folder: Path, cleanup: ExitStack):
        self._laptop, host = connected_hosts(2, cleanup)
        keys, laptop, self.home = folder / "keys", folder / "laptop", folder / "box"
        for path in (keys, laptop, self.home):
            path.mkdir()
        self.user = Muster(laptop, prefix=self._laptop.prefix)
        for name in ("host", "ours", "other"):
            subprocess.run(
                ["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", keys / name], check=True
            )
        facts = {"address": address_of(1), "keys": keys, "home": self.home}
        marker = f"{Marker.NAME}={self.user.marker.value}"
        (keys / "known_hosts").write_text(f"{address_of(1)} {(keys / 'host.pub').read_text()}")
        (keys / "server").write_text(SERVER.format(marker=marker, **facts))
        (keys / "client").write_text(CLIENT.format(**facts))
        # ssh finds its config through the password file, and not through HOME.
        ssh = f'#!/bin/sh\nexec /usr/bin/ssh -F {keys}/client -o ServerAliveInterval=2 "$@"\n'
        wrapper = self.user.write("bin/ssh", ssh, 0o755)
        self.user.env["PATH"] = f"{wrapper.parent}:{self.user.env['PATH']}"

        log = keys / "sshd.log"
        sshd = ["/usr/sbin/sshd", "-D", "-f", keys / "server", "-E", log]
        server = subprocess.Popen(
            [*host.prefix, "unshare", "-m", "sh", "-c", HIDDEN, laptop, *sshd]
        )
        cleanup.callback(server.wait)
        cleanup.callback(server.terminate)
        cleanup.callback(self.user.close, 30)
        wait_until(lambda: log.exists() and "listening" in log.read_text(), "sshd to listen")

    @property
    def state(self) -> Path:
        return self.home / ".local/state/muster/remote"

    def cut(self) -> None:
        self._laptop.ip("link set eth0 down")

    def mend(self) -> None:
        self._laptop.ip("link set eth0 up")
