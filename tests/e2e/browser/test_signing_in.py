"""Getting to the dashboard: its files, the token, and a server that is away."""

import pytest
from harness import Muster, Server
from harness.browser import Dashboard
from playwright.sync_api import Error, expect


def test_only_the_dashboards_own_files_need_no_token(server: Server):
    for path, kind in [("/", "text/html"), ("/assets/main.js", "text/javascript")]:
        response = server.request("GET", path, token="")
        assert (response.status, response.headers.get_content_type()) == (200, kind)
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert response.headers["X-Content-Type-Options"] == "nosniff"
    for path in ("/assets/absent.js", "/assets/..%2Ftoken", "/assets/tsconfig.json"):
        assert server.request("GET", path, token="").status == 404
    assert "/" not in server.get("/openapi.json").json()["paths"]


def test_the_token_lasts_for_the_tab_until_signing_out(dashboard: Dashboard, server: Server):
    page = dashboard.page
    dashboard.expected_failures = ["401"]
    dashboard.visit()
    for wrong in ("wrong", "pässword →"):
        dashboard.give_token(wrong)
        expect(dashboard.problem).to_have_text("The server does not take this token.")
    dashboard.give_token(f" {server.token} ")
    expect(page.get_by_text("There are no jobs yet")).to_be_visible()
    page.reload()
    expect(page.get_by_text("There are no jobs yet")).to_be_visible()
    assert page.evaluate("[localStorage.length, document.cookie]") == [0, ""]
    with page.expect_console_message(), pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<p>'")
    dashboard.errors = [error for error in dashboard.errors if "TrustedHTML" not in error]

    dashboard.button("Sign out").click()
    expect(page.get_by_label("Token")).to_be_focused()
    assert page.evaluate("sessionStorage.length") == 0


def test_the_read_only_token_shows_a_job_but_cannot_cancel_it(dashboard: Dashboard, muster: Muster):
    job = muster.submit(command=["sleep", "600"])
    dashboard.token = (muster.home / "read-token").read_text().strip()
    dashboard.expected_failures = ["403"]
    dashboard.open(f"jobs/{job}")
    dashboard.button("Cancel job").click()
    dashboard.button("Cancel the job").click()
    expect(dashboard.page.get_by_role("dialog")).to_contain_text("This token may only read.")


def test_a_page_outlasts_its_server_but_not_its_token(
    dashboard: Dashboard, muster: Muster, server: Server
):
    job = muster.submit(shell="echo before; until [ -e go ]; do sleep 0.02; done; echo after")
    dashboard.expected_failures = ["net::ERR_", "401"]
    dashboard.open(f"jobs/{job}")
    expect(dashboard.log).to_have_text(["[rank 0] before"])
    server.kill()
    expect(dashboard.problem).to_contain_text("The server cannot be reached.")
    muster.write("go", "")
    server.start()
    expect(dashboard.log).to_have_text(["[rank 0] before", "[rank 0] after"])
    expect(dashboard.problem).to_have_count(0)

    dashboard.visit("jobs")
    server.stop()
    (muster.home / "token").unlink()
    server.start()
    expect(dashboard.problem).to_contain_text("The server no longer takes your token.")
    server.stop()
    dashboard.give_token(server.token)
    expect(dashboard.problem).to_contain_text("The server cannot be reached.")


def test_it_works_under_a_proxys_prefix(dashboard: Dashboard, muster: Muster):
    job = muster.run(shell="echo hello").id
    dashboard.url += "/behind/proxy"
    dashboard.page.route(
        f"{dashboard.url}/**",
        lambda route: route.fulfill(
            response=route.fetch(url=route.request.url.replace("/behind/proxy", ""))
        ),
    )
    dashboard.open()
    dashboard.page.get_by_role("link", name=job).click()
    expect(dashboard.log).to_have_text(["[rank 0] hello"])
    dashboard.page.unroute_all(behavior="ignoreErrors")
