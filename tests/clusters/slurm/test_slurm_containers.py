"""Jobs whose nodes run in containers."""

import os
import shutil
from pathlib import Path

import pytest
from harness import Muster, wait_until
from harness.slurm import Cluster, finish, printed

# The Makefile installs it here.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
APPTAINER = CACHE / "muster/programs/apptainer"

# No container, but Pyxis' rule: an image's variables replace the job's, unless they are named.
LIKE_PYXIS = r"""
echo "$NVIDIA_VISIBLE_DEVICES $NVIDIA_DRIVER_CAPABILITIES" >"$HOME/for-enroot"
declare -A image=([CUDA_VISIBLE_DEVICES]=image [MODE]=image [API_TOKEN]=image [OTHER]=image)
while [[ $1 == -* ]]; do
  [[ $1 == --container-* ]] || options+=("$1")
  [[ $1 == --container-env=* ]] && kept=,${1#*=},
  shift
done
for name in "${!image[@]}"; do
  [[ $kept == *,$name,* && -v $name ]] || replaced+=("$name=${image[$name]}")
done
exec $real "${options[@]}" env "${replaced[@]}" "$@"
"""


def test_what_a_job_passes_outlasts_the_variables_of_a_pyxis_image(cluster: Cluster):
    user = cluster.wrap("srun", LIKE_PYXIS).with_env(MODE="a", API_TOKEN="a-long-one", OTHER="a")
    result = user.run(
        shell='echo "$CUDA_VISIBLE_DEVICES $MODE ${#API_TOKEN} $OTHER"',
        gpusPerRank=1,
        passEnv=["MODE", "API_TOKEN"],
        slurm={"container": {"runtime": "pyxis", "image": "python:3.12"}},
    )
    assert result.lines_of(0) == ["0 a 10 image"]
    assert (user.folder / "for-enroot").read_text() == "all compute,utility,video\n"


@pytest.mark.slow
@pytest.mark.slurm_shares(APPTAINER)
def test_apptainer_runs_the_ranks_in_the_image(user: Muster):
    apptainer = shutil.which("apptainer", path=f"{APPTAINER}/bin:{os.environ['PATH']}")
    assert apptainer, "`make test-full` installs Apptainer"
    image = user.folder / "image"
    for name in ("etc", "usr", "tmp", "proc", "dev", "sys", "data"):
        (image / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (image / name).symlink_to(f"usr/{name}")
    (image / "etc/motd").write_text("inside\n")
    user.write("corpus/text", "mounted\n")
    container = {"image": "./image", "mounts": ["/usr", "/etc/hosts", "corpus:/data:ro"]}
    there = user.with_env(PATH=f"{user.env['PATH']}:{Path(apptainer).parent}")
    job = there.submit(
        shell="echo $(cat /etc/motd /data/text) $RANK $CUDA_VISIBLE_DEVICES",
        nodes=2,
        gpusPerRank=1,
        slurm={"container": container},
    )
    finish(user, job)
    assert printed(user, job) == ["inside mounted 0 0", "inside mounted 1 0"]

    job = there.submit(shell="echo up; sleep 600", nodes=2, slurm={"container": container})
    user.wait_for_log(job, "] up", 2)
    user("cancel", job)
    wait_until(lambda: not user.marker.processes(), "the containers to end")
