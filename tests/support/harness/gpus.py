"""A stand-in nvidia-smi, for machines with other GPUs or none."""

import shlex

from harness.muster import Muster

PROGRAM = """#!/bin/sh
case "$1" in
  -L) exec cat {listing} ;;
  --query-compute-apps=gpu_uuid,pid,process_name) exec cat {users} ;;
esac
echo "the stand-in nvidia-smi does not know: $*" >&2
exit 2
"""


class FakeGpus:
    """Gives `muster` a machine with `count` GPUs."""

    def __init__(self, muster: Muster, count: int):
        self.uuids = [f"GPU-{index:04x}c0de-1111-2222-3333-444455556666" for index in range(count)]
        lines = [f"GPU {i}: NVIDIA Stand-in (UUID: {uuid})\n" for i, uuid in enumerate(self.uuids)]
        listing = muster.write("gpus/listing", "".join(lines))
        self._users = muster.write("gpus/users", "")
        paths = {"listing": shlex.quote(str(listing)), "users": shlex.quote(str(self._users))}
        program = muster.write("gpus/nvidia-smi", PROGRAM.format(**paths), 0o755)
        muster.env["PATH"] = f"{program.parent}:{muster.env['PATH']}"
        muster.env.pop("CUDA_VISIBLE_DEVICES", None)

    def occupy(self, index: int, program: str, pid: int = 4711) -> None:
        with self._users.open("a") as users:
            users.write(f"{self.uuids[index]}, {pid}, {program}\n")
