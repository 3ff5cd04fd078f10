"""Slurm's own messages are not encrypted, so muster gives it nothing to leak."""

import sys

from harness import Muster
from harness.packets import SNIFFER
from harness.slurm import SCRIPT, Cluster, finish
from harness.sweeps import grid_of, submit_sweep

SECRETS = {"LOGIN": "passed-Zq81xw", "SERVICE_TOKEN": "inherited-Kp27vn"}
WRITTEN = "written-Lm54tc"
JOB = {
    "shell": 'echo "$LOGIN $SERVICE_TOKEN $DATASET" | rev >>seen; echo $LOGIN loss=1',
    "passEnv": ["LOGIN"],
    "env": {"DATASET": WRITTEN},
}


def test_no_packet_holds_a_secret_or_the_jobs_env(cluster: Cluster, user: Muster, muster: Muster):
    words = [SCRIPT, "on", cluster.dir, "login", sys.executable, "-c", SNIFFER]
    sniffer = muster.start_program(words)
    sniffer.wait_for_text("listening")
    user = user.with_env(**SECRETS, ORDINARY="an-ordinary-value")
    finish(user, user.submit(**JOB, nodes=2))
    finish(user, submit_sweep(user, grid_of([1], job=JOB)))
    muster.marker.kill_all()
    packets = sniffer.finish(code=None).out
    seen = (user.folder / "seen").read_text().splitlines()
    assert [line[::-1] for line in seen] == [" ".join([*SECRETS.values(), WRITTEN])] * 3
    assert "an-ordinary-value" in packets
    assert [it for it in [*SECRETS.values(), WRITTEN] if it in packets] == []
