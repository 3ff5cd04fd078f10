"""Several jobs on one page."""

from harness import Muster
from harness.browser import Dashboard
from harness.scripts import until_exists
from playwright.sync_api import expect


def test_ticked_jobs_have_their_curves_overlaid(dashboard: Dashboard, muster: Muster):
    script = f"echo loss=4; echo loss=${{params.lr}}; {until_exists('${params.gate}')}; echo loss=1"
    muster.write("open", "")
    first = muster.run(shell=script, params={"lr": 3, "gate": "open", "depth": 2}).id
    muster.run(shell="echo loss=9")
    second = muster.submit(shell=script, params={"lr": 2, "gate": "late", "depth": 2})
    dashboard.open("jobs")
    page = dashboard.page
    for job in (first, second):
        page.get_by_label(f"Compare {job}").check()
    page.get_by_role("link", name="Compare 2 jobs").click()
    loss = page.get_by_role("figure", name="loss")
    dashboard.wait_for_chart(loss, {first: [[1, 4], [2, 3], [3, 1]], second: [[1, 4], [2, 2]]})
    expect(dashboard.column("Differences", 1)).to_have_text(["params.gate", "params.lr"])
    expect(dashboard.column("Differences", 3)).to_have_text(["late", "2"])
    muster.write("late", "")
    traces = {first: [[1, 4], [2, 3], [3, 1]], second: [[1, 4], [2, 2], [3, 1]]}
    dashboard.wait_for_chart(loss, traces)
