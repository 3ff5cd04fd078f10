"""For comparing with what a release printed."""

from typing import Any


def known_part(today: Any, released: Any) -> Any:
    """`today` without the fields that have been added since."""
    if isinstance(today, dict) and isinstance(released, dict):
        return {key: known_part(today[key], released[key]) for key in released if key in today}
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return [known_part(*pair) for pair in zip(today, released, strict=True)]
    return today
