"""Small data sets that can be learnt, but not at once."""

import gzip
import struct
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

# Batches of 24 leave one sample for the last step, so some ranks get none.
TRAIN_SAMPLES = 97
TEST_SAMPLES = 101
FEATURES = 6
CLASSES = 3

Arrays = dict[str, np.ndarray]


def both_splits(make, train_samples: int) -> Arrays:
    random = np.random.default_rng(1)
    arrays = {}
    for split, samples in [("train", train_samples), ("test", TEST_SAMPLES)]:
        arrays[f"{split}.inputs"], arrays[f"{split}.targets"] = make(random, samples)
    return arrays


def images(train_samples: int = TRAIN_SAMPLES) -> Arrays:
    """Noise with a faint row that gives the label away."""

    def make(random, samples):
        labels = random.integers(10, size=samples, dtype=np.uint8)
        pixels = random.integers(128, size=(samples, 28, 28), dtype=np.uint8)
        pixels[np.arange(samples), 2 * labels] += 60
        return pixels, labels

    return both_splits(make, train_samples)


def points() -> Arrays:
    """The class is the largest of the first features."""

    def make(random, samples):
        inputs = random.normal(size=(samples, FEATURES)).astype(np.float32)
        return inputs, inputs[:, :CLASSES].argmax(axis=1)

    return both_splits(make, TRAIN_SAMPLES)


def curves() -> Arrays:
    def make(random, samples):
        inputs = random.normal(size=(samples, FEATURES))
        return inputs, np.sin(inputs[:, :CLASSES]).astype(np.float16)

    return both_splits(make, TRAIN_SAMPLES)


def sentences() -> Arrays:
    """Each of four tokens has a label of its own."""

    def make(random, samples):
        tokens = random.integers(FEATURES, size=(samples, 4), dtype=np.int32)
        return tokens, (tokens + 1) % FEATURES

    return both_splits(make, TRAIN_SAMPLES)


def idx(array: np.ndarray) -> bytes:
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_idx(folder: Path, arrays: Arrays) -> Path:
    folder.mkdir()
    for prefix, split in [("train", "train"), ("t10k", "test")]:
        packed = gzip.compress(idx(arrays[f"{split}.inputs"]))
        (folder / f"{prefix}-images-idx3-ubyte.gz").write_bytes(packed)
        (folder / f"{prefix}-labels-idx1-ubyte").write_bytes(idx(arrays[f"{split}.targets"]))
    return folder


def write_safetensors(file: Path, arrays: Arrays) -> Path:
    save_file(arrays, file)
    return file
