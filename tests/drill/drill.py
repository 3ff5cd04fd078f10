#!/usr/bin/env python3
"""Run faulty and healthy training scripts under muster and score what it says of each.

A case in cases.json expects one of four endings:
  fails   the job ends by itself, on default settings, with the right verdict
  stalls  a warning names the culprit on default settings; the verdict follows at stallTimeout
  warns   the job succeeds, with the right warning
  passes  the job succeeds, and nothing but a long wait is remarked on; with `quiet`, not even that
No case may leave a process behind. The guilty line of a script ends in "# here".
A case may `set` fields of the job, add to its `env`, and name a `launcher` that goes before its
script. One that `needs` a PyTorch is not for older ones.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Json = dict[str, Any]
STALL_TIMEOUT = "16s"
TIME_LIMIT_S = 75


def marked_processes(marker: str) -> list[int]:
    """Live processes that inherited this run's marker, so only ones that the run started."""
    found = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        try:
            if marker.encode() in environ.read_bytes():
                found.append(int(environ.parent.name))
        except OSError:
            continue
    return found


def kill_all(pids: list[int]) -> None:
    for pid in pids:
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            continue


def guilty_line(script: Path) -> int:
    lines = script.read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith("# here"))


def plain(text: str) -> str:
    return text.lower().replace("_", "")


def judge(case: Json, verdict: Json, line: int | None) -> str | None:
    """What is wrong with a verdict or warning, if anything."""
    if verdict.get("reason") != case["reason"]:
        return f"reason {verdict.get('reason')}, wanted {case['reason']}"
    named, wanted = set(verdict.get("culprits") or []), set(case.get("culprits", []))
    # Between two ranks there is no majority, so a tie may name both, each with its line.
    if wanted and not (wanted <= named if case.get("tie") else wanted == named):
        return f"culprits {sorted(named)}, wanted {sorted(wanted)}"
    where, message = verdict.get("location") or "", verdict.get("message") or ""
    if line and not re.search(
        rf"train\.py:{line}\b", f"{where} {message}" if case.get("tie") else where
    ):
        return f"location {where!r}, wanted train.py:{line}"
    told = plain(f"{where} {message} {verdict.get('source') or ''}")
    for word in case.get("mention", []):
        if plain(word) not in told:
            return f"does not mention {word!r}"
    return None if message and verdict.get("hint") else "no message or no hint"


def score(case: Json, script: Path, code: int, status: Json) -> str | None:
    expect, warnings = case["expect"], status.get("warnings") or []
    wanted = ("Failed", 1) if expect in ("fails", "stalls") else ("Succeeded", 0)
    if (status.get("phase"), code) != wanted:
        return f"ended {status.get('phase')} with exit code {code}, wanted {wanted[0]}"
    if expect == "passes":
        allowed = () if case.get("quiet") else ("RankStalled",)
        alarms = [w.get("reason") for w in warnings if w.get("reason") not in allowed]
        return f"false alarm: {alarms}" if alarms else None
    if expect in ("warns", "stalls"):
        line = guilty_line(script) if expect == "warns" and case.get("line") else None
        faults = [judge(case, w, line) for w in warnings if w.get("reason") == case["reason"]]
        if None not in faults:
            return f"warning: {faults[-1] if faults else 'none with reason ' + case['reason']}"
        if expect == "warns":
            return None
    return judge(
        case, status.get("verdict") or {}, guilty_line(script) if case.get("line") else None
    )


def run(case: Json, args: argparse.Namespace) -> str | None:
    script, marker = args.cases / case["file"], uuid.uuid4().hex
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        # The copy has a neutral name and no hints, so a verdict cannot earn marks by quoting them.
        text = script.read_text().replace("  # here", "")
        (work / "train.py").write_text(
            re.sub(r'\A""".*?"""', lambda m: "\n" * m[0].count("\n"), text, flags=re.S)
        )
        command = [args.muster, "run", "-n", str(case["ranks"]), "--status-file", "status.json"]
        if case["expect"] == "stalls":
            command += ["--set", f"failurePolicy.stallTimeout={STALL_TIMEOUT}"]
        for setting in case.get("set", []):
            command += ["--set", setting]
        env = {
            **os.environ,
            **case.get("env", {}),
            "MUSTER_HOME": str(work / "home"),
            "TMPDIR": scratch,
            "DRILL_RUN": marker,
        }
        with (
            open(work / "output", "w") as output,
            subprocess.Popen(
                [*command, "--", args.python, *case.get("launcher", []), "train.py"],
                cwd=work,
                env=env,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            ) as job,
        ):
            try:
                code = job.wait(TIME_LIMIT_S)
            except subprocess.TimeoutExpired:
                kill_all(marked_processes(marker))
                return f"still running after {TIME_LIMIT_S} s"
        left = marked_processes(marker)
        kill_all(left)
        if args.verbose:
            print((work / "output").read_text(errors="replace"))
        if left:
            return f"left {len(left)} processes behind"
        if not (work / "status.json").exists():
            return f"exit code {code} and no status file"
        return score(case, script, code, json.loads((work / "status.json").read_text())["status"])


def is_chosen(case: Json, words: list[str]) -> bool:
    name = f"-{case['file']}-{case['expect']}"
    return any(
        word == case["file"] if word.endswith(".py") else f"-{word}" in name for word in words
    )


def program(name: str) -> str:
    found = shutil.which(name)
    if not found:
        raise argparse.ArgumentTypeError(f"{name} is not an executable")
    return os.path.abspath(found)  # not resolved: a virtual environment's python is a link


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "words",
        nargs="*",
        help="run only these files, or the cases whose name or ending has one of these",
    )
    parser.add_argument("--muster", type=program, default="build/bin/muster")
    parser.add_argument("--python", type=program, default=".venv/bin/python")
    parser.add_argument("--cases", type=Path, default=Path(__file__).resolve().parent / "cases")
    parser.add_argument("-j", "--jobs", type=int, default=1)
    parser.add_argument("-v", "--verbose", action="store_true", help="show what each job printed")
    args = parser.parse_args()
    cases = json.loads((args.cases / "cases.json").read_text())
    cases = [case for case in cases if not args.words or is_chosen(case, args.words)]

    def passed(case: Json) -> bool:
        start = time.monotonic()
        fault = run(case, args)
        mark, seconds = "FAIL" if fault else "ok", time.monotonic() - start
        print(f"{mark:4} {seconds:3.0f} s  {case['file']}  {fault or ''}", flush=True)
        return not fault

    with ThreadPoolExecutor(args.jobs) as pool:
        good = sum(pool.map(passed, cases))
    print(f"{good} passed, {len(cases) - good} failed")
    return 0 if cases and good == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
