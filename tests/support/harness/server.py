"""A real `muster serve` on loopback, and a plain HTTP client for it."""

import http.client
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from harness.muster import Document, Muster, Word
from harness.waiting import PATIENCE


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self) -> Any:
        return json.loads(self.text)


class Server:
    def __init__(self, muster: Muster, *options: Word):
        self.muster = muster
        self.options = options
        self.port = 0
        self.start()

    def start(self) -> None:
        """After a stop, on the same port."""
        self.command = self.muster.start(
            "serve", "--listen", f"127.0.0.1:{self.port}", *self.options
        )
        address = self.command.wait_for_text(r"listening on (https?://127.0.0.1:(\d+))\n")
        self.url, self.port = address[1], int(address[2])
        self.token = (self.muster.home / "token").read_text().strip()

    def stop(self) -> None:
        if self.command.process.returncode is None:
            self.command.process.terminate()
            self.command.finish()

    def kill(self) -> None:
        self.command.process.kill()
        self.command.finish(code=None)

    def client(self) -> Muster:
        """A CLI with an empty home, so that all it learns comes from the server."""
        home = self.muster.folder / "client-home"
        return self.muster.with_env(
            MUSTER_SERVER=self.url, MUSTER_TOKEN=self.token, MUSTER_HOME=home
        )

    @contextmanager
    def open(
        self,
        method: str,
        path: str,
        body: Document | str | None = None,
        headers: dict[str, str] | None = None,
        token: str | None = None,
    ) -> Iterator[http.client.HTTPResponse]:
        """The token is the owner's unless one is given; "" sends none."""
        token = self.token if token is None else token
        sent = {"Authorization": f"Bearer {token}"} if token else {}
        if isinstance(body, dict):
            body, sent["Content-Type"] = json.dumps(body), "application/json"
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE)) as connection:
            connection.request(method, path, body and body.encode(), sent | (headers or {}))
            yield connection.getresponse()

    def request(self, method: str, path: str, *arguments: Any, **options: Any) -> Response:
        with self.open(method, path, *arguments, **options) as answer:
            return Response(answer.status, answer.headers, answer.read().decode())

    def get(self, path: str) -> Response:
        response = self.request("GET", path)
        assert response.status == 200, response.text
        return response

    def submit(self, **spec: Any) -> str:
        response = self.request("POST", "/v1/jobs", Muster.document(**spec))
        assert response.status == 201, response.text
        return response.json()["status"]["id"]
