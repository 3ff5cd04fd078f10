"""The resources that the release's operator left open whole, and are left as they are."""

import copy
import hashlib
import json

import yaml
from harness import ROOT, Document, Muster
from harness.kubernetes_namespace import Namespace, names_of
from harness.kubernetes_operator import Operator
from harness.released import known_part

STORED = ROOT / "tests/e2e/released/7b46476/kubernetes"
# The sweep comes before its trials.
RESOURCES = yaml.safe_load((STORED / "resources.yaml").read_text())["items"]
PRINTED = json.loads((STORED / "printed.json").read_text())
BACKEND = ("--backend", "kubernetes")


def id_of(resource: Document) -> str:
    """As the release made it. Only under this id are the pods of a job found, with their logs."""
    metadata = resource["metadata"]
    return f"{metadata['name']}-{hashlib.sha256(metadata['uid'].encode()).hexdigest()[:6]}"


def restore(namespace: Namespace) -> dict[str, Document]:
    """Returns them by name, with the new uids and creation times that the API server gives."""
    restored = {}
    for stored in RESOURCES:
        resource = copy.deepcopy(stored)
        metadata = resource["metadata"]
        for field in ("creationTimestamp", "generation", "namespace", "resourceVersion", "uid"):
            del metadata[field]
        for owner in metadata.get("ownerReferences", []):
            owner["uid"] = restored[owner["name"]]["metadata"]["uid"]
        output = namespace.kubectl("create", "-f", "-", "-o", "json", input=json.dumps(resource))
        created = restored[metadata["name"]] = json.loads(output.out)
        whole = json.dumps(created | {"status": stored["status"]})
        namespace.kubectl("replace", "--subresource=status", "-f", "-", input=whole)
    return restored


def assert_as_stored(namespace: Namespace) -> None:
    for stored in RESOURCES:
        today = namespace.get(stored["kind"], stored["metadata"]["name"])
        assert known_part(today["spec"], stored["spec"]) == stored["spec"]
        assert today["status"] == stored["status"]
        assert notes_of(today) == notes_of(stored)


def notes_of(resource: Document) -> list[Document]:
    """Its labels and annotations, but for the one that kubectl rewrites."""
    notes = [resource["metadata"].get(field, {}) for field in ("labels", "annotations")]
    return [{k: v for k, v in it.items() if not k.startswith("kubectl.")} for it in notes]


def test_the_releases_resources(muster: Muster, namespace: Namespace, operator: Operator):
    # Between its creation and its status, a finished job would look like a new one.
    with operator.absent():
        restored = restore(namespace)
        assert_as_stored(namespace)

    # The operator queues all that it finds at its start, so it has seen those before this one.
    later = namespace.apply_shell_job("later", "true")
    namespace.wait_for_phase(later, "Succeeded")
    assert names_of(namespace.pods()) == names_of(namespace.pods_of(later))
    assert sorted(names_of(namespace.get("sweeps,trainingjobs")["items"])) == sorted(
        [later, *names_of(RESOURCES)]
    )
    assert_as_stored(namespace)

    stored_ids = {it["metadata"]["name"]: it["status"]["id"] for it in RESOURCES}
    for command, released in PRINTED.items():
        verb, name, *_ = command.split()
        # In the release too, the id follows from the uid and `submitTime` is the creation time.
        today = muster(*command.split(), *BACKEND).out.replace(namespace.name, "research")
        today = today.replace(id_of(restored[name]), stored_ids[name])
        if verb == "why":
            lines = released.splitlines()
            assert [line for line in today.splitlines() if line in lines] == lines, today
            continue
        expected = json.loads(released)
        if verb == "status":
            created = restored[name]["metadata"]["creationTimestamp"]
            expected["status"]["submitTime"] = created.replace("Z", ".000Z")
        assert known_part(json.loads(today), expected) == expected, command
