"""Times init and both joins, and the commands that should be instant."""

import json
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from lab.cluster import Cluster, Tool
from lab.config import init_config
from lab.lab import Lab
from lab.node import Node
from lab.process import say

JOBS = ("control-plane join", "init", "worker join")
JOINABLE = "init, until a node can join"
_SETTLE_SECONDS = 2
_REPEAT = """
import subprocess, sys, time
for _ in range(21):
    started = time.perf_counter()
    subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
    print(time.perf_counter() - started)
"""


@dataclass(frozen=True, kw_only=True)
class Timing:
    seconds: float
    returned: float
    megabytes: float
    log: str


def timed(node: Node, *command: str, control_plane: bool) -> Timing:
    stopwatch = node.write("/root/stopwatch.py", Path(__file__).with_name("stopwatch.py").read_text())
    time.sleep(_SETTLE_SECONDS)  # What came before has the same two cores.
    result = node.run("python3", stopwatch, node.endpoint() if control_plane else "-", *command, timeout=600)
    return Timing(**json.loads(result.stdout), log=result.stderr)


def one_cluster(lab: Lab, tool: Tool) -> Iterator[tuple[str, Timing]]:
    """The tool makes a cluster on three fresh nodes, add-ons included. Both tools get the same kind of node."""
    first, second, worker = nodes = lab.nodes("cp1", "cp2", "w1", kubeadm=True)
    config = first.write("/root/init.yaml", init_config(lab, first, addons=True))
    init = timed(first, tool, "init", "--config", config, "--upload-certs", control_plane=True)
    ended, cluster = time.monotonic(), Cluster(lab, first)
    yield "init", init
    cluster.wait_joinable()
    yield JOINABLE, replace(init, seconds=init.seconds + time.monotonic() - ended)
    yield "worker join", timed(worker, tool, "join", *cluster.join_args(), control_plane=False)
    yield JOBS[0], timed(second, tool, "join", *cluster.join_args(control_plane=True), control_plane=True)
    lab.remove(*nodes)


def pairs(lab: Lab, count: int, tools: tuple[Tool, ...]) -> dict[tuple[str, Tool], list[Timing]]:
    """Who goes first alternates."""
    timings: dict[tuple[str, Tool], list[Timing]] = {}
    for number in range(count):
        for tool in reversed(tools) if number % 2 else tools:
            for job, timing in one_cluster(lab, tool):
                say(f"pair {number + 1}: {tool} {job}: {timing.seconds:.2f} s, returned at {timing.returned:.2f} s")
                timings.setdefault((job, tool), []).append(timing)
    return timings


def medians(node: Node, *commands: str) -> dict[str, float]:
    """Of 20 runs each, after one that warms the caches."""
    time.sleep(_SETTLE_SECONDS)
    outputs = {command: node.run("python3", "-c", _REPEAT, *command.split(), timeout=600) for command in commands}
    return {command: statistics.median(map(float, each.stdout.split()[1:])) for command, each in outputs.items()}


def start_up(lab: Lab) -> dict[str, float]:
    node = lab.node("quick", kubeadm=True)
    found = medians(node, "kubeadm version", "joinctl version", "joinctl --help")
    lab.remove(node)
    return found


def changes(lab: Lab) -> tuple[dict[str, float], int]:
    """A dry run on a fresh node, then diff and apply once it is a control plane; and how many processes restarted."""
    node = lab.node("settled")
    config = node.write("/root/init.yaml", init_config(lab, node, addons=True))
    found = medians(node, f"joinctl init --dry-run --config {config}")
    node.run("joinctl", "init", "--config", config, timeout=600)
    processes = ("pgrep", "^(etcd|kubelet|kube-api|kube-contr|kube-sched)")
    before = node.run(*processes).stdout.split()
    found |= medians(node, f"joinctl diff --config {config}", f"joinctl apply --yes --config {config}")
    restarted = {*before} - {*node.run(*processes).stdout.split()}
    lab.remove(node)
    return found, len(restarted)
