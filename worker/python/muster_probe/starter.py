"""Loads the probe when it is needed. Loading takes longer than a short trial does.

A rank with peers loads it at once. A lone one does when it imports what the probe watches, forks,
fails, or has run for a moment. Until then its agent can still get its stack, and see it crash.
"""

from __future__ import annotations

import _sitebuiltins
import _thread
import atexit
import os
import sys
import threading  # On this thread, which it takes for the main one.
from time import sleep  # as it is before the script can patch it

from .identity import identify, versions
from .import_hook import ImportHook
from .link import Link
from .safety import Invocation, guarded, watch
from .threads import start_thread

TYPE_CHECKING = False  # A short run does not pay for `typing`.
if TYPE_CHECKING:
    from types import FrameType

    from .probe import Probe

SHORT_RUN = 0.2
# The packages of the modules that torch_hooks.py patches.
WATCHED = (
    *("torch", "fcntl", "multiprocessing", "pdb", "safetensors", "ray"),
    *("accelerate", "deepspeed", "lightning", "pytorch_lightning"),
    *("transformers", "wandb", "mlflow"),
)
# The instructions with which a script, or runpy's function, comes to its end.
_RETURNS = (compile("", "", "exec").co_code[-2], (lambda it: it).__code__.co_code[-2])


class Starter:
    def __init__(self) -> None:
        self.identity = identify()
        self.probe: Probe | None = None
        self.main_frame: FrameType | None = None
        self._link: Link | None = None
        self._lock = _thread.RLock()
        self._is_settled = self._has_exited_well = False
        self._hook = ImportHook(self._on_any_import)
        sys.meta_path.insert(0, self._hook)
        watch(sys, "exit", "exits", self._before_exit)
        watch(_sitebuiltins.Quitter, "__call__", "exits", lambda call: self._before_exit(call, 1))
        watch(os, "_exit", "exits", self._before_hard_exit)
        atexit.register(self._finish)  # The first registered is the last to run.

    def start(self, is_standby: bool) -> None:
        is_rank = self.identity["primary"] and not is_standby
        if is_rank and self.identity["toldSize"] == 1:
            self._link = Link()
            self._tell("Running")
            self._hook.preludes = dict.fromkeys(WATCHED, self.load)
            os.register_at_fork(before=self._before_fork)
            start_thread(self._load_later)
        elif (probe := self.load()) and is_rank:
            probe.wake()

    def _tell(self, stage: str) -> None:
        """Without `json`, for the same reason."""
        known = {name: str(it).lower() for name, it in self.identity.items() if it is not None}
        known.update(stage=f'"{stage}"', mainThread=f'"0x{threading.main_thread().ident:016x}"')
        known["python"] = f'"{versions()["python"]}"'
        if self._link:
            self._link.send("{" + ",".join(f'"{name}":{it}' for name, it in known.items()) + "}")

    def _load_later(self) -> None:
        sleep(SHORT_RUN)
        self.load()

    def _before_fork(self) -> None:
        """No other thread may be loading it in a process that forks."""
        if self._hook.preludes:
            self.load()

    def load(self, is_ending: bool = False) -> Probe | None:
        with self._lock:
            if not self._is_settled:
                self._is_settled, self._hook.own_thread = True, _thread.get_ident()
                try:
                    self.probe = self._make_probe(is_ending)
                finally:
                    self._hook.own_thread, self._hook.preludes = None, {}
                    self.main_frame = None
                if self._link and not self.probe:
                    self._link.abandon()
        return self.probe

    @guarded("this process")
    def _make_probe(self, is_ending: bool) -> Probe:
        from .probe import Probe
        from .torch_hooks import patches_of

        probe = Probe(self.identity)
        probe.endings.find_main_frame(self.main_frame)
        self._hook.patches = patches_of(probe)
        os.register_at_fork(after_in_child=probe.forget_parent)
        if self._link:
            probe.adopt(self._link, watches=not is_ending)
        return probe

    @guarded("exits")
    def _on_any_import(self) -> None:
        # Not our own, which would make a cycle that holds the locals of every caller.
        frame = sys._getframe(1)
        if self.probe:
            self.probe.endings.find_main_frame(frame)
        elif self.main_frame is None and not self._is_settled:
            while frame.f_back is not None:
                frame = frame.f_back
            if frame.f_globals.get("__name__") in ("__main__", "runpy"):
                self.main_frame = frame

    def _probe_for_exit(self, code: object) -> Probe | None:
        self._has_exited_well = code is None or (isinstance(code, int) and code == 0)
        probe = self.probe if self._has_exited_well else self.load()
        return probe if probe and probe.is_awake else None

    def _before_exit(self, call: Invocation, code_at: int = 0) -> None:
        """Python keeps no trace of where a script exits."""
        code = next(iter((*call.args[code_at:], *call.kwargs.values())), None)
        probe = self._probe_for_exit(code)
        if probe and _thread.get_ident() == probe.main_thread:
            probe.endings.see_exit(code, probe.training.steps)

    def _before_hard_exit(self, call: Invocation) -> None:
        code = next(iter((*call.args, *call.kwargs.values())), None)
        if probe := self._probe_for_exit(code):
            probe.endings.see_exit(code, probe.training.steps)
        if probe or not self.probe:
            self._finish()

    def _has_failed(self) -> bool:
        frame = self.main_frame
        has_returned = frame is None or frame.f_code.co_code[frame.f_lasti] in _RETURNS
        return hasattr(sys, "last_value") or not (has_returned or self._has_exited_well)

    def _finish(self) -> None:
        if self.probe is None:
            with self._lock:
                if self._has_failed():
                    self.load(is_ending=True)
                elif not self._is_settled:
                    self._is_settled, self.main_frame = True, None
                    self._tell("Finished")
        if self.probe:
            self.probe.finish()
