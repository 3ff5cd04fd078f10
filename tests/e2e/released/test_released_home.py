"""A home that the release wrote opens whole: all that the release said of it is still said."""

import gzip
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
from harness import Muster, Server
from harness.released import known_part

STORED = Path(__file__).with_name("7b46476")
WRITTEN_AT = "/tmp/muster-home/home"
DOCUMENTS, COMMANDS, EVENTS, LISTS = (
    json.loads((STORED / f"printed/{name}.json").read_bytes())
    for name in ("documents", "commands", "events", "lists")
)
LISTED = LISTS.pop("status -o json")
POSTED, HALTED = "posted-zhs4w", "halted-66cbk"


@pytest.fixture(autouse=True)
def home(muster: Muster) -> Iterator[Path]:
    """The user's home is a copy of it. The test fails if Slurm or a host is asked about a job."""
    home = shutil.copytree(STORED / "home", muster.home)
    packed = home / "index.sqlite.gz"
    (home / "index.sqlite").write_bytes(gzip.decompress(packed.read_bytes()))
    packed.unlink()
    # Git keeps no empty folders, private modes or times.
    for name in (STORED / "empty.txt").read_text().split():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).mkdir() if name.endswith("/") else (home / name).touch()
    yesterday = time.time() - 86400
    for path in [home, *home.rglob("*")]:
        path.chmod(0o700 if path.is_dir() else 0o600)
        os.utime(path, (yesterday, yesterday))

    asked = muster.write("asked", "")
    for program in ("ssh", "squeue", "sacct", "scontrol"):
        muster.write(f"bin/{program}", f'#!/bin/sh\necho "$0 $*" >>"{asked}"\nexit 1\n', 0o755)
    muster.env["PATH"] = f"{muster.folder}/bin:{muster.env['PATH']}"
    yield home
    assert asked.read_text() == ""


@contextmanager
def serving(muster: Muster) -> Iterator[Server]:
    server = Server(muster)
    try:
        yield server
    finally:
        server.stop()


def as_written(text: str, home: Path) -> str:
    return text.replace(str(home), WRITTEN_AT)


def assert_whole(today: Any, released: Any) -> None:
    assert known_part(today, released) == released


def assert_lists(text: str, ids: list[str], home: Path, field: str = "items") -> None:
    assert_whole(json.loads(as_written(text, home))[field], [DOCUMENTS[id] for id in ids])


def records(text: str) -> list[Any]:
    return [json.loads(line) for line in text.splitlines()]


def stored_files(home: Path) -> dict[Path, bytes]:
    files = [*home.glob("jobs/**/*"), *home.glob("sweeps/**/*"), *home.glob("*token")]
    return {file: file.read_bytes() for file in files if file.is_file()}


def test_every_document_has_all_its_fields(client: Muster, home: Path):
    for id, released in DOCUMENTS.items():
        assert_whole(json.loads(as_written(client("status", id, "-o", "json").out, home)), released)
    listing = client("status", "-o", "json").out
    assert_lists(listing, LISTED, home)
    assert_lists(listing, LISTS["/v1/sweeps"], home, "sweeps")


@pytest.mark.parametrize("verb", ["logs", "metrics", "why", "status"])
def test_commands_print_every_line(client: Muster, home: Path, verb: str):
    commands = [command for command in COMMANDS if command.split()[0] == verb]
    assert commands
    for command in commands:
        today, released = as_written(client(*command.split()).out, home), COMMANDS[command]
        if verb == "metrics":
            assert_whole(json.loads(today), json.loads(released))
        elif verb == "why":
            lines = released.splitlines()
            assert [line for line in today.splitlines() if line in lines] == lines, today
        else:
            assert today == released, command


def test_the_server_gives_every_event(server: Server, home: Path):
    for route, released in EVENTS.items():
        assert_whole(records(as_written(server.get(route).text, home)), records(released))


@pytest.mark.parametrize("index", ["kept", "deleted"])
def test_queries_find_what_they_found(muster: Muster, home: Path, index: str):
    if index == "deleted":
        (home / "index.sqlite").unlink()
    with serving(muster) as server:
        for route, ids in LISTS.items():
            assert_lists(server.get(route).text, ids, home)


@pytest.mark.parametrize("index", ["kept", "deleted"])
def test_a_repeated_submission_finds_its_job(muster: Muster, home: Path, index: str):
    if index == "deleted":
        (home / "index.sqlite").unlink()
    body = json.dumps(Muster.document("posted", workingDir="/", command=["sh", "-c", "echo once"]))
    with serving(muster) as server:
        answer = server.request("POST", "/v1/jobs", body, {"Idempotency-Key": "nightly-1"})
    assert answer.status == 201, answer.text
    assert answer.json()["status"]["id"] == POSTED
    assert muster.job_ids() == LISTED


def test_reading_changes_no_stored_file(muster: Muster, home: Path):
    before = stored_files(home)
    with serving(muster) as server:
        for route in [*LISTS, *EVENTS]:
            server.get(route)
        for command in ["status", *COMMANDS, *(f"status {id}" for id in DOCUMENTS)]:
            muster(*command.split())
    assert stored_files(home) == before


def test_its_tokens_still_open_the_server(server: Server):
    for name in ("token", "read-token"):
        token = (STORED / "home" / name).read_text().strip()
        assert server.request("GET", "/v1/jobs", token=token).status == 200


def test_a_suspended_sweep_goes_on_with_the_values_that_the_release_planned(
    muster: Muster, home: Path
):
    first = home / "jobs" / f"{HALTED}-1/launches/1/status.json"
    before = first.read_bytes()
    muster("resume", HALTED)
    muster("wait", HALTED)

    status = json.loads(as_written(json.dumps(muster.status(HALTED)), home))
    assert_whole(status["trials"][0], DOCUMENTS[HALTED]["status"]["trials"][0])
    assert [trial["objective"] for trial in status["trials"]] == [0.0187476, 0.0167821]
    assert status["best"]["id"] == f"{HALTED}-2"
    assert muster.job_ids() == [f"{HALTED}-2", *LISTED]
    assert first.read_bytes() == before
