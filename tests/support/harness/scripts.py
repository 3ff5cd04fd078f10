"""Pieces of shell for ranks to run."""

# By what each does about SIGTERM.
ON_TERM = {
    "dies": "echo up; exec sleep 600",
    "exits-0": "trap 'echo saved; exit 0' TERM; echo up; sleep 600 & wait",
    "ignores": "trap '' TERM; echo up; exec sleep 600",
}


def until_exists(name: str) -> str:
    """Holds a rank until the test, or another rank, makes this file."""
    return f"until [ -e {name} ]; do sleep 0.02; done"


def on_rank(rank: int, script: str, others: str = "sleep 600") -> str:
    return f'if [ "$RANK" = {rank} ]; then {script}; else {others}; fi'
