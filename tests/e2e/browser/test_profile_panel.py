"""Where a job's steps and its time go."""

import re

import pytest
from harness import Document, Muster, Server, wait_until
from harness.browser import Dashboard, style_of
from playwright.sync_api import expect

SLOW_DATA = """import time, torch
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
class Samples(list):
    def __getitem__(self, index):
        time.sleep(0.03)
        return torch.randn(8)
for x in torch.utils.data.DataLoader(Samples(range(10**5))):
    model(x).sum().backward()
    optimizer.step()
"""
PARTS = ["data", "forward", "backward", "optimizer", "waiting", "other"]
MARKUP = "<img src=x onerror=alert(1)>"
# How high the top of each area is drawn at the last step, in the axis's unit.
TOPS = """canvas => { const chart = Chart.getChart(canvas); return chart.data.datasets.map(
    (_, at) => chart.scales.y.getValueForPixel(chart.getDatasetMeta(at).data.at(-1).y)) }"""


def open_with(dashboard: Dashboard, muster: Muster, server: Server, **status: object) -> Document:
    """A job with these in its status. The page is served the document as it is at each look."""
    job = muster.run(command=["true"]).id
    document = server.get(f"/v1/jobs/{job}").json()
    document["status"] |= {"phase": "Running", **status}
    dashboard.page.route(f"**/v1/jobs/{job}", lambda route: route.fulfill(json=document))
    dashboard.open(f"jobs/{job}")
    expect(dashboard.region("Details")).to_be_visible()
    return document


def test_a_running_job_shows_its_bottleneck_and_draws_its_steps(
    dashboard: Dashboard, muster: Muster
):
    muster.write("train.py", SLOW_DATA)
    dashboard.open(f"jobs/{muster.submit(command=['python', 'train.py'])}")
    bottleneck = dashboard.region("Bottleneck")
    expect(bottleneck.get_by_role("heading")).to_contain_text("data: rank 0")
    expect(bottleneck.locator(".place code")).to_have_text("time.sleep(0.03)")
    expect(bottleneck).to_contain_text("num_workers")
    bar = dashboard.column("Steps by rank", 3).get_by_role("img")
    expect(bar).to_have_accessible_name(re.compile(r"^data ([5-9]\d|100)%"))

    figures = dashboard.region("Profile").get_by_role("figure")
    expect(figures).to_contain_text(["Step time", "CPUs", "Memory"])
    expect(figures).to_have_count(3)
    split = dashboard.drawn(figures.first)
    assert list(split) == PARTS and split["data"][-1][1] >= 25
    last_step = split["data"][-1][0]
    wait_until(lambda: dashboard.drawn(figures.first)["data"][-1][0] > last_step, "later steps")


def test_many_ranks_on_gpus(dashboard: Dashboard, muster: Muster, server: Server):
    usual = {"stepSeconds": 0.2, "shares": {"forward": 0.25, "waiting": 0.75}}
    ranks = [{"rank": rank, **usual} for rank in range(20)]
    ranks[13]["shares"] = {"data": 0.75, "forward": 0.25}
    gpu = [{"gpuUse": 0.5, "gpuMemoryBytes": 2**31}, {"gpuUse": 0.25}, {"gpuMemoryBytes": 2**32}]
    profile = {
        "attempt": 1,
        "onGpu": True,
        "ranks": ranks,
        "bottleneck": {"part": "data", "culprits": [13], "message": "Slow.", "source": MARKUP},
        "slowdown": {"part": "waiting", "message": "Steps became slower at step 20."},
        "history": [{"step": 10 * at, **usual, "system": use} for at, use in enumerate(gpu, 1)],
    }
    document = open_with(dashboard, muster, server, profile=profile)
    expect(dashboard.region("Bottleneck").locator("code")).to_have_text(MARKUP)
    expect(dashboard.region("Slowdown")).to_contain_text("slower at step 20")
    expect(dashboard.column("Steps by rank", 1)).to_have_text([*"0123456", "13 !slow"])
    bar = dashboard.column("Steps by rank", 3).last
    data, forward = (it.bounding_box() for it in bar.locator("rect").all())
    assert data["width"] == pytest.approx(3 * forward["width"], abs=1)
    assert forward["x"] == pytest.approx(data["x"] + data["width"], abs=1)
    dashboard.page.get_by_text("12 more ranks").click()
    expect(dashboard.column("Steps of more ranks", 1).last).to_have_text("19")

    panel = dashboard.region("Profile")
    figures = panel.get_by_role("figure")
    expect(figures).to_have_text(["Step time 200 ms", "GPU use 25%", "GPU memory 4 GiB"])
    tops = figures.first.locator("canvas").evaluate(TOPS)
    assert tops == pytest.approx([0, 50, 50, 50, 200, 200], abs=1)
    dashboard.wait_for_chart(figures.last, {"GPU memory": [[10, 2], [20, None], [30, 4]]})
    assert len({style_of(it, "--ink") for it in panel.locator("li").all()}) == len(PARTS)
    dashboard.page.set_viewport_size({"width": 360, "height": 800})
    fits = "document.documentElement.scrollWidth <= innerWidth"
    wait_until(lambda: dashboard.page.evaluate(fits), "the page to fit a phone")

    del document["status"]["profile"]
    expect(panel).to_have_count(0)


def test_the_time_account_the_sizes_and_the_avoided_nodes(
    dashboard: Dashboard, muster: Muster, server: Server
):
    seconds = {"training": 30, "evaluating": 10, "compiling": 20, "checkpointing": 5, "lost": 35}
    spent = {f"{use}Seconds": amount for use, amount in seconds.items()}
    time = "2027-01-02T00:00:00Z"
    attempts = [
        {"number": number, "launch": 1, "startTime": time, "nodes": nodes, "worldSize": 2 * nodes}
        for number, nodes in [(1, 2), (2, 1)]
    ]
    avoided = [{"node": "gpu7", "message": MARKUP, "until": time}]
    document = open_with(
        dashboard, muster, server, timeSpent=spent, attempts=attempts, excludedNodes=avoided
    )
    progress = dashboard.region("Progress")
    for use, amount in seconds.items():
        expect(progress).to_contain_text(f"{amount}s {use}")
    expect(progress).not_to_contain_text("%")
    document["status"]["timeSpent"]["usefulShare"] = 0.4
    expect(progress).to_contain_text("40% of its time on nodes went to training and evaluation.")
    expect(progress).to_contain_text("Ranks2Nodes1")
    sizes = ["2 ranks on 1 node", "4 ranks on 2 nodes"]
    expect(dashboard.column("Attempts", 3)).to_have_text(sizes)
    expect(dashboard.region("Details")).to_contain_text(re.compile(f"gpu7, until .*{MARKUP[:10]}"))
