"""Finds a test's own processes, however far they have strayed from their parents."""

import uuid
from contextlib import suppress

import psutil

from harness.waiting import wait_until


class Marker:
    """A variable that every process of one test inherits."""

    NAME = "E2E_MARKER"

    def __init__(self) -> None:
        self.value = uuid.uuid4().hex

    def processes(self) -> list[psutil.Process]:
        """The living ones: a zombie has no environment."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(self.NAME) == self.value:
                    found.append(process)
        return found

    def command_lines(self) -> list[str]:
        lines = []
        for process in self.processes():
            with suppress(psutil.Error):
                lines.append(" ".join(process.cmdline()))
        return lines

    def the_one_running(self, subcommand: str) -> psutil.Process:
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                if process.cmdline()[1:2] == [subcommand]:
                    found.append(process)
        # For a moment, a child that it has forked looks the same.
        return min(found, key=lambda process: (process.create_time(), process.pid))

    def wait_until_none(self, patience: float = 30) -> None:
        wait_until(
            lambda: not self.processes(), lambda: f"these to end: {self.command_lines()}", patience
        )

    def kill_all(self) -> None:
        def none_left() -> bool:
            living = self.processes()
            for process in living:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            return not living

        wait_until(none_left, "SIGKILL to take effect")
