"""From posting a 2-node TrainingJob until a watch shows both pods, beside one plain API write."""

from measuring import Comparison, Setup
from operator_trials import on_throwaway_cluster

MOST_WRITES = 10
# A sample takes milliseconds, and so is noisier and cheaper than other benchmarks'.
SAMPLES_PER_ROUND = 5


def run(setup: Setup) -> list[Comparison]:
    figures = on_throwaway_cluster(setup, "start", setup.rounds * SAMPLES_PER_ROUND)
    if figures is None:
        return []
    job, write = figures["job_ms"], figures["write_ms"]
    return [
        Comparison("Apply to 2 pods created", "ms", job, "creating one pod", write),
        Comparison("The same, in API writes' time", "writes", job / write, limit=MOST_WRITES),
    ]
