"""Whether the probe takes a script for one that may catch a collective's error."""

import importlib
import math
import runpy
import sys

import pytest
from harness import ROOT

HELPERS = """import contextlib, os, sys
@contextlib.contextmanager
def forgiving():
    try:
        yield
    except Exception:
        pass
@contextlib.contextmanager
def timed():
    try:
        yield
    finally:
        pass
class Quiet:
    def __enter__(self): pass
    def __exit__(self, *_): return True
class Loud:
    def __enter__(self): pass
    def __exit__(self, *_): return False
class Done(Exception): pass
"""


def handled(kind, body):
    return f"try:\n    call()\nexcept {kind}:\n    {body}"


def nested(body, outer_kind):
    inner = handled("Exception", body).replace("\n", "\n    ")
    return f"try:\n    {inner}\nexcept {outer_kind}:\n    pass"


def in_function(text):
    return "def f():\n    " + text.replace("\n", "\n    ") + "\nf()"


MAY_CATCH = [
    handled("", "pass"),
    handled("(KeyError, RuntimeError)", "print()"),
    handled("dist.DistBackendError", "pass"),
    handled("self.errors", "pass"),
    "CommError = RuntimeError\n" + handled("CommError", "pass"),
    handled("Exception", "sys.exit(0)"),
    handled("Exception", "sys.exit(code)"),
    handled("Exception", "raise SystemExit"),
    handled("Exception as e", "if 'peer' not in str(e): raise"),
    in_function(handled("Exception", "return")),
    in_function("try:\n    call()\nfinally:\n    return"),
    "try:\n    call()\nfinally:\n    os._exit(0)",
    "def g():\n    call()\ntry:\n    g()\nexcept RuntimeError:\n    pass",
    nested("raise Done", "Done"),
    "with contextlib.suppress(RuntimeError):\n    call()",
    "quiet = contextlib.suppress(RuntimeError)\nwith quiet:\n    call()",
    "with contextlib.ExitStack() as stack:\n    stack.enter_context(forgiving())\n    call()",
    "with timed(), forgiving():\n    call()",
    "with Quiet():\n    call()",
    "@forgiving()\ndef f():\n    call()\nf()",
    "match 1:\n    case 1:\n        try:\n            call()\n        except:\n            pass",
]
CANNOT = [
    "call()",
    handled("(KeyboardInterrupt, OSError, Done)", "pass"),
    handled("torch.cuda.OutOfMemoryError", "pass"),
    handled("Exception", "print(); raise"),
    handled("Exception as e", "raise e"),
    handled("Exception as e", "raise ValueError from e"),
    handled("Exception", "sys.exit(1)"),
    handled("Exception as e", "sys.exit(f'{e}')"),
    handled("Exception", "os._exit(-1)"),
    handled("Exception as e", "if 'out of memory' not in str(e): raise"),
    handled(
        "Exception as e", "if 'out of memory' in str(e).lower() and retry: pass\n    else: raise"
    ),
    "try:\n    call()\nfinally:\n    print()",
    "try:\n    raise KeyError\nexcept Exception:\n    call()",
    "try:\n    pass\nexcept Exception:\n    pass\nelse:\n    call()",
    "try:\n    def f():\n        call()\nexcept Exception:\n    pass\nf()",
    nested("sys.exit(2)", "Exception"),
    "with contextlib.suppress(OSError), timed(), Loud():\n    call()",
]


@pytest.fixture
def handler_in(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "worker/python")
    handlers = importlib.import_module("muster_probe.handlers")

    def run(text, started_at=math.inf):
        monkeypatch.setattr("muster_probe.source.STARTED_AT", started_at)
        script, lines = tmp_path / "train.py", []
        script.write_text(HELPERS + text + "\n")

        def call():
            frame = sys._getframe(1)
            while not frame.f_code.co_filename.endswith("runpy>"):
                lines.append((frame.f_code, frame.f_lineno))
                frame = frame.f_back

        with monkeypatch.context() as patch:
            patch.setattr("os._exit", lambda _: None)
            runpy.run_path(str(script), {"call": call})
        handlers.find_handler.cache_clear()
        return handlers.find_handler(tuple(lines))

    return run


@pytest.mark.parametrize("text", MAY_CATCH)
def test_it_may_catch(handler_in, text):
    assert handler_in(text) is not None


@pytest.mark.parametrize("text", CANNOT)
def test_the_error_would_end_it(handler_in, text):
    assert handler_in(text) is None


def test_the_handlers_own_line_is_given(handler_in):
    assert handler_in(handled("Exception", "pass"))[1] == HELPERS.count("\n") + 3


@pytest.mark.parametrize(
    ("text", "may_catch"), [(handled("OSError", "pass"), True), ("call()", False)]
)
def test_in_a_file_that_was_edited_since_any_handler_counts(handler_in, text, may_catch):
    assert (handler_in(text, started_at=0) is not None) == may_catch
