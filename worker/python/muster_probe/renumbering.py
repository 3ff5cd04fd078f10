"""A standby on a spare node learns its rank only when it is needed."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any, Iterator

from .program import Doubt


@contextlib.contextmanager
def noting_reads(names: set[str]) -> Iterator[None]:
    """Adds the environment variables that are asked for by name."""
    kind: Any = type(os.environ)
    read = kind.__getitem__

    def noting(environment: object, name: str) -> Any:
        # tqdm goes through them all, for those that begin with TQDM_.
        if sys._getframe(1).f_code.co_name != "__iter__":
            names.add(name)
        return read(environment, name)

    kind.__getitem__ = noting
    try:
        yield
    finally:
        kind.__getitem__ = read


def renumber(changes: list[str], names_read: set[str]) -> None:
    """Each change is NAME=VALUE."""
    for change in changes:
        name, _, value = change.partition("=")
        if name in names_read:
            raise Doubt(f"an import reads {name}, which a spare node does not know in advance")
        os.environ[name] = value
