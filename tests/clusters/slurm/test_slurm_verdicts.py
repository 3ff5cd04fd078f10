"""Verdicts on ranks of two nodes."""

import pytest
from harness import Muster, faults


@pytest.mark.parametrize("fault", faults.VERDICTS)
def test_a_fault_gets_its_verdict(user: Muster, fault: str):
    user.write("train.py", faults.SCRIPT)
    job = user.submit(**faults.spec_with(fault))
    user("wait", job, code=1)
    status = user.status(job)
    assert [rank["node"] for rank in status["ranks"]] == ["node1", "node2"]
    faults.check(fault, status["verdict"], user("why", job).out)
