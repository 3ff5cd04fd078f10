"""A job's page: verdicts, ranks and attempts."""

import re

from harness import Muster, Server
from harness.browser import Dashboard, style_of
from harness.scripts import on_rank
from playwright.sync_api import Locator, expect

# No rank waits for another's import, which would be a stall too.
STALLS = """import glob, os, time, torch, torch.distributed as dist
open(f"imported-{os.environ['RANK']}", "w").close()
while len(glob.glob("imported-*")) < 2: time.sleep(0.01)
dist.init_process_group("gloo")
if dist.get_rank() == 1:
    open("pipe").read()
dist.all_reduce(torch.ones(4))
dist.destroy_process_group()
"""


def submit_stall(muster: Muster, **policy: str) -> str:
    muster.write("train.py", STALLS)
    muster.execute(["mkfifo", "pipe"])
    policy |= {"stallWarning": "1s", "gracePeriod": "1s"}
    return muster.submit(command=["python", "train.py"], ranksPerNode=2, failurePolicy=policy)


def check_the_stall_is_named(dashboard: Dashboard, finding: Locator) -> None:
    expect(finding).to_contain_text("train.py:6 in <module>")
    expect(finding.locator(".place code")).to_have_text('open("pipe").read()')
    expect(finding.get_by_role("heading", level=2)).to_contain_text("RankStalled: rank 1")
    assert dashboard.page.get_by_role("region").first.inner_text().startswith(("VERDICT", "WARN"))
    victim, culprit = dashboard.ranks.all()
    expect(culprit).to_have_accessible_name(re.compile("rank 1: culprit"))
    expect(victim).not_to_have_accessible_name(re.compile("culprit"))
    for quality in ("background-color", "border-radius"):
        assert style_of(culprit, quality) != style_of(victim, quality)


def test_a_stalled_ranks_line_is_a_warning_while_the_job_runs(dashboard: Dashboard, muster: Muster):
    job = submit_stall(muster)
    dashboard.open()
    expect(dashboard.column("Jobs", 2)).to_contain_text("RankStalled")
    dashboard.page.get_by_role("link", name=job).click()
    check_the_stall_is_named(dashboard, dashboard.region("Warning"))
    expect(dashboard.region("Progress")).to_contain_text("stalled")
    dashboard.ranks.first.click()
    expect(dashboard.region("Ranks")).to_contain_text("train.py:7")

    (muster.folder / "pipe").write_text("")
    expect(dashboard.page).to_have_title(f"{job}: Succeeded · muster")
    expect(dashboard.region("Warning")).to_have_count(0)
    expect(dashboard.ranks.last).to_have_accessible_name("rank 1: Succeeded")


def test_a_stalled_ranks_line_is_the_verdict_once_it_ends(dashboard: Dashboard, muster: Muster):
    dashboard.open(f"jobs/{submit_stall(muster, stallTimeout='4s')}")
    verdict = dashboard.region("Verdict")
    check_the_stall_is_named(dashboard, verdict)
    expect(dashboard.region("Warning")).to_have_count(0)
    verdict.get_by_text("Evidence").click()
    expect(verdict.get_by_text("dist.all_reduce(torch.ones(4))")).to_be_visible()


def test_an_attempts_verdict_stays_open_and_selected(dashboard: Dashboard, muster: Muster):
    script = (
        "[ -e failed ] || { touch failed; echo 'bad shard' >&2; exit 3; }; echo again; sleep 600"
    )
    job = muster.submit(shell=script, failurePolicy={"maxRestarts": 1})
    muster.wait_for_log(job, "again")
    dashboard.open("jobs/job")
    outcomes = dashboard.column("Attempts", 2)
    expect(outcomes).to_contain_text(["Running", "RankFailed: rank 0"])
    outcomes.last.locator("summary").first.click()
    message = outcomes.last.locator(".message")
    message.select_text()
    muster("cancel", job)
    expect(outcomes.first).to_contain_text("Cancelled")
    expect(message).to_be_visible()
    assert "code 3" in dashboard.page.evaluate("getSelection().toString()")

    expect(dashboard.log).to_have_text(["[rank 0] again"])
    dashboard.page.get_by_label("Show").select_option("From the first attempt")
    expect(dashboard.log).to_have_text(
        ["[rank 0] bad shard", "[muster] attempt 2", "[rank 0] again"]
    )


def test_one_culprit_shows_among_many_thousands_of_ranks(
    dashboard: Dashboard, muster: Muster, server: Server
):
    job = muster.run(shell=on_rank(1, "exit 3"), ranksPerNode=2, code=1).id
    document = server.get(f"/v1/jobs/{job}").json()
    status = document["status"]
    document["spec"] |= {"nodes": 2048, "ranksPerNode": 8}
    status["ranks"] = [status["ranks"][0] | {"rank": rank} for rank in range(16384)]
    status["attempts"][-1] |= {"nodes": 2048, "worldSize": 16384}
    status["verdict"]["culprits"] = [9001]
    dashboard.page.route(f"**/v1/jobs/{job}", lambda route: route.fulfill(json=document))
    dashboard.open(f"jobs/{job}")
    expect(dashboard.ranks).to_have_count(1024)
    culprits = dashboard.page.get_by_role("option", name="culprit")
    expect(culprits).to_have_accessible_name(re.compile("ranks 8992-9007"))
    expect(dashboard.button("Show the log of rank 9001")).to_be_visible()


def test_a_job_that_is_unknown_or_deleted_says_so(
    dashboard: Dashboard, muster: Muster, server: Server
):
    job = muster.run(command=["true"]).id
    main = dashboard.page.get_by_role("main")
    dashboard.expected_failures = ["404"]
    dashboard.open("jobs/absent")
    expect(main).to_contain_text("There is no job of this name or id.")
    dashboard.visit(f"jobs/{job}")
    expect(dashboard.region("Logs")).to_contain_text("Nothing was printed.")
    expect(dashboard.region("Metrics")).to_contain_text("Rank 0 has reported nothing.")
    assert server.request("DELETE", f"/v1/jobs/{job}").status == 204
    expect(main).to_contain_text("This job has been deleted.")
    expect(dashboard.region("Ranks")).to_have_count(0)


def test_names_labels_and_output_are_only_ever_text(dashboard: Dashboard, muster: Muster):
    markup = "<img src=x onerror=alert(1)><b id=made>"
    script = f"import muster; muster.report({{{markup!r}: 1}}); raise SystemExit({markup!r})"
    spec = {"command": ["python", "-c", script], "params": {"note": markup}}
    job = muster.run(labels={"note": markup}, **spec, code=1).id
    made = dashboard.page.locator("main img, #made")
    dashboard.open()
    expect(dashboard.column("Jobs", 1)).to_contain_text(f"note={markup}")
    expect(made).to_have_count(0)
    dashboard.visit(f"jobs/{job}")
    for region in ("Verdict", "Metrics", "Logs", "Details"):
        expect(dashboard.region(region)).to_contain_text(markup)
    expect(made).to_have_count(0)
    dashboard.expected_failures = ["404"]
    dashboard.visit(f"jobs/{markup}")
    expect(dashboard.page.get_by_role("main")).to_contain_text("There is no job")
    expect(made).to_have_count(0)
