"""Queries to `muster serve` with 10,000 jobs stored, beside the same with 1,000."""

import http.client
import json
import re
import statistics
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import psutil
from measuring import Comparison, Setup

FEW, MANY = 1_000, 10_000
PEER = f"{FEW:,} jobs"
PER_SECOND = 5_000
# Two servers that do the same work differ by this much from run to run.
NO_SLOWER = 0.9
# wrk's script: each request is for the next of the paths in a file.
IN_TURN = """
local requests, turn = {}, 0
function init(arguments)
  for path in io.lines(arguments[1]) do requests[#requests + 1] = wrk.format("GET", path) end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
"""


def store_jobs(setup: Setup, count: int) -> list[str]:
    """Copies of the records of one real job of 2 ranks, a minute apart."""
    job = setup.output([setup.muster, "submit", "-n", "2", "--", "true"]).strip()
    setup.output([setup.muster, "wait", job])
    original = setup.folder / "home/jobs" / job
    names = ["receipt.json", "launches/1/status.json"]
    texts = {name: (original / name).read_text() for name in names}
    record = json.loads((original / "job.json").read_text())
    ids = [f"true-{number:05}" for number in range(1, count)]
    for age, copy in enumerate(ids, 1):
        folder = original.with_name(copy)
        (folder / "launches/1").mkdir(parents=True)
        submitted = f"{datetime.now(UTC) - timedelta(minutes=age):%Y-%m-%dT%H:%M:%S}.000Z"
        (folder / "job.json").write_text(json.dumps(record | {"id": copy, "submitTime": submitted}))
        for name, text in texts.items():
            (folder / name).write_text(text.replace(job, copy))
    return [job, *ids]


@dataclass
class Server:
    setup: Setup
    process: psutil.Process
    url: str
    connection: http.client.HTTPConnection
    ids: list[str]

    @property
    def authorization(self) -> str:
        return f"Bearer {(self.setup.folder / 'home/read-token').read_text().strip()}"

    def get(self, path: str) -> Any:
        self.connection.request("GET", path, headers={"Authorization": self.authorization})
        return json.load(self.connection.getresponse())

    def first_reads(self) -> float:
        """Microseconds of the server's CPU time for a job that nobody has asked for yet."""
        before = sum(self.process.cpu_times()[:2])
        for job in self.ids:
            if self.get(f"/v1/jobs/{job}")["status"]["id"] != job:
                raise RuntimeError(f"the server answered with another job than {job}")
        return 1e6 * (sum(self.process.cpu_times()[:2]) - before) / len(self.ids)

    def pages(self, size: int) -> list[str]:
        """The path of every page of the list."""
        paths, listed = [f"/v1/jobs?limit={size}"], []
        while True:
            page = self.get(paths[-1])
            listed += [job["status"]["id"] for job in page["items"]]
            if "continue" not in page:
                break
            paths.append(f"{paths[0]}&continue={page['continue']}")
        if listed != self.ids:
            raise RuntimeError(f"the server lists {len(listed)} jobs of {len(self.ids)}")
        return paths

    def load(self, paths: list[str]) -> tuple[float, float]:
        """Microseconds for each query: of the clock, and of the server's CPU time."""
        Path(self.setup.folder, "in-turn.lua").write_text(IN_TURN)
        Path(self.setup.folder, "paths").write_text("\n".join(paths))
        options = ["-t1", "-c16", "-d2s", "-sin-turn.lua", f"-HAuthorization: {self.authorization}"]
        before = sum(self.process.cpu_times()[:2])
        report = self.setup.output(["wrk", *options, self.url, "--", "paths"])
        cpu = sum(self.process.cpu_times()[:2]) - before
        figures = re.search(r"(\d+) requests in .*Requests/sec:\s*([\d.]+)", report, re.DOTALL)
        if not figures or "Non-2xx" in report or "Socket errors" in report:
            raise RuntimeError(f"not every query was answered:\n{report}")
        return 1e6 / float(figures[2]), 1e6 * cpu / int(figures[1])


@contextmanager
def serving(setup: Setup, count: int) -> Iterator[Server]:
    setup = replace(setup, folder=setup.folder / str(count))
    setup.folder.mkdir()
    ids = store_jobs(setup, count)
    with setup.start([setup.muster, "serve", "--listen", "127.0.0.1:0"]) as process:
        try:
            assert process.stdout and process.stderr
            words = process.stdout.readline().split()
            if not words:
                raise RuntimeError(f"the server did not start:\n{process.stderr.read()}")
            url = words[-1]
            with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
                yield Server(setup, psutil.Process(process.pid), url, connection, ids)
        finally:
            process.terminate()


def compare(
    what: str, many: tuple[Server, list[str]], few: tuple[Server, list[str]], limit: float | None
) -> list[Comparison]:
    rounds = [
        [figure for server, paths in (many, few) for figure in server.load(paths)]
        for _ in range(1 + many[0].setup.rounds)
    ]
    clock, cpu, few_clock, few_cpu = map(statistics.median, zip(*rounds[1:], strict=True))
    return [
        Comparison(f"{what}, {MANY:,} jobs stored", "us", clock, PEER, few_clock, limit=limit),
        Comparison(f"{what}: the server's CPU", "us", cpu, PEER, few_cpu, least_ratio=NO_SLOWER),
    ]


def run(setup: Setup) -> list[Comparison]:
    limit = 1e6 / PER_SECOND
    with serving(setup, MANY) as many, serving(setup, FEW) as few:
        each = [(server, [f"/v1/jobs/{job}" for job in server.ids]) for server in (many, few)]
        first = many.first_reads(), few.first_reads()
        short, long = ([(s, s.pages(size)) for s in (many, few)] for size in (20, 100))
        return [
            Comparison("first GET of a job: the server's CPU", "us", first[0], PEER, first[1]),
            *compare("GET of one job", each[0], each[1], limit),
            *compare("a page of 20", short[0], short[1], limit),
            *compare("a page of 100", long[0], long[1], None),
        ]
