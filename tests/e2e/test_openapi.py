"""schemathesis against the OpenAPI document of a real server."""

import shutil
import subprocess
import sys

import pytest
from harness import BIN, Muster, Server

# A schema cannot say that `command` and `shell` exclude each other, or that a job has no rank 9.
SETTINGS = """
[[operations]]
include-operation-id = ["submitJob", "submitSweep"]
checks.positive_data_acceptance.expected-statuses = [201, 422]

[[operations]]
include-operation-id = ["rerunJob", "rerunSweep"]
checks.positive_data_acceptance.expected-statuses = [201, 400, 404, 409, 422]

[[operations]]
include-operation-id = ["getLogs", "getSweepLogs"]
checks.positive_data_acceptance.expected-statuses = [200, 400, 404, 409]
"""


def harmless(muster: Muster) -> Muster:
    """Its server can start nothing: its agent is `true`, and its PATH has no sbatch."""
    programs = muster.folder / "bin"
    programs.mkdir()
    shutil.copy(BIN / "muster", programs)
    shutil.copy("/bin/true", programs / "muster-agent")
    user = muster.with_env(PATH=programs)
    user.program = programs / "muster"
    return user


@pytest.mark.slow
def test_schemathesis_finds_nothing(muster: Muster):
    muster.run(shell="echo some output; false", code=1)
    server = Server(harmless(muster))
    muster("wait", server.submit(shell="touch escaped"), code=1)
    assert not (muster.folder / "escaped").exists()

    options = ["--checks=all", "--seed=1", "--max-examples=50", "--no-color"]
    options += ["--header", f"Authorization: Bearer {server.token}"]
    settings = ["--config-file", muster.write("schemathesis.toml", SETTINGS)]
    command = ["-m", "schemathesis.cli", *settings, "run", f"{server.url}/openapi.json", *options]
    done = subprocess.run(
        [sys.executable, *command], cwd=muster.folder, capture_output=True, text=True, timeout=900
    )
    server.stop()
    assert done.returncode == 0, done.stdout + done.stderr
