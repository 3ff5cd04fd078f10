"""torchrun's line on each of several hosts, which share nothing but a network."""

import os
import re
import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from harness import ROOT, Muster, Started, wait_until
from harness.manual import examples
from harness.network import address_of, connected_hosts
from harness.scripts import until_exists

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")

FIRST = address_of(0)
DYNAMIC = ["--nnodes=2", f"--rdzv-endpoint={FIRST}:29400", "--rdzv-id=one"]
SHOW = 'echo "$RANK of $WORLD_SIZE"'
HOLD = f"setsid sleep 600 & {SHOW}; {until_exists('go')}"
HANG = """import os, threading, torch, torch.distributed as dist
dist.init_process_group("gloo")
dist.all_reduce(torch.ones(1))
if os.environ["RANK"] == "1":
    threading.Event().wait()
dist.all_reduce(torch.ones(1))
"""


@pytest.fixture
def hosts(tmp_path: Path) -> Iterator[list[Muster]]:
    """Each has a name, an address and a home of its own."""
    with ExitStack() as cleanup:
        users = []
        for number, namespace in enumerate(connected_hosts(3, cleanup)):
            (tmp_path / f"box{number}").mkdir()
            named = ["unshare", "--uts", "sh", "-c", f'hostname box{number} && exec "$@"', "sh"]
            users.append(Muster(tmp_path / f"box{number}", prefix=namespace.prefix + named))
            cleanup.callback(users[-1].close)
        yield users


def static(rank: int, nodes: int | str = 2) -> list[str]:
    return [f"--nnodes={nodes}", f"--node-rank={rank}", f"--master-addr={FIRST}"]


def start(host: Muster, flags: list[str], script: str = SHOW) -> Started:
    return host.start("run", *flags, "--no-python", "sh", "-c", script)


def hold(hosts: list[Muster], *flags: str) -> list[Started]:
    """Returns once the job runs on them all."""
    runs = [start(it, [*static(n, len(hosts)), *flags], HOLD) for n, it in enumerate(hosts)]
    for rank, run in enumerate(runs):
        run.wait_for_text(f"{rank} of {len(hosts)}")
    return runs


def release(hosts: list[Muster], runs: list[Started]) -> None:
    for host in hosts:
        host.write("go", "")
    for run in runs:
        run.finish()


def cut_power(host: Muster) -> None:
    processes = host.marker.processes()
    for sent in (signal.SIGSTOP, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(sent)
    host.marker.kill_all()


def test_the_manuals_lines_train_one_model(hosts: list[Muster]):
    lines = examples("sh", "docs/from-torchrun.md")[1].text.replace("node 4", "node 1").splitlines()
    runs = []
    for host, line in zip(hosts, lines, strict=False):
        host.write("train.py", (ROOT / "examples/ddp.py").read_text())
        runs.append(host.start(*line.partition("#")[0].split()[1:]))
    said = [re.findall(r"rank (\d) of 2: weights=(\S+)", run.finish().out) for run in runs]
    assert said == [[("0", said[0][0][1])], [("1", said[0][0][1])]]
    for host, run in zip(hosts, runs, strict=False):
        assert host.status(run.id)["warnings"] == []


def test_a_hang_on_the_second_host_is_named_on_both(hosts: list[Muster]):
    flags = [*DYNAMIC, "--set=failurePolicy.stallWarning=1s"]
    for host in hosts:
        host.write("train.py", HANG)
    runs = [host.start("run", *flags, "train.py") for host in hosts[:2]]
    for host, run in zip(hosts, runs, strict=False):
        run.wait_for_text(r"RankStalled\): Rank 1 on box1 .*rank 0 waits.*\n.*train.py:5")
        assert "threading.Event().wait()" in host("why", run.id).out
        status = host.status(run.id)
        assert [rank["node"] for rank in status["ranks"]] == ["box0", "box1"]
        assert Path(status["dir"]).is_relative_to(host.home)
    hosts[1]("cancel", runs[1].id)
    for run in runs:
        run.finish(130)


def test_each_host_runs_its_own_line_and_the_first_may_come_last(hosts: list[Muster]):
    def line(n: int) -> Started:
        script = f'echo "line{n} $WORD $RANK $TORCHELASTIC_RUN_ID $MASTER_ADDR $PWD"'
        flags = [*DYNAMIC, "--nproc-per-node=2", f"--set=env.WORD=word{n}"]
        return start(hosts[n], flags, script)

    second = line(1)
    second.wait_for_text(f"Waiting for the first host, at {FIRST}:29400")
    for n, run in enumerate([line(0), second]):
        own = [
            f"[rank {rank}] line{n} word{n} {rank} one {FIRST} {hosts[n].folder}"
            for rank in (2 * n, 2 * n + 1)
        ]
        assert sorted(run.finish().out.splitlines()) == own
        assert sorted(hosts[n]("logs", run.id).out.splitlines()) == own


def test_kubeflows_variables_and_a_restart(hosts: list[Muster]):
    script = 'echo "try $TORCHELASTIC_RESTART_COUNT"; [ $RANK$TORCHELASTIC_RESTART_COUNT != 10 ]'
    pod = {"PET_NNODES": 2, "PET_MASTER_PORT": 23456, "PET_MAX_RESTARTS": 1}
    runs = [
        start(hosts[n].with_env(**pod, PET_NODE_RANK=n, PET_MASTER_ADDR=address), [], script)
        for n, address in enumerate(["localhost", FIRST])
    ]
    for rank, run in enumerate(runs):
        result = run.finish()
        assert result.lines_of(rank)[-1] == "try 1"
        assert re.search("attempt 1: Rank 1.*code 1", result.err)


def test_commands_on_one_machine_run_the_same_line_again_and_again(hosts: list[Muster]):
    line = f"{hosts[0].program} run --nnodes 3 --rdzv-endpoint 127.0.0.1 --no-python printenv RANK"
    runs = [hosts[0].start_program(["sh", "-ec", f"{line}; {line}; {line}"]) for _ in range(3)]
    ranks = [re.findall(r"\] (\d)", run.finish().out) for run in runs]
    assert [sorted(turn) for turn in zip(*ranks, strict=True)] == [["0", "1", "2"]] * 3


@pytest.mark.parametrize(("where", "sent"), [(0, signal.SIGTERM), (1, signal.SIGINT)])
def test_a_stop_on_any_host_ends_all(hosts: list[Muster], where: int, sent: signal.Signals):
    runs = hold(hosts)
    runs[where].process.send_signal(sent)
    for host, run in zip(hosts, runs, strict=True):
        assert f"Cancelled on box{where} (node {where})" in run.finish(130).err
        assert host.marker.processes() == []


@pytest.mark.parametrize("where", [0, 1])
@pytest.mark.parametrize("whole", [False, True], ids=["its-command", "its-power"])
def test_a_killed_host_is_named_on_the_others(hosts: list[Muster], where: int, whole: bool):
    runs = hold(hosts, *(["--set=failurePolicy.nodeTimeout=3s"] if whole else []))
    killed = runs.pop(where)
    cut_power(hosts[where]) if whole else killed.process.kill()
    for run in runs:
        assert re.search(rf"NodeLost\n.*box{where} \(node {where}\)", run.finish(1).err)


def test_a_host_that_never_comes_is_named(hosts: list[Muster]):
    first = start(hosts[0], [*static(0, 3), "--rdzv-conf=timeout=3"])
    third = start(hosts[2], static(2, 3))
    alone = start(hosts[1], [*static(1), "--master-port=7", "--rdzv-conf=timeout=1"])
    for run in (first, third):
        said = run.finish(1).err
        assert "After 3s, node 1 did not answer" in said
        assert "node 2: box2" in said
    assert f"the first host (node 0), at {FIRST}:7" in alone.finish(1).err


def test_a_firewall_that_opens_only_the_endpoint_is_named(hosts: list[Muster]):
    hosts[1].execute(["ip", "rule", "add", "ipproto", "tcp", "dport", "30000-65534", "prohibit"])
    runs = [start(hosts[0], static(0)), start(hosts[1], [*static(1), "--rdzv-conf=timeout=3"])]
    for run in runs:
        assert re.search("Unreachable\n +box1 cannot reach box0", run.finish(1).err)


def test_hosts_that_do_not_fit_are_told_why_and_the_job_goes_on(hosts: list[Muster]):
    runs = hold(hosts[:2])
    odd = hosts[2]
    for user, flags, why in [
        (odd, static(1), "box1 has node rank 1 already"),
        (odd, static(0), "box0 has node rank 0 already"),
        (odd, static(2, 3), "its --nnodes is 3, and the first host's is 2"),
        (odd, [*static(1), "--nproc-per-node=2"], "its --nproc-per-node is 2"),
        (odd, [*static(1), "--rdzv-id=other"], "it has another --rdzv-id"),
        (odd, ["--nnodes=2", f"--rdzv-endpoint={FIRST}:29500"], "the job has all the hosts"),
        (odd.with_env(MUSTER_RDZV_SECRET="a" * 20), static(1), "it has another MUSTER_RDZV_SECRET"),
    ]:
        result = start(user, flags).finish(1)
        assert (why in result.err, result.out) == (True, ""), result
    runs[0].wait_for_text("box2 was turned away: box1 has node rank 1 already")
    release(hosts, runs)


def test_a_secret_keeps_strangers_out(hosts: list[Muster]):
    first, second = (it.with_env(MUSTER_RDZV_SECRET="open sesame") for it in hosts[:2])
    runs = [start(first, DYNAMIC)]
    assert "another MUSTER_RDZV_SECRET" in start(hosts[2], DYNAMIC).finish(1).err
    runs.append(start(second, DYNAMIC))
    assert [run.finish().out for run in runs] == ["[rank 0] 0 of 2\n", "[rank 1] 1 of 2\n"]


def test_a_port_that_another_program_holds(muster: Muster):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        flags = ["--nnodes=2", "--node-rank=0", f"--master-port={taken.getsockname()[1]}"]
        assert "End the program that holds the port" in start(muster, flags).finish(1).err


def test_an_elastic_job_goes_on_smaller_and_grows_back(hosts: list[Muster]):
    retry = "{action: RestartAndIgnoreMaxRestarts, onExitCodes: [3]}"
    flags = [*DYNAMIC[1:], "--nnodes=2:3", f"--set=failurePolicy.rules=[{retry}]"]
    script = f"{SHOW}; until rm fail 2>/dev/null; do [ -e go ] && exit; sleep 0.05; done; exit 3"
    runs = [start(host, flags, script) for host in hosts]
    for run in runs:
        run.wait_for_text("of 3")
    runs[1].process.terminate()
    runs[1].finish(130)
    runs[2].wait_for_text("1 of 2")

    runs[1] = start(hosts[1], flags, script)
    runs[1].wait_for_text("waits for its next restart")

    # Until its agent is ready, a restart passes it over.
    def has_grown() -> bool:
        attempts = len(hosts[0].status(runs[0].id)["attempts"])
        hosts[0].write("fail", "")
        status = hosts[0].wait_for_status(runs[0].id, lambda it: len(it["attempts"]) > attempts)
        return status["attempts"][-1]["nodes"] == 3

    wait_until(has_grown, "a restart on three hosts")
    runs[1].wait_for_text("2 of 3")
    release(hosts, runs)
    sizes = [attempt["nodes"] for attempt in hosts[1].status(runs[1].id)["attempts"]]
    assert (sizes[0], set(sizes[1:-1]), sizes[-1]) == (3, {2}, 3)
