from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType

import made_up_data
import pytest
from harness import Muster
from harness.library import hold_a_port
from trainer_ranks import PROGRAM, Trainer


@pytest.fixture
def trainer(muster: Muster) -> Iterator[Trainer]:
    """Its data is a folder of images, until a test says otherwise."""
    if not PROGRAM.exists():
        pytest.skip("built with RUNTIME=off")
    data = made_up_data.write_idx(muster.folder / "my data", made_up_data.images())
    with ExitStack() as cleanup:
        yield Trainer(muster, hold_a_port(cleanup), data)


@pytest.fixture(scope="session")
def python() -> ModuleType:
    """Importing PyTorch takes seconds, so only the tests that use it pay."""
    import in_python

    return in_python


@pytest.fixture(scope="session")
def scripts(python: ModuleType, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with NAME.pt for each of in_python.MODELS."""
    folder = tmp_path_factory.mktemp("scripts")
    python.write_scripts(folder)
    return folder


@pytest.fixture
def points(trainer: Trainer) -> made_up_data.Arrays:
    """Gives the trainer these for its data."""
    return trainer.use(made_up_data.points())
