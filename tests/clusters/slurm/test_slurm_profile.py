"""A site's defaults."""

import shutil
from pathlib import Path

import pytest
from harness import BIN, ROOT, Muster
from harness.slurm import Cluster, finish, printed


def test_the_nearest_layer_wins(muster: Muster):
    muster.write(
        ".config/muster/profile.yaml",
        "defaults: {backend: slurm, slurm: {partition: own, account: own, qos: own}}",
    )
    named = muster.write("site.yaml", "defaults: {slurm: {partition: named, account: named}}")
    job_file = muster.job_file(command=["true"], slurm={"partition": "job"})
    lines = muster.with_env(MUSTER_PROFILE=named)("render", job_file).out.split("\n")
    options = {line.removeprefix("#SBATCH ") for line in lines}
    assert options >= {"--partition=job", "--account=named", "--qos=own"}
    muster("run", job_file, "--backend", "local")


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("defaults:\n  slurm: {partiton: gpu}", "site.yaml:2:11: defaults.slurm.partiton"),
        ("home: /scratch/${NOBODY}", "site.yaml:1:7: home: `/scratch/${NOBODY}` names a variable"),
        ("slurm: {pollInterval: 10ms}", "site.yaml:1:23: slurm.pollInterval"),
        ("slurm: {template: site.yaml}", "site.yaml lacks ${muster.directives}"),
        ("slurm: {template: missing}", "missing does not exist"),
        ("format: 2", "site.yaml:1:9: format"),
        ("home: [", "site.yaml:"),
    ],
)
def test_a_bad_profile_is_refused_with_its_place(muster: Muster, text: str, error: str):
    site = muster.with_env(MUSTER_PROFILE=muster.write("site.yaml", text))
    assert error in site("submit", "--", "true", code=2).err


def test_a_sites_template_and_home(user: Muster):
    template = (
        (ROOT / "slurm/job.sbatch.in").read_text().replace("\nhosts=", "\nexport X=1\nhosts=")
    )
    user.write("site/job.in", template)
    profile = user.write("site/profile.yaml", "home: ~/scratch/${USER}\nslurm: {template: job.in}")
    site = user.with_env(MUSTER_PROFILE=profile, MUSTER_HOME=None)
    job = site.submit(shell="echo $X")
    assert Path(finish(site, job)["dir"]) == user.folder / "scratch/ada/jobs" / job
    assert printed(site, job) == ["1"]


@pytest.mark.slurm_conf("PartitionName=gpu Nodes=node3")
def test_the_shipped_module_and_profile(cluster: Cluster, user: Muster):
    cluster.profile.unlink()
    root = user.folder / "opt"
    root.mkdir()
    (root / "bin").symlink_to(BIN)
    shutil.copy(ROOT / "slurm/profile.yaml", root)
    module = (ROOT / "slurm/modulefile").read_text()
    user.write("modulefiles/muster/0.1.0", module.replace("/opt/muster/0.1.0", str(root)))
    session = """source /etc/profile.d/modules.sh; module use ~/modulefiles; module load muster
        env -u MUSTER_HOME muster render -- true; muster run -- hostname"""
    out = user.execute(["bash", "-ec", session]).out
    assert "/scratch/ada/muster/jobs/" in out
    assert out.endswith("[rank 0] node3\n")
