"""Which process of the job this is."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # A short run does not pay for `typing`.
if TYPE_CHECKING:
    from .stacks import Json

_OWNER = "MUSTER_PROBE_OWNER"


def _number(name: str) -> int | None:
    text = os.environ.get(name, "")
    return int(text) if text.isdigit() else None


def identify() -> Json:
    """A primary is the first Python with its rank's variables. Others are helpers until they train.

    The variable that tells them apart is set here, for this process's children.
    """
    role = f"{os.environ.get('RANK', '')}/{os.environ.get('LOCAL_RANK', '')}"
    owner, _, owners_role = os.environ.get(_OWNER, "").partition(" ")
    is_primary = owners_role != role or owner == str(os.getpid())
    if is_primary:
        os.environ[_OWNER] = f"{os.getpid()} {role}"
    is_launchers_child = owner == str(os.getppid()) and owners_role == "/"
    return {
        "slot": _number("MUSTER_PROBE_SLOT"),
        "primary": is_primary,
        "elastic": is_primary and is_launchers_child and "TORCHELASTIC_RUN_ID" in os.environ,
        "revivable": is_launchers_child and bool(_number("TORCHELASTIC_MAX_RESTARTS")),
        "toldRank": _number("RANK"),
        "toldLocalRank": _number("LOCAL_RANK"),
        "toldSize": _number("WORLD_SIZE"),
    }


def versions() -> dict[str, str]:
    """PyTorch's is known once the script has imported it."""
    torch = getattr(sys.modules.get("torch"), "__dict__", {})
    return {"python": sys.version.split()[0], "torch": str(torch.get("__version__", ""))}
