"""The programs, pages and examples that the project ships."""

import json
import struct

import jsonschema
import pytest
import yaml
from harness import BIN, ROOT, Muster

SCHEMA = ROOT / "docs/trainingjob.schema.json"
PYTORCHJOB = ROOT / "examples/pytorchjob.yaml"
SWEEP_SCHEMA = ROOT / "docs/sweep.schema.json"
ELF_INTERPRETER = 3


def needs_a_loader(name: str) -> bool:
    elf = (BIN / name).read_bytes()
    (table,) = struct.unpack_from("=Q", elf, 32)
    size, count = struct.unpack_from("=HH", elf, 54)
    kinds = [struct.unpack_from("=I", elf, table + size * entry)[0] for entry in range(count)]
    return ELF_INTERPRETER in kinds


def test_the_agent_alone_is_static():
    assert not needs_a_loader("muster-agent")
    assert needs_a_loader("muster")


def test_generated_pages_are_current(muster: Muster):
    assert muster("schema").out == SCHEMA.read_text(), "run `make generate`"
    assert muster("schema", "--kind", "Sweep").out == SWEEP_SCHEMA.read_text()
    reference = (ROOT / "docs/reference.md").read_text()
    assert muster("schema", "-o", "markdown").out == reference, "run `make generate`"


def test_examples_are_valid_to_muster_and_to_the_schema(muster: Muster):
    schema = json.loads(SCHEMA.read_text())
    imported = muster.write("imported.yaml", muster("import", PYTORCHJOB).out)
    examples = set(ROOT.glob("examples/*.yaml")) - {PYTORCHJOB}
    assert examples
    for example in [*examples, imported]:
        muster("validate", example)
        jsonschema.validate(yaml.safe_load(example.read_text()), schema)
    sweep = ROOT / "examples/sweep/sweep.yaml"
    assert "12 trials" in muster("validate", sweep).out
    jsonschema.validate(yaml.safe_load(sweep.read_text()), json.loads(SWEEP_SCHEMA.read_text()))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(Muster.document(command=["true"], rankPerNode=2), schema)
