"""Folders of IDX files: Fashion-MNIST where it is installed, and otherwise a stand-in."""

import gzip
import random
import struct
from pathlib import Path

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
SIDE = 28
PIXELS = SIDE * SIDE
PATCH = 7


def made_up(prefix: str, samples: int) -> tuple[bytes, bytes]:
    """Noise with a brighter patch, whose place gives the label. Some are too faint to be found."""
    source = random.Random(prefix)
    brighteners = [bytes(min(value + gain, 255) for value in range(256)) for gain in range(96)]
    halved = bytes(value // 2 for value in range(256))
    images = bytearray(source.randbytes(samples * PIXELS).translate(halved))
    labels = bytes(source.choices(range(10), k=samples))
    for sample, label in enumerate(labels):
        brighter = source.choice(brighteners)
        corner = sample * PIXELS + (label // 4 * SIDE + label % 4) * PATCH
        for start in range(corner, corner + PATCH * SIDE, SIDE):
            images[start : start + PATCH] = images[start : start + PATCH].translate(brighter)
    return bytes(images), labels


def first_of(real: Path, prefix: str, samples: int) -> tuple[bytes, bytes]:
    def read(name: str, header: int, size: int) -> bytes:
        plain = real / f"{prefix}-{name}-ubyte"
        with plain.open("rb") if plain.exists() else gzip.open(f"{plain}.gz") as file:
            return file.read(header + samples * size)[header:]

    return read("images-idx3", 16, PIXELS), read("labels-idx1", 8, 1)


def write_images(folder: Path, training: int, test: int, real: Path = FASHION_MNIST) -> Path:
    """That many samples of each split at most, not gzipped."""
    folder.mkdir()
    for prefix, samples in (("train", training), ("t10k", test)):
        images, labels = (
            first_of(real, prefix, samples) if real.is_dir() else made_up(prefix, samples)
        )
        header = struct.pack(">4I", 0x803, len(labels), SIDE, SIDE)
        (folder / f"{prefix}-images-idx3-ubyte").write_bytes(header + images)
        header = struct.pack(">2I", 0x801, len(labels))
        (folder / f"{prefix}-labels-idx1-ubyte").write_bytes(header + labels)
    return folder
