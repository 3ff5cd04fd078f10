"""`setup`: once per node, in a login bash, handing its environment to the ranks."""

import os
import shutil
from pathlib import Path

import pytest
from harness import Muster
from harness.scripts import until_exists

needs_modules = pytest.mark.skipif(
    not Path("/etc/profile.d/modules.sh").exists(), reason="environment-modules is not installed"
)
CONDA = os.environ.get("CONDA_EXE") or shutil.which("conda")


def test_it_runs_once_a_node_and_ranks_get_what_it_sourced(muster: Muster):
    muster.write("tools/greet", '#!/bin/sh\necho "$GREETING"\n', 0o755)
    # Activation scripts have lines that fail harmlessly.
    muster.write("env.sh", 'false\nexport GREETING="two\nlines" PATH=$PWD/tools:$PATH\n')
    result = muster.run(
        command=["greet"], setup="source env.sh\necho sourced", nodes=2, ranksPerNode=2
    )
    assert [result.lines_of(rank) for rank in range(4)] == [["two", "lines"]] * 4
    said = sorted(line for line in result.out.splitlines() if line.startswith("[setup"))
    assert said == ["[setup 0] sourced", "[setup 1] sourced"]


def test_it_reads_the_login_profile_and_keeps_the_submitters_path_first(muster: Muster):
    muster.write(".bash_profile", "export FROM_PROFILE=yes\n")
    result = muster.run(shell='echo "$FROM_PROFILE"; echo "$PATH"', setup="true")
    from_profile, path = result.lines_of(0)
    assert from_profile == "yes"
    assert path.startswith(muster.env["PATH"])


@needs_modules
def test_module_load(muster: Muster):
    muster.write("tool/bin/tool", '#!/bin/sh\necho "tool $TOOL_VERSION"\n', 0o755)
    lines = f"#%Module\nsetenv TOOL_VERSION 1.2\nprepend-path PATH {muster.folder}/tool/bin\n"
    muster.write("modules/tool/1.2", lines)
    result = muster.run(command=["tool"], setup="module use modules\nmodule load tool/1.2")
    assert result.lines_of(0) == ["tool 1.2"]


@needs_modules
def test_a_missing_module_stops_the_launch(muster: Muster):
    result = muster.run(command=["true"], setup="module load absent\ntrue", code=1)
    assert "Unable to locate a modulefile" in result.err


@pytest.mark.skipif(not CONDA, reason="there is no conda on PATH or in CONDA_EXE")
def test_conda_activate(muster: Muster):
    user = muster.with_env(CONDA_EXE=CONDA)
    user.write("ml/conda-meta/history", "")
    user.write("ml/etc/conda/activate.d/hook.sh", "export FROM_HOOK=yes\n")
    user.write("ml/bin/python", '#!/bin/sh\necho "$CONDA_PREFIX $FROM_HOOK"\n', 0o755)
    result = user.run(command=["python"], setup="conda activate ./ml")
    assert result.lines_of(0) == [f"{user.folder}/ml yes"]

    result = user.run(command=["true"], setup="conda activate absent\ntrue", code=1)
    assert "Could not find conda environment: absent" in result.err


@pytest.mark.parametrize(
    "line",
    ["sh -c 'exit 3'", "for i in 1; do (exit 3); done", "f() { return 3; }; f", "exit 3"],
    ids=["command", "loop", "function", "exit"],
)
def test_it_stops_at_its_first_failing_line(muster: Muster, line: str):
    result = muster.run(
        command=["touch", "ran"],
        setup=f"echo before\n{line}\ntouch after",
        failurePolicy={"maxRestarts": 2},
        code=1,
    )
    status = muster.status(result.id)
    assert (status["verdict"]["reason"], status["restarts"]) == ("LaunchFailed", 0)
    assert "`setup` exited with code 3" in status["message"]
    assert status["verdict"]["evidence"][0]["lines"] == ["before"]
    assert not (muster.folder / "after").exists()
    assert not (muster.folder / "ran").exists()


@pytest.mark.parametrize(
    "setup",
    ["set -euo pipefail\nexport A=1", "set -a\nA=1", "export A=1\nexit 0", "export A=1\ncd /"],
    ids=["strict", "allexport", "early-exit", "cd"],
)
def test_common_habits_work(muster: Muster, setup: str):
    result = muster.run(shell='echo "$A $PWD"', setup=setup)
    assert result.lines_of(0) == [f"1 {muster.folder}"]


def test_losing_the_environment_is_explained(muster: Muster):
    result = muster.run(command=["true"], setup="exec true", code=1)
    assert "Remove any `exec`" in result.err


def test_it_sees_env_and_has_the_last_word(muster: Muster):
    result = muster.with_env(GONE="inherited").run(
        shell='echo "$LIST $OWN ${GONE-unset}"',
        env={"LIST": "a", "OWN": "rank-${rank.global}"},
        setup='export LIST="$LIST:b"; unset GONE',
        ranksPerNode=2,
    )
    assert result.lines_of(1) == ["a:b rank-1 unset"]


@pytest.mark.parametrize(
    "start",
    ["sh daemon.sh &", "setsid -f sh daemon.sh", "(sh late.sh &)"],
    ids=["background", "setsid", "forks-after-setup"],
)
def test_its_daemon_lasts_across_a_restart_and_dies_with_the_job(muster: Muster, start: str):
    muster.write("daemon.sh", "echo $$ >pid.new; mv pid.new pid; exec sleep 600\n")
    muster.write("late.sh", f"{until_exists('started')}; setsid -f sh daemon.sh\n")
    result = muster.run(
        setup=start,
        shell=f"touch started; {until_exists('pid')}; kill -0 $(cat pid) && echo alive && "
        '[ "$TORCHELASTIC_RESTART_COUNT" = 1 ]',
        failurePolicy={"maxRestarts": 1},
    )
    assert result.lines_of(0) == ["alive", "alive"]
    assert muster.status(result.id)["warnings"] == []
    assert muster.marker.command_lines() == []


def test_a_hung_setup_meets_the_start_timeout(muster: Muster):
    result = muster.run(
        command=["true"], setup="sleep 600", failurePolicy={"startTimeout": "2s"}, code=1
    )
    verdict = muster.status(result.id)["verdict"]
    assert verdict["reason"] == "LaunchFailed"
    assert "did not finish `setup`" in verdict["message"]


def test_status_says_that_it_waits_for_setup_and_cancel_ends_it(muster: Muster):
    job = muster.submit(command=["true"], setup="sleep 600")
    status = muster.wait_for_status(job, lambda status: "finish `setup`" in status["message"])
    assert status["phase"] == "Starting"
    muster("cancel", job)
    assert muster.marker.command_lines() == []
