"""The memory in which `muster metrics` prints a long history."""

import json
import subprocess
import time

from measuring import Comparison, Setup

from benchmarks.leader_scale import peak_megabytes

FEW, MANY = 100_000, 1_000_000


def peak(setup: Setup, job: str, form: str, reports: int) -> float:
    printed, most = setup.folder / "printed", 0.0
    command = [str(setup.muster), "metrics", job, "-o", form]
    with printed.open("w") as file:
        process = subprocess.Popen(command, env=setup.environment, stdout=file)
        while process.poll() is None:
            most = max(most, peak_megabytes(process.pid))
            time.sleep(0.005)
    if process.returncode != 0 or printed.read_bytes().count(b"loss") != reports:
        raise RuntimeError(f"-o {form} did not print all {reports} reports")
    return most


def run(setup: Setup) -> list[Comparison]:
    job = setup.output([setup.muster, "submit", "--", "true"]).strip()
    setup.output([setup.muster, "wait", job])
    log = setup.folder / "home/jobs" / job / "launches/1/attempt-1/metrics.jsonl"
    head = {"format": 1, "time": "2027-01-01T00:00:00.000Z", "attempt": 1, "step": 0}
    line = json.dumps(head | {"metrics": {"accuracy": 0.91, "loss": 0.31, "lr": 0.001}}) + "\n"
    rows = []
    for reports in (FEW, MANY):
        log.write_text(line * reports)
        for form in ("json", "yaml", "csv"):
            measure = f"`metrics -o {form}` of {reports:,} reports: peak memory"
            rows.append(Comparison(measure, "MB", peak(setup, job, form, reports), limit=40))
    return rows
