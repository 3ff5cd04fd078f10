"""muster-train goes on from the checkpoints that the release wrote."""

import json
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from harness import BIN, Muster, Result
from harness.library import hold_a_port
from safetensors.numpy import load_file, save_file

STORED = Path(__file__).with_name("7b46476") / "checkpoints"
PROGRAM = BIN / "muster-train"
MIDDLE, END = "step-000000005", "step-000000009"
COMMON = "--max-steps 9 --epochs 3 --batch-size 6 --seed 3 --checkpoint-every 5"
# Samples and options. The release knew data by 1 MiB of each part, and the second has more.
RUNS = {
    "adamw": (40, "--lr 0.05 --schedule cosine --warmup-steps 2 --clip-norm 1"),
    "sgd": (100_000, "--optimizer sgd --lr 0.05 --momentum 0.9 --accumulate 2"),
}

pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="built with RUNTIME=off")


def write_data(file: Path, samples: int) -> None:
    """The bytes that the release trained on. They need no random numbers and no rounding."""
    numbers = np.arange(samples * 4, dtype=np.int64).reshape(samples, 4)
    inputs = ((numbers * numbers * 7919 % 1021 - 510) / 256).astype(np.float32)
    save_file({"train.inputs": inputs, "train.targets": inputs[:, :3].argmax(axis=1)}, file)


def train(muster: Muster, options: str, code: int = 0) -> Result:
    """On two ranks, with the files in the user's folder. Returns what rank 0 printed."""
    files = "--model model.pt --data data.safetensors --checkpoint-dir saved"
    command = [PROGRAM, *f"{files} {COMMON} {options}".split()]
    with ExitStack() as cleanup:
        master = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": hold_a_port(cleanup)}
        user = muster.with_env(WORLD_SIZE=2, OMP_NUM_THREADS=1, **master)
        ranks = [user.with_env(RANK=rank).start_program(command) for rank in range(2)]
        first, _ = (rank.finish(code) for rank in ranks)
    return first


def restore(muster: Muster, run: str) -> Path:
    shutil.copy(STORED / "model.pt", muster.folder)
    write_data(muster.folder / "data.safetensors", RUNS[run][0])
    shutil.copytree(STORED / run / MIDDLE, muster.folder / "saved" / MIDDLE)
    return muster.folder / "saved"


def bytes_of(checkpoint: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in checkpoint.iterdir()}


@pytest.mark.parametrize("run", RUNS)
def test_it_ends_where_the_release_did(muster: Muster, run: str):
    saved = restore(muster, run)
    assert f"resuming from saved/{MIDDLE}\n" in train(muster, RUNS[run][1]).out

    ours, theirs = (load_file(it / END / "model.safetensors") for it in (saved, STORED / run))
    assert ours.keys() == theirs.keys()
    for name, expected in theirs.items():
        # Processors round differently. A lost moment or generator moves weights by over 1e-3.
        np.testing.assert_allclose(ours[name], expected, rtol=0, atol=1e-5, err_msg=name)
    ours, theirs = (
        json.loads((it / END / "checkpoint.json").read_text()) for it in (saved, STORED / run)
    )
    for name in ("step", "epoch", "batch", "worldSize"):
        assert ours[name] == theirs[name], name
    assert bytes_of(saved / MIDDLE) == bytes_of(STORED / run / MIDDLE)


@pytest.mark.parametrize("run", RUNS)
def test_it_still_tells_other_data_from_its_own(muster: Muster, run: str):
    saved = restore(muster, run)
    file = muster.folder / "data.safetensors"
    arrays = load_file(file)
    save_file(arrays | {"train.inputs": -arrays["train.inputs"]}, file)

    refusal = train(muster, RUNS[run][1], code=1).err.splitlines()[-1]
    assert "data" in refusal and "use another checkpoint folder" in refusal
    assert [it.name for it in saved.iterdir()] == [MIDDLE]
