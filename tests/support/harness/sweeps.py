"""Sweep files, and what their statuses say."""

import shutil
from pathlib import Path
from typing import Any

import yaml

from harness.muster import Document, Muster
from harness.scripts import until_exists

PORTABLE = Path(__file__).with_name("portable_sweep.yaml")
LOSS = {"metric": "loss", "goal": "min"}
# Every trial but that of x = 1 waits for the test.
HELD = f"""
echo ${{params.x}} >>starts
[ ${{params.x}} = 1 ] || {until_exists("go")}
echo loss=${{params.x}}
"""


def grid_of(values: list[Any], parallel: int = 1, **spec: Any) -> Document:
    """A sweep's spec over one param, `x`."""
    search = {"method": "grid", "parallel": parallel}
    return {"objective": LOSS, "search": search, "space": {"x": {"choice": values}}} | spec


def sweep_document(spec: Document) -> Document:
    return Muster.document("tune", **spec) | {"kind": "Sweep"}


def sweep_file(user: Muster, spec: Document) -> Path:
    return user.write("sweep.yaml", yaml.safe_dump(sweep_document(spec), sort_keys=False))


def submit_sweep(user: Muster, spec: Document) -> str:
    return user("submit", sweep_file(user, spec)).out.strip()


def finish_sweep(user: Muster, spec: Document, code: int = 0) -> Document:
    sweep = submit_sweep(user, spec)
    user("wait", sweep, code=code)
    return user.status(sweep)


def portable_file(user: Muster) -> Path:
    return Path(shutil.copy(PORTABLE, user.folder))


def phases(status: Document) -> list[str]:
    return [trial["phase"] for trial in status["trials"]]


def running(status: Document) -> list[Document]:
    return [trial for trial in status["trials"] if trial["phase"] == "Running"]


def check_portable(status: Document) -> None:
    assert status["phase"] == "Succeeded", status
    assert [trial["objective"] for trial in status["trials"]] == [1, 11, 0, 10, 1, 11]
    assert status["best"]["params"] == {"x": 2, "z": 0}
