"""Standbys live in the agents, so they work in pods as on one machine."""

import pytest
from harness.kubernetes_namespace import Namespace, host_python
from harness.waiting import wait_until
from harness.warm import SAYS_HOW_IT_STARTED, WARM

pytestmark = pytest.mark.usefixtures("local_cluster")

FAILS_ONCE_IT_HAS_A_STANDBY = """    import pathlib
    names = (it.read_text() for it in pathlib.Path("/proc").glob("[0-9]*/comm"))
    if "muster-standby\\n" in names:
        os.kill(os.getpid(), 9)
"""


def test_a_pod_restarts_its_rank_warm(namespace: Namespace):
    command = ["python", "-c", SAYS_HOW_IT_STARTED + FAILS_ONCE_IT_HAS_A_STANDBY]
    job = namespace.apply_job(command=command, failurePolicy=WARM, kubernetes=host_python())
    assert namespace.wait_for_condition(job, "Complete")["attempts"][1]["warm"]
    wait_until(lambda: "[rank 0] standby 1" in namespace.logs(job), "the standby's output")
