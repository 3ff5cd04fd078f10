"""The user's own code, found and read as Python is going to, but not run."""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import os
import sys
import warnings
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Iterator, NamedTuple, Sequence

from .stacks import is_installed

_STANDARD = os.path.dirname(os.__file__) + "/"


class Doubt(Exception):
    """Why a warm start might not behave as a cold one."""


def is_library(path: str) -> bool:
    return is_installed(path + "/") or (path + "/").startswith(_STANDARD)


def shown(path: str) -> str:
    here = os.getcwd() + "/"
    return path[len(here) :] if path.startswith(here) else path


class Module(NamedTuple):
    name: str
    file: str = ""  # A namespace package has none.
    folders: Sequence[str] = ()  # of a package
    text: str | None = None  # in place of the file's

    @staticmethod
    def find(name: str) -> Module | None:
        """One with no dot in its name, for which nothing needs to be imported."""
        spec = importlib.util.find_spec(name)
        if spec is None:
            return None
        file = spec.origin if spec.has_location and spec.origin else ""
        return Module(name, file, list(spec.submodule_search_locations or ()))

    def child(self, name: str) -> Module | None:
        full_name = f"{self.name}.{name}"
        paths = [os.path.join(folder, name) for folder in self.folders]
        for path in paths:
            if os.path.isfile(f"{path}/__init__.py"):
                return Module(full_name, f"{path}/__init__.py", [path])
            for suffix in (*EXTENSION_SUFFIXES, ".py", ".pyc"):
                if os.path.isfile(path + suffix):
                    return Module(full_name, path + suffix)
        folders = [path for path in paths if os.path.isdir(path)]
        return Module(full_name, "", folders) if folders else None

    @property
    def paths(self) -> Sequence[str]:
        return [self.file] if self.file else self.folders

    def parse(self) -> ast.Module | None:
        """None if it is not Python source."""
        if not self.file:
            return ast.Module([], [])
        try:
            with warnings.catch_warnings():  # Python gives them when it reads the file itself.
                warnings.simplefilter("ignore")
                if self.text is not None:
                    return ast.parse(self.text)
                with open(self.file, "rb") as file:
                    return ast.parse(file.read())
        except (OSError, SyntaxError, ValueError):
            return None


class Program(NamedTuple):
    first_path: str  # what Python will put first in sys.path
    script: Module | None = None
    module: str = ""  # after -m

    @staticmethod
    def of_this_process() -> Program:
        with open("/proc/self/cmdline", "rb") as file:
            word = os.fsdecode(file.read().split(b"\0")[:-1][-len(sys.argv)])
        if sys.argv[0] == "-m":
            return Program(os.getcwd(), module=word)
        if sys.argv[0] == "-c":
            return Program("", Module("__main__", "<string>", text=word))
        if not os.path.isfile(word):
            raise Doubt(f"{word} is not a file")
        folder = os.path.dirname(os.path.realpath(word))
        return Program(folder, Module("__main__", os.path.abspath(word)))

    @contextlib.contextmanager
    def on_path(self) -> Iterator[None]:
        if getattr(sys.flags, "safe_path", False):
            yield
            return
        sys.path.insert(0, self.first_path)
        yield
        if sys.path.pop(0) != self.first_path:
            raise Doubt("an import puts a folder before the script's in sys.path")
