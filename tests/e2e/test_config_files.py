"""`configFile` changes the keys that were set, and what PyYAML and json read of no other."""

import json
import random
from typing import Any

import pytest
import yaml
from harness import Muster
from harness.config_files import as_read, generated_json, generated_yaml, some_settings, with_set

HEAD = "apiVersion: muster.dev/v1\nkind: TrainingJob\nspec:\n"
COPY = ["cp", "${job.configFile}", "copy"]


def edited(muster: Muster, name: str, text: str, settings: dict[str, Any]) -> str:
    (muster.folder / name).write_bytes(text.encode())
    document = muster.document(command=COPY, configFile={"path": name, "set": settings})
    result = muster("run", "-", input=json.dumps(document), code=None)
    assert result.code == 0, f"{result.err}\n{settings}\n{text}"
    return (muster.folder / "copy").read_bytes().decode()


@pytest.mark.parametrize("seed", range(3))
def test_generated_yaml_means_the_same_but_for_what_was_set(muster: Muster, seed: int):
    rng = random.Random(seed)
    for _ in range(25):
        text = generated_yaml(rng)
        settings = some_settings(rng, as_read(text))
        after = edited(muster, "c.yaml", text, settings)
        assert repr(as_read(after)) == repr(with_set(as_read(text), settings)), (text, after)


def test_generated_json_means_the_same_but_for_what_was_set(muster: Muster):
    rng = random.Random(0)
    for _ in range(25):
        text = generated_json(rng)
        settings = some_settings(rng, json.loads(text))
        after = json.loads(edited(muster, "c.json", text, settings))
        expected = with_set(json.loads(text), settings)
        assert json.dumps(after, sort_keys=True) == json.dumps(expected, sort_keys=True), text


@pytest.mark.parametrize("name", ["c.yaml", "c.json"])
def test_a_value_means_what_pyyaml_reads_in_the_job_file(muster: Muster, name: str):
    muster.write(name, "{}")
    values = 'a: off, b: "off", c: 100_000, d: 0x10, e: [Yes, {f: NO}], g: -.inf, h: "1_0"'
    job = f"""{HEAD}
  shell: cp ${{job.configFile}} copy; echo ${{params.word}}
  params: {{flag: off, word: off}}
  configFile:
    path: {name}
    set: {{{values}, i: "${{params.flag}}", j: 1e-3, k: "$${{params.own}}"}}
"""
    result = muster("run", "-", "--set", "configFile.set.m=on", input=job)
    read = json.loads if name == "c.json" else yaml.safe_load
    expected = yaml.safe_load(f"{{{values}, i: off, j: 0.001, k: '${{params.own}}', m: on}}")
    assert repr(read((muster.folder / "copy").read_text())) == repr(expected)
    assert result.lines_of(0) == ["off"]


@pytest.mark.parametrize(
    ("choices", "expected"), [("on, off", [True, False]), ("no, steps", ["no", "steps"])]
)
def test_a_sweeps_choices_are_booleans_unless_they_are_among_words(
    muster: Muster, choices: str, expected: list
):
    muster.write("c.yaml", "- 1\n")
    sweep = f"""{HEAD.replace("TrainingJob", "Sweep")}
  search: {{method: grid, parallel: 1}}
  space: {{x: {{choice: [{choices}]}}}}
  job:
    shell: cat ${{job.configFile}} >>seen
    configFile: {{path: c.yaml, set: {{"0": "${{params.x}}"}}}}
"""
    muster("run", "-", input=sweep)
    assert yaml.safe_load((muster.folder / "seen").read_text()) == expected


def test_an_alias_inside_its_own_anchor_is_refused(muster: Muster):
    muster.write("c.yaml", "a: &a {x: 1, self: *a}\n")
    result = muster.run(command=COPY, configFile={"path": "c.yaml", "set": {"a.x": 2}}, code=2)
    assert "inside" in result.err
