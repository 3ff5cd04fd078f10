from collections.abc import Iterator
from contextlib import ExitStack

import pytest
from harness import Muster
from harness.library import Layout, Ranks


@pytest.fixture
def ranks(muster: Muster, layout: Layout) -> Iterator[Ranks]:
    with ExitStack() as cleanup:
        yield Ranks(muster, layout, cleanup)
