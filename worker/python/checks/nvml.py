"""Prints what NVML says of each GPU, as JSON. It fails if NVML cannot be used."""

from __future__ import annotations

import ctypes
import json
import sys
from ctypes import byref, c_longlong, c_uint, c_ulonglong, c_void_p
from typing import Any

GPU_IS_LOST, RESET_REQUIRED = 15, 16
UNCORRECTED, SINCE_THE_DRIVER_LOADED = 1, 0
RECOVERY_ACTION = 230


class FieldValue(ctypes.Structure):
    _fields_ = (
        ("field", c_uint),
        ("scope", c_uint),
        ("timestamp", c_longlong),
        ("latency", c_longlong),
        ("type", c_uint),
        ("status", c_uint),
        ("value", c_uint),
        ("rest_of_value", c_uint),
    )


def describe(nvml: ctypes.CDLL, index: int) -> dict[str, Any]:
    device = c_void_p()
    gpu = {"index": index, "error": nvml.nvmlDeviceGetHandleByIndex_v2(index, byref(device))}
    if gpu["error"]:
        return gpu

    def ask(what: str, *arguments: Any) -> bool:
        call = getattr(nvml, "nvmlDeviceGet" + what, None)
        status = call(device, *arguments) if call else None
        if status in (GPU_IS_LOST, RESET_REQUIRED):
            gpu["error"] = status
        return status == 0

    text = ctypes.create_string_buffer(96)
    for what in ("UUID", "Name"):
        if ask(what, text, len(text)):
            gpu[what.lower()] = text.value.decode(errors="replace")
    ask("PerformanceState", byref(c_uint()))  # The driver cannot answer this from its memory.
    errors = c_ulonglong()
    if ask("TotalEccErrors", UNCORRECTED, SINCE_THE_DRIVER_LOADED, byref(errors)):
        gpu["eccErrors"] = errors.value
    pending, failed = c_uint(), c_uint()
    if ask("RemappedRows", byref(c_uint()), byref(c_uint()), byref(pending), byref(failed)):
        gpu.update(repairPending=bool(pending.value), repairFailed=bool(failed.value))
    recovery = FieldValue(field=RECOVERY_ACTION, status=1)
    if ask("FieldValues", 1, byref(recovery)) and recovery.status == 0:
        gpu["recovery"] = recovery.value
    return gpu


def main() -> None:
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    count = c_uint()
    if nvml.nvmlInit_v2() or nvml.nvmlDeviceGetCount_v2(byref(count)):
        sys.exit(1)
    print(json.dumps([describe(nvml, index) for index in range(count.value)]))


if __name__ == "__main__":
    main()
