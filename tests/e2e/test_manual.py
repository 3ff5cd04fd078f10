"""The manual's examples, run as written but for hosts, ports and the length of training."""

import json
import re
from pathlib import Path

import pytest
from harness import BIN, ROOT, FakeGpus, Muster
from harness.certificates import Authority
from harness.manual import (
    PAGES,
    RUN_ELSEWHERE,
    TUTORIAL,
    Example,
    as_document,
    examples,
    lay_out_project,
    run_script,
)
from harness.tutorial import follow_local_part
from harness.webhook import Webhook

LOCAL_SCRIPTS = [
    it
    for it in examples("sh")
    if it.page != TUTORIAL and not it.text.startswith(tuple(RUN_ELSEWHERE))
]
needs_runtime = pytest.mark.skipif(not (BIN / "muster-train").exists(), reason="RUNTIME=off")

DATA_AND_MODEL = """import torch, safetensors.torch
x, test_x = torch.randn(2, 64, 1, 28, 28).clone().unbind()
x, test_x, y, test_y = x.clone(), test_x.clone(), torch.arange(64) % 10, torch.arange(64) % 10
"""
SEND = """import os, socket, sys
address = os.environ["MUSTER_AGENT"].replace("@", "\\0", 1)
with socket.socket(socket.AF_UNIX) as agent:
    agent.connect(address)
    agent.sendall(sys.argv[1].encode())
"""


@pytest.fixture
def reader(muster: Muster) -> Muster:
    return lay_out_project(muster)


def python_of(page: str) -> list[str]:
    return [example.text for example in examples("python", f"docs/{page}")]


def with_a_server(reader: Muster, script: str) -> str:
    """Its first line is started apart, on a free port of loopback."""
    first, rest = script.split("\n", 1)
    authority = Authority(reader.folder / "authority")
    for name, path in zip(("server.crt", "server.key"), authority.issue(), strict=True):
        (reader.folder / name).write_text(path.read_text())
    (reader.folder / "ca.crt").write_text(authority.certificate.read_text())
    command = re.sub(r"--listen \S+| *&? *(#.*)?$", "", first)
    server = reader.start_program(["bash", "-c", f"exec {command} --listen 127.0.0.1:0"])
    port = server.wait_for_text(r"listening on \S+:(\d+)\n")[1]
    rest = re.sub(r"(box|127.0.0.1):8470", f"127.0.0.1:{port}", rest)
    rest = rest.replace("curl", "curl --fail").replace("=...", "=$(cat $MUSTER_HOME/token)")
    return f"trap 'kill {server.process.pid}' EXIT\n{rest}"


@pytest.mark.parametrize("example", LOCAL_SCRIPTS, ids=str)
def test_commands(reader: Muster, example: Example):
    script = example.text.replace("~/.local/state/muster", "$MUSTER_HOME")
    if re.search("muster-train|fashion-mnist", script) and not (BIN / "muster-train").exists():
        pytest.skip("built with RUNTIME=off")
    if re.search(r"(job|sweep)\.yaml", script):
        # The job asks for GPUs, which the stand-in lists and PyTorch cannot use.
        FakeGpus(reader, 4)
        script = re.sub(r"muster doctor(?= *[#\n])", r"CUDA_VISIBLE_DEVICES= \g<0>", script)
    if script.startswith("muster serve"):
        script = with_a_server(reader, script)
    if "data.safetensors" in script:
        save = "torch.jit._script.script(mlp()).save('model.pt')"
        reader.execute(
            ["python", "-c", "\n".join([DATA_AND_MODEL, *python_of("runtime.md")[:2], save])]
        )
        script = script.replace("cnn.yaml", "cnn.yaml --set runtime.maxSteps=5")
        script = script.replace("muster-train --data", "muster-train --max-steps 5 --data")
        script = script.replace("torchrun", "torchrun --standalone")
    script = script.replace("sweep/sweep.yaml", "sweep/sweep.yaml --set search.trials=2")
    run_script(reader, script)
    for job in reader.job_ids():
        reader("cancel", job)


def test_the_tutorial(muster: Muster):
    follow_local_part(muster.with_env(PATH=f"{BIN}:{muster.env['PATH']}"))


def test_the_other_commands_have_a_test_each():
    for start, test in RUN_ELSEWHERE.items():
        assert any(it.text.startswith(start) for it in examples("sh")), start
        assert re.search(r"examples\(|make test", (ROOT / test).read_text()), test


@pytest.mark.parametrize("example", examples("yaml"), ids=str)
def test_job_files(reader: Muster, example: Example):
    """Each is valid as it is, and runs on this machine, with ranks that need nothing else."""
    document = as_document(example)
    file = reader.write("example.yaml", json.dumps(document))
    reader("validate", file)
    FakeGpus(reader, 8)
    here = ["backend=local", "setup=null", "checkpointDir=null"]
    if "/work/train.py" in example.text:
        here.append("command=[python, train.py]")
    with Webhook() as webhook:
        reader.with_env(SLACK_URL=webhook.url)("run", file, *(f"--set={field}" for field in here))
        webhook.wait_for(example.text.count("webhook:"))


def test_the_python_package(reader: Muster):
    in_a_rank, launch, in_a_search = python_of("python.md")
    reader.write("train.py", "def train_one_epoch(lr): return 0.5\ndef save(): pass\n" + in_a_rank)
    user = reader.with_env(PYTHONPATH=ROOT / "worker/python")
    printed = user.execute(["python", "-c", "import muster\n" + in_a_search]).out
    assert f"Succeeded 0.5 {[0.5] * 10} " in printed
    script = f"import muster\ndef train(lr): return lr * 2\n{launch}print(results)"
    assert user.execute(["python", "-c", script]).out.endswith("[0.02, 0.02]\n")


@needs_runtime
def test_python_loads_a_checkpoint(reader: Muster):
    reader.execute(["python", "-c", "\n".join([DATA_AND_MODEL, *python_of("runtime.md")[:2]])])
    runtime = {"data": "data.safetensors", "batchSize": 1, "epochs": 30, "maxSteps": 1407}
    reader.run(runtime=runtime, checkpointDir="checkpoints")
    models, _, load = python_of("runtime.md")
    script = f"import safetensors.torch\n{models}\nmodel = mlp()\nprint({load})"
    assert "All keys matched" in reader.execute(["python", "-c", script]).out


def test_every_python_example_is_run_above():
    pages = {example.page for example in examples("python")}
    assert pages == {"docs/python.md", "docs/runtime.md", TUTORIAL}


@pytest.mark.parametrize("example", examples("json"), ids=str)
def test_lines_for_the_agent(muster: Muster, example: Example):
    status = muster.status(muster.run(command=["python", "-c", SEND, example.text]).id)
    sent = json.loads(example.text)
    assert (status["step"], status["metrics"]) == (sent["step"], sent["metrics"])


@pytest.mark.parametrize("example", examples("cpp") + examples("cmake"), ids=str)
def test_cpp_is_quoted_from_the_example_that_is_built_and_run(example: Example):
    source = "".join(path.read_text() for path in (ROOT / "examples/own-model").glob("*.*"))
    for line in example.text.splitlines():
        assert re.split(r"//|  #", line)[0].strip() in source


def test_the_readmes_verdict_is_what_muster_says(reader: Muster):
    command = re.search(r"This is `muster (.*?)`", (ROOT / "README.md").read_text())[1]
    heading, verdict = examples("", "README.md")[0].text.split("\n", 1)
    said = reader(*command.split(), code=1).err
    assert heading.rpartition(": ")[2] + "\n" + verdict in said


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    folders = "backends charts cli controller docs slurm store tests worker"
    below = (page for folder in folders.split() for page in (ROOT / folder).rglob("*.md"))
    for page in [*ROOT.glob("*.md"), *below]:
        text = page.read_text()
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            assert not anchor or anchor in anchors_of(target), (page, path, anchor)
    listed = re.findall(r"^\| \[.*?\]\((\S+)\)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert sorted(listed) == PAGES[1:]
