"""Debian's Chromium, and the dashboard in one of its tabs."""

import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, ConsoleMessage, Locator, expect, sync_playwright

from harness.waiting import PATIENCE, wait_until

ONLY_LOOPBACK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
DRAWN = """canvas => Object.fromEntries((Chart.getChart(canvas)?.data.datasets ?? []).map(
    ({label, data}) => [label, data.map(({x, y}) => [x, y])]))"""


@contextmanager
def open_chromium(folder: Path, prefix: Sequence[str] = ()) -> Iterator[Browser]:
    """`prefix` runs it on another network."""
    program = shutil.which("chromium")
    if not program:
        pytest.skip("chromium is not installed")
    starter = folder / "chromium"
    starter.write_text(f'#!/bin/sh\nexec {shlex.join([*prefix, program])} "$@"\n')
    starter.chmod(0o755)
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=starter, args=ONLY_LOOPBACK)
        yield browser
        browser.close()


class Dashboard:
    def __init__(self, browser: Browser, url: str, token: str):
        self.url, self.token = url, token
        self.context = browser.new_context(viewport={"width": 1280, "height": 900})
        self.context.set_default_timeout(PATIENCE * 1000)
        self.page = self.context.new_page()
        # Chromium logs each request that fails. A test names those that it brings about.
        self.expected_failures: list[str] = []
        self.errors: list[str] = []
        self.requests: list[str] = []
        self.page.on("console", self._note)
        self.page.on("pageerror", lambda error: self.errors.append(f"{error}\n{error.stack}"))
        self.context.on("request", lambda request: self.requests.append(request.url))

    def _note(self, message: ConsoleMessage) -> None:
        is_expected = message.text.startswith("Failed to load resource") and any(
            failure in message.text for failure in self.expected_failures
        )
        if message.type in ("error", "warning") and not is_expected:
            self.errors.append(f"{message.text} at {message.location}")

    def visit(self, address: str = "") -> None:
        self.page.goto(f"{self.url}/#/{address}")

    def give_token(self, token: str) -> None:
        self.page.get_by_label("Token").fill(token)
        self.page.get_by_role("button", name="Sign in").click()

    def open(self, address: str = "") -> None:
        """Signs in, too."""
        self.visit(address)
        self.give_token(self.token)
        expect(self.button("Sign out")).to_be_visible()

    def region(self, name: str) -> Locator:
        return self.page.get_by_role("region", name=name, exact=True)

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name)

    def column(self, table: str, number: int) -> Locator:
        return self.page.get_by_role("table", name=table).locator(f"td:nth-child({number})")

    @property
    def ranks(self) -> Locator:
        return self.page.get_by_role("listbox", name="Ranks").locator("[role=option]")

    @property
    def log(self) -> Locator:
        return self.page.get_by_role("log").locator("> div")

    @property
    def problem(self) -> Locator:
        return self.page.locator("[role=alert]:not(:empty)").first

    def drawn(self, within: Locator) -> dict[str, list[list[Any]]]:
        """The points that the chart library has, by trace."""
        return within.locator("canvas").evaluate(DRAWN)

    def wait_for_chart(self, within: Locator, traces: dict[str, list[list[Any]]]) -> None:
        wait_until(lambda: self.drawn(within) == traces, lambda: f"not {self.drawn(within)}")

    def close(self) -> None:
        """Fails if the page has logged an error, called elsewhere, or put the token in a URL."""
        self.context.close()
        assert self.errors == []
        assert [url for url in self.requests if not url.startswith(f"{self.url}/")] == []
        assert [url for url in self.requests if self.token in url] == []


def style_of(element: Locator, name: str) -> str:
    return element.evaluate("(it, name) => getComputedStyle(it).getPropertyValue(name)", name)
