"""muster ends no program that finishes without it."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Muster
from harness.emulated_gpu import on_emulated_gpus
from healthy_programs import RANKS, script

PATIENCE = 1200
BARE = f"""for rank in $(seq 0 {RANKS - 1}); do RANK=$rank LOCAL_RANK=$rank "$@" & pids+=($!); done
for pid in "${{pids[@]}}"; do wait $pid || code=1; done; exit $code"""


def fault_of(folder, seeds, is_bare):
    folder = folder / f"{seeds[0]}-{'bare' if is_bare else 'muster'}"
    (folder / "stores").mkdir(parents=True)
    user = Muster(folder).with_env(CUDA_VISIBLE_DEVICES=None, OMP_NUM_THREADS=1)
    command = [sys.executable, user.write("train.py", script(seeds)), folder / "stores"]
    launcher = ["bash", "-c", BARE, "-"] if is_bare else [user.program, "run", "-n", RANKS, "--"]
    try:
        ended = subprocess.run(
            list(map(str, [*on_emulated_gpus(), *launcher, *command])),
            env=user.env,
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
    finally:
        user.close()
    finished = {int(seed) for seed in re.findall(r"finished (\d+)", ended.stdout)}
    if ended.returncode == 0 and finished == set(seeds):
        return None
    unfinished = sorted(set(seeds) - finished)[:1]
    return f"{folder}/train.py, program {unfinished}: {ended.stderr[-3000:]}"


def check(folder, count, in_a_script, at_once):
    batches = [range(first, first + in_a_script) for first in range(0, count, in_a_script)]
    runs = [(seeds, is_bare) for seeds in batches for is_bare in (False, True)]
    with ThreadPoolExecutor(at_once) as pool:
        faults = list(filter(None, pool.map(lambda run: fault_of(folder, *run), runs)))
    assert not faults, "\n\n".join(faults)


def test_a_few(tmp_path):
    check(tmp_path, 10, in_a_script=10, at_once=2)


@pytest.mark.slow
def test_a_thousand(tmp_path):
    check(tmp_path, 1000, in_a_script=50, at_once=14)
