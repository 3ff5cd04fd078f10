"""Starts and follows jobs through the `muster` program, which needs no server."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Union

Document = Mapping[str, Any]
Source = Union[Document, str, "os.PathLike[str]", None]


class MusterError(Exception):
    """muster refused a request, or could not be run."""


@dataclass(frozen=True)
class Verdict:
    reason: str
    message: str
    culprits: list[int]
    location: str
    hint: str
    source: str = ""


@dataclass(frozen=True)
class Job:
    """A job or a sweep as it was when it was looked at. `document` is what `-o json` prints."""

    id: str
    phase: str
    message: str
    metrics: dict[str, float]
    verdict: Verdict | None
    document: dict[str, Any] = field(repr=False)

    @property
    def succeeded(self) -> bool:
        return self.phase == "Succeeded"

    @property
    def checkpoint_dir(self) -> Path:
        own = Path(self.document["status"]["dir"], "checkpoints")
        if own.is_symlink():  # to a `checkpointDir` that has references
            return Path(os.readlink(own))
        return Path(self.document["spec"].get("checkpointDir") or own)

    def history(self, metric: str) -> list[float]:
        """Each finite value that rank 0 has reported, oldest first."""
        reports = json.loads(_call("metrics", "-o", "json", *_reference(self)))["items"]
        return [it["metrics"][metric] for it in reports if metric in it["metrics"]]


class JobFailed(MusterError):
    """A job did not succeed, in `launch` or with `check=True`."""

    def __init__(self, job: Job) -> None:
        place = f" At {job.verdict.location}." if job.verdict and job.verdict.location else ""
        more = (job.verdict.source, job.verdict.hint) if job.verdict else ()
        lines = [f"{job.id}: {job.phase}: {job.message}{place}", *filter(None, more)]
        super().__init__("\n  ".join(lines))
        self.job, self.verdict = job, job.verdict


def _program() -> str:
    # The wheel's own comes first, whether or not its environment is activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    found = os.environ.get("MUSTER_PROGRAM") or shutil.which("muster", path=path)
    if not found:
        raise MusterError("`muster` is not in PATH; add its folder, or set MUSTER_PROGRAM")
    return found


def _call(*arguments: str, text: str = "", codes: Sequence[int] = (0,)) -> str:
    done = subprocess.run([_program(), *arguments], input=text, capture_output=True, text=True)
    if done.returncode not in codes:
        raise MusterError(done.stderr.strip() or f"muster exited with code {done.returncode}")
    return done.stdout


def _job_of(text: str) -> Job:
    document = json.loads(text)
    known = document["status"]
    verdict = known.get("verdict")
    if verdict:
        names = ("reason", "message", "location", "hint", "source")
        texts = {name: verdict.get(name, "") for name in names}
        verdict = Verdict(culprits=verdict["culprits"], **texts)
    metrics = known.get("metrics", {})
    return Job(known["id"], known["phase"], known["message"], metrics, verdict, document)


def _as_json(value: Any) -> str:
    def plain(other: Any) -> Any:
        if isinstance(other, os.PathLike):
            return os.fspath(other)
        if isinstance(other, Mapping):
            return dict(other)
        if hasattr(other, "tolist"):  # NumPy's and PyTorch's numbers
            return other.tolist()
        raise TypeError(f"a job cannot hold a {type(other).__name__}")

    return json.dumps(value, default=plain, allow_nan=False)


def _request(job: Source, name: str | None, spec: Document) -> tuple[list[str], str]:
    """The arguments that say what to run, and the standard input that goes with them."""
    fields = {re.sub("_(.)", lambda it: it[1].upper(), key): it for key, it in spec.items()}
    named = [f"--name={name}"] if name else []
    if job is None or isinstance(job, Mapping):
        document = {"apiVersion": "muster.dev/v1", "kind": "TrainingJob", **(job or {})}
        own = document.get("spec", {})
        if "params" in fields:
            fields["params"] = {**own.get("params", {}), **fields["params"]}
        return [*named, "-"], _as_json({**document, "spec": {**own, **fields}})
    fields.update({f"params.{key}": it for key, it in fields.pop("params", {}).items()})
    for key, value in fields.items():
        named += ["--set", f"{key}={value if key in ('shell', 'setup') else _as_json(value)}"]
    return [*named, os.path.abspath(job)], ""


def _reference(job: Job | str) -> list[str]:
    if isinstance(job, str):
        return [job]
    spec, namespace = job.document["spec"], job.document["metadata"].get("namespace")
    if spec.get("job", spec).get("backend") != "kubernetes":
        return [job.id]
    return [job.id, "--backend=kubernetes", *([f"--namespace={namespace}"] if namespace else [])]


def _checked(job: Job, check: bool) -> Job:
    if check and not job.succeeded:
        raise JobFailed(job)
    return job


def run(
    job: Source = None,
    *,
    name: str | None = None,
    check: bool = False,
    quiet: bool = False,
    **spec: Any,
) -> Job:
    """Runs a job to its end, with its output on ours unless `quiet`. It stops if this process does.

    `job` is a job file or a whole document. `spec` gives or overrides fields, in either spelling:
    `ranks_per_node=2` or `ranksPerNode=2`.
    """
    arguments, text = _request(job, name, spec)
    lifeline, held = os.pipe()
    with tempfile.TemporaryDirectory(prefix="muster-") as folder, open(held, "wb") as hold:
        result, errors = Path(folder, "status.json"), Path(folder, "errors")
        command = [_program(), "run", f"--status-file={result}", f"--lifeline={lifeline}"]
        with open(lifeline, "rb"), errors.open("wb") as error_file:
            process = subprocess.Popen(
                [*command, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL if quiet else None,
                stderr=error_file if quiet else None,
                pass_fds=[lifeline],
            )
        try:
            process.communicate(text.encode())
        finally:
            hold.close()
            process.wait()
        if result.exists():
            return _checked(_job_of(result.read_text()), check)
        if not quiet:
            _call("validate", *arguments, text=text)
        said = errors.read_text(errors="replace").strip()
        raise MusterError(said or f"muster exited with code {process.returncode}; it printed why")


def submit(job: Source = None, *, name: str | None = None, **spec: Any) -> Job:
    """Starts a job that outlives this process. The arguments are those of `run`."""
    arguments, text = _request(job, name, spec)
    return _job_of(_call("submit", "-o", "json", *arguments, text=text))


def status(job: Job | str) -> Job:
    """A string is an id, the start of one, or a name."""
    return _job_of(_call("status", "-o", "json", *_reference(job)))


def wait(job: Job | str, *, check: bool = False) -> Job:
    """Returns the job once it has ended."""
    text = _call("wait", "-o", "json", *_reference(job), codes=(0, 1, 130))
    if not text:
        raise MusterError(f"lost sight of {_reference(job)[0]}; `muster status` may say why")
    return _checked(_job_of(text), check)


def cancel(job: Job | str, *, force: bool = False) -> Job:
    """Stops a job, and returns it once it has ended."""
    _call("cancel", *(["--force"] if force else []), *_reference(job))
    return status(job)
