"""Keeps the probe's own errors, and its code, out of the user's way."""

from __future__ import annotations

import functools
import sys
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType

TYPE_CHECKING = False  # A short run does not pay for `typing`.
if TYPE_CHECKING:
    from typing import Any, Callable, TypeVar

    Result = TypeVar("Result")
    Function = Callable[..., Any]

# What the probe cannot do in this process, for `muster why`.
limits: dict[str, str] = {}
_stand_ins: list[CodeType] = []
_ABSENT = object()


def _is_from_signal_handler(error: Exception) -> bool:
    """A handler runs wherever its thread is. It is known by its arguments: a number and a frame."""
    entry = error.__traceback__
    while entry is not None:
        frame, entry = entry.tb_frame, entry.tb_next
        if frame.f_globals.get("__package__") == __package__:
            continue
        values = list(frame.f_locals.values())
        values += [item for it in values if type(it) is tuple for item in it]
        if all(any(isinstance(it, kind) for it in values) for kind in (int, FrameType)):
            return True
    return False


def note_error(subject: str, error: Exception) -> None:
    """As a limit on `subject`. One that the script's own signal handler raised goes on."""
    if _is_from_signal_handler(error):
        raise error
    limits.setdefault(subject, f"{type(error).__name__}: {error}"[:160])


def guarded(subject: str) -> Callable[[Callable[..., Result]], Callable[..., Result | None]]:
    """An error in the function gives None, and is noted. Hooks of every step do this inline."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result | None]:
        def call(*args: Any) -> Result | None:
            try:
                return function(*args)
            except Exception as error:
                note_error(subject, error)
                return None

        return call

    return decorate


class Invocation:
    """One call of a function that the probe watches. `args` starts with a method's own object."""

    __slots__ = ("args", "has_returned", "kwargs", "original", "result")

    def __init__(self, original: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.original, self.args, self.kwargs = original, args, kwargs
        self.has_returned = False
        self.result: Any = None

    def arguments(self) -> dict[str, Any]:
        """By name; empty if the function is going to refuse them."""
        import inspect  # PyTorch has imported it by now.

        try:
            return dict(inspect.signature(self.original).bind(*self.args, **self.kwargs).arguments)
        except TypeError:
            return {}


class _Builtin(functools.partial):  # type: ignore[type-arg]
    """Like the function that it stands for, it is pickled by name, and is no method in a class."""

    def __get__(self, *_: object) -> _Builtin:
        return self

    def __reduce__(self) -> str:
        return str(vars(self)["__name__"])


def watch(
    owner: Any,
    name: str,
    subject: str,
    before: Callable[[Invocation], Any],
    after: Callable[[Invocation, Any], object] | None = None,
) -> None:
    """Wraps a function, if there is one. `after` gets what `before` gave, unless that is None."""
    original = getattr(owner, name, None)
    if original is None:
        return
    begin, end = guarded(subject)(before), after and guarded(subject)(after)

    def stand_in(self: Any = _ABSENT, /, *rest: Any, **kwargs: Any) -> Any:
        call = Invocation(original, rest if self is _ABSENT else (self, *rest), kwargs)
        state = begin(call)
        try:
            call.result = original(*call.args, **kwargs)
            call.has_returned = True
            return call.result
        except BaseException as error:
            # From Python 3.11, this keeps our frame out of the user's traceback.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        finally:
            if end and state is not None:
                end(call, state)

    # pybind11 knows an override's call of its base by the caller's name and first argument, and
    # would otherwise recurse.
    stand_in.__code__ = stand_in.__code__.replace(co_name=name)
    _stand_ins.append(stand_in.__code__)
    is_builtin = isinstance(original, BuiltinFunctionType) and not isinstance(owner, type)
    wrapper = functools.update_wrapper(_Builtin(stand_in) if is_builtin else stand_in, original)
    if is_builtin:
        wrapper.__module__ = owner.__name__
    setattr(owner, name, wrapper)


def own_code() -> list[CodeType]:
    """All of the probe's, so that torch.compile can be told to leave it alone."""
    modules = [it for name, it in list(sys.modules.items()) if name.startswith(f"{__package__}.")]
    values = [value for module in modules for value in vars(module).values()]
    values += [member for it in values if isinstance(it, type) for member in vars(it).values()]
    functions = [it for it in values if isinstance(it, FunctionType)]
    for function in functions:
        if function.__module__ == __name__:  # What `guarded` has wrapped is in its closure.
            held = (cell.cell_contents for cell in function.__closure__ or ())
            functions += [it for it in held if isinstance(it, FunctionType)]
    codes = [it.__code__ for it in functions if it.__module__.startswith(f"{__package__}.")]
    for code in codes:
        codes += [it for it in code.co_consts if isinstance(it, CodeType)]
    return codes + _stand_ins
