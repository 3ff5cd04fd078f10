"""Healthy training gets no warning, and has the losses that it has under torchrun."""

import re
import sys
from pathlib import Path

import pytest
from harness import Muster
from harness.pythons import python_with_pytorch

HERE = Path(__file__).parent


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def losses(output: str) -> list[tuple[str, str]]:
    return sorted(re.findall(r"<(\d) (\S+)>", output), key=lambda it: it[0])


@pytest.mark.parametrize(
    ("command", "ranks"),
    [
        ("plain.py ddp", 2),
        slow("plain.py fsdp-tp", 4),
        slow("with_trainer.py", 2),
        slow("with_lightning.py", 2),
        *(slow(f"plain.py zero{stage}", 2) for stage in (1, 2, 3)),
    ],
)
def test_beside_torchrun(muster: Muster, command: str, ranks: int):
    python = python_with_pytorch("2.14") if "zero" in command else sys.executable
    script, *arguments = command.split()
    words = [str(HERE / script), *arguments]

    def user(name: str) -> Muster:
        (muster.folder / name).mkdir()
        path = f"{Path(python).parent}:{muster.env['PATH']}"
        return muster.with_env(
            TMPDIR=muster.folder / name, PYTHONDONTWRITEBYTECODE=1, PATH=path, DS_ACCELERATOR="cpu"
        )

    ours = user("ours").run(command=[str(python), *words], ranksPerNode=ranks)
    torchrun = [python, "-m", "torch.distributed.run", "--standalone", "--local-addr=localhost"]
    theirs = user("theirs").execute([*torchrun, f"--nproc-per-node={ranks}", *words])
    assert muster.status(ours.id)["warnings"] == []
    assert len(losses(ours.out)) >= 72 * ranks
    assert losses(ours.out) == losses(theirs.out)
