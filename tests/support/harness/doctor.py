import json

from harness.muster import Document, Muster, Word

ON_EVERY_NODE = {"GPUs", "/dev/shm", "names", "Python", "PyTorch"}


def examine(muster: Muster, *arguments: Word, code: int = 0) -> dict[str, Document]:
    """`muster doctor`'s findings, by check. Whatever is not well must come with a fix."""
    findings = json.loads(muster("doctor", "-o", "json", *arguments, code=code).out)["items"]
    assert all(it["health"] == "ok" or it["fix"] for it in findings), findings
    return {it["check"]: it for it in findings}
