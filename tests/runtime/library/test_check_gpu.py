"""scripts/check-gpu.sh, as far as it goes with no GPU."""

import re

import pytest
from harness import BIN, ROOT, Muster, Result
from harness.library import needs_library

pytestmark = [needs_library, pytest.mark.slow]


def check_gpu(muster: Muster, *options: str, code: int) -> Result:
    command = [ROOT / "scripts/check-gpu.sh", "--python", "python", *options]
    started = muster.start_program(command)
    started.process.wait(1200)
    return started.finish(code)


def test_it_fails_where_there_is_no_gpu(muster: Muster):
    assert "PyTorch sees no GPU, so nothing was checked" in check_gpu(muster, code=1).err


def test_it_takes_the_same_steps_on_the_cpu(muster: Muster):
    options = ["--device", "cpu", "--samples", "6400", "--program", str(BIN / "muster-train")]
    output = check_gpu(muster, *options, code=0).out
    assert output.endswith("8 of 8 checks passed. No GPU was used.\n")
    assert re.search(r"^cnn +bf16 +two ranks, with no GPU +shared memory .*x +ok$", output, re.M)


def test_it_finds_ranks_that_train_apart(muster: Muster):
    apart = muster.write(
        "apart", f'#!/bin/sh\nRANK=0 WORLD_SIZE=1 exec "{BIN}/muster-train" "$@"\n', mode=0o755
    )
    options = ["--device", "cpu", "--samples", "2560", "--program", str(apart)]
    output = check_gpu(muster, *options, code=1).out
    assert re.search(r"two ranks.* FAILED: it did not use shared memory; .*its loss is not", output)
