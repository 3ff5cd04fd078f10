"""What a site puts around muster: proxies, defaults for pods, and Prometheus."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import pytest
import yaml
from harness import Muster, wait_until
from harness.kubernetes import run
from harness.kubernetes_namespace import Namespace, host_python
from harness.kubernetes_operator import CHART, Operator
from harness.muster import Started, Word

pytestmark = pytest.mark.usefixtures("local_cluster")

# The cluster's network is its own, and its tests run one by one, so these ports are free.
PROXY, PROMETHEUS = 18888, 19090
HANGS = """
import time, muster
for step in range(1, 10**6):
    muster.report(step=step)
    time.sleep(3600 if step == 150 else 0.1)
"""


@contextmanager
def serving(muster: Muster, port: int, *command: Word) -> Iterator[Started]:
    server = muster.start_program(command)
    try:
        listeners = ["ss", "--no-header", "--listening", "--tcp", f"sport = {port}"]
        wait_until(lambda: muster.execute(listeners).out, lambda: str(server.so_far()))
        yield server
    finally:
        server.process.kill()
        server.process.wait()


def with_cluster(muster: Muster, **fields: str) -> Muster:
    config = json.loads((muster.folder / "kubeconfig").read_text())
    config["clusters"][0]["cluster"] |= {name.replace("_", "-"): fields[name] for name in fields}
    return muster.with_env(KUBECONFIG=muster.write("edited", json.dumps(config), 0o600))


def test_the_api_server_is_reached_through_a_proxy(muster: Muster, namespace: Namespace):
    namespace.apply_shell_job("behind", "true", suspend=True)
    status = ["status", "--backend", "kubernetes"]
    settings = f"Port {PROXY}\nListen 127.0.0.1\nBasicAuth me secret\n"

    def with_variables(*variables: str, code: int = 0):
        return muster.execute(["env", *variables, muster.program, *status], code=code)

    with serving(muster, PROXY, "tinyproxy", "-d", "-c", muster.write("proxy.conf", settings)):
        assert "behind" in with_variables(f"HTTPS_PROXY=me:secret@127.0.0.1:{PROXY}").out
        wrong = f"https_proxy=http://me:hunter2@127.0.0.1:{PROXY}/"
        refusal = with_variables(wrong, code=None).err
        assert f"the proxy 127.0.0.1:{PROXY} answered HTTP/1.0 40" in refusal
        assert "hunter2" not in refusal
        assert "behind" in with_variables(wrong, "NO_PROXY=example.test, 10.241.0.0/16").out

    socks = ["microsocks", "-i", "127.0.0.1", "-p", PROXY, "-u", "me", "-P", "p@ss"]
    user = with_cluster(muster, proxy_url=f"socks5://me:p%40ss@127.0.0.1:{PROXY}")
    with serving(muster, PROXY, *socks):
        assert "behind" in user(*status).out
    assert f"through the proxy 127.0.0.1:{PROXY}" in user(*status, code=None).err

    assert "behind" in with_cluster(muster, tls_server_name="kubernetes.default.svc")(*status).out
    other = with_cluster(muster, tls_server_name="other.test")
    assert "hostname mismatch" in other(*status, code=None).err


def test_the_charts_pod_template_lies_under_each_jobs(operator: Operator, namespace: Namespace):
    worker = "podTemplate.spec.containers[0]"
    operator.install(
        "podSecurityContext.runAsUser=1000710000,podTemplate.metadata.labels.site=north",
        f"{worker}.name=worker,{worker}.env[0].name=A,{worker}.env[0].value=site",
        f"{worker}.env[1].name=B,{worker}.env[1].value=site",
    )
    try:
        own = {"containers": [{"name": "worker", "env": [{"name": "B", "value": "own"}]}]}
        job = namespace.apply_shell_job("job", '[ "$A $B" = "site own" ]', pod=own)
        namespace.wait_for_condition(job, "Complete")
        assert namespace.pods_of(job)[0]["metadata"]["labels"]["site"] == "north"
    finally:
        operator.install()


def test_prometheus_alerts_on_a_hung_job(muster: Muster, operator: Operator, namespace: Namespace):
    folder = muster.write("code/train.py", HANGS).parent
    job = namespace.apply_job(
        "hangs",
        command=["python", "train.py"],
        workingDir=str(folder),
        failurePolicy={"stallWarning": "2s"},
        kubernetes=host_python(folder),
    )
    values = "metrics.serviceMonitor.enabled=true,metrics.rules.enabled=true"
    values += ",metrics.rules.stalledFor=2s,metrics.serviceMonitor.interval=1s"
    chart = run("helm", "template", "muster", CHART, "--set", values).out
    specs = {each["kind"]: each.get("spec") for each in yaml.safe_load_all(chart) if each}
    (endpoint,) = specs["ServiceMonitor"]["endpoints"]
    (pod,) = operator.pods()
    assert specs["ServiceMonitor"]["selector"]["matchLabels"].items() <= (
        operator.namespace.get("service", "muster")["metadata"]["labels"].items()
    )
    # As the Prometheus Operator would write it for that ServiceMonitor.
    target = {"targets": [f"{pod['status']['podIP']}:8470"], "labels": {"namespace": "default"}}
    scrape = {"job_name": "muster", "static_configs": [target], "metrics_path": endpoint["path"]}
    config = {
        "global": {"scrape_interval": endpoint["interval"], "evaluation_interval": "1s"},
        "rule_files": [str(muster.write("rules.yaml", yaml.safe_dump(specs["PrometheusRule"])))],
        "scrape_configs": [scrape | {"honor_labels": endpoint["honorLabels"]}],
    }

    def ask(path: str, *options: str):
        curl = ["curl", "--silent", *options, f"http://127.0.0.1:{PROMETHEUS}/api/v1/{path}"]
        answer = muster.execute(curl, code=None).out
        return json.loads(answer)["data"] if answer.startswith("{") else {}

    def firing():
        alerts = ask("alerts").get("alerts", [])
        mine = [each for each in alerts if each["labels"].get("namespace") == namespace.name]
        return [each for each in mine if each["state"] == "firing"]

    def value_of(name: str) -> float:
        query = f'query={name}{{namespace="{namespace.name}"}}'
        (series,) = ask("query", "--data-urlencode", query)["result"]
        return float(series["value"][1])

    options = [f"--config.file={muster.write('prometheus.yaml', yaml.safe_dump(config))}"]
    options += [f"--web.listen-address=127.0.0.1:{PROMETHEUS}", "--storage.tsdb.path=series"]
    with serving(muster, PROMETHEUS, "prometheus", *options):
        (alert,) = wait_until(firing, lambda: f"an alert: {namespace.status(job)}")
        assert alert["labels"]["alertname"] == "MusterJobStalled"
        assert alert["annotations"]["summary"] == f"The job {namespace.name}/hangs is stalled."
        assert value_of("muster_job_step") == 150
        assert value_of("muster_job_step_seconds") > 0
        assert 0 < value_of("muster_job_useful_ratio") < 1
