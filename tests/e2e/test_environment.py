"""What a rank gets: its variables, substitutions and secrets."""

import json
import re
from pathlib import Path

import pytest
from harness import Muster, Result, Server
from harness.scripts import until_exists

HOSTILE = "a b'\"; touch pwned; $(touch pwned) `touch pwned` * ${job.id} \\ é"
SECRET = "s3cret &=%+ value"


def variables(result: Result, rank: int) -> dict[str, str]:
    return dict(line.split("=", 1) for line in result.lines_of(rank))


def test_each_node_has_its_own_agent(muster: Muster):
    result = muster.run(shell="echo $PPID", nodes=3, ranksPerNode=2)
    parents = [result.lines_of(rank)[0] for rank in range(6)]
    assert parents[0::2] == parents[1::2]
    assert len(set(parents)) == 3


def test_an_outer_launchers_variables_do_not_leak_in(muster: Muster):
    nested = muster.with_env(RANK=7, NODE_RANK=3, TORCHELASTIC_USE_AGENT_STORE="True")
    got = variables(nested.run(command=["env"]), 0)
    assert got["RANK"] == "0"
    assert not {"NODE_RANK", "TORCHELASTIC_USE_AGENT_STORE"} & got.keys()


def test_launch_node_runs_once_a_node_with_no_sign_of_started_ranks(muster: Muster):
    in_slurm = muster.with_env(SLURM_NTASKS=4, SLURM_PROCID=1, LOCAL_RANK=1)
    result = in_slurm.run(command=["env"], launch="node", nodes=2, ranksPerNode=3)
    assert [rank for rank in range(6) if result.lines_of(rank)] == [0, 3]
    for node in range(2):
        got = variables(result, 3 * node)
        assert (got["WORLD_SIZE"], got["PET_NNODES"], got["PET_NPROC_PER_NODE"]) == ("6", "2", "3")
        assert got["NODE_RANK"] == got["PET_NODE_RANK"] == str(node)
        assert got["PET_MASTER_PORT"] == got["MASTER_PORT"]
        started = {"RANK", "LOCAL_RANK", "TORCHELASTIC_RUN_ID", "SLURM_NTASKS", "SLURM_PROCID"}
        assert not started & got.keys()


def test_substitutions(muster: Muster):
    words = "${job.id} ${job.nodes} ${job.ranksPerNode} ${rank.global} ${rank.local} ${HOME}"
    result = muster.run(
        command=["echo", words, "${job.checkpointDir}"],
        nodes=2,
        ranksPerNode=3,
        checkpointDir="ckpt",
    )
    assert result.lines_of(4) == [f"{result.id} 2 3 4 1 ${{HOME}} {muster.folder}/ckpt"]


def test_numbers_keep_their_spelling(muster: Muster):
    head = "apiVersion: muster.dev/v1\nkind: TrainingJob\nmetadata: {name: a}\n"
    spec = 'spec:\n  params: {a: 1.10, b: 10e-5}\n  command: [echo, "${params.a} ${params.b}", 007]'
    assert muster("run", "-", input=head + spec).lines_of(0) == ["1.10 10e-5 007"]


@pytest.mark.parametrize(
    "spec",
    [
        {"command": ["printf", "<%s>\\n", "${params.text}"]},
        {"shell": "printf '<%s>\\n' ${params.text}"},
        {"shell": "printf '<%s>\\n' \"${params.text}\""},
        {"shell": "printf '<%s>\\n' '${params.text}'"},
        {"shell": "cat <<END\n<${params.text}>\nEND"},
        {"shell": 'printf "%s\\n" "$TEXT"', "env": {"TEXT": "<${params.text}>"}},
        {"command": ["printenv", "TEXT"], "env": {"TEXT": "<${params.text}>"}, "setup": "true"},
    ],
    ids=["command", "bare", "double-quoted", "single-quoted", "heredoc", "env", "env-and-setup"],
)
def test_a_hostile_value_stays_text(muster: Muster, spec: dict):
    result = muster.run(params={"text": HOSTILE}, **spec)
    assert result.lines_of(0) == [f"<{HOSTILE}>"]
    assert not (muster.folder / "pwned").exists()


def test_a_failure_inside_a_pipeline_fails_the_job(muster: Muster):
    result = muster.run(shell="(exit 7) | cat", code=1)
    assert "exited with code 7" in result.err


def test_paths_start_at_the_job_file(client: Muster):
    client.write("my prøject/src/train.sh", "#!/bin/sh\npwd\n", 0o755)
    document = client.document(command=["./train.sh"], workingDir="src")
    client.write("my prøject/job.yaml", json.dumps(document))
    result = client("run", "my prøject/job.yaml")
    assert result.lines_of(0) == [str(client.folder / "my prøject/src")]


@pytest.mark.parametrize("setup", [{}, {"setup": "true"}], ids=["plain", "setup"])
def test_pass_env_reaches_the_ranks_and_nothing_else(client: Muster, setup: dict):
    user = client.with_env(API_KEY=SECRET)
    script = f"printenv API_KEY >seen; echo ready; {until_exists('go')}"
    file = user.job_file(shell=script, passEnv=["API_KEY"], **setup)
    job = user("submit", file).out.strip()
    user.wait_for_log(job, "ready")
    shown = user.marker.command_lines()
    user.write("go", "")
    user("wait", job)

    assert (user.folder / "seen").read_text() == SECRET + "\n"
    shown += [
        user(*words, file).out for words in (["render"], ["plan"], ["validate", "-o", "json"])
    ]
    shown.append(user("status", job, "-o", "json").out)
    kept = [path for path in (user.folder / "home").rglob("*") if path.is_file()]
    shown += [path.read_text(errors="replace") for path in kept]
    assert not [text for text in shown if "s3cret" in text]


def test_pass_env_of_an_unset_variable_is_refused(client: Muster):
    result = client.run(command=["true"], passEnv=["API_KEY"], code=2)
    assert re.search(r"\.yaml:\d+:\d+: .*API_KEY is not set", result.err)
    assert client.job_ids() == []


def test_tokens_are_private_and_on_no_command_line(muster: Muster, server: Server):
    job = server.submit(command=["sleep", "600"])
    token_file = Path(muster.wait_for_phase(job, "Running")["dir"]) / "token"
    lines = "\n".join(muster.marker.command_lines())
    muster("cancel", job)
    for path in (token_file, muster.home / "token"):
        assert path.stat().st_mode & 0o777 == 0o600
        assert path.read_text().strip() not in lines


def test_pass_env_carries_a_long_value_of_many_lines(client: Muster):
    certificate = "a line of a certificate+/=\n" * 1000
    client.with_env(CERT=certificate).run(shell='printf %s "$CERT" >seen', passEnv=["CERT"])
    assert (client.folder / "seen").read_text() == certificate
