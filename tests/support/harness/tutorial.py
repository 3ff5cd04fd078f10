"""Follows docs/tutorial.md as its reader would."""

import re

from harness.manual import TUTORIAL, Example, examples, run_script
from harness.muster import Muster

FILES = {"python": "train.py", "yaml": "job.yaml"}
INSTALL, *LOCAL_PART, ON_SLURM = examples(None, TUTORIAL)


def write_files(reader: Muster, block: Example) -> None:
    if block.language in FILES:
        reader.write(FILES[block.language], block.text)
    elif block.language == "diff":
        old, new = (line[1:] for line in block.text.splitlines(keepends=True))
        script = (reader.folder / "train.py").read_text()
        assert old in script, block
        reader.write("train.py", script.replace(old, new))


def comparable_lines(output: str) -> set[str]:
    """Without what differs from run to run: a job's id and how long it took."""
    return set(re.sub(r"train-\w+ (\w+) after \S+?s", r"train \1", output).splitlines())


def follow_local_part(reader: Muster) -> None:
    """Runs each command, which must print the output that is shown below it."""
    for block, below in zip(LOCAL_PART, [*LOCAL_PART[1:], ON_SLURM], strict=True):
        write_files(reader, block)
        if block.language == "sh":
            shown = "" if below.language else below.text
            result = run_script(reader, block.text, code=int(" failed after " in shown))
            printed = result.out + result.err
            assert comparable_lines(shown) <= comparable_lines(printed), (str(block), printed)
    status = reader.status("train")
    assert (status["phase"], len(status["ranks"])) == ("Succeeded", 3)
    assert list(status["metrics"]) == ["loss"]
    assert status["warnings"] == []
