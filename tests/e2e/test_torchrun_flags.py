"""`muster run` in the place of torchrun's first word."""

import json
import os
import re
import shlex
import shutil
import signal

import pytest
from harness import ROOT, Document, FakeGpus, Muster, wait_until

SHOW = """import json, os, sys
names = "RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE GROUP_RANK TORCHELASTIC_MAX_RESTARTS".split()
seen = [__name__, sys.argv[1:], [os.environ[name] for name in names]]
sys.stdout.write("seen " + json.dumps(seen) + "\\n")
"""
LIST_FLAGS = """from torch.distributed.run import get_args_parser
for action in get_args_parser()._actions:
    for name in action.option_strings:
        print(name, "" if action.nargs == 0 else "0")
"""


@pytest.fixture(autouse=True)
def scripts(muster: Muster):
    muster.write("train.py", SHOW)
    muster.write("pack/age.py", SHOW)
    muster.write("program", "#!/usr/bin/env python3\n" + SHOW, 0o755)


def spec_of(muster: Muster, line: str) -> Document:
    return json.loads(muster("validate", "-o", "json", *shlex.split(line)).out)["spec"]


@pytest.mark.parametrize(
    "line",
    [
        "--standalone --nnodes 1 --nproc-per-node 2 --max-restarts 3 train.py -n 4 -- --set 'a b'",
        "--standalone --nproc_per_node=2 --max_restarts=1 -m pack.age --help",
        "--standalone --nproc-per-node=2 --no_python ./program -m x",
    ],
)
def test_ranks_get_what_torchrun_gives_them(muster: Muster, line: str):
    ours = muster("run", *shlex.split(line)).out
    theirs = muster.execute(["torchrun", *shlex.split(line)]).out
    assert len(re.findall("seen .*", ours)) == 2
    assert sorted(re.findall("seen .*", ours)) == sorted(re.findall("seen .*", theirs))


@pytest.mark.parametrize(
    ("line", "command", "ranks"),
    [
        ("train.py", ["python3", "train.py"], 1),
        ("-n 3 --name other train.py --name x", ["python3", "train.py", "--name", "x"], 3),
        ("--nproc 2 program", ["python3", "program"], 2),
        ("--nproc-per-node 2 -- train.py", ["python3", "train.py"], 2),
        ("-n 2 -- ./train.py", ["./train.py"], 2),
        ("--nproc-per-node 2 -- python train.py", ["python", "train.py"], 2),
        ("--backend ssh --set ssh.host=box only-there.py", ["python3", "only-there.py"], 1),
    ],
)
def test_where_the_script_starts(muster: Muster, line: str, command: list[str], ranks: int):
    spec = spec_of(muster, line)
    assert (spec["command"], spec["ranksPerNode"]) == (command, ranks)


def test_the_flags_override_a_job_file_too(muster: Muster):
    file = muster.job_file(command=["true"])
    spec = spec_of(muster, f"--nproc-per-node cpu {file} --nnodes 1:1 --max-restarts 2")
    assert spec["ranksPerNode"] == len(os.sched_getaffinity(0))
    assert spec["failurePolicy"]["maxRestarts"] == 2
    piped = muster("validate", "--nproc-per-node", "auto", "-", input=file.read_text())
    assert "is valid" in piped.out


def test_python_exec_chooses_the_interpreter(muster: Muster):
    spec = spec_of(muster.with_env(PYTHON_EXEC="/opt/python"), "train.py")
    assert spec["command"] == ["/opt/python", "train.py"]


def test_gpu_and_auto_count_the_gpus(muster: Muster, gpus: FakeGpus):
    for kind in ("gpu", "auto"):
        assert spec_of(muster, f"--nproc-per-node {kind} train.py")["ranksPerNode"] == 4
    assert spec_of(muster, "--nproc-per-node gpu --gpus-per-rank 2 train.py")["ranksPerNode"] == 2
    three = muster.with_env(CUDA_VISIBLE_DEVICES="3,1,0")
    assert spec_of(three, "--nproc-per-node auto train.py")["ranksPerNode"] == 3


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("--nproc-per-node gpu train.py", "has no GPU"),
        ("--nproc-per-node lots train.py", "use a number, gpu, cpu or auto"),
        ("--nproc-per-node 0 train.py", "--nproc-per-node: "),
        ("--nproc-per-node gpu --backend slurm train.py", "--gpus-per-rank 1"),
        ("--nnodes 4:2 train.py", "it is more than `nodes`"),
        ("--nnodes 2 --node_rank 1 --backend slurm train.py", "add --backend hosts"),
        ("--node-rank 1 train.py", "give the number of hosts in --nnodes"),
        ("--nnodes 2 --node-rank 2 train.py", "number them from 0 to 1"),
        ("--nnodes 2 --node-rank 0 --master-port 0 train.py", "choose a port"),
        ("--nnodes 2 --rdzv-endpoint a;b:1 train.py", "is not the name of a host"),
        ("--nnodes 2 --rdzv-endpoint localhost --rdzv-backend etcd train.py", "use c10d"),
        ("--logs_specs mine train.py", "muster logs JOB --rank R"),
        ("--tee all train.py", "3 for both"),
        ("--redirects 0:1,3 train.py", "0:1,1:2 by rank"),
        ("--local-ranks-filter first train.py", "as in 0,1"),
        ("-m --no-python pack.age", "cannot be used together"),
        ("--nproc-per-node 2 trian.py", "trian.py does not exist"),
    ],
)
def test_what_cannot_be_honoured_gets_its_equivalent(muster: Muster, line: str, advice: str):
    assert advice in muster("run", *line.split(), code=2).err
    assert muster.job_ids() == []


def test_under_srun_it_does_not_start_the_job_on_every_node(muster: Muster):
    task = muster.with_env(SLURM_STEP_NUM_TASKS=2)
    assert "leave out srun" in task("run", "--nnodes=2", "train.py", code=2).err


@pytest.mark.parametrize(
    ("line", "hosts"),
    [
        ("--node_rank 1 --master_addr a --master_port 7", {"endpoint": "a:7", "nodeRank": 1}),
        ("--master-addr ::1", {"endpoint": "[::1]", "nodeRank": 0}),
        ("--rdzv-endpoint a:7 --rdzv-id 007", {"endpoint": "a:7", "id": "007"}),
        ("--rdzv-endpoint a:7 --node-rank 1", {"endpoint": "a:7", "nodeRank": 1}),
        ("--rdzv-endpoint a:7 --rdzv-backend static", {"endpoint": "a:7", "nodeRank": 0}),
        ("--rdzv-endpoint a --rdzv-backend c10d --node-rank 0", {"endpoint": "a"}),
        ("--rdzv-endpoint a --rdzv-conf is_host=1", {"endpoint": "a", "isFirst": True}),
    ],
)
def test_flags_that_find_other_hosts(muster: Muster, line: str, hosts: Document):
    spec = spec_of(muster, f"--nnodes 2 --nproc-per-node cpu {line} train.py")
    assert (spec["backend"], spec["hosts"]) == ("hosts", {"id": "none"} | hosts)
    assert spec["ranksPerNode"] == len(os.sched_getaffinity(0))


def test_pet_variables_are_read_only_for_a_script(muster: Muster):
    pod = muster.with_env(PET_NNODES=3, PET_NODE_RANK=2, PET_MASTER_ADDR="a", PET_LOG_DIR="logs")
    assert spec_of(pod, "--node-rank 1 train.py")["hosts"]["nodeRank"] == 1
    assert spec_of(pod, "--standalone --nnodes 1 train.py")["backend"] == "local"
    assert spec_of(pod, str(muster.job_file(command=["true"])))["nodes"] == 1


def test_flags_that_only_find_a_port_are_not_needed(muster: Muster):
    flags = ["--master_port=29501", "--rdzv-backend", "c10d", "--rdzv-endpoint", "localhost:0"]
    result = muster("run", *flags, "train.py")
    assert "--master-port is not needed: muster reserves a port" in result.err
    assert len(result.lines_of(0)) == 1


TWO_STREAMS = 'echo "out $ROLE_NAME $LOCAL_RANK"; echo "err $ROLE_NAME $LOCAL_RANK" >&2'


@pytest.mark.parametrize(
    "flags",
    [
        "--local-ranks-filter 0,2 --role trainer --tee 3",
        "--redirects 3",
        "--redirects 3 --tee 1:3",
    ],
)
def test_the_screen_and_the_log_folder_get_what_torchrun_gives_them(muster: Muster, flags: str):
    # torchrun may end before it has shown what it tees.
    muster.write("program", f"#!/bin/sh\n{TWO_STREAMS}; sleep 1\n", 0o755)

    def outcome(folder: str, *launcher) -> tuple[list[str], dict[str, str]]:
        line = f"--standalone --nproc-per-node 3 --log-dir {folder} {flags} --no-python ./program"
        result = muster.execute([*launcher, *line.split()])
        [run] = (muster.folder / folder).iterdir()
        files = {str(path.relative_to(run)): path.read_text() for path in run.rglob("std*.log")}
        return sorted(re.findall(r"(?:out|err) \w+ \d", result.out + result.err)), files

    ours = outcome("ours", muster.program, "run")
    assert ours == outcome("theirs", "torchrun")
    assert len(ours[1]) == 6
    assert muster("logs", muster.job_ids()[0]).out.count("\n") == 6


def test_one_stream_alone_is_not_hidden(muster: Muster):
    result = muster("run", "--redirects", 1, "--", "sh", "-c", TWO_STREAMS)
    assert result.lines_of(0) == ["out default 0", "err default 0"]
    assert "only 3 hides them" in result.err


def test_a_warm_rank_has_its_own_files_in_the_log_folder(muster: Muster):
    muster.write(
        "warm.py",
        "import os, sys, time, torch\n"
        "print('out', os.environ['MUSTER_ATTEMPT'], flush=True)\n"
        "print('err', file=sys.stderr)\n"
        "while os.environ['MUSTER_ATTEMPT'] == '1':\n    time.sleep(0.1)\n",
    )
    flags = ["--log-dir", "logs", "--max-restarts", 1, "--set", "failurePolicy.warmRestart=true"]
    run = muster.start("run", *flags, "warm.py")
    own_log = muster.home / "jobs" / run.id / "launches/1/muster.log"
    wait_until(lambda: own_log.exists() and "standby" in own_log.read_text(), "a standby")
    os.kill(muster.status(run.id)["ranks"][0]["pid"], signal.SIGKILL)
    run.finish()
    assert muster.status(run.id)["attempts"][1]["warm"]
    folder = muster.folder / f"logs/{run.id}_0/attempt_1/0"
    assert (folder / "stdout.log").read_text() == "out 2\n"
    assert (folder / "stderr.log").read_text().endswith("err\n")


@pytest.mark.parametrize(("flags", "copies"), [("-n 8", 1), ("-n 8 --all-lines", 8), ("-n 7", 7)])
def test_many_ranks_show_an_identical_line_once(muster: Muster, flags: str, copies: int):
    result = muster("run", *flags.split(), "--", "sh", "-c", "echo same; echo own $RANK")
    ranks = int(flags.split()[1])
    assert (result.out.count("same"), result.out.count("own")) == (copies, ranks)
    assert ("is shown once" in result.err) == (copies == 1)
    assert muster("logs", result.id).out.count("same") == ranks


def test_every_flag_of_torchruns_is_known(muster: Muster):
    lines = muster.execute(["python", "-c", LIST_FLAGS]).out.splitlines()
    assert len(lines) > 40
    for line in lines:
        result = muster("validate", *line.split(), "train.py", code=None)
        assert result.code == 0 or "fix: " in result.err, (line, result)


def test_a_launcher_is_run_once_and_its_ranks_are_followed(muster: Muster):
    result = muster("run", "--", "torchrun", "--nproc_per_node=2", ROOT / "examples/ddp.py")
    assert sorted(re.findall(r"rank (\d) of 2: weights", result.out)) == ["0", "1"]
    status = muster.status(result.id)
    assert (len(status["ranks"]), status["warnings"]) == (2, [])


def test_a_launchers_own_count_is_taken_or_pointed_out(muster: Muster, gpus: FakeGpus):
    assert spec_of(muster, "-- torchrun --nproc_per_node gpu train.py")["ranksPerNode"] == 4
    for line, told in [("--backend slurm --", "auto"), ("--gpus-per-rank 4 --", "4")]:
        said = muster("validate", *line.split(), "torchrun", "--nproc-per-node", told, "t.py").err
        assert f"`ranksPerNode` is 1, and the launcher is told {told}" in said
    said = muster("validate", "-n", 2, "--", "torchrun", "--nnodes=3", "--nproc=gpu", "t.py").err
    assert "`nodes` is 1, and the launcher is told 3" in said
    assert "`ranksPerNode` is 2, and the launcher is told 4" in said


def test_hugging_faces_trainer_runs_with_no_warning(muster: Muster):
    shutil.copy(ROOT / "examples/huggingface_trainer.py", muster.folder / "train.py")
    result = muster.with_env(HF_HUB_OFFLINE=1)("run", "--nproc-per-node", "2", "train.py")
    weights = dict(re.findall(r"rank (\d) of 2: weights=(\S+)", result.out))
    assert weights.keys() == {"0", "1"}
    assert weights["0"] == weights["1"]
    status = muster.status(result.id)
    assert (status["step"], status["warnings"]) == (20, [])
    assert "warning" not in result.err.lower()
