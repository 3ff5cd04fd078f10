"""What a tuner itself costs: 200 trials of a script that does next to nothing."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measuring import Command, Comparison, Setup

TRIALS, PARALLEL, BEST = 200, 2, 77
ROOT = Path(__file__).parents[2]
SCRIPT = f"import sys\nprint(f'loss={{(int(sys.argv[1]) - {BEST}) ** 2}}')\n"
# Ray listens on every address and looks for a cloud's services, so it gets a network of its own.
ALONE = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def install_ray(setup: Setup) -> Path:
    venv = setup.muster.parents[1] / "bench/ray"
    if not (venv / "bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    wanted = ["--quiet", "--disable-pip-version-check", "-r", str(ROOT / "requirements/ray.txt")]
    subprocess.run([str(venv / "bin/pip"), "install", *wanted], check=True)
    return venv / "bin/python"


def muster_seconds(setup: Setup, python: Path, script: Path) -> float:
    spec = {
        "objective": {"metric": "loss"},
        "search": {"method": "grid", "parallel": PARALLEL},
        "space": {"x": {"int": [1, TRIALS]}},
        "job": {"command": [str(python), str(script), "${params.x}"]},
    }
    file, result = setup.folder / "sweep.json", setup.folder / "result.json"
    file.write_text(json.dumps({"apiVersion": "muster.dev/v1", "kind": "Sweep", "spec": spec}))
    seconds = setup.milliseconds([setup.muster, "run", file, "--status-file", result]) / 1000
    status = json.loads(result.read_text())["status"]
    if (status["ended"], status["best"]["params"]) != (f"{TRIALS}/{TRIALS}", {"x": BEST}):
        raise RuntimeError(f"the sweep went wrong: {status['message']}")
    return seconds


def ray_seconds(setup: Setup, python: Path, script: Path, *options: str) -> float:
    alone = ALONE if os.geteuid() == 0 else [ALONE[0], "--map-root-user", *ALONE[1:]]
    arguments = [str(TRIALS), str(PARALLEL), str(setup.folder / "ray-results"), *options]
    command: Command = [*alone, python, ROOT / "bench/peers/tune.py", script, *arguments]
    environment = setup.environment | {"RAY_USAGE_STATS_ENABLED": "0"}
    started = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1800)
    if f"{TRIALS} trials, best {BEST}" not in done.stdout:
        raise RuntimeError(f"Ray Tune went wrong:\n{done.stdout}{done.stderr[-4000:]}")
    return time.perf_counter() - started


def run(setup: Setup) -> list[Comparison]:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Both sides would compile for every trial.
    python, script = install_ray(setup), setup.folder / "trivial.py"
    script.write_text(SCRIPT)
    ours = [muster_seconds(setup, python, script)]
    reusing = ray_seconds(setup, python, script, "--reuse-actors")
    ours.append(muster_seconds(setup, python, script))
    as_it_comes = ray_seconds(setup, python, script)
    ours.append(muster_seconds(setup, python, script))
    measure, seconds = f"{TRIALS} trials, {PARALLEL} at once", statistics.median(ours)
    return [
        Comparison(measure, "s", seconds, "Ray Tune", as_it_comes, least_ratio=5),
        Comparison(measure, "s", seconds, "Ray Tune, reuse_actors", reusing, least_ratio=5),
    ]
