"""What `make test-gpu` runs, with the Python whose PyTorch is to be tested."""

import argparse
import math
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpu import kit, nccl_drill, probe_cost
from gpu.machine import survey
from gpu.report import Report
from gpu.training import Training

# The check that is then under way has time to end within 10 minutes.
LAST_START_S = 490


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run the checks whose names have one of these")
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--kit", type=Path, help="take muster from it, and build only muster-train")
    parser.add_argument("--verbose", action="store_true", help="show what the drill's jobs print")
    return parser.parse_args()


def check(options: argparse.Namespace, folder: Path, builder: ThreadPoolExecutor) -> bool:
    began = time.monotonic()
    if options.kit:
        kit.check_is_current(options.kit)
    programs = (options.kit or options.build).resolve() / "bin"
    machine = survey(programs / "muster")

    def find_trainer() -> Path:
        if options.kit:
            return kit.build_trainer(options.kit, options.build)
        return Path(programs, "muster-train")

    groups = nccl_drill.checks(machine, folder / "cases", options.verbose)
    timed = probe_cost.checks(machine, folder)
    training = Training(machine, lambda: trainer.result(), folder).checks()
    every_list = [*(checks for checks, _ in groups), timed, training]
    for checks in every_list:
        checks[:] = [it for it in checks if any(word in it.name for word in options.words or [""])]
    if not any(every_list):
        raise RuntimeError("no check has such a name; they start with drill/, probe/ and train/")

    trainer = builder.submit(find_trainer if training else Path)
    report = Report(math.inf if machine.is_emulated else began + LAST_START_S)
    for checks, cores in groups:
        report.run(checks, at_once=max(1, len(os.sched_getaffinity(0)) // cores))
    builder.shutdown()  # The compiler would disturb the timings.
    report.run(timed + training)

    print(f"\n{report.table()}")
    passed, failed, skipped = map(report.count, ["ok", "FAILED", "skipped"])
    print(f"{passed} passed, {failed} failed, {skipped} skipped {machine}")
    if machine.is_emulated:
        print("Its kernels compute nothing, so no time or ratio above says anything of a real GPU.")
    return failed == 0


def main() -> int:
    options = parse_options()
    # All ranks are on this machine, whatever NCCL is told of their hosts.
    os.environ.update(NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    with tempfile.TemporaryDirectory(prefix="muster-gpu-") as folder, ThreadPoolExecutor() as pool:
        try:
            return 0 if check(options, Path(folder), pool) else 1
        except (OSError, RuntimeError) as error:
            sys.exit(f"test-gpu: {error}")


if __name__ == "__main__":
    sys.exit(main())
