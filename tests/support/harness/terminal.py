"""A real terminal to type into and look at: a private tmux server."""

import re
import uuid

from harness.muster import Muster
from harness.waiting import wait_until


class Terminal:
    """An interactive bash, 100 columns wide, with `muster` on its PATH."""

    def __init__(self, muster: Muster):
        path = f"{muster.program.parent}:{muster.env['PATH']}"
        self._muster = muster.with_env(PATH=path)
        # Not under the test's folder, whose path may be too long for a socket.
        self._socket = f"muster-test-{uuid.uuid4().hex}"
        shell = ["env", "PS1=$ ", "bash", "--norc"]
        self._tmux("-f", "/dev/null", "new-session", "-d", "-x", "100", "-y", "50", *shell)
        self.wait_for(r"^\$$")

    def _tmux(self, *arguments: str, code: int | None = 0) -> str:
        return self._muster.execute(["tmux", "-L", self._socket, *arguments], code).out

    def type(self, line: str) -> None:
        self._tmux("send-keys", "-l", "--", line + "\r")

    def press(self, key: str) -> None:
        self._tmux("send-keys", key)

    def screen(self) -> str:
        return self._tmux("capture-pane", "-p").rstrip()

    def wait_for(self, pattern: str) -> re.Match[str]:
        return wait_until(
            lambda: re.search(pattern, self.screen(), re.MULTILINE),
            lambda: f"{pattern!r} on this screen:\n{self.screen()}",
        )

    def close(self) -> None:
        self._tmux("kill-server", code=None)
