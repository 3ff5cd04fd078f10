"""The dashboard, as the operator serves it."""

from contextlib import closing
from pathlib import Path

from harness.browser import Dashboard, open_chromium
from harness.kubernetes import Cluster
from harness.kubernetes_namespace import Namespace
from harness.kubernetes_operator import PORT, Operator
from harness.manual import examples
from playwright.sync_api import expect


def test_a_viewer_reads_a_jobs_page_through_a_forwarded_port(
    cluster: Cluster, operator: Operator, namespace: Namespace, tmp_path: Path
):
    job = namespace.apply_shell_job("job", "echo loss=0.5; exit 3")
    manual = examples("sh", "charts/muster/README.md")[0].text.replace("ACCOUNT", "viewer")
    forward, create_token = (line.split("#")[0].split() for line in manual.splitlines())
    assert forward[-2:] == [f"service/{operator.release}", str(PORT)]
    namespace.token_for("viewer", "view")
    viewer = namespace.kubectl(*create_token[1:]).out.strip()
    job_id = namespace.wait_for_condition(job, "Failed")["id"]
    with (
        operator.forward() as url,
        open_chromium(tmp_path, cluster.prefix) as chromium,
        closing(Dashboard(chromium, url, viewer)) as dashboard,
    ):
        dashboard.open()
        expect(dashboard.column("Jobs", 2)).to_have_text([namespace.name])
        dashboard.page.get_by_role("link", name=job_id).click()
        expect(dashboard.region("Verdict")).to_contain_text("RankFailed: rank 0")
        expect(dashboard.page.get_by_role("option", name="rank 0: culprit")).to_be_visible()
        expect(dashboard.page.locator("figcaption")).to_have_text("loss 0.5")
        expect(dashboard.page.get_by_role("log")).to_contain_text("[rank 0] loss=0.5")
