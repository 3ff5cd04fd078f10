"""A job's metrics, and a sweep's leaderboard and plot."""

from harness import Muster, wait_until
from harness.browser import Dashboard
from harness.scripts import until_exists
from harness.sweeps import finish_sweep, grid_of, submit_sweep
from playwright.sync_api import expect

INKED = """canvas => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height)
    .data.some(Boolean)"""


def test_a_chart_grows_with_its_job_across_a_nan_and_a_restart(
    dashboard: Dashboard, muster: Muster
):
    first = f"echo loss=4 acc=0.5; echo loss=3; {until_exists('go')}; echo loss=nan; exit 1"
    script = f"if [ -e go ]; then echo loss=2; else {first}; fi"
    dashboard.open(f"jobs/{muster.submit(shell=script, failurePolicy={'maxRestarts': 1})}")
    loss = dashboard.page.get_by_role("figure", name="loss")
    dashboard.wait_for_chart(loss, {"Attempt 1": [[1, 4], [2, 3]]})
    assert loss.locator("canvas").evaluate(INKED)
    muster.write("go", "")
    traces = {"Attempt 2": [[4, 2]], "Earlier attempts": [[1, 4], [2, 3], [3, None]]}
    dashboard.wait_for_chart(loss, traces)
    expect(loss).to_contain_text("NaN or infinite in 1 of 4 reports.")
    expect(dashboard.page.locator("figcaption")).to_have_text(["acc 0.5", "loss 2"])
    dashboard.page.get_by_label("Log scale").check()
    scale = loss.locator("canvas").evaluate("canvas => Chart.getChart(canvas).scales.y.type")
    assert scale == "logarithmic"


def test_a_long_history_is_thinned_but_keeps_its_spike(dashboard: Dashboard, muster: Muster):
    script = "seq 20000 | awk '{print \"loss=\" ($1 == 7777 ? 99 : $1 % 7)}'"
    dashboard.open(f"jobs/{muster.run(shell=script).id}")
    loss = dashboard.page.get_by_role("figure", name="loss")
    points = wait_until(lambda: dashboard.drawn(loss), "a chart")["Attempt 1"]
    assert len(points) < 2000
    assert [7777, 99] in points and points[-1] == [20000, 1]


def test_without_the_chart_library_it_says_what_to_install(dashboard: Dashboard, muster: Muster):
    sweep = finish_sweep(muster, grid_of([1], job={"shell": "echo loss=0.25"}))
    # Such a build serves an empty script.
    dashboard.page.route(
        "**/chart_library.js", lambda route: route.fulfill(content_type="text/javascript", body="")
    )
    dashboard.open(f"sweeps/{sweep['id']}")
    expect(dashboard.region("Objective")).to_contain_text("libjs-chart.js")
    dashboard.region("Leaderboard").get_by_role("link").click()
    expect(dashboard.region("Metrics")).to_contain_text("libjs-chart.js")
    expect(dashboard.page.locator("figcaption")).to_have_text("loss 0.25")


def test_a_sweeps_leaderboard_and_plot_follow_its_trials(dashboard: Dashboard, muster: Muster):
    script = f"""
        [ ${{params.x}} != 9 ] || {until_exists("go")}
        echo loss=${{params.x}}
        [ ${{params.x}} != 20 ]
    """
    objective = {"metric": "loss", "goal": "max"}
    sweep = submit_sweep(muster, grid_of([3, 5, 20, 9], objective=objective, job={"shell": script}))
    page, plot = dashboard.page, dashboard.region("Objective")
    trials = dashboard.column("Leaderboard", 2).get_by_role("link")
    dashboard.open("sweeps")
    page.get_by_role("link", name=sweep).click()
    expect(trials).to_have_text([f"{sweep}-{number}" for number in (2, 1, 3, 4)])
    trials.last.focus()

    muster.write("go", "")
    expect(trials).to_have_text([f"{sweep}-{number}" for number in (4, 2, 1, 3)])
    expect(trials.first).to_be_focused()
    expect(dashboard.column("Leaderboard", 1)).to_have_text(["1 ★", "2", "3", "–"])  # noqa: RUF001
    so_far = [[1, 3], [2, 5], [4, 9]]
    dashboard.wait_for_chart(
        plot, {"Best": [[4, 9]], "Succeeded": so_far[:2], "Best so far": so_far}
    )
    page.get_by_label("Against").select_option("x")
    dashboard.wait_for_chart(plot, {"Best": [[3, 9]], "Succeeded": [[0, 3], [1, 5]]})

    best = plot.locator("canvas").evaluate(
        "canvas => Chart.getChart(canvas).getDatasetMeta(0).data[0].getCenterPoint()"
    )
    plot.locator("canvas").click(position=best)
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{sweep}-4")
    dashboard.region("Details").get_by_role("link", name=sweep).click()
    expect(trials).to_have_count(4)
    muster("wait", sweep)
