"""The examples in the README and docs/, and a project for them to act on."""

import re
import shutil
from dataclasses import dataclass

import yaml

from harness.muster import ROOT, Document, Muster, Result

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
GUIDES = ["charts/muster/README.md", "worker/runtime/README.md"]  # Those with examples.
TUTORIAL = "docs/tutorial.md"
# Shell examples that need more than this machine, by how they start, and the tests that run them.
RUN_ELSEWHERE = {
    "make demo": ".ci/run",
    "pip install": "tests/e2e/install/test_installs.py",
    "make image": "tests/clusters/kubernetes/test_kubernetes_adoption.py",
    "muster run --backend kubernetes": "tests/clusters/kubernetes/test_kubernetes_shipping.py",
    "kubectl port-forward": "tests/clusters/kubernetes/test_kubernetes_dashboard.py",
    "muster submit job.yaml --backend slurm": "tests/clusters/slurm/test_slurm_manual.py",
    "#SBATCH": "tests/clusters/slurm/test_slurm_manual.py",
    "muster submit job.yaml      # then close": "tests/e2e/test_ssh.py",
    "muster run --nnodes 2 --node-rank 0": "tests/e2e/test_hosts.py",
    "cmake -S worker/runtime": "tests/e2e/install/test_installs.py",
}
TRAIN = """import sys
print("val_loss=0.31")
print("Validation loss: 0.31", sys.argv[1:])
"""


@dataclass(frozen=True)
class Example:
    page: str
    line: int
    language: str
    text: str

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"


def examples(language: str | None, page: str = "") -> list[Example]:
    """Those in a language, or with None all of them."""
    found = []
    for name in [page] if page else PAGES + GUIDES:
        text = (ROOT / name).read_text()
        for block in re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
            if language in (block[1], None):
                line = text.count("\n", 0, block.start()) + 1
                found.append(Example(name, line, block[1], block[2]))
    return found


def as_document(example: Example) -> Document:
    """An example that is only some fields is made a whole job."""
    given = yaml.safe_load(example.text)
    if "kind" in given:
        return given
    if "podTemplate" in given:  # The chart's has the form of a job's.
        given = {"kubernetes": given}
    return Muster.document(**{"command": ["python", "train.py"]} | given.get("spec", given))


def lay_out_project(muster: Muster) -> Muster:
    """Writes the files that the manual takes for granted. Returns the user, with muster on PATH."""
    muster.write("train.py", TRAIN)
    muster.write("job.yaml", examples("yaml", "README.md")[0].text)
    muster.write("sweep.yaml", examples("yaml", "docs/sweeps.md")[0].text)
    muster.write("config.yaml", "optim: {lr: 1}\nlayers: [8, 8]\n")
    shutil.copytree(ROOT / "examples", muster.folder / "examples")
    return muster.with_env(PATH=f"{muster.program.parent}:{muster.env['PATH']}")


def run_script(muster: Muster, text: str, patience: float = 600, code: int = 0) -> Result:
    started = muster.start_program(["bash", "-e", "-o", "pipefail", "-c", text])
    started.process.wait(patience)
    return started.finish(code)
