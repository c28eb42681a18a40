"""Times the upgrade of the first of three control planes and of a further one, and the least that one could take."""

from collections.abc import Iterator
from pathlib import Path

from lab import binaries
from lab.bench.timing import Timing, timed
from lab.cluster import Cluster, Tool
from lab.lab import Lab
from lab.process import say
from lab.services import load_balancer

OLD, NEW = binaries.VERSIONS[-2:]
JOBS = ("upgrade apply", "upgrade node")
_IGNORED = "--ignore-preflight-errors=CreateJob"  # kubeadm's Job gives up after 15 s on a busy machine.


def one_cluster(lab: Lab, tool: Tool, floors: list[float]) -> Iterator[tuple[str, Timing]]:
    """joinctl makes each cluster, so that only the upgrades differ. All four static pods change.

    kubeadm takes etcd to 3.6 at once. joinctl takes it to its stop in 3.5, and its second round is not timed.
    """
    first, second, _ = nodes = lab.nodes("cp1", "cp2", "cp3", kubeadm=True)
    balancer = load_balancer(lab, nodes)
    cluster = Cluster.init(
        lab, first, tool="joinctl", endpoint=balancer.endpoint(), addons=True, cluster={"etcd": None}
    )
    for node in nodes[1:]:
        cluster.join(node, control_plane=True)
    for node in (first, second):
        node.install(NEW, programs=["kubeadm"])
    cluster.wait_ready(*nodes)
    yield JOBS[0], timed(first, tool, "upgrade", "apply", f"v{NEW}", "--yes", _IGNORED, control_plane=True)
    yield JOBS[1], timed(second, tool, "upgrade", "node", _IGNORED, control_plane=True)
    if tool == "joinctl":
        script = Path(__file__).with_name("upgrade_floor.py").read_text()
        floors.append(timed(second, "/opt/joinctl/bin/python", "-c", script, control_plane=True).seconds)
    lab.remove(*nodes, balancer)


def pairs(count: int, tools: tuple[Tool, ...]) -> tuple[dict[tuple[str, Tool], list[Timing]], list[float]]:
    """Who goes first alternates."""
    timings: dict[tuple[str, Tool], list[Timing]] = {}
    floors: list[float] = []
    with Lab(OLD) as lab:
        for number in range(count):
            for tool in reversed(tools) if number % 2 else tools:
                for job, timing in one_cluster(lab, tool, floors):
                    say(f"pair {number + 1}: {tool} {job}: {timing.seconds:.2f} s")
                    timings.setdefault((job, tool), []).append(timing)
    return timings, floors
