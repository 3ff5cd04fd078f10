"""Jobs that lose nodes."""

from pathlib import Path

from harness.muster import Document

# Each rank says where it is. The first attempt then waits.
SAYS_ITS_WORLD = (
    'echo "attempt $MUSTER_ATTEMPT: $RANK of $WORLD_SIZE"; [ "$MUSTER_ATTEMPT" -gt 1 ] || sleep 600'
)
ECC_ERROR = "echo 'RuntimeError: CUDA error: uncorrectable ECC error encountered' >&2; exit 1"
RUNTIME = {
    "model": "mlp",
    "data": "/usr/share/datasets/fashion-mnist",
    "epochs": 2,
    "batchSize": 64,
    "checkpoint": {"everySteps": 50},
}


def sizes(status: Document) -> list[tuple[int, int]]:
    """Each attempt's launch and nodes."""
    return [(attempt["launch"], attempt["nodes"]) for attempt in status["attempts"]]


def checkpoints_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-?????????"))


def last_weights(folder: Path) -> bytes:
    return (checkpoints_in(folder)[-1] / "model.safetensors").read_bytes()
