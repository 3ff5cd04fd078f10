"""What init_process_group was asked for."""

from __future__ import annotations

import os
from typing import Any

from .stacks import Json


def _number(*candidates: Any) -> int:
    """The first that is one, as PyTorch would choose."""
    for candidate in candidates:
        if str(candidate).strip().isdigit():
            return int(str(candidate))
    return -1


def request_of(arguments: dict[str, Any]) -> Json:
    from urllib.parse import parse_qsl, urlparse  # PyTorch has imported it by now.

    store = arguments.get("store")
    url = urlparse(arguments.get("init_method") or "env://")
    query = dict(parse_qsl(url.query))
    variables = os.environ if url.scheme == "env" and store is None else {}
    if store is not None:
        host, port = getattr(store, "host", ""), getattr(store, "port", 0)
    elif url.scheme == "env":
        host, port = variables.get("MASTER_ADDR", ""), variables.get("MASTER_PORT")
    elif url.scheme == "tcp":
        host, port = url.hostname or "", url.port
    else:
        host, port = f"{url.scheme}://{url.path}", 0
    sizes = (arguments.get("world_size"), query.get("world_size"), variables.get("WORLD_SIZE"))
    return {
        "rank": _number(arguments.get("rank"), query.get("rank"), variables.get("RANK")),
        "size": _number(*sizes),
        "host": str(host),
        "port": max(_number(port), 0),
        "state": "Joining",
    }
