import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import BIN, FakeGpus, Muster
from harness.doctor import ON_EVERY_NODE, examine
from harness.emulated_gpu import emulate_gpus
from harness.scripts import until_exists


@pytest.fixture
def no_torch(muster: Muster) -> Muster:
    """Its checkup ends early, and so is quick."""
    muster.write("broken/torch.py", "raise ImportError('libcudnn.so.9 is missing')")
    muster.env["PYTHONPATH"] = str(muster.folder / "broken")
    return muster


def test_a_healthy_machine_adds_up_on_the_nodes_that_were_asked_for(muster: Muster):
    lines = muster("doctor", "--nodes", "2").out.splitlines()
    checks = [line.split()[1] for line in lines if not line.startswith(" ")]
    assert set(checks) == {"muster", "all-reduce"} | ON_EVERY_NODE
    assert re.fullmatch(r"ok +all-reduce +2 ranks on 2 nodes, over gloo on cpu in .*", lines[-1])


def test_on_the_emulated_gpu_it_adds_up_over_nccl(muster: Muster, gpus: FakeGpus):
    emulate_gpus(muster)
    found = examine(muster)
    assert "over nccl on cuda" in found["all-reduce"]["what"]
    assert not {"probe", "devices"} & found.keys()


def test_a_pytorch_that_cannot_be_imported(no_torch: Muster):
    out = no_torch("doctor", code=1).out
    assert re.search(r"failed +PyTorch .*libcudnn.so.9 is missing.*\n +fix: .*pip install", out)
    assert re.search(r"failed +all-reduce +it was not tried", out)


def test_a_job_files_own_python_and_setup_are_what_is_checked(no_torch: Muster):
    file = no_torch.job_file(command=["python3.99", "train.py"])
    assert "`python3.99` is not on the PATH" in examine(no_torch, file, code=1)["Python"]["what"]
    (no_torch.folder / "python3.99").symlink_to(sys.executable)
    found = examine(no_torch, file, "--set", "setup=PATH=$PWD:$PATH", code=1)
    assert found["Python"]["health"] == "ok"
    found = examine(no_torch, file, "--set", "setup=exit 7", code=1)
    assert "setup" in found["all-reduce"]["what"]
    found = examine(no_torch, "--", "/absent/bin/torchrun", "train.py", code=1)
    assert "/absent/bin/python3" in found["Python"]["what"]


def test_it_says_when_too_few_gpus_leave_the_sum_to_the_cpu(no_torch: Muster, gpus: FakeGpus):
    found = examine(no_torch, "-n", 5, code=1)["devices"]
    assert found["health"] == "warning"
    assert "BadDevice" in found["what"]


def test_it_names_who_holds_the_gpus(no_torch: Muster, gpus: FakeGpus):
    assert examine(no_torch, code=1)["GPUs"]["what"].endswith("all idle")
    job = no_torch.submit(shell=until_exists("done"), gpusPerRank=1)
    no_torch.wait_for_phase(job, "Running")
    gpus.occupy(2, "jupyter")
    found = examine(no_torch, code=1)["GPUs"]
    assert found["health"] == "warning"
    assert f"GPU 0 is held by job {job}; GPU 2 is held by jupyter (pid 4711)" in found["what"]

    waiting = examine(no_torch, "-n", 4, "--gpus-per-rank", 1, "--timeout", "2s", code=1)
    assert "had not ended after 2s" in waiting["all-reduce"]["what"]
    assert no_torch.status("doctor")["phase"] == "Cancelled"
    no_torch("cancel", job)


def test_a_pytorch_that_cannot_use_the_gpus(muster: Muster, gpus: FakeGpus):
    if Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has a real GPU")
    assert "cannot use the GPUs" in examine(muster, code=1)["PyTorch"]["what"]


def test_a_broken_driver(no_torch: Muster, gpus: FakeGpus):
    no_torch.write("gpus/nvidia-smi", "#!/bin/sh\necho version mismatch; exit 18\n", 0o755)
    for options in ([], ["--gpus-per-rank", 1]):
        found = examine(no_torch, *options, code=1)["GPUs"]
        assert "version mismatch" in found["what"]
        assert "NVIDIA driver" in found["fix"]


@pytest.mark.skipif(os.geteuid() != 0, reason="namespaces need root")
def test_a_small_shm_and_a_name_that_does_not_resolve(no_torch: Muster):
    script = (
        "ip link set lo up && hostname nameless && mount -t tmpfs -o size=64m tmpfs /dev/shm"
        ' && exec "$@"'
    )
    no_torch.prefix = ["unshare", "--mount", "--uts", "--net", "sh", "-c", script, "sh"]
    found = examine(no_torch, code=1)
    assert "64 MiB free of 64 MiB" in found["/dev/shm"]["what"]
    assert "nameless, does not resolve" in found["names"]["what"]


def test_missing_access_is_found_before_any_job(muster: Muster):
    found = examine(muster.with_env(PATH="/nowhere"), "--backend", "slurm", code=1)
    assert "login node" in found["Slurm"]["fix"]
    found = examine(muster, "--backend", "kubernetes", code=1)
    assert found["Kubernetes"]["health"] == "failed"
    alone = Muster(muster.folder, bin_folder=muster.folder)
    shutil.copy(BIN / "muster", muster.folder)
    assert "muster-agent is missing" in examine(alone, code=1)["muster"]["what"]
    assert muster.job_ids() == []
