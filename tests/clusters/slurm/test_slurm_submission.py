"""From a job file to what Slurm is asked for."""

import json
import shutil
from pathlib import Path

import pytest
from harness import BIN, ROOT, Muster
from harness.slurm import Cluster, finish, printed

HOSTILE = 'it\'s "a" #1 %j 100% $(touch pwned) `touch pwned` $HOME ${muster.plan}'
SHOWS = "import json, os, sys; print(json.dumps([sys.argv[1], os.environ['TEXT'], os.getcwd()]))"


@pytest.mark.parametrize("more", ["", " \\n \\", "\nMUSTER_PLAN\n#SBATCH --hold\n"])
def test_hostile_text_stays_text(cluster: Cluster, user: Muster, more: str):
    text = HOSTILE + more
    folder = user.folder / text
    user.execute(["mkdir", "-p", folder / "bin"])
    for program in ("muster", "muster-agent"):
        shutil.copy(BIN / program, folder / "bin")
    there = user.with_env(MUSTER_HOME=folder / "home")
    there.program = folder / "bin/muster"
    comment = text.replace("\n", " ")
    job = there.submit(
        command=["python", "-c", SHOWS, text],
        env={"TEXT": text},
        workingDir=str(folder),
        nodes=2,
        slurm={"options": [f"--comment={comment}"]},
    )
    status = finish(there, job)
    assert [json.loads(line) for line in printed(there, job)] == [[text, text, str(folder)]] * 2
    assert cluster.field(status["schedulerId"], "Comment") == comment.strip()
    assert "All 2 ranks finished." in (Path(status["dir"]) / "slurm.log").read_text()
    assert not list(user.folder.rglob("pwned"))


def test_a_rendered_script_can_be_submitted_by_hand_twice(cluster: Cluster, user: Muster):
    job_file = user.job_file(shell="echo $MASTER_ADDR $MUSTER_CHECKPOINT_DIR", nodes=2)
    script = user.write("job.sbatch", user("render", job_file).out)
    assert not user.home.exists()
    numbers = [user.execute(["sbatch", "--parsable", script]).out.strip() for _ in "12"]
    for number in numbers:
        assert cluster.ending({"schedulerId": number}) == "COMPLETED 0"
    statuses = [finish(user, job) for job in user.job_ids()]
    assert sorted(status["schedulerId"] for status in statuses) == numbers
    for status in statuses:
        line = f"{status['ranks'][0]['node']} {status['dir']}/checkpoints"
        assert printed(user, status["id"]) == [line] * 2


def test_the_golden_scripts_are_good_shell_and_good_requests(user: Muster):
    scripts = sorted((ROOT / "tests/unit/controller/golden").glob("*.sbatch"))
    assert len(scripts) >= 3
    for script in scripts:
        user.execute(["shellcheck", "-"], input=script.read_text())
        user.execute(["sbatch", "--test-only"], input=script.read_text())


def test_each_field_reaches_slurm(cluster: Cluster, user: Muster):
    before = user.status(user.submit(command=["true"], slurm={"options": ["--hold"]}))
    job = user.submit(
        command=["true"],
        nodes=2,
        ranksPerNode=2,
        gpusPerRank=1,
        cpusPerRank=3,
        memoryPerRank="1Gi",
        timeLimit="1-02:03:00",
        slurm={
            "partition": "urgent",
            "account": "lab",
            "qos": "normal",
            "constraint": "fast",
            "gpuType": "a100",
            "exclude": "node1",
            "dependency": f"afterok:{before['schedulerId']}",
            "mail": {"user": "ada@example.org", "types": ["BEGIN"]},
            "options": ["--nice 5", "--contiguous"],
        },
    )
    shown = cluster("scontrol", "show", "job", user.status(job)["schedulerId"])
    assert set(shown.replace("gres/", "gres:").split()) >= {
        *(f"JobName={job}", "Partition=urgent", "Account=lab", "Features=fast", "Nice=5"),
        *("ExcNodeList=node1", "TresPerNode=gres:gpu:a100:2", "CPUs/Task=6", "MinMemoryNode=2G"),
        *("TimeLimit=1-02:03:00", "MailUser=ada@example.org", "MailType=BEGIN", "Contiguous=1"),
    }
    user.wait_for_status(job, lambda status: "a job that it depends on" in status["message"])
    user.execute(["scontrol", "release", before["schedulerId"]])
    assert [rank["node"] for rank in finish(user, job)["ranks"]] == ["node2"] * 2 + ["node3"] * 2


def test_rank_env_gives_each_rank_slurms_variables(user: Muster):
    spec = {"shell": 'echo "$SLURM_PROCID/$SLURM_LOCALID/$SLURM_NTASKS"', "ranksPerNode": 2}
    own, plain = (user.submit(nodes=2, slurm={"rankEnv": on}, **spec) for on in (True, False))
    for job in (own, plain):
        finish(user, job)
    assert printed(user, own) == ["0/0/4", "1/1/4", "2/0/4", "3/1/4"]
    assert printed(user, plain) == ["//"] * 4


def test_cpu_bind_divides_the_cpus(user: Muster):
    command = ["python", "-c", "import os; print(sorted(os.sched_getaffinity(0)))"]
    result = user.run(command=command, ranksPerNode=2, slurm={"cpuBind": "ranks"})
    first, second = (set(json.loads(result.lines_of(rank)[0])) for rank in (0, 1))
    unbound = user.run(command=command, ranksPerNode=2)
    assert first | second == set(json.loads(unbound.lines_of(0)[0]))
    assert not first & second or len(first | second) == 1


def test_a_refused_job_is_explained_and_leaves_nothing(user: Muster):
    job_file = user.job_file(command=["true"], slurm={"partition": "nowhere"})
    assert "sbatch refused: invalid partition" in user("submit", job_file, code=2).err
    assert user.job_ids() == []


def test_inherited_variables_change_nothing_that_the_job_decides(cluster: Cluster, user: Muster):
    cluttered = user.with_env(
        SBATCH_PARTITION="urgent",
        SBATCH_ACCOUNT="lab",
        SBATCH_JOB_NAME="other",
        SBATCH_EXPORT="NONE",
        SBATCH_GPUS_PER_NODE=9,
        SQUEUE_PARTITION="urgent",
        SQUEUE_FORMAT="%u",
        SCANCEL_PARTITION="urgent",
        SLURM_NTASKS=9,
        SLURM_CPUS_PER_TASK=99,
        SLURM_MEM_PER_CPU=99999,
        SRUN_CPUS_PER_TASK=99,
        KEPT="kept",
    )
    job = cluttered.submit(shell="echo $KEPT; sleep 600", nodes=2, slurm={"partition": "batch"})
    held = cluttered.submit(command=["true"], slurm={"partition": "batch", "options": ["--hold"]})
    cluttered.wait_for_log(job, "kept", 2)
    cluttered.wait_for_status(held, lambda status: "held" in status["message"])
    for each in (job, held):
        cluttered("cancel", each)
        status = cluttered.status(each)
        assert cluster.ending(status) == "CANCELLED"
        fields = [cluster.field(status["schedulerId"], f) for f in ("Name", "Partition", "Account")]
        assert fields == [each, "batch", "lab"]


def test_a_job_can_submit_another(user: Muster):
    inner = user.job_file("inner", shell="echo $RANK/$WORLD_SIZE", nodes=3)
    outer = user.run(command=[str(user.program), "submit", str(inner)], gpusPerRank=1)
    job = outer.lines_of(0)[0]
    assert finish(user, job)["schedulerId"] != user.status(outer.id)["schedulerId"]
    assert printed(user, job) == ["0/3", "1/3", "2/3"]


@pytest.mark.parametrize("submits", [True, False], ids=["after-sbatch", "before-sbatch"])
def test_a_crash_around_sbatch_never_submits_twice(cluster: Cluster, user: Muster, submits: bool):
    crashing = cluster.wrap("sbatch", f'{"$real" if submits else ":"} "$@"; kill -KILL $PPID')
    crashing("submit", user.job_file(shell="echo ran"), code=-9)
    (job,) = user.job_ids()
    status = finish(user, job, 0 if submits else 1)
    assert cluster.job_names() == [job] * submits
    assert printed(user, job) == ["ran"] * submits
    if submits:
        assert cluster.ending(status) == "COMPLETED 0"
    else:
        assert "killed while it submitted" in status["message"]


def test_a_lost_answer_from_sbatch_is_made_up_for(cluster: Cluster, user: Muster):
    loses = '$real "$@" >/dev/null; echo "Socket timed out on send/recv operation" >&2; exit 1'
    job = cluster.wrap("sbatch", loses).submit(command=["true"])
    assert cluster.ending(finish(user, job)) == "COMPLETED 0"
    assert cluster.job_names() == [job]


def test_a_job_that_was_said_to_have_failed_does_not_run_on(cluster: Cluster, user: Muster):
    timed_out = 'echo "Socket timed out on send/recv operation" >&2; exit 1'
    started = f"until [ -e {user.folder}/up ]; do sleep 0.1; done"
    cluster.wrap("squeue", timed_out)
    deaf = cluster.wrap("sbatch", f'$real "$@" >{user.folder}/number; {started}; {timed_out}')
    deaf("submit", user.job_file(shell="touch up; sleep 600"), code=1)
    cluster.wait_for_state((user.folder / "number").read_text().strip(), "CANCELLED", "FAILED")


def test_a_home_that_the_nodes_cannot_see(user: Muster):
    local = user.with_env(MUSTER_HOME="/run/local/muster")
    verdict = finish(local, local.submit(command=["true"]), 1)["verdict"]
    assert verdict["reason"] == "LaunchFailed"
    assert "shared file system" in verdict["hint"]
