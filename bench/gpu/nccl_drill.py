"""tests/drill/nccl, on as many GPUs as there are."""

import argparse
import importlib
import json
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

from gpu.kit import ROOT
from gpu.machine import HOST_FOR_EACH, Machine
from gpu.report import Check, Result

DRILL = ROOT / "tests/drill"
NEED_A_GPU_FOR_EACH_RANK = {
    "slow-gpu.py": "ranks that share a GPU are all as slow as it is",
    "healthy-device-chosen-after-joining.py": "ranks that share a GPU have no other to choose",
}
# Processes take turns on a GPU, and NCCL's kernels spin through theirs. A faulty job makes few
# calls and hardly notices. A healthy one makes hundreds, and a straggler is known by its timing.
CORES_FOR_A_CASE = {"fails": 3, "stalls": 3, "passes": 5, "warns": sys.maxsize}

Case = dict[str, Any]


def copy_cases(machine: Machine, folder: Path) -> None:
    """The scripts give `_sleep` nanoseconds, and a real GPU counts cycles. No line moves."""
    shutil.copytree(DRILL / "nccl", folder)
    in_cycles = f"(lambda ns: torch.cuda._sleep(int(ns * {machine.cycles_per_ns:.2f})))("
    for script in folder.glob("*.py"):
        script.write_text(script.read_text().replace("torch.cuda._sleep(", in_cycles))


def run_case(machine: Machine, folder: Path, verbose: bool, case: Case) -> Result:
    if "needs" in case and importlib.import_module("torch").__version__ < case["needs"]:
        return Result("skipped", f"it needs the hooks of PyTorch {case['needs']}")
    fields = machine.fields_for_nccl(case["ranks"])
    if fields and case["file"] in NEED_A_GPU_FOR_EACH_RANK:
        return Result("skipped", NEED_A_GPU_FOR_EACH_RANK[case["file"]])
    if case.get("reason") == "BadDevice":
        # NCCL's refusal to share is the very fault.
        fields = [field for field in fields if field != HOST_FOR_EACH]
    options = argparse.Namespace(
        muster=machine.muster, python=sys.executable, cases=folder, verbose=verbose
    )
    drill = importlib.import_module("drill")
    if fault := drill.run(case | {"set": fields + case.get("set", [])}, options):
        return Result("FAILED", fault)
    sharing = f", {case['ranks']} ranks sharing a GPU" if fields else ""
    return Result("ok", case.get("reason", "no false alarm") + sharing)


def checks(machine: Machine, folder: Path, verbose: bool) -> list[tuple[list[Check], int]]:
    """In groups, each with the cores that one of its checks should have."""
    sys.path.insert(0, str(DRILL))
    copy_cases(machine, folder)
    groups: dict[int, list[Check]] = {cores: [] for cores in CORES_FOR_A_CASE.values()}
    for case in json.loads((folder / "cases.json").read_text()):
        cores = CORES_FOR_A_CASE[case["expect"]]
        run = partial(run_case, machine, folder, verbose, case)
        groups[cores].append(Check(f"drill/{Path(case['file']).stem}", run))
    return [(group, cores) for cores, group in groups.items()]
