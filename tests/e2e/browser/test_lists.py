"""The list of jobs."""

from harness import Muster, Server
from harness.browser import Dashboard
from harness.sweeps import finish_sweep, grid_of
from playwright.sync_api import expect


def test_jobs_are_filtered_and_new_ones_leave_the_focus_alone(dashboard: Dashboard, muster: Muster):
    page, ids = dashboard.page, dashboard.column("Jobs", 1).get_by_role("link")
    good = muster.run(name="good", labels={"team": "a"}, command=["true"]).id
    bad = muster.run(name="bad", shell="exit 3", code=1).id
    dashboard.open()
    expect(ids).to_have_text([bad, good])
    expect(dashboard.column("Jobs", 3).first).to_contain_text("RankFailed")
    ids.last.focus()
    late = muster.run(name="late", command=["true"]).id
    expect(ids).to_have_text([late, bad, good])
    expect(ids.last).to_be_focused()

    page.get_by_label("Phase").select_option("Succeeded")
    expect(ids).to_have_text([late, good])
    dashboard.expected_failures = ["400"]
    for selector, shown in [
        ("team", "Write team=a"),
        ("team=b", "No job matches"),
        ("team=a", good),
    ]:
        page.get_by_label("Labels").fill(selector)
        page.keyboard.press("Enter")
        expect(page.get_by_role("main")).to_contain_text(shown)
    page.reload()
    expect(ids).to_have_text([good])


def test_trials_do_not_bury_the_other_jobs(dashboard: Dashboard, muster: Muster):
    job = muster.run(labels={"team": "a"}, command=["true"]).id
    (trial,) = finish_sweep(muster, grid_of([1], job={"shell": "echo loss=1"}))["trials"]
    ids = dashboard.column("Jobs", 1).get_by_role("link")
    dashboard.open()
    expect(ids).to_have_text([job])
    dashboard.page.get_by_label("Trials").select_option("Shown")
    expect(ids).to_have_text([trial["id"], job])


def test_a_long_list_has_pages(dashboard: Dashboard, server: Server):
    jobs = [server.submit(command=["true"]) for _ in range(52)]
    ids = dashboard.column("Jobs", 1)
    dashboard.open()
    expect(ids).to_have_text(jobs[:1:-1])
    dashboard.page.get_by_role("link", name="Older").click()
    expect(ids).to_have_text(jobs[1::-1])
    dashboard.page.get_by_role("link", name="Newest").click()
    expect(ids).to_have_count(50)
