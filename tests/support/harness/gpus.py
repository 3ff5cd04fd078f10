"""Stand-ins for nvidia-smi, NVML and amd-smi, for machines with other GPUs or none."""

import json
import shlex
import subprocess
from pathlib import Path

from harness.muster import Muster

PROGRAM = """#!/bin/sh
cd {folder}
case "$1" in
  -L) exec cat listing ;;
  --query-compute-apps=gpu_uuid,pid,process_name) exec cat users ;;
  --query-gpu=index,uuid,name,pstate,ecc.errors.uncorrected.volatile.total)
    if [ -e "health-$(uname -n)" ]; then exec cat "health-$(uname -n)"; fi
    exec cat health ;;
esac
echo "the stand-in nvidia-smi does not know: $*" >&2
exit 2
"""
AMD_PROGRAM = """#!/bin/sh
case "$*" in
  "list --json" | "process --json" | "metric --ecc --json") exec cat {folder}/"$1" ;;
esac
exit 2
"""


def install(muster: Muster, name: str, text: str) -> None:
    folder = shlex.quote(str(muster.folder / "gpus"))
    program = muster.write(f"gpus/{name}", text.format(folder=folder), 0o755)
    muster.env["PATH"] = f"{program.parent}:{muster.env['PATH']}"
    muster.env.pop("CUDA_VISIBLE_DEVICES", None)


class FakeGpus:
    """Gives `muster` a machine with `count` GPUs."""

    def __init__(self, muster: Muster, count: int):
        self._muster = muster
        self.uuids = [f"GPU-{index:04x}c0de-1111-2222-3333-444455556666" for index in range(count)]
        lines = [f"GPU {i}: NVIDIA Stand-in (UUID: {uuid})\n" for i, uuid in enumerate(self.uuids)]
        muster.write("gpus/listing", "".join(lines))
        self._users = muster.write("gpus/users", "")
        self.spoil(None)
        install(muster, "nvidia-smi", PROGRAM)

    def occupy(self, index: int, program: str, pid: int = 4711) -> None:
        with self._users.open("a") as users:
            users.write(f"{self.uuids[index]}, {pid}, {program}\n")

    def spoil(self, index: int | None, host: str = "") -> None:
        """That GPU alone has an uncorrectable ECC error, on every host or on one."""
        rows = [
            f"{i}, {uuid}, NVIDIA Stand-in, P0, {int(i == index)}\n"
            for i, uuid in enumerate(self.uuids)
        ]
        self._muster.write(f"gpus/health-{host}" if host else "gpus/health", "".join(rows))


def build_nvml(folder: Path) -> Path:
    """Returns what to put in LD_LIBRARY_PATH. nvml.c says how to give it a fault."""
    source = Path(__file__).with_name("nvml.c")
    library = folder / "libnvidia-ml.so.1"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, source], check=True)
    return folder


class FakeAmdGpus:
    """Four of them. As on many a real machine, amd-smi numbers them otherwise than ROCr does."""

    SMI_NUMBERS = (2, 3, 0, 1)

    def __init__(self, muster: Muster):
        self._muster = muster
        listed = [
            {"gpu": gpu, "bdf": f"0000:{gpu}1:00.0", "uuid": f"ff{gpu}074a1", "node_id": 902 + i}
            for i, gpu in enumerate(self.SMI_NUMBERS)
        ]
        muster.write("gpus/list", json.dumps(sorted(listed, key=lambda it: it["gpu"])))
        self.occupy(None, "")
        self.spoil(None)
        install(muster, "amd-smi", AMD_PROGRAM)

    def occupy(self, index: int | None, program: str) -> None:
        busy, idle = {"name": program, "pid": 4711}, "No running processes detected"
        listed = [
            {"gpu": gpu, "process_list": [{"process_info": busy if i == index else idle}]}
            for i, gpu in enumerate(self.SMI_NUMBERS)
        ]
        self._muster.write("gpus/process", json.dumps(listed))

    def spoil(self, index: int | None) -> None:
        listed = [
            {
                "gpu": gpu,
                "ecc": {"total_correctable_count": 9, "total_uncorrectable_count": int(i == index)},
            }
            for i, gpu in enumerate(self.SMI_NUMBERS)
        ]
        self._muster.write("gpus/metric", json.dumps({"gpu_data": listed}))
