"""What every backend must do."""

import json
import re
from pathlib import Path

import pytest
from harness import Document, Muster, wait_until
from harness.scripts import ON_TERM, on_rank
from harness.sites import Site
from harness.slurm import printed
from harness.warm import SAYS_HOW_IT_STARTED, WARM, wait_for_standbys


def fail(site: Site, **spec) -> Document:
    """Runs a job that must fail, and returns its status."""
    result = site.user.run(code=1, **spec)
    status = site.finish(result.id, 1)
    assert status["verdict"]["message"] in result.err
    assert status["verdict"]["hint"]
    return status


def blame(status: Document) -> tuple[str, list[int]]:
    return status["verdict"]["reason"], status["verdict"]["culprits"]


def test_ranks_of_three_nodes_get_the_contract(site: Site, user: Muster):
    result = user.with_env(FROM_SHELL="kept").run(
        command=["env"],
        nodes=3,
        ranksPerNode=2,
        params={"lr": 0.01, "model": "mlp"},
        failurePolicy={"maxRestarts": 4},
    )
    status = site.finish(result.id)
    for rank in range(6):
        expected = {
            "RANK": rank,
            "LOCAL_RANK": rank % 2,
            "WORLD_SIZE": 6,
            "LOCAL_WORLD_SIZE": 2,
            "GROUP_RANK": rank // 2,
            "GROUP_WORLD_SIZE": 3,
            "ROLE_NAME": "default",
            "ROLE_RANK": rank,
            "ROLE_WORLD_SIZE": 6,
            "MASTER_ADDR": status["master"]["addr"],
            "MASTER_PORT": status["master"]["port"],
            "TORCHELASTIC_RUN_ID": result.id,
            "TORCHELASTIC_RESTART_COUNT": 0,
            "TORCHELASTIC_MAX_RESTARTS": 4,
            "MUSTER_JOB": result.id,
            "MUSTER_DEVICE": "cpu",
            "MUSTER_DIST_BACKEND": "gloo",
            "FROM_SHELL": "kept" if site.shares_files else None,
        }
        got = dict(line.split("=", 1) for line in result.lines_of(rank))
        assert {name: str(got.get(name)) for name in expected} == {
            name: str(value) for name, value in expected.items()
        }
        assert json.loads(got["MUSTER_PARAMS"]) == {"lr": 0.01, "model": "mlp"}
        if site.shares_files:
            assert Path(got["MUSTER_CHECKPOINT_DIR"]).parent == Path(status["dir"])
            assert Path(got["MUSTER_CHECKPOINT_DIR"]).is_dir()
    assert [rank["phase"] for rank in status["ranks"]] == ["Succeeded"] * 6
    assert user("logs", result.id, "--rank", 3).out.splitlines() == result.lines_of(3)
    assert user.job_ids() == [result.id]


def test_an_exit_code_names_the_rank_and_its_last_output(site: Site, user: Muster):
    script = on_rank(3, "echo loading; echo no such dataset >&2; exit 3")
    result = user.run(code=1, shell=script, nodes=2, ranksPerNode=2)
    status = site.finish(result.id, 1)
    verdict = status["verdict"]
    assert blame(status) == ("RankFailed", [3])
    assert "exited with code 3" in verdict["message"]
    assert verdict["hint"]
    assert verdict["evidence"][0]["lines"] == ["loading", "no such dataset"]
    why = user("why", "job").out
    assert "RankFailed" in why
    for text in (result.err, why):
        assert verdict["message"] in text
        assert "no such dataset" in text


def test_a_missing_program_is_explained_and_not_retried(site: Site):
    status = fail(site, command=["pythn"], ranksPerNode=2, failurePolicy={"maxRestarts": 3})
    assert blame(status) == ("LaunchFailed", [0, 1])
    assert "`pythn` was not found in PATH" in status["verdict"]["message"]
    assert site.advice_on_path.lower() in status["verdict"]["hint"].lower()
    assert status["restarts"] == 0


def test_restarts_keep_the_nodes_the_port_and_checkpoints(site: Site, user: Muster):
    seen = '"$MUSTER_CHECKPOINT_DIR/seen"'
    note = f'echo "$TORCHELASTIC_RESTART_COUNT:$MASTER_PORT" >>{seen}; echo $(cat {seen})'
    script = on_rank(1, f'{note}; [ "$TORCHELASTIC_RESTART_COUNT" = 2 ]', "true")
    policy = {"maxRestarts": 5, "backoff": "0s"}
    result = user.run(shell=script, nodes=2, checkpointDir="ckpt", failurePolicy=policy)
    status = site.finish(result.id)
    notes = [f"{count}:{status['master']['port']}" for count in range(3)]
    assert result.lines_of(1) == [" ".join(notes[:count]) for count in (1, 2, 3)]
    assert user("logs", result.id).lines_of(1) == result.lines_of(1)
    if site.shares_files:
        assert (user.folder / "ckpt/seen").read_text().split() == notes
    assert (status["restarts"], status["disruptions"]) == (2, 0)
    assert "verdict" not in status
    assert [it.get("verdict", {}).get("culprits") for it in status["attempts"]] == [[1], [1], None]
    assert [it["launch"] for it in status["attempts"]] == [1, 1, 1]


def test_restarts_run_out(site: Site, user: Muster):
    policy = {"maxRestarts": 2, "backoff": "0s"}
    status = fail(site, shell=on_rank(1, "echo tried; exit 7"), nodes=2, failurePolicy=policy)
    assert blame(status) == ("RankFailed", [1])
    assert [rank["phase"] for rank in status["ranks"]] == ["Stopped", "Failed"]
    assert [attempt["launch"] for attempt in status["attempts"]] == [1, 1, 1]
    assert user("logs", "job").lines_of(1) == ["tried"] * 3


def test_both_nodes_restart_warm(site: Site, user: Muster):
    program = site.python(SAYS_HOW_IT_STARTED) or pytest.skip("the nodes have no Python")
    job = user.submit(nodes=2, failurePolicy=WARM, **program)
    waiting = wait_for_standbys(user, 2)
    (rank,) = [it for it in waiting[0].parent().children() if it not in waiting]
    rank.kill()
    assert site.finish(job)["attempts"][1]["warm"]
    assert sorted(printed(user, job)) == ["fresh 0", "fresh 0", "standby 1", "standby 1"]


def test_cancel_leaves_nothing_behind_whatever_the_ranks_do(site: Site, user: Muster):
    policy = {"maxRestarts": 1, "gracePeriod": "2s"}
    jobs = {
        name: user.submit(name=name, shell=shell, nodes=2, failurePolicy=policy)
        for name, shell in ON_TERM.items()
    }
    for job in jobs.values():
        user.wait_for_log(job, "] up", 2)
        user.wait_for_phase(job, "Running")
        assert "Cancelled" in user("cancel", job).err
        status = site.finish(job, 130)
        assert status["message"] == "Cancelled on request."
        assert "verdict" not in status
        assert [rank["phase"] for rank in status["ranks"]] == ["Stopped"] * 2
        assert (status["restarts"], len(status["attempts"])) == (0, 1)
    assert printed(user, jobs["exits-0"]).count("saved") == 2
    user.marker.wait_until_none()


def test_the_time_limit_is_a_failure_with_no_restart(site: Site):
    policy = {"maxRestarts": 1}
    status = fail(site, shell=ON_TERM["exits-0"], nodes=2, timeLimit="2s", failurePolicy=policy)
    assert status["verdict"]["reason"] == "TimeLimit"
    assert status["message"] == "The job reached its time limit of 2s."
    assert status["restarts"] == 0


def test_pass_env_reaches_the_ranks_and_no_file(site: Site, user: Muster):
    file = user.job_file(shell='echo "key of ${#KEY}"', passEnv=["KEY"], nodes=2)
    assert "KEY is not set" in user("submit", file, code=2).err
    holder = user.with_env(KEY="swordfish")
    assert "swordfish" not in holder("render", file).out
    result = holder("run", file)
    assert result.lines_of(0) == result.lines_of(1) == ["key of 9"]
    site.check_secret("swordfish")


def test_a_failure_is_told_once_with_the_verdict_and_the_jobs_secrets(site: Site, user: Muster):
    tell = f"""
        while read -r line; do case $line in *'"reason": "RankFailed"'*) seen=verdict; esac; done
        echo "told: $MUSTER_EVENT $seen ${{#MAIL_KEY}}" {site.keep_note}"""
    notify = {"command": ["sh", "-c", tell]}
    submitter = user.with_env(MAIL_KEY="0123456789")
    job = submitter.submit(shell=on_rank(1, "exit 3"), nodes=2, notify=notify, passEnv=["MAIL_KEY"])
    site.finish(job, 1)
    wait_until(lambda: "told: " in site.notes(), "the notification")
    assert re.findall(r"told: [\w ]+", site.notes()) == ["told: Failed verdict 10"]
