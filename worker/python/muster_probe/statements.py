"""What can be told of a statement from its text."""

from __future__ import annotations

import ast
from typing import Iterator

# By their last name. They neither change anything, nor run the user's code.
_PURE_CALLS = {
    *("bool", "dict", "float", "frozenset", "int", "len", "list", "range", "set", "str", "tuple"),
    *("Path", "abspath", "basename", "dirname", "expanduser", "join", "realpath", "resolve"),
    *("NamedTuple", "NewType", "TypeVar", "auto", "dataclass", "field", "lru_cache", "namedtuple"),
    *("compile", "get", "getLogger", "getenv"),
}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_PLAIN = (ast.Assign, ast.AnnAssign, ast.Expr, ast.Pass, ast.ClassDef, *_FUNCTIONS)


def last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _run_at_once(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    is_function = isinstance(node, _FUNCTIONS)
    parts = [node.args, *getattr(node, "decorator_list", ())] if is_function else None  # type: ignore[attr-defined]
    for part in parts or ast.iter_child_nodes(node):
        yield from _run_at_once(part)


def only_defines(statement: ast.stmt) -> bool:
    """Whether it makes no difference to a package that is imported after it."""
    for node in _run_at_once(statement):
        if isinstance(node, ast.stmt) and not isinstance(node, _PLAIN):
            return False
        if isinstance(node, ast.Call) and last_name(node.func) not in _PURE_CALLS:
            return False
        if isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store):
            return False
    return True


def is_never_true(test: ast.expr, module: str) -> bool:
    """`TYPE_CHECKING`, or `__name__ == "__main__"` in a module that is imported."""
    if not isinstance(test, ast.Compare):
        return last_name(test) == "TYPE_CHECKING"
    asks_name = last_name(test.left) == "__name__" and isinstance(test.ops[0], ast.Eq)
    return asks_name and getattr(test.comparators[0], "value", module) != module


def _text_of(node: ast.AST) -> str:
    for part in (node, getattr(node, "value", None)):  # Python 3.8 wraps an index.
        if isinstance(part, ast.Constant) and isinstance(part.value, str):
            return part.value
    return ""


def variables_set(tree: ast.AST) -> Iterator[str]:
    """The environment variables that any of its code may change; "" for each that is unknown."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
            if last_name(node.value) == "environ":
                yield _text_of(node.slice)
        elif isinstance(node, ast.AugAssign) and last_name(node.target) == "environ":
            yield ""
        elif isinstance(node, ast.Call):
            name, owner = last_name(node.func), last_name(getattr(node.func, "value", node))
            changes = owner == "environ" and name in ("setdefault", "pop", "update", "clear")
            if changes or name in ("putenv", "unsetenv"):
                yield _text_of(node.args[0]) if node.args else ""
            elif name == "load_dotenv":
                yield ""
