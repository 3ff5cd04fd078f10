from harness import Muster
from harness.doctor import ON_EVERY_NODE, examine


def test_doctor_adds_up_across_nodes(user: Muster):
    found = examine(user, "--backend", "slurm", "--nodes", 2, "--gpus-per-rank", 0)
    assert found["Slurm"]["health"] == "ok"
    assert found["all-reduce"]["what"].startswith("2 ranks on 2 nodes, over gloo")
    assert all(len(found[check]["nodes"]) == 2 for check in ON_EVERY_NODE), found

    found = examine(user, "--set", "slurm.partition=absent", code=1)
    assert "urgent" in found["Slurm"]["fix"]
