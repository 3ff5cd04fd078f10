"""What the end-to-end tests share. Their fixtures are in tests/conftest.py."""

from harness.gpus import FakeGpus
from harness.muster import BIN, ROOT, Document, Muster, Result, Started
from harness.processes import Marker
from harness.server import Response, Server
from harness.terminal import Terminal
from harness.waiting import PATIENCE, wait_until

__all__ = [
    "BIN",
    "PATIENCE",
    "ROOT",
    "Document",
    "FakeGpus",
    "Marker",
    "Muster",
    "Response",
    "Result",
    "Server",
    "Started",
    "Terminal",
    "wait_until",
]
