"""Tells a hook that torch.compile is tracing it, so that nothing of ours gets into a graph."""

from __future__ import annotations

import sys
from typing import Callable


def is_compiling() -> bool:
    """torch.compile traces this to a constant."""
    if "torch._dynamo" not in sys.modules:
        return False
    torch = sys.modules["torch"]
    try:
        return torch.compiler.is_compiling()  # type: ignore[no-any-return]
    except AttributeError:  # Before 2.3, or PyTorch is still being imported.
        return bool(torch._utils.is_compiling())


# For the hooks of every step: one call in place of three. It misses an export's own tracing.
is_traced: Callable[[], bool] = bool


def expect_tracing() -> None:
    global is_traced
    compiler = getattr(sys.modules["torch"], "compiler", None)
    is_traced = getattr(compiler, "is_dynamo_compiling", is_compiling)
