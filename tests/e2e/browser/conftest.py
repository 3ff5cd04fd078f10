from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Muster, Server
from harness.browser import Dashboard, open_chromium
from playwright.sync_api import Browser


# xdist reads the groups in its own version of this hook.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.xdist_group("browser"))


@pytest.fixture(scope="package")
def chromium(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    with open_chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def dashboard(chromium: Browser, muster: Muster, server: Server) -> Iterator[Dashboard]:
    """Jobs that still run at the end are cancelled."""
    opened = Dashboard(chromium, server.url, server.token)
    yield opened
    try:
        opened.close()
    finally:
        for job in muster.job_ids():
            muster("cancel", "--force", job, code=None)
