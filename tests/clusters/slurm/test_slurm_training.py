"""Real training across nodes, the GPUs that ranks get, and the network that they meet on."""

import re

import pytest
from harness import BIN, ROOT, Muster
from harness.scripts import until_exists
from harness.slurm import Cluster, finish, printed

ALL_REDUCE = """import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
names = ["MASTER_ADDR", "GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"]
print("result", total.item(), *(os.environ[name] for name in names))
dist.destroy_process_group()
"""


def all_reduce(user: Muster, **spec) -> list[str]:
    user.write("train.py", ALL_REDUCE)
    job = user.submit(command=["python", "train.py"], nodes=2, **spec)
    finish(user, job)
    return [line for line in printed(user, job) if line.startswith("result")]


def allow_only_slurm(cluster: Cluster, host: str, to: str) -> None:
    """As a firewall would."""
    cluster.shell(
        host,
        f"""ip rule add priority 1 ipproto tcp sport 6818 lookup main
        ip rule add priority 2 to {to} ipproto tcp dport 32768-60999 prohibit""",
    )


def connect(cluster: Cluster, name: str, subnet: str) -> None:
    """A second network, between node1 and node2."""
    other = cluster.shell("node2", "ip netns identify").strip()
    cluster.shell("node1", f"ip link add {name} type veth peer name {name} netns {other}")
    for number in (1, 2):
        cluster.shell(
            f"node{number}", f"ip addr add {subnet}.{number}/24 dev {name}; ip link set {name} up"
        )


@pytest.mark.skipif(not (BIN / "muster-train").exists(), reason="built with RUNTIME=off")
def test_fashion_mnist_on_two_nodes_of_two_ranks(cluster: Cluster, user: Muster):
    example = ROOT / "examples/fashion-mnist.yaml"
    job = user("submit", example, "--nodes", 2, "--set", "runtime.epochs=1").out.strip()
    status = finish(user, job)
    assert status["metrics"]["accuracy"] >= 0.78
    assert [rank["node"] for rank in status["ranks"]] == ["node1", "node1", "node2", "node2"]
    assert cluster.ending(status) == "COMPLETED 0"


def test_an_unchanged_lightning_script(user: Muster):
    script = str(ROOT / "examples/lightning_ddp.py")
    result = user.run(command=["python", script], nodes=2, ranksPerNode=2)
    weights = dict(re.findall(r"rank (\d) of 4: weights=(\S+)", result.out))
    assert weights.keys() == set("0123"), result.out
    assert len(set(weights.values())) == 1


def test_jobs_that_share_nodes_get_their_own_gpus(user: Muster):
    def hold(**spec) -> str:
        shell = f'echo "$(hostname) $CUDA_VISIBLE_DEVICES $MUSTER_DEVICE"; {until_exists("go")}'
        job = user.with_env(CUDA_VISIBLE_DEVICES="7").submit(shell=shell, gpusPerRank=1, **spec)
        user.wait_for_log(job, "cuda", spec.get("nodes", 1) * spec.get("ranksPerNode", 1))
        return job

    pair = {"nodes": 2, "slurm": {"exclude": "node3"}}
    first = hold(slurm={"exclude": "node[2-3]"})
    second, third = hold(ranksPerNode=2, **pair), hold(**pair)
    assert printed(user, first) == ["node1 0 cuda:0"]
    assert printed(user, second) == [
        *("node1 1,2 cuda:0", "node1 1,2 cuda:1"),
        *("node2 0,1 cuda:0", "node2 0,1 cuda:1"),
    ]
    assert printed(user, third) == ["node1 3 cuda:0", "node2 2 cuda:0"]
    assert user.status(second)["master"]["port"] != user.status(third)["master"]["port"]
    user.write("go", "")
    for job in (first, second, third):
        finish(user, job)


def test_hosts_whose_names_resolve_to_loopback(cluster: Cluster, user: Muster):
    for node in ("node1", "node2"):
        hosts = cluster.dir / "hosts" / node
        hosts.write_text(re.sub(rf"(?m)^\S+ {node}$", f"127.0.1.1 {node}", hosts.read_text()))
    assert all_reduce(user) == ["result 3 10.243.0.11 eth0 eth0"] * 2


def test_of_several_interfaces_the_one_that_works_is_chosen(cluster: Cluster, user: Muster):
    for node in ("node1", "node2"):  # The same address on each, as Docker's bridge has.
        cluster.shell(node, "ip link add br0 up type bridge; ip addr add 10.245.0.1/24 dev br0")
    connect(cluster, "ib0", "10.244.0")
    allow_only_slurm(cluster, "node2", to="10.243.0.11")
    assert all_reduce(user) == ["result 3 10.244.0.1 ib0 ib0"] * 2


def test_the_users_own_interface_is_kept(cluster: Cluster, user: Muster):
    connect(cluster, "ib0", "10.244.0")
    own = user.with_env(GLOO_SOCKET_IFNAME="ib0")
    assert all_reduce(own, env={"NCCL_SOCKET_IFNAME": "ib"}) == ["result 3 node1 ib0 ib"] * 2


def test_an_unreachable_pair_is_named_before_any_rank_starts(cluster: Cluster, user: Muster):
    allow_only_slurm(cluster, "node3", to="10.243.0.11")
    job = user.submit(shell="touch ran", nodes=3, failurePolicy={"startTimeout": "20s"})
    status = finish(user, job, 1)
    assert (status["verdict"]["reason"], status["verdict"]["culprits"]) == ("Unreachable", [2])
    assert status["message"].startswith("node3 cannot reach node1")
    assert not (user.folder / "ran").exists()
    assert cluster.ending(status) == "FAILED 1"
