"""What ranks print, as `run` and `logs` show it."""

import re
import signal
import subprocess
from pathlib import Path

import psutil
from harness import PATIENCE, Muster, wait_until
from harness.scripts import until_exists

SLOW_WRITER = """
import os, time
letter = b"abc"[int(os.environ["RANK"]) :][:1]
for _ in range(3):
    for _ in range(10):
        os.write(1, letter * 20_000)
        time.sleep(0.01)
    os.write(1, b"\\n")
"""


def peak_megabytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000


def test_both_streams_get_a_prefix_and_piped_output_is_plain(client: Muster):
    result = client.run(shell="echo out $RANK; echo; echo err $RANK >&2", ranksPerNode=2)
    assert [result.lines_of(rank) for rank in (0, 1)] == [
        ["out 0", "", "err 0"],
        ["out 1", "", "err 1"],
    ]
    assert result.out.count("\n") == 6
    assert not re.search("[\x1b\r]", result.out + result.err)


def test_long_lines_written_slowly_are_never_interleaved(client: Muster):
    result = client.run(command=["python", "-c", SLOW_WRITER], ranksPerNode=3)
    expected = [f"[rank {rank}] {'abc'[rank] * 200_000}" for rank in range(3) for _ in range(3)]
    whole = sorted(result.out.splitlines()) == expected
    assert whole, [(line[:12], len(line)) for line in result.out.splitlines()]


def test_a_progress_bar_shows_as_its_last_state(muster: Muster):
    result = muster.run(shell=r"printf '\r 10%%\r 50%%\r100%%\nwindows\r\n'")
    assert result.lines_of(0) == ["100%", "windows"]


def test_a_last_line_needs_no_newline(client: Muster):
    result = client.run(shell="printf end-$RANK", ranksPerNode=2)
    assert result.out == client("logs", result.id).out == "[rank 0] end-0\n[rank 1] end-1\n"


def test_binary_bytes_pass_through_and_do_not_spoil_the_status(client: Muster):
    result = client.run(shell=r"printf 'a\377\376\000b\n'; exit 1", code=1)
    assert result.out.encode(errors="surrogateescape") == b"[rank 0] a\xff\xfe\x00b\n"
    assert client.status(result.id)["verdict"]["evidence"][0]["lines"][0].endswith("b")


def test_memory_stays_small_under_300_megabytes_with_no_newline(client: Muster):
    size = 300_000_000
    flood = f"head -c {size} /dev/zero | tr '\\0' x; printf '\\ndone\\n'; touch printed"
    command = [client.program, "run", client.job_file(shell=f"{flood}; {until_exists('go')}")]
    with client.popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        try:
            # A reader that falls behind, as a pager does.
            wait_until((client.folder / "printed").exists, "all of the output")
            seen = 0
            while (line := run.stdout.readline()) not in (b"[rank 0] done\n", b""):
                seen += line.count(b"x")
            status = client.wait_for_phase("job", "Running")
            agent = psutil.Process(status["ranks"][0]["pid"]).ppid()
            peaks = peak_megabytes(agent), peak_megabytes(run.pid)
        finally:
            client.write("go", "")
    for log in Path(status["dir"]).rglob("*.log"):
        log.unlink()  # pytest keeps its folders.
    assert (run.returncode, seen) == (0, size)
    assert peaks[0] < 15
    assert peaks[1] < 50


def test_rank_and_tail(client: Muster):
    job = client.run(shell="seq ${RANK}1 ${RANK}5", ranksPerNode=2).id
    assert client("logs", job, "--rank", 1).out == "11\n12\n13\n14\n15\n"
    assert client("logs", job, "--rank", 1, "--tail", 2).out == "14\n15\n"
    assert client("logs", job, "--tail", 1).out == "[rank 0] 5\n[rank 1] 15\n"
    assert client("logs", job, "--tail", 0).out == ""
    assert "has no rank 2" in client("logs", job, "--rank", 2, code=2).err


def test_follow_shows_lines_as_they_come_and_ends_with_the_job(client: Muster):
    job = client.submit(shell=f"echo first; {until_exists('go')}; echo second")
    logs = client.start("logs", "-f", job)
    logs.wait_for_text("first")
    client.write("go", "")
    assert logs.finish().out == "[rank 0] first\n[rank 0] second\n"


def test_python_output_is_not_held_in_a_buffer(muster: Muster):
    job = muster.submit(command=["python", "-c", "import time; print('early'); time.sleep(600)"])
    muster.wait_for_log(job, "early")
    muster("cancel", job)


def test_a_reader_that_leaves_ends_the_run_and_its_job(client: Muster):
    file = client.job_file(shell="while echo line; do sleep 0.01; done")
    command = [client.program, "run", file, "--status-file", "final.json"]
    with client.popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        assert run.stdout.readline() == b"[rank 0] line\n"
        run.stdout.close()
        assert run.wait(PATIENCE) == 130
    assert client.status("job")["phase"] == "Cancelled"
    assert (client.folder / "final.json").exists()


def test_ctrl_c_that_also_ends_the_reader_leaves_the_grace_period(muster: Muster):
    save = "for i in $(seq 25); do echo saving; sleep 0.02; done; touch saved; exit"
    file = muster.job_file(shell=f"trap '{save}' TERM; echo ready; sleep 600 & wait")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with muster.popen([muster.program, "run", file], **pipes) as run:
        assert b"[rank 0] ready\n" in run.stdout
        run.stdout.close()
        run.send_signal(signal.SIGINT)
        assert run.wait(PATIENCE) == 130
    assert (muster.folder / "saved").exists()


def test_a_reader_that_does_not_read_holds_up_no_rank(muster: Muster):
    command = [muster.program, "run", "--", "seq", "100000"]
    with muster.popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        muster.wait_for_phase(wait_until(muster.job_ids, "the job")[0], "Succeeded")
        assert run.stdout.read().count(b"\n") == 100000


def test_only_rank_0_reads_the_input(muster: Muster):
    result = muster.run(shell="cat", nodes=2, ranksPerNode=2, input="typed\n")
    assert result.out == "[rank 0] typed\n"
