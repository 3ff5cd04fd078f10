"""The GPUs under test, and how muster is told to put ranks on them."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measuring import Command

# In a process of its own, which then leaves the GPU idle.
SURVEY = """import json, torch
torch.cuda.init()
begin, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
cycles = 5 * 10**8
torch.cuda._sleep(cycles)  # The clock speeds up under load.
begin.record()
torch.cuda._sleep(cycles)
end.record()
end.synchronize()
print(json.dumps([torch.cuda.get_device_name(), torch.cuda.device_count(), torch.__version__,
                  cycles / begin.elapsed_time(end) / 1e6]))
"""
TIME_LIMIT = "75s"
# A lease is given at once only if it fits beside those of the other checks.
SHARE_A_GPU = "gpusPerRank=0.02"
# NCCL refuses two ranks on one GPU, unless it takes them to be on different hosts.
HOST_FOR_EACH = "env.NCCL_HOSTID=rank-${rank.global}"


@dataclass(frozen=True)
class Machine:
    muster: Path
    gpu_name: str
    gpus: int
    torch_version: str
    cycles_per_ns: float

    @property
    def is_emulated(self) -> bool:
        return self.gpu_name == "Emulated GPU"

    def __str__(self) -> str:
        gpu = "the emulated GPU" if self.is_emulated else self.gpu_name
        devices = "1 device" if self.gpus == 1 else f"{self.gpus} devices"
        return f"on {gpu} ({devices}), with PyTorch {self.torch_version}"

    def fields_for_nccl(self, ranks: int) -> list[str]:
        """Sharers each get LOCAL_RANK 0 from muster, so scripts run unchanged."""
        return [] if ranks <= self.gpus else [SHARE_A_GPU, HOST_FOR_EACH]

    def run(self, ranks: int, fields: Sequence[str], command: Command) -> tuple[str, Any]:
        """The output and the status of a job that must succeed."""
        with tempfile.TemporaryDirectory(prefix="muster-gpu-") as folder:
            options = ["-n", str(ranks), "--status-file", "status.json"]
            for field in [*fields, f"timeLimit={TIME_LIMIT}"]:
                options += ["--set", field]
            job = subprocess.run(
                [self.muster, "run", *options, "--", *command],
                cwd=folder,
                env=os.environ | {"MUSTER_HOME": f"{folder}/home"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
            file = Path(folder, "status.json")
            status = json.loads(file.read_text())["status"] if file.exists() else {}
        if job.returncode != 0:
            cause = status.get("verdict", {}).get("message", f"muster ended with {job.returncode}")
            raise RuntimeError(f"{cause}\n{job.stdout}")
        return job.stdout, status


def survey(muster: Path) -> Machine:
    answer = subprocess.run([sys.executable, "-c", SURVEY], capture_output=True, text=True)
    if answer.returncode != 0:
        cause = answer.stderr.strip().rpartition("\n")[2]
        raise RuntimeError(
            f"{sys.executable} cannot use a GPU, so nothing was checked ({cause})\n"
            "  fix: name another Python with PYTHON=, or use GPU=emulated"
        )
    return Machine(muster, *json.loads(answer.stdout.splitlines()[-1]))
