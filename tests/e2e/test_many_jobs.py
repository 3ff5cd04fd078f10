"""Many jobs on one machine at once."""

from harness import Muster, wait_until

JOBS = 40

# Rank 0 listens as PyTorch's store does, and keeps listening until every job has met.
MEET = """
import os, socket, time
job, address = os.environ["MUSTER_JOB"], (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
if os.environ["RANK"] == "0":
    with socket.create_server(address) as listener:
        listener.accept()[0].sendall(job.encode())
        while not os.path.exists("go"):
            time.sleep(0.2)
else:
    while (peer := socket.socket()).connect_ex(address):
        time.sleep(0.1)
    assert peer.makefile().read() == job
    open(f"met-{address[1]}", "x").close()
"""


def test_each_of_40_jobs_has_its_own_port(muster: Muster):
    file = muster.job_file(command=["python", "-S", "-c", MEET], ranksPerNode=2)
    runs = [muster.start("run", file) for _ in range(JOBS)]

    def all_have_met() -> bool:
        assert not [run.so_far() for run in runs if run.process.poll() is not None]
        return len(list(muster.folder.glob("met-*"))) == JOBS

    wait_until(all_have_met, "every job's ranks to meet")
    muster.write("go", "")
    ports = {muster.status(run.finish().id)["master"]["port"] for run in runs}
    assert len(ports) == JOBS
