"""Does the imports with which a script begins, in its order, and runs nothing of the user's.

The user's own modules may read a checkpoint, or do anything else, so they are only read, for their
imports. It all ends at the first statement that could make a difference to a later import.
"""

from __future__ import annotations

import ast
import importlib
import sys
from typing import Callable, Iterator, Sequence

from .program import Doubt, Module, Program, is_library, shown
from .stacks import is_installed
from .statements import is_never_true, only_defines, variables_set

# PyTorch imports it for the first optimizer, which takes as long again as `import torch`.
_LAZY = "torch._dynamo"
# The starts of names that are of no concern to that import.
_UNRELATED_VARIABLES = (
    *("MASTER_", "RANK", "LOCAL_RANK", "WORLD_SIZE", "GLOO_", "NCCL_", "TORCH_NCCL_"),
    *("CUBLAS_", "HF_", "PYTHONHASHSEED", "TOKENIZERS_", "WANDB_"),
)


class _End(Exception):
    """Nothing that comes later may be imported early."""


def _targets(statement: ast.AST, module: Module) -> Iterator[tuple[str, Sequence[str]]]:
    """The full name of each module that it imports, and what it takes from that."""
    if isinstance(statement, ast.Import):
        yield from ((alias.name, ()) for alias in statement.names)
    elif isinstance(statement, ast.ImportFrom):
        parts = module.name.split(".") + (["__init__"] if module.folders else [])
        base = parts[: -statement.level] if statement.level else []
        name = ".".join([*base, *filter(None, [statement.module])])
        yield name, [alias.name for alias in statement.names]


class _Reader:
    def __init__(self, program: Program, on_file: Callable[[str], None]) -> None:
        self._own_package = program.module.partition(".")[0]  # even if it is installed
        self._on_file = on_file
        self._entered: set[str] = set()
        self.has_imported_a_package = False
        self.trees: dict[str, tuple[Module, ast.Module | None]] = {}

    def _is_own(self, top: Module) -> bool:
        return top.name == self._own_package or not all(map(is_library, top.paths))

    def _find(self, name: str) -> Module | None:
        top = name.partition(".")[0]
        return Module.find(top) if top and top != "__main__" else None

    def _own_modules(self, name: str, members: Sequence[str] = ()) -> list[Module]:
        """Those of the user's that such an import runs, in order."""
        module = self._find(name)
        if module is None or not self._is_own(module):
            return []
        found = [module]
        for part in name.split(".")[1:]:
            module = module.child(part)
            if module is None:
                return found
            found.append(module)
        return found + list(filter(None, map(module.child, members)))

    def _tree(self, module: Module) -> ast.Module | None:
        if module.name not in self.trees:
            self._on_file(module.file)
            self.trees[module.name] = module, module.parse()
        return self.trees[module.name][1]

    def start(self, program: Program) -> None:
        modules = self._own_modules(program.module, ["__main__"])
        main = program.script or (modules.pop() if modules else None)
        if main is None or self._tree(main) is None:
            raise Doubt(f"{shown(main.file) if main else program.module} cannot be read as Python")
        for package in modules:
            self._enter(package, package.name)
        if program.module:
            sys.argv[0] = main.file  # as runpy has it from here on
        self._enter(main, "__main__")

    def _enter(self, module: Module, known_as: str) -> None:
        if module.name in self._entered or (module.name in sys.modules and known_as != "__main__"):
            return
        self._entered.add(module.name)
        tree = self._tree(module)
        if tree is None:
            raise _End(shown(module.file))
        self._follow(tree.body, module, known_as)

    def _follow(self, body: Sequence[ast.stmt], module: Module, known_as: str) -> None:
        for statement in body:
            if isinstance(statement, (ast.Import, ast.ImportFrom)):
                for name, members in _targets(statement, module):
                    self._import(name, members, f"{shown(module.file)}:{statement.lineno}")
            elif isinstance(statement, ast.If) and is_never_true(statement.test, known_as):
                self._follow(statement.orelse, module, known_as)
            elif isinstance(statement, ast.Try) and len(statement.body) == 1:
                self._follow(self._branch_of(statement, module), module, known_as)
            elif not only_defines(statement):
                raise _End(f"{shown(module.file)}:{statement.lineno}")

    def _branch_of(self, statement: ast.Try, module: Module) -> list[ast.stmt]:
        """What runs of a `try` around an optional import."""
        if all(self._find(name) for name, _ in _targets(statement.body[0], module)):
            return statement.body + statement.orelse + statement.finalbody
        return [it for handler in statement.handlers for it in handler.body] + statement.finalbody

    def _import(self, name: str, members: Sequence[str], place: str) -> None:
        top = self._find(name)
        if top is None:
            raise _End(place)
        if self._is_own(top):
            for module in self._own_modules(name, members):
                self._enter(module, module.name)
            return
        try:
            imported = __import__(name, fromlist=members)
            for member in members:  # Some packages load each only when it is asked for.
                getattr(imported, member, None)
        except Exception as error:
            raise Doubt(f"importing {name} raised {type(error).__name__}: {error}") from None
        self.has_imported_a_package |= any(is_installed(path) for path in top.paths)

    def read_the_rest(self) -> list[str]:
        """Returns the installed packages that the program may still import."""
        packages = set()
        unread = list(self.trees)
        while unread:
            module, tree = self.trees[unread.pop()]
            nodes = ast.walk(tree) if tree else ()
            for name, members in (it for node in nodes for it in _targets(node, module)):
                top = None if name.partition(".")[0] in sys.modules else self._find(name)
                if top and not self._is_own(top) and any(map(is_installed, top.paths)):
                    packages.add(top.name)
                for own in self._own_modules(name, members) if top else ():
                    if own.name not in self.trees:
                        self._tree(own)
                        unread.append(own.name)
        return sorted(packages)


def import_early(program: Program, on_file: Callable[[str], None]) -> None:
    """`on_file` is told of each of the user's files just before it is read."""
    reader, end = _Reader(program, on_file), ""
    try:
        reader.start(program)
    except _End as place:
        end = str(place)
    late = reader.read_the_rest()
    if "torch" in late or (late and not reader.has_imported_a_package):
        name = "torch" if "torch" in late else late[0]
        raise Doubt(
            f"{end} runs before {name} is imported, and may affect it"
            if end
            else f"{name} is not imported at the top of the script"
        )
    variables = (it for _, tree in reader.trees.values() if tree for it in variables_set(tree))
    if "torch._C" in sys.modules and all(it.startswith(_UNRELATED_VARIABLES) for it in variables):
        importlib.import_module(_LAZY)
