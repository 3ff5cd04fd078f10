"""Standbys live in the agents, so they work under Slurm as on one machine."""

from harness import Muster
from harness.slurm import finish, printed
from harness.warm import SAYS_HOW_IT_STARTED, WARM, wait_for_standbys


def test_both_nodes_restart_warm(user: Muster):
    job = user.submit(command=["python", "-c", SAYS_HOW_IT_STARTED], nodes=2, failurePolicy=WARM)
    waiting = wait_for_standbys(user, 2)
    (rank,) = [it for it in waiting[0].parent().children() if it not in waiting]
    rank.kill()
    assert finish(user, job)["attempts"][1]["warm"]
    assert printed(user, job) == ["fresh 0", "fresh 0", "standby 1", "standby 1"]
