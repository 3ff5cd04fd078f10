"""What the ranks themselves see when something goes wrong, with no launcher to help."""

import signal
from pathlib import Path

from harness import Muster
from harness.library import Ranks, needs_library, on_layouts

pytestmark = needs_library

REFUSALS = {
    "undefined": "all_reduce was given an undefined tensor; pass one that has a value",
    "sparse": "all_reduce was given a sparse tensor; call to_dense() on it",
    "no memory": "all_reduce was given a tensor on meta; move it to the CPU or the job's GPU",
    "expanded": "broadcast was given an expanded tensor, whose elements share memory; "
    "call contiguous() on it",
    "mean of integers": "all_reduce was given a tensor of Long for a mean; "
    "convert it to floating point, or take the sum",
    "largest complex": "all_reduce was given a tensor of ComplexFloat, which it cannot reduce; "
    "convert it, or use view_as_real",
    "mixed types": "all_reduce was given tensors of several types or devices; "
    "make one call for each",
    "root too large": "broadcast was given root {size}; name a rank from 0 to {last}",
    "negative root": "broadcast was given root -1; name a rank from 0 to {last}",
    "undefined gather": "all_gather was given an undefined or sparse tensor; pass a dense one",
    "nothing to train": "DataParallel was given no parameter that needs a gradient; "
    "register the model's parameters, and wrap only a model that trains",
    "wrapped twice": "DataParallel was given a parameter that is computed from others, or is in "
    "another DataParallel; move a model with its to(), and wrap it once",
}


@on_layouts("1", "2")
def test_bad_arguments_are_refused_and_the_job_goes_on(ranks: Ranks):
    size = ranks.layout.size
    wanted = [f"{name}: {text.format(size=size, last=size - 1)}" for name, text in REFUSALS.items()]
    assert ranks.run("bad-arguments") == [[*wanted, f"afterwards: {4 * size}"]] * size


@on_layouts("3", "1+3")
def test_all_ranks_stop_at_one_step_when_one_gets_sigterm(ranks: Ranks):
    started = ranks.start("until-told-to-stop")
    for rank in started:
        rank.wait_for_text("running")
    started[2].process.send_signal(signal.SIGTERM)
    steps, told = zip(*(ranks.finish(rank)[-1].split(", ") for rank in started), strict=True)
    assert len(set(steps)) == 1
    assert told == tuple("told" if rank == 2 else "not told" for rank in range(len(started)))


@on_layouts("3", "2+2", "1+1+1", "3-on-nccl")
def test_every_survivor_names_the_rank_that_was_killed(ranks: Ranks):
    started = ranks.start("until-a-peer-is-lost")
    for rank in started:
        rank.wait_for_text("running")
    started.pop().process.kill()
    for rank in started:
        _, lost, again = ranks.finish(rank)
        assert lost.startswith(f"lost: Connection closed by peer (rank {len(started)}) during ")
        assert again == lost.replace("lost: ", "again: ", 1)


@on_layouts("3", "2+2")
def test_every_rank_hears_who_called_what(ranks: Ranks):
    last = ranks.layout.size - 1
    wanted = (
        f"Collective mismatch: rank {last} called all_reduce on 20 bytes (sum of float32) while "
        f"ranks 0-{last - 1} called all_reduce on 16 bytes (sum of float32), as collective 1; "
        "every rank must make the same calls in the same order"
    )
    assert ranks.run("last-rank-differs") == [[wanted]] * ranks.layout.size


@on_layouts("3", "3-on-nccl")
def test_a_started_call_that_differs_fails_again_and_blocks_no_device(ranks: Ranks):
    for first, again, last in ranks.run("last-rank-starts-another"):
        assert first.startswith("Collective mismatch: rank 2 called all_reduce on 20 bytes")
        assert again == first
        assert last.startswith("the device goes on")


def shared_mappings(pid: int) -> set[tuple[str, ...]]:
    """The device, inode and name of each that the process may write to."""
    rows = [line.split(maxsplit=5) for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    return {tuple(row[3:]) for row in rows if row[1] == "rw-s"}


@on_layouts("2")
def test_no_memory_and_no_process_outlives_sigkill(ranks: Ranks, muster: Muster):
    started = ranks.start("until-a-peer-is-lost")
    for rank in started:
        rank.wait_for_text("running")
    first, second = (shared_mappings(rank.process.pid) for rank in started)
    assert first & second
    # Stopped first, so that neither can tidy up on seeing the other die.
    for ending in (signal.SIGSTOP, signal.SIGKILL):
        for rank in started:
            rank.process.send_signal(ending)
    for rank in started:
        rank.finish(-signal.SIGKILL)
    # Memory outlives its last process only under a name, as in /dev/shm, or as a System V segment.
    for _, _, name in first | second:
        assert name.endswith(" (deleted)") or not name.startswith("/")
        assert not name.startswith("/SYSV")
    assert muster.marker.processes() == []
