import json
import re

import jsonschema
import yaml
from harness import Muster


def test_the_file_runs_and_names_a_schema_that_fits_it(muster: Muster):
    muster.write("train.py", "import os; print(os.environ['WORLD_SIZE'])")
    muster("init")
    text = (muster.folder / "job.yaml").read_text()
    schema = muster.folder / re.match(r"# yaml-language-server: \$schema=(\S+)\n", text)[1]
    assert muster("run", "job.yaml").lines_of(1) == ["2"]

    everything = yaml.safe_load(re.sub(r"^  # (?=[a-z]\w+: )", "  ", text, flags=re.MULTILINE))
    assert everything["spec"].keys() >= {"nodes", "gpusPerRank", "setup", "slurm", "ssh"}
    jsonschema.validate(everything, json.loads(schema.read_text()))
    muster("validate", "-", input=json.dumps(everything))


def test_a_command_stays_text(muster: Muster):
    command = ["python", "a, b].py", "no", "1.10", "${name}", "#"]
    assert yaml.safe_load(muster("init", "-", "--", *command).out)["spec"]["command"] == command


def test_a_launcher_keeps_its_own_count(muster: Muster):
    for told, ranks in [("3", 3), ("gpu", None)]:
        text = muster("init", "-", "--", "torchrun", "--nproc-per-node", told, "t.py").out
        assert yaml.safe_load(text)["spec"].get("ranksPerNode") == ranks


def test_a_schema_that_differs_is_left_alone(muster: Muster):
    mine = muster.write("trainingjob.schema.json", "mine")
    for name in ("a.yaml", "b.yaml"):
        muster("init", name)
        assert "=./trainingjob-2.schema.json\n" in (muster.folder / name).read_text()
    assert mine.read_text() == "mine"
    assert len(list(muster.folder.glob("*.json"))) == 2


def test_nothing_is_overwritten(muster: Muster):
    mine = muster.write("job.yaml", "mine")
    assert "exists already" in muster("init", code=2).err
    assert mine.read_text() == "mine"
    assert "muster init -- python train.py" in muster("init", "train.py", code=2).err
    assert "no folder absent" in muster("init", "absent/job.yaml", code=2).err
