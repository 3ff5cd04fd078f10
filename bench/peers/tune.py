"""Ray Tune runs a script once for each value of x.

Usage: tune.py SCRIPT TRIALS PARALLEL FOLDER [--reuse-actors]
"""

import contextlib
import io
import runpy
import subprocess
import sys

import ray
from ray import tune

script, trials, parallel, folder = sys.argv[1:5]
reuses_actors = "--reuse-actors" in sys.argv


def trial(config: dict[str, int]) -> None:
    """Either way the script gets a process that has run no other trial, as it does from muster."""
    arguments = [script, str(config["x"])]
    if reuses_actors:
        printed = subprocess.check_output([sys.executable, *arguments], text=True)
    else:
        sys.argv = arguments
        with contextlib.redirect_stdout(io.StringIO()) as output:
            runpy.run_path(script, run_name="__main__")
        printed = output.getvalue()
    tune.report({"loss": float(printed.partition("=")[2])})


ray.init(num_cpus=int(parallel), include_dashboard=False, log_to_driver=False)
results = tune.Tuner(
    trial,
    param_space={"x": tune.grid_search(list(range(1, int(trials) + 1)))},
    tune_config=tune.TuneConfig(metric="loss", mode="min", reuse_actors=reuses_actors),
    run_config=tune.RunConfig(storage_path=folder, verbose=0),
).fit()
print(f"{results.num_terminated} trials, best {results.get_best_result().config['x']}")
