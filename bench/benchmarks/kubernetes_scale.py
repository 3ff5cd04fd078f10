"""The operator's memory and API writes while it holds many jobs whose pods are never scheduled.

Renewals of its Lease go on all the time, and are not counted among the writes.
"""

from measuring import Comparison, Setup
from operator_trials import IDLE_SECONDS, PODS_PER_HELD_JOB, on_throwaway_cluster

JOBS = 2000
MOST_MEGABYTES = 150


def run(setup: Setup) -> list[Comparison]:
    figures = on_throwaway_cluster(setup, "scale", JOBS)
    if figures is None:
        return []
    held = f"{JOBS} jobs of {PODS_PER_HELD_JOB} pods"
    memory = {
        f"{held}: resident": "resident_mb",
        f"{held}: peak": "peak_mb",
        f"{held}: peak after a restart": "restart_peak_mb",
    }
    counts = {
        f"API writes in {IDLE_SECONDS} idle seconds, Lease apart": "idle_writes",
        "API writes after a restart, Lease apart": "restart_writes",
        "Jobs and pods changed in all that time": "changed_objects",
    }
    return [
        *(
            Comparison(text, "MB", figures[key], limit=MOST_MEGABYTES)
            for text, key in memory.items()
        ),
        *(Comparison(text, "", figures[key], limit=1) for text, key in counts.items()),
    ]
