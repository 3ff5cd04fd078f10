"""The text of the files on a stack, and what its innermost line is doing."""

from __future__ import annotations

import ast
import functools
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Iterator, Sequence

from . import stacks
from .focus import Lines
from .outset import STARTED_AT
from .statements import last_name

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# By their last name. Given a tensor on a GPU, they wait for its stream.
_READS = {
    *("item", "cpu", "tolist", "to", "cuda", "copy_", "nonzero", "unique", "synchronize"),
    *("print", "float", "int", "bool", "__format__", "_cuda_synchronize", "_broadcast_coalesced"),
    "_verify_params_across_processes",
}


@functools.lru_cache(maxsize=256)
def text_of(file: str) -> bytes | None:
    try:
        # One that was edited since is not what runs.
        return Path(file).read_bytes() if os.stat(file).st_mtime <= STARTED_AT else None
    except OSError:
        return None


@functools.lru_cache(maxsize=64)
def tree_of(file: str) -> ast.Module | None:
    source = text_of(file)
    try:
        return None if source is None else ast.parse(source)
    except (SyntaxError, ValueError):
        return None


def spans(block: Sequence[ast.AST], line: int) -> bool:
    first, last = (block[0], block[-1]) if block else (None, None)
    return getattr(first, "lineno", line + 1) <= line <= getattr(last, "end_lineno", 0)


def holds(statement: ast.stmt, line: int) -> bool:
    return spans(getattr(statement, "body", ()), line)


def enclosing(tree: ast.AST, line: int) -> list[ast.stmt]:
    """The statements of one function that hold the line, innermost first."""
    found: list[ast.stmt] = []
    nodes = [tree]
    for node in nodes:
        if isinstance(node, SCOPES) and spans(node.body, line):
            found = []
        elif isinstance(node, ast.stmt):
            found.insert(0, node)
        for child in ast.iter_child_nodes(node):
            # A `case` has no line of its own.
            is_placed = hasattr(child, "lineno")
            if not isinstance(child, ast.expr) and (not is_placed or spans([child], line)):
                nodes.append(child)
    return found


def calls_any(node: ast.AST, names: set[str]) -> bool:
    return any(isinstance(it, ast.Call) and last_name(it.func) in names for it in ast.walk(node))


def own_files() -> Iterator[str]:
    for module in list(sys.modules.values()):
        if not issubclass(type(module), ModuleType):
            continue
        # Not getattr, which would wake a lazy module.
        file = object.__getattribute__(module, "__dict__").get("__file__")
        if isinstance(file, str) and file.endswith(".py") and stacks.is_own(file):
            yield file


def _innermost(lines: Lines) -> ast.AST | None:
    """Without the blocks that it heads."""
    code, line = lines[0]
    tree = tree_of(code.co_filename)
    statement = next(iter(enclosing(tree, line)), None) if tree else None
    return getattr(statement, "test", None) if hasattr(statement, "body") else statement


def reads_from_gpu(lines: Lines) -> bool:
    if lines[0][0].co_filename.endswith("/torch/_tensor_str.py"):
        return True
    node = _innermost(lines)
    # `if loss > 0:` reads it too.
    is_test = isinstance(node, (ast.expr, ast.Assert))
    has_call = node is not None and any(isinstance(it, ast.Call) for it in ast.walk(node))
    return node is not None and (calls_any(node, _READS) or (is_test and not has_call))


def sleeps(lines: Lines) -> bool:
    if stacks.is_standard(lines[0][0].co_filename):
        return True
    node = _innermost(lines)
    return node is not None and calls_any(node, {"sleep", "input"})
