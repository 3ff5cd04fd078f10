"""Whether a script would catch the error of a call that fails, from the text of its stack."""

from __future__ import annotations

import ast
import builtins
import dis
import functools
import re
import sys
from enum import Enum
from types import CodeType

from . import stacks
from .focus import Lines
from .source import SCOPES, calls_any, enclosing, holds, own_files, spans, text_of, tree_of
from .statements import last_name

# They catch every error, and pass it on later.
_RELAYS = ("/hydra/", "/optuna/", "/multiprocessing/", "/runpy.py")
_CAUGHT_AS = {
    *("BaseException", "Exception", "RuntimeError", "TimeoutError", "DistError"),
    *("DistBackendError", "DistNetworkError", "DistStoreError"),
    *("ProcessException", "ProcessExitedException", "ProcessRaisedException"),  # of mp.spawn
}
_ENDS_OF_CLASS_NAMES = ("Error", "Exception", "Interrupt", "Exit", "Warning")
# Other libraries' context managers that swallow an error.
_SWALLOWERS = {"suppress", "raises", "assertRaises", "assertRaisesRegex", "catch", "attempt"}
_ABORTS = re.compile(rb"(?<!\bos)\.abort\b|_abort_process_group|\b_exit\(0\)")
_FAULT_TOLERANCE = ("torchft", "nvidia_resiliency_ext.inprocess")
_TRIES = (ast.Try, getattr(ast, "TryStar", ast.Try))


class _Flow(Enum):
    """How a block can end."""

    FALLS_THROUGH = 1
    LEAVES = 2  # with no error
    RAISES_AGAIN = 3
    RAISES_ANOTHER = 4
    FAILS = 5  # the process


_SURVIVES = {_Flow.FALLS_THROUGH, _Flow.LEAVES}


def _exit_with(arguments: list[ast.expr]) -> _Flow:
    code = arguments[0] if arguments else None
    code = code.operand if isinstance(code, ast.UnaryOp) else code
    is_failure = isinstance(code, ast.JoinedStr) or (isinstance(code, ast.Constant) and code.value)
    return _Flow.FAILS if is_failure else _Flow.LEAVES


def _truth_of(test: ast.expr) -> bool | None:
    """`"out of memory" in str(error)` is not about a collective. Other tests are open."""
    if isinstance(test, ast.BoolOp):
        decisive = isinstance(test.op, ast.Or)
        return decisive if decisive in map(_truth_of, test.values) else None
    if isinstance(test, ast.Compare) and "memory" in str(getattr(test.left, "value", "")).lower():
        return isinstance(test.ops[0], ast.NotIn)
    return None


def _flows_of(statement: ast.stmt, error: str | None) -> set[_Flow]:
    if isinstance(statement, (ast.Return, ast.Break, ast.Continue)):
        return {_Flow.LEAVES}
    if isinstance(statement, ast.Raise):
        raised = statement.exc
        if raised is None or last_name(raised) == error:
            return {_Flow.RAISES_AGAIN}
        is_exit = last_name(getattr(raised, "func", raised)) == "SystemExit"
        return {_exit_with(getattr(raised, "args", [])) if is_exit else _Flow.RAISES_ANOTHER}
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        name = last_name(statement.value.func)
        if name in ("exit", "_exit", "quit"):
            return {_exit_with(statement.value.args)}
        return {_Flow.LEAVES if name.startswith("execv") else _Flow.FALLS_THROUGH}
    if isinstance(statement, ast.If):
        truth = _truth_of(statement.test)
        taken = _flows(statement.body, error) if truth is not False else set()
        return taken | (_flows(statement.orelse, error) if truth is not True else set())
    if isinstance(statement, ast.With):
        return _flows(statement.body, error)
    flows = {_Flow.FALLS_THROUGH}
    for block in (statement, *getattr(statement, "handlers", ())):
        for part in () if isinstance(statement, SCOPES) else ("body", "orelse", "finalbody"):
            flows |= _flows(getattr(block, part, []), error)
    return flows


def _flows(block: list[ast.stmt], error: str | None = None) -> set[_Flow]:
    flows: set[_Flow] = set()
    for statement in block:
        own = _flows_of(statement, error)
        flows |= own - {_Flow.FALLS_THROUGH}
        if _Flow.FALLS_THROUGH not in own:
            return flows
    return flows | {_Flow.FALLS_THROUGH}


def _is_alias(name: str, tree: ast.AST) -> bool:
    return any(
        getattr(it, "asname", "") == name
        or (isinstance(it, ast.Name) and it.id == name and isinstance(it.ctx, ast.Store))
        for it in ast.walk(tree)
    )


def _may_match(kind: ast.expr | None, tree: ast.AST, is_another: bool) -> bool:
    if isinstance(kind, ast.Tuple):
        return any(_may_match(it, tree, is_another) for it in kind.elts)
    name = last_name(kind) if kind else "BaseException"
    if name in _CAUGHT_AS or (is_another and name not in ("KeyboardInterrupt", "SystemExit")):
        return True
    is_class = hasattr(builtins, name) or name.endswith(_ENDS_OF_CLASS_NAMES)
    is_class = is_class or (name[:1].isupper() and not name.isupper())
    return not is_class or _is_alias(name, tree)


def _swallows(node: ast.AST, tree: ast.AST) -> bool:
    """Of a class or a function that may be a context manager."""
    if isinstance(node, ast.ClassDef):
        exits = [it for it in node.body if getattr(it, "name", "") == "__exit__"]
        values = [it.value for exit in exits for it in ast.walk(exit) if isinstance(it, ast.Return)]
        return any(it and (not isinstance(it, ast.Constant) or it.value) for it in values)
    if not any("contextmanager" in last_name(it) for it in getattr(node, "decorator_list", ())):
        return False
    yields = (it.lineno for it in ast.walk(node) if isinstance(it, ast.Yield))
    return any(_Search(_SWALLOWERS).ends_in(tree, line) for line in yields)


@functools.lru_cache(maxsize=None)
def _swallowers_in(file: str) -> frozenset[str]:
    source = text_of(file) or b""
    may_have = any(word in source for word in (b"__exit__", b"contextmanager", b"suppress"))
    tree = tree_of(file) if may_have else None
    if tree is None:
        return frozenset()
    names = {it.name for it in ast.walk(tree) if isinstance(it, SCOPES) and _swallows(it, tree)}
    for node in ast.walk(tree):
        # `quiet = suppress(RuntimeError)`, or `stack.enter_context(suppress(RuntimeError))`
        if isinstance(node, (ast.Assign, ast.Expr)) and calls_any(node, names | {"suppress"}):
            names |= {last_name(it) for it in getattr(node, "targets", ())} or {"ExitStack"}
    # Through this, contextlib enters one that decorates a function.
    return frozenset(names and names | {"_recreate_cm"})


class _Search:
    """Follows an error outwards."""

    def __init__(self, swallowers: set[str]) -> None:
        self._swallowers = swallowers
        self._is_another = self.is_fatal = False

    def _is_swallowed_by(self, manager: ast.expr, tree: ast.AST) -> bool:
        if isinstance(manager, ast.IfExp):
            return any(self._is_swallowed_by(it, tree) for it in (manager.body, manager.orelse))
        name = last_name(getattr(manager, "func", manager))
        if name == "suppress" and isinstance(manager, ast.Call):
            return any(_may_match(it, tree, self._is_another) for it in manager.args)
        return name in self._swallowers

    def _ends_in_try(self, statement: ast.Try, tree: ast.AST, line: int) -> int:
        for handler in statement.handlers if spans(statement.body, line) else ():
            if not _may_match(handler.type, tree, self._is_another):
                continue
            flows = _flows(handler.body, handler.name)
            if flows & _SURVIVES:
                return handler.lineno
            self._is_another |= _Flow.RAISES_ANOTHER in flows
            is_certain = handler.type is None or last_name(handler.type) in _CAUGHT_AS
            self.is_fatal |= is_certain and flows == {_Flow.FAILS}
        is_left = _Flow.LEAVES in _flows(statement.finalbody)
        return (
            statement.finalbody[0].lineno if is_left and not spans(statement.finalbody, line) else 0
        )

    def ends_in(self, tree: ast.AST, line: int) -> int:
        """The line of what may catch an error that is raised at `line`, or 0."""
        for statement in enclosing(tree, line):
            if isinstance(statement, _TRIES):
                caught_at = self._ends_in_try(statement, tree, line)
                if caught_at or self.is_fatal:
                    return caught_at
            managers = getattr(statement, "items", ()) if holds(statement, line) else ()
            if any(self._is_swallowed_by(it.context_expr, tree) for it in managers):
                return statement.lineno
        return 0


def _has_handlers(code: CodeType) -> bool:
    setups = ("SETUP_FINALLY", "SETUP_WITH", "PUSH_EXC_INFO")
    return any(it.opname in setups for it in dis.get_instructions(code))


def _tells_to_catch(code: CodeType, line: int) -> bool:
    """`study.optimize(objective, catch=(RuntimeError,))`"""
    tree = tree_of(code.co_filename)
    nodes = (it for own in enclosing(tree, line)[:1] for it in ast.walk(own)) if tree else ()
    return any(isinstance(it, ast.keyword) and it.arg == "catch" for it in nodes)


def _passes_errors_on(file: str) -> bool:
    is_relay = file.startswith("<") or any(mark in file for mark in _RELAYS)
    return stacks.is_framework(file) or (is_relay and not stacks.is_own(file))


@functools.lru_cache(maxsize=64)
def find_handler(lines: Lines) -> stacks.Spot | None:
    """What may catch an error from the innermost line, and let the process go on or end well."""
    files = {*own_files(), *(code.co_filename for code, _ in lines)}
    own = (_swallowers_in(it) for it in files if stacks.is_own(it))
    search = _Search(_SWALLOWERS.union(*own))
    is_in_optuna = any("/optuna/" in code.co_filename for code, _ in lines)
    for code, line in lines:
        if is_in_optuna and stacks.is_own(code.co_filename) and _tells_to_catch(code, line):
            return code.co_filename, line, code.co_name
        if _passes_errors_on(code.co_filename) or not _has_handlers(code):
            continue
        tree = tree_of(code.co_filename)
        caught_at = line if tree is None else search.ends_in(tree, line)
        if caught_at:
            return code.co_filename, caught_at, code.co_name
        if search.is_fatal:
            break
    return None


@functools.lru_cache(maxsize=None)
def _aborts_in(file: str) -> bool:
    return bool(_ABORTS.search(text_of(file) or b""))


def may_abort() -> bool:
    """Whether it has code with which another thread could end a wait, or end the process well."""
    return any(it in sys.modules for it in _FAULT_TOLERANCE) or any(map(_aborts_in, own_files()))
