"""What the chart renders. These tests need helm, but no cluster."""

import itertools

import pytest
import yaml
from harness import Document, Result
from harness.kubernetes import has_program, run, why_no_cluster
from harness.kubernetes_operator import CHART

pytestmark = pytest.mark.skipif(
    bool(why_no_cluster()) and not has_program("helm"), reason="there is no helm on PATH"
)

# Where (None is everywhere), the resource, the verb, and the one name allowed (None is any).
Right = tuple[str | None, str, str, str | None]
KINDS = ["trainingjob", "sweep"]


def template(*settings: str, namespace: str = "ops", code: int = 0) -> Result:
    options = [f"--set={setting}" for setting in settings]
    return run("helm", "template", "prod", CHART, "--namespace", namespace, *options, code=code)


def render(*settings: str, namespace: str = "ops") -> list[Document]:
    text = template(*settings, namespace=namespace).out
    return [document for document in yaml.safe_load_all(text) if document]


def only(documents: list[Document], kind: str) -> Document:
    (found,) = (document for document in documents if document["kind"] == kind)
    return found


def pod_of(documents: list[Document]) -> Document:
    return only(documents, "Deployment")["spec"]["template"]


def options_of(documents: list[Document]) -> dict[str, str]:
    subcommand, *words = pod_of(documents)["spec"]["containers"][0]["args"]
    assert subcommand == "operator"
    return dict(zip(words[::2], words[1::2], strict=True))


def identity(document: Document) -> tuple[str, str | None, str]:
    return document["kind"], document["metadata"].get("namespace"), document["metadata"]["name"]


def rights_in(role: Document) -> set[Right]:
    where = [role["metadata"].get("namespace")]
    rights: set[Right] = set()
    for rule in role["rules"]:
        names = rule.get("resourceNames", [None])
        rights.update(itertools.product(where, rule["resources"], rule["verbs"], names))
    return rights


def operator_rights(documents: list[Document]) -> set[Right]:
    name = pod_of(documents)["spec"]["serviceAccountName"]
    by_identity = {identity(document): document for document in documents}
    assert ("ServiceAccount", "ops", name) in by_identity
    rights: set[Right] = set()
    for binding in (document for document in documents if "roleRef" in document):
        assert binding["subjects"] == [{"kind": "ServiceAccount", "name": name, "namespace": "ops"}]
        role, where = binding["roleRef"], binding["metadata"].get("namespace")
        rights |= rights_in(by_identity[role["kind"], where, role["name"]])
    return rights


def test_tls_comes_from_a_secret_and_leaves_reports_plain():
    assert "--tls-cert" not in options_of(render())
    documents = render("tls.secretName=api-tls")
    pod, options = pod_of(documents)["spec"], options_of(documents)
    (volume,), (mount,) = pod["volumes"], pod["containers"][0]["volumeMounts"]
    assert (volume["name"], volume["secret"]["secretName"]) == (mount["name"], "api-tls")
    assert options["--tls-cert"] == f"{mount['mountPath']}/tls.crt"
    assert options["--tls-key"] == f"{mount['mountPath']}/tls.key"
    assert options["--report-to"].startswith("http://")


def test_lint():
    run("helm", "lint", "--strict", CHART)


def test_the_operator_is_told_its_service_and_lease():
    documents = render("fullnameOverride=trainer")
    service = only(documents, "Service")
    assert identity(service) == ("Service", "ops", "trainer")
    (port,) = service["spec"]["ports"]
    options = options_of(documents)
    assert options["--report-to"] == f"http://trainer.ops.svc:{port['port']}"
    assert options["--lease"] == "trainer"
    assert "--namespace" not in options
    (listening,) = pod_of(documents)["spec"]["containers"][0]["ports"]
    assert listening["name"] == port["targetPort"]
    assert options["--listen"] == f"*:{listening['containerPort']}"


def test_values_reach_the_operator():
    documents = render(
        "image.repository=registry.test/muster,image.tag=v2,image.pullPolicy=Always",
        "trainImage.tag=v3,gpuResource=amd.com/gpu,replicas=2,imagePullSecrets[0].name=login",
        "nodeSelector.pool=system,tolerations[0].operator=Exists,priorityClassName=high",
    )
    options, pod = options_of(documents), pod_of(documents)["spec"]
    assert pod["containers"][0]["image"] == options["--agent-image"] == "registry.test/muster:v2"
    assert pod["containers"][0]["imagePullPolicy"] == options["--image-pull-policy"] == "Always"
    assert options["--train-image"] == "localhost/muster-train:v3"
    assert options["--gpu-resource"] == "amd.com/gpu"
    assert only(documents, "Deployment")["spec"]["replicas"] == 2
    assert pod["imagePullSecrets"] == [{"name": "login"}]
    assert pod["nodeSelector"] == {"pool": "system"}
    assert pod["tolerations"] == [{"operator": "Exists"}]
    assert pod["priorityClassName"] == "high"


def test_pod_labels_cannot_hide_the_pods_from_the_service():
    documents = render(r"podLabels.team=ml,podLabels.app\.kubernetes\.io/name=other")
    labels = pod_of(documents)["metadata"]["labels"]
    assert labels["team"] == "ml"
    assert only(documents, "Service")["spec"]["selector"].items() <= labels.items()


def test_the_operator_reads_no_secret_but_its_own_and_cannot_edit_sweeps():
    rights = operator_rights(render())
    assert {right for right in rights if right[1] == "secrets" and right[2] != "create"} == {
        ("ops", "secrets", "get", "prod-muster-key")
    }
    on_jobs = {verb for _, resource, verb, _ in rights if resource == "trainingjobs"}
    assert on_jobs == {"get", "list", "watch", "delete", "create", "patch"}  # for a sweep's trials
    on_claims = {verb for _, resource, verb, _ in rights if resource == "persistentvolumeclaims"}
    assert on_claims == {"create", "get"}
    on_sweeps = {verb for _, resource, verb, _ in rights if resource == "sweeps"}
    assert on_sweeps == {"get", "list", "watch"}
    assert {right for right in rights if right[1] == "leases"} == {
        ("ops", "leases", "create", None),
        ("ops", "leases", "get", "prod-muster"),
        ("ops", "leases", "update", "prod-muster"),
    }
    assert not any("*" in right for right in rights)


def test_a_confined_operator_can_only_review_callers_and_list_classes_elsewhere():
    documents = render("watchNamespace=team")
    assert options_of(documents)["--namespace"] == "team"
    rights = operator_rights(documents)
    assert ("team", "pods", "create", None) in rights
    elsewhere = {resource for where, resource, _, _ in rights if where not in ("team", "ops")}
    assert elsewhere == {"tokenreviews", "subjectaccessreviews", "storageclasses"}


def test_it_can_be_installed_with_nothing_cluster_wide():
    switches = "crds.enabled=false,rbac.reviewCallers=false,rbac.userRoles=false"
    documents = render("watchNamespace=ops", switches, "rbac.listStorageClasses=false")
    assert {document["metadata"].get("namespace") for document in documents} == {"ops"}


def test_releases_of_one_name_in_two_namespaces_share_only_the_crds():
    first, second = ({*map(identity, render(namespace=name))} for name in ("a", "b"))
    assert first & second == {
        ("CustomResourceDefinition", None, f"{it}s.muster.dev") for it in KINDS
    }


@pytest.mark.parametrize(("role", "writes"), [("view", False), ("edit", True), ("admin", True)])
def test_built_in_roles_cover_jobs_but_never_write_status(role: str, writes: bool):
    label = f"rbac.authorization.k8s.io/aggregate-to-{role}"
    parts = [each for each in render() if each["metadata"]["labels"].get(label) == "true"]
    rights = {(resource, verb) for part in parts for _, resource, verb, _ in rights_in(part)}
    assert ("trainingjobs", "list") in rights
    assert (("trainingjobs", "create") in rights) == writes
    assert not rights & {("trainingjobs/status", "update"), ("trainingjobs/status", "patch")}


@pytest.mark.parametrize("kind", KINDS)
def test_the_crd_is_the_generated_one_and_outlives_the_release(kind: str):
    [crd] = [each for each in render() if each["metadata"]["name"] == f"{kind}s.muster.dev"]
    assert crd["spec"] == yaml.safe_load((CHART / f"files/{kind}.crd.yaml").read_text())["spec"]
    assert crd["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("replicaCount=2", "replicaCount"),
        ("image.tags=v2", "tags"),
        ("image.pullPolicy=Sometimes", "pullPolicy"),
        ("replicas=-1", "replicas"),
        ("watchNamespace=Team_A", "watchNamespace"),
        ("gpuResource=gpu", "gpuResource"),
        ("podTemplate.containers[0].name=worker", "containers"),
        ("metrics.rules.stalledFor=soon", "stalledFor"),
    ],
)
def test_a_wrong_value_is_refused_by_name(setting: str, named: str):
    assert named in template(setting, code=1).err
