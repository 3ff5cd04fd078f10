"""Runs a function on every rank. _launched.py is the ranks' side."""

from __future__ import annotations

import contextlib
import io
import linecache
import marshal
import multiprocessing  # noqa: F401 (It makes the ranks' `__mp_main__` a name of our script.)
import os
import pickle
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import CodeType
from typing import Any, Callable, Dict, Tuple, TypeVar

from ._client import MusterError, run

Result = TypeVar("Result")
Call = Tuple[Callable[..., Any], Tuple[Any, ...], Dict[str, Any]]


def _by_value(call: Call) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            # cloudpickle leaves out the name of the code's file, which a verdict needs.
            if isinstance(value, CodeType):
                return marshal.loads, (marshal.dumps(value),)
            return super().reducer_override(value)

    file = io.BytesIO()
    Pickler(file).dump(call)
    return file.getvalue()


def _by_name(call: Call) -> bytes:
    module = sys.modules.get(getattr(call[0], "__module__", "functools"))
    if not hasattr(module, "__file__") or "<" in getattr(call[0], "__qualname__", ""):
        raise MusterError(
            f"the ranks cannot import {call[0]!r}; `pip install cloudpickle` to send it to them, "
            "or define it at the top of a module"
        )
    return pickle.dumps(call)


def _pickled(call: Call) -> tuple[bytes, str]:
    """And the module that did it."""
    try:
        try:
            return _by_value(call), "cloudpickle"
        except ImportError:
            return _by_name(call), "pickle"
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise MusterError(f"the call cannot be sent to the ranks: {error}") from error


@contextlib.contextmanager
def _cells_on_disk(call: bytes) -> Iterator[None]:
    """A verdict is read from the source, and a notebook's cells have a file's name but no file."""
    with contextlib.ExitStack() as written:
        for name, entry in list(linecache.cache.items()):
            cell = Path(name)
            if len(entry) == 4 and cell.is_absolute() and os.fsencode(name) in call:
                with contextlib.suppress(OSError):
                    if not cell.parent.exists():
                        cell.parent.mkdir(0o700)
                        written.callback(_remove_if_empty, cell.parent)
                    with cell.open("x", encoding="utf-8") as file:
                        written.callback(cell.unlink, missing_ok=True)
                        file.writelines(entry[2])
        yield


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _check(spec: Mapping[str, Any]) -> None:
    if "MUSTER_IMPORTS_MAIN" in os.environ:
        raise MusterError(
            'the ranks import this script, so call launch under `if __name__ == "__main__":`'
        )
    for field in ("command", "shell", "runtime", "launch"):
        if field in spec:
            raise MusterError(f"launch starts the ranks by itself; leave `{field}` out")
    if spec.get("backend", "local") not in ("local", "slurm"):
        raise MusterError(
            f"launch needs ranks that see its files, and those of `{spec['backend']}` do not; "
            "put the function in a script, and use muster.run"
        )


def launch(
    function: Callable[..., Result],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    quiet: bool = False,
    **spec: Any,
) -> list[Result]:
    """Calls `function` on every rank, and returns the results in rank order, or raises JobFailed.

    `spec` gives the job's fields, as in `run`. The function joins its own process group.
    """
    _check(spec)
    call, pickler = _pickled((function, tuple(args), dict(kwargs or {})))
    needs_main = pickler == "pickle" and b"__main__" in call
    script = getattr(sys.modules["__main__"], "__file__", None) if needs_main else None
    surroundings = [os.path.abspath(it) for it in sys.path], script, pickler
    # A cluster's nodes share the working directory, and not /tmp.
    is_shared = spec.get("backend") == "slurm" or "SLURM_JOB_ID" in os.environ
    place = tempfile.TemporaryDirectory(prefix=".muster-", dir=os.getcwd() if is_shared else None)
    with place as folder, _cells_on_disk(call):
        Path(folder, "surroundings").write_bytes(pickle.dumps(surroundings))
        Path(folder, "call").write_bytes(call)
        command = [sys.executable, Path(__file__).with_name("_launched.py"), folder]
        job = run(name=name or "launch", check=True, quiet=quiet, command=command, **spec)
        results = []
        for rank in range(job.document["status"]["attempts"][-1]["worldSize"]):
            file = Path(folder, f"result-{rank}")
            if not file.exists():
                raise MusterError(f"{job.id}: rank {rank} exited before its function returned")
            results.append(pickle.loads(file.read_bytes()))
        return results
