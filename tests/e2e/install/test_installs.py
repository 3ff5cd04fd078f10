"""Each way of installing muster, by a user who is not root and cannot see the checkout."""

import os
import re
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import BIN, ROOT, Muster, Server
from harness.certificates import Authority
from harness.doctor import examine
from harness.manual import examples, run_script
from harness.tutorial import INSTALL, follow_local_part

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("installs"),
    pytest.mark.skipif(os.geteuid() != 0, reason="becoming another user needs root"),
    pytest.mark.skipif(not (BIN / "muster-train").exists(), reason="built with RUNTIME=off"),
]

NOBODY = 65534
COMPILING = 3000
# PyTorch is shown at a path of the user's own. Then the checkout and cpprestsdk go out of sight.
ENTER = """
mount --bind "$1" "$2" && mount -t tmpfs none "$3" || exit
for library in /usr/lib/*/libcpprest.so.*; do mount --bind /dev/null "$library"; done
shift 3
exec setpriv --reuid=65534 --regid=65534 --clear-groups "$@"
"""
TRAINER = {"data": "/usr/share/datasets/fashion-mnist", "maxSteps": 5}


class Stranger(Muster):
    """Has PyTorch in `packages`, and a venv that gets it with `add_pytorch`."""

    def __init__(self, folder: Path):
        self.packages = folder / "site-packages"  # By that name, muster knows it from their code.
        self.packages.mkdir()
        shutil.copy(ROOT / "examples/ddp.py", folder / "train.py")
        os.chown(folder, NOBODY, NOBODY)
        places = [site.getsitepackages()[0], self.packages, ROOT]
        super().__init__(folder, prefix=["unshare", "--mount", "sh", "-c", ENTER, "sh", *places])
        self.env["PATH"] = f"{folder}/venv/bin:/usr/bin:/bin"
        self.execute([Path(sys.executable).resolve(), "-m", "venv", "venv"])

    def add_pytorch(self) -> None:
        (site_packages,) = self.folder.glob("venv/lib/*/site-packages")
        (site_packages / "pytorch.pth").write_text(f"{self.packages}\n")

    def pip_install(self, what: str | Path) -> None:
        started = self.start_program(["pip", "install", "--no-index", "--no-deps", what])
        started.process.wait(COMPILING)
        assert started.process.returncode == 0, started.so_far().err
        self.program = self.folder / "venv/bin/muster"

    def trains_a_script(self) -> None:
        out = self("run", "--nproc-per-node", "2", "train.py").out
        weights = re.findall(r"rank \d of 2: weights=(\S+)", out)
        assert len(weights) == 2, out
        assert weights[0] == weights[1]

    def trains_with_the_runtime(self) -> None:
        assert self.status(self.run(runtime=TRAINER, ranksPerNode=2).id)["step"] == 5


@pytest.fixture
def stranger() -> Iterator[Stranger]:
    # pytest's own folders are closed to others.
    with tempfile.TemporaryDirectory(prefix="muster-stranger-") as folder:
        user = Stranger(Path(folder))
        yield user
        user.close()


@pytest.fixture(scope="module")
def dist() -> Path:
    subprocess.run([sys.executable, ROOT / "package/backend.py", BIN.parent], check=True)
    return BIN.parent / "dist"


def download(stranger: Stranger, dist: Path, pattern: str) -> Path:
    (package,) = dist.glob(pattern)
    return Path(shutil.copy(package, stranger.folder))


def unpack(stranger: Stranger, dist: Path) -> Path:
    stranger.execute(["tar", "xzf", download(stranger, dist, "*.tar.gz")])
    (unpacked,) = (path for path in stranger.folder.glob("muster-*") if path.is_dir())
    prefix = unpacked.rename(stranger.folder / "moved here")
    stranger.program = prefix / "bin/muster"
    return prefix


def test_the_wheel(stranger: Stranger, dist: Path):
    stranger.pip_install(download(stranger, dist, "muster_ddp-*.whl"))
    assert "torch" not in stranger.execute(["pip", "freeze"]).out
    assert "Requires: cloudpickle, py-spy\n" in stranger.execute(["pip", "show", "muster-ddp"]).out
    stranger.add_pytorch()
    stranger.trains_a_script()
    stranger.trains_with_the_runtime()
    assert examine(stranger)["all-reduce"]["health"] == "ok"

    unactivated = stranger.with_env(PATH="/usr/bin:/bin")
    client = "import muster; print(muster.run(command=['true']).phase)"
    assert unactivated.execute(["venv/bin/python", "-c", client]).out == "Succeeded\n"
    stranger.write("venv/bin/torchrun", "")
    unactivated.trains_a_script()

    stranger.execute(["pip", "uninstall", "--yes", "muster-ddp"])
    assert not [path for path in stranger.folder.glob("venv/**/*muster*") if path.is_file()]


def test_the_tutorial_from_the_wheel(stranger: Stranger, dist: Path):
    """The reader has PyTorch, whose own installation would have brought torchrun."""
    (stranger.folder / "train.py").unlink()
    download(stranger, dist, "muster_ddp-*.whl")
    stranger.add_pytorch()
    stranger.write(
        "venv/bin/torchrun", '#!/bin/sh\nexec python -m torch.distributed.run "$@"', 0o755
    )
    assert examples("sh", "README.md")[0].text == INSTALL.text
    run_script(stranger.with_env(PIP_NO_INDEX=1, PIP_NO_DEPS=1), INSTALL.text)
    stranger.program = stranger.folder / "venv/bin/muster"
    follow_local_part(stranger)


def test_the_tarball(stranger: Stranger, dist: Path):
    prefix = unpack(stranger, dist)
    stranger.add_pytorch()
    stranger.trains_a_script()
    stranger.trains_with_the_runtime()
    assert re.fullmatch(r"muster \d+\.\d+\.\d+\n", stranger("--version").out)
    on_path = stranger.with_env(PATH=f"{prefix}/bin:/usr/bin:/bin")
    assert "doctor" in on_path.execute(["man", "muster"]).out
    assert (prefix / "share/bash-completion/completions/muster").read_text() == stranger(
        "completion", "bash"
    ).out
    for name in ("libexec/muster-train", "lib/libmuster-nccl.so"):
        if (prefix / name).exists():
            assert str(ROOT) not in stranger.execute(["readelf", "-d", prefix / name]).out


def test_the_tarball_leaves_the_users_folders_as_they_are(dist: Path, muster: Muster):
    local, scratch = muster.folder / ".local", muster.write("scratch/mine", "").parent
    local.mkdir(0o700)
    (local / "share").symlink_to(scratch)
    muster.execute(["tar", "xzf", *dist.glob("*.tar.gz"), "-C", local, "--strip-components=1"])
    assert (local / "share/mine").exists()
    assert (scratch / "man/man1/muster.1").exists()
    assert local.stat().st_mode & 0o777 == 0o700


def test_the_packaged_muster_needs_no_library_and_speaks_tls(dist: Path, muster: Muster):
    muster.execute(["tar", "xzf", *dist.glob("*.tar.gz"), "--strip-components=1"])
    assert muster.execute(["/usr/sbin/chroot", ".", "/bin/muster", "--version"]).code == 0
    muster.program = muster.folder / "bin/muster"
    authority = Authority(muster.folder / "authority")
    certificate, key = authority.issue("IP:127.0.0.1,DNS:localhost")
    server = Server(muster, "--tls-cert", certificate, "--tls-key", key)
    client = server.client().with_env(MUSTER_SERVER=f"https://localhost:{server.port}")
    assert "not trusted" in client("status", code=None).err
    trusting = client.with_env(MUSTER_SERVER_CA=authority.certificate)
    assert trusting.run(command=["echo", "hello"]).lines_of(0) == ["hello"]
    server.stop()


def test_the_trainer_says_which_pytorch_it_needs(stranger: Stranger, dist: Path):
    prefix = unpack(stranger, dist)
    trainer = [prefix / "bin/muster-train", "--help"]
    assert re.search(r"needs PyTorch \d\S+, and found none", stranger.execute(trainer, 127).err)
    stranger.write("older/torch/__init__.py", "")
    stranger.write("older/torch/version.py", "__version__ = '2.4.0+cu121'\n")
    stranger.write("older/torch/lib/libtorch_cpu.so", "")
    older = stranger.with_env(PYTHONPATH=stranger.folder / "older")
    failed = older.run(runtime=TRAINER, code=1)
    assert "found 2.4.0 in" in failed.out
    assert "found 2.4.0 in" in failed.err
    assert f"cmake -S '{prefix}/share/muster/runtime'" in failed.out

    chosen = older.with_env(MUSTER_LIBTORCH=stranger.packages / "torch")
    assert "usage: muster-train" in chosen.execute(trainer).out


def test_the_trainer_is_rebuilt_from_the_source_that_came_with_it(stranger: Stranger, dist: Path):
    """By the commands of docs/library.md, which are those that it prints."""
    prefix = unpack(stranger, dist)
    stranger.add_pytorch()
    (commands,) = examples("sh", "docs/library.md")
    script = commands.text.replace("worker/runtime", f"'{prefix}/share/muster/runtime'")
    builder = stranger.with_env(CMAKE_BUILD_PARALLEL_LEVEL=2)
    run_script(builder, script.replace("~/.local", f"'{prefix}'"), COMPILING)
    assert (prefix / "bin/muster-train").read_bytes().startswith(b"\x7fELF")
    stranger.trains_with_the_runtime()


def test_the_git_url(stranger: Stranger):
    """Of the working tree, with a copy of the compiler's cache."""
    repository = stranger.folder / "muster.git"
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    subprocess.run([*git, "init", "--quiet", "--bare", repository], check=True)
    git += ["--git-dir", repository, "--work-tree", ROOT]
    subprocess.run([*git, "add", "--all"], check=True)
    subprocess.run([*git, "commit", "--quiet", "--message", "all"], check=True)
    cache = subprocess.check_output(["ccache", "--get-config", "cache_dir"], text=True).strip()
    subprocess.run(["cp", "-r", cache, stranger.folder / "ccache"], check=True)
    subprocess.run(["chown", "-R", str(NOBODY), repository, stranger.folder / "ccache"], check=True)
    stranger.env |= {"CCACHE_DIR": f"{stranger.folder}/ccache", "CMAKE_ARGS": "-DMUSTER_WERROR=on"}
    stranger.pip_install(f"git+file://{repository}")
    stranger.add_pytorch()
    stranger.trains_a_script()
    assert stranger.execute(["python", "-c", "import muster; muster.report(a=1)"]).err == ""
    assert "built without PyTorch" in stranger.execute(["muster-train"], 127).err


def test_cmake_install(muster: Muster):
    muster.execute(["cmake", "--install", BIN.parent, "--prefix", "prefix"])
    muster.program = muster.folder / "prefix/bin/muster"
    # With no Python at hand, it has the LibTorch that it was built with.
    result = muster.with_env(PATH="/usr/bin:/bin").run(runtime=TRAINER)
    assert muster.status(result.id)["step"] == 5
    assert (muster.folder / "prefix/lib/cmake/muster/musterConfig.cmake").exists()
    unit = "prefix/share/systemd/user/muster.service"
    user = muster.with_env(XDG_RUNTIME_DIR=muster.folder)
    assert user.execute(["systemd-analyze", "--user", "--man=no", "verify", unit]).err == ""
