"""A user whose home can be filled. Making it needs root."""

from pathlib import Path

import pytest

from harness.muster import Muster


class OnASmallDisk(Muster):
    """Its home is a tmpfs in a mount namespace of its own."""

    def __init__(self, outside: Muster):
        (outside.folder / "home").mkdir()
        script = "mount -t tmpfs -o size=4m,mode=700 tmpfs home && echo mounted && exec sleep 600"
        self.holder = outside.start_program(["unshare", "--mount", "sh", "-c", script])
        self.holder.wait_for_text("mounted")
        super().__init__(outside.folder, prefix=["nsenter", "-m", "-t", self.holder.process.pid])
        self._numbers = outside._numbers

    @property
    def home(self) -> Path:
        return Path(f"/proc/{self.holder.process.pid}/root{self.env['MUSTER_HOME']}")

    def fill(self, leaving: int = 0) -> None:
        with (self.home / "filler").open("ab", buffering=0) as filler:
            with pytest.raises(OSError, match="No space"):
                while True:
                    filler.write(bytes(4096))
            filler.truncate(filler.tell() - leaving)
