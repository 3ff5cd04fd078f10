"""Jobs that are sent to another cluster with --clusters, through a real slurmdbd."""

import pytest
from harness import Muster, wait_until
from harness.slurm import Cluster, finish, printed

pytestmark = pytest.mark.slow  # It starts a database.

# `front` has a controller on the login node, and no node that works.
STARTS_ACCOUNTING = """
exec </dev/null &>>/run/log/accounting.log
database=(--no-defaults --user=root --datadir=/run/database --innodb-log-file-size=8M)
mariadb-install-db "${database[@]}" --skip-test-db
mariadbd "${database[@]}" --socket=/run/database.sock --pid-file=/run/database.pid \\
  --bind-address=127.0.0.1 --skip-grant-tables &
until [ "$(ss -Hltn sport = 3306)" ]; do sleep 0.1; done
(umask 077; printf '%s\\n' DbdHost=login SlurmUser=root PidFile=/run/slurmdbd.pid \\
  LogFile=/run/log/slurmdbd.log StorageType=accounting_storage/mysql StorageHost=127.0.0.1 \\
  >/run/slurmdbd.conf)
slurmdbd
printf '%s\\n' AccountingStorage{Type=accounting_storage/slurmdbd,Host=login} >>/run/slurm.conf
until sacctmgr show cluster; do sleep 0.1; done
mkdir /run/front
cp /run/gres.conf /run/front
sed -e 's|=test$|=front|; s|/run/state|/run/front|; s|login\\.|front.|' \\
  -e '$a SlurmctldPort=6900\\nSlurmdPort=6901' /run/slurm.conf >/run/front/slurm.conf
SLURM_CONF=/run/front/slurm.conf slurmctld
"""


@pytest.fixture
def visitor(cluster: Cluster) -> Muster:
    """The user, on the cluster `front`."""
    cluster.stop_controller()
    cluster.shell("login", STARTS_ACCOUNTING)
    cluster.start_controller()
    wait_until(
        lambda: (
            {"6817", "6900"}
            <= set(cluster("sacctmgr", "-n", "show", "cluster", "format=ControlPort").split())
        ),
        "both clusters to register",
    )
    return cluster.user.with_env(SLURM_CONF="/run/front/slurm.conf")


def test_a_job_on_another_cluster_is_followed_and_cancelled(cluster: Cluster, visitor: Muster):
    job = visitor.submit(
        shell="echo $SLURM_CLUSTER_NAME", nodes=2, slurm={"options": ["--clusters=test"]}
    )
    assert cluster.ending(finish(visitor, job)) == "COMPLETED 0"
    assert printed(visitor, job) == ["test"] * 2

    held = {"command": ["true"], "slurm": {"options": ["--hold"]}}
    there = visitor.with_env(SLURM_CLUSTERS="test").submit(**held)
    crashing = cluster.wrap("sbatch", '$real "$@"; kill -KILL $PPID')
    crashing = crashing.with_env(SLURM_CONF=visitor.env["SLURM_CONF"], SLURM_CLUSTERS="test")
    crashing("submit", visitor.job_file("unrecorded", **held), code=-9)
    (unrecorded,) = set(visitor.job_ids()) - {job, there}
    for each in (there, unrecorded):
        visitor.wait_for_status(each, lambda status: "held" in status["message"])
        visitor("cancel", each)
        assert cluster.ending(visitor.status(each)) == "CANCELLED"

    nowhere = visitor.job_file("nowhere", command=["true"], slurm={"options": ["--clusters=no"]})
    assert "No cluster 'no' known" in visitor("submit", nowhere, code=2).err
