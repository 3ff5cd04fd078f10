"""Notes where a script exits, of which Python keeps no trace."""

from __future__ import annotations

import _sitebuiltins
import os
import sys
from threading import get_ident
from typing import Any

from .probe import Probe
from .safety import Function, guarded, replace


def watch_exits(probe: Probe) -> None:
    @guarded("exits")
    def see(code: object, ends_process: bool) -> None:
        if probe.is_awake and (ends_process or get_ident() == probe.main_thread):
            probe.endings.see_exit(code, probe.training.steps)
            if ends_process:
                probe.finish()

    def noting(code_at: int, ends_process: bool) -> Function:
        def make(original: Function) -> Function:
            def exit(*args: Any, **kwargs: Any) -> Any:
                see(next(iter((*args[code_at:], *kwargs.values())), None), ends_process)
                return original(*args, **kwargs)

            return exit

        return make

    replace(sys, "exit", noting(0, ends_process=False))
    replace(_sitebuiltins.Quitter, "__call__", noting(1, ends_process=False))
    replace(os, "_exit", noting(0, ends_process=True))
