"""Verdicts on ranks in two pods."""

import pytest
from harness import Muster, faults
from harness.kubernetes_namespace import Namespace, host_python, on_separate_nodes

pytestmark = pytest.mark.usefixtures("local_cluster")


@pytest.mark.parametrize("fault", faults.VERDICTS)
def test_a_fault_gets_its_verdict(muster: Muster, namespace: Namespace, fault: str):
    folder = muster.write("code/train.py", faults.SCRIPT).parent
    kubernetes = on_separate_nodes(host_python(folder))
    job = namespace.apply_job(
        workingDir=str(folder), kubernetes=kubernetes, **faults.spec_with(fault)
    )
    verdict = namespace.wait_for_condition(job, "Failed")["verdict"]
    assert {pod["spec"]["nodeName"] for pod in namespace.pods_of(job)} == {"node1", "node2"}
    faults.check(fault, verdict, muster("why", job, "--backend", "kubernetes").out)
