"""Pieces of shell for ranks to run."""


def until_exists(name: str) -> str:
    """Holds a rank until the test, or another rank, makes this file."""
    return f"until [ -e {name} ]; do sleep 0.02; done"


def on_rank(rank: int, script: str, others: str = "sleep 600") -> str:
    return f'if [ "$RANK" = {rank} ]; then {script}; else {others}; fi'
