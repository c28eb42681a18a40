"""Times cluster.yml against a plain play of kubeadm commands, on three control planes and two workers."""

import statistics
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from lab import binaries, kubelet_packages
from lab.cluster import Cluster, Tool
from lab.config import init_config
from lab.controller import Controller
from lab.lab import Lab, together
from lab.process import LabError, say, wait_for
from lab.services import load_balancer

HEADER = ("Job", "The plain play", "`cluster.yml`", "Ratio of means")
NAMES = ("cp1", "cp2", "cp3", "w1", "w2")
UPGRADES = tuple(pairwise(binaries.VERSIONS[1:]))


def one_cluster(tool: Tool, old: str, new: str | None) -> Iterator[tuple[str, float]]:
    """Each clock runs until ansible-playbook has ended, every Node is Ready, and every API server is ready."""
    with Lab(old) as lab:
        nodes, controller = lab.nodes(*NAMES, kubeadm=True), Controller(lab)
        controller.admit(*nodes)
        controller.install()
        controller.inventory({name: {} for name in NAMES}, ansible_pipelining=True, version=new)
        endpoint = load_balancer(lab, nodes[:3]).endpoint()
        config = init_config(lab, nodes[0], endpoint=endpoint, addons=True, cluster={"etcd": None})

        def timed(job: str, text: str) -> tuple[str, float]:
            controller.write("cluster.yaml", text)
            controller.write("plain.yml", Path(__file__).with_name("kubeadm").joinpath(f"{job}.yml").read_text())
            started = time.monotonic()
            played = controller.play("cluster") if tool == "joinctl" else controller.sh("ansible-playbook plain.yml")
            (cluster := Cluster(lab, nodes[0])).wait_ready(*nodes)
            for node in nodes[:3]:
                wait_for(f"{node.name} to serve", partial(cluster.kubectl, "get", "--raw=/readyz", via=node))
            say(f"{tool} {job}: {time.monotonic() - started:.1f} s, of which the play took {played.seconds:.1f} s")
            return f"{job}, {lab.version}{f' to {new}' * (job == 'upgrade')}", time.monotonic() - started

        yield timed("build", config)
        if new:
            kubelet_packages.serve(lab, (old, new), nodes)
            together(lambda node: node.install(new, programs=["kubeadm"]), nodes)
            nodes[0].run("joinctl", "status", "--wait=5m")
            yield timed("upgrade", config.replace(f"v{old}", f"v{new}"))
            if old in nodes[0].run("joinctl", "status").stdout:
                raise LabError(f"{tool}'s upgrade has left something at {old}")


def rows(builds: int, upgrades: int, tools: Sequence[Tool]) -> Iterator[list[str]]:
    """Who goes first alternates."""
    times: dict[str, dict[Tool, list[float]]] = {}
    for number, (old, new) in enumerate([(binaries.NEWEST, None)] * builds + sorted(UPGRADES * upgrades)):
        for tool in reversed(tools) if number % 2 else tools:
            for job, seconds in one_cluster(tool, old, new):
                times.setdefault(job, {}).setdefault(tool, []).append(seconds)
    for job, runs in times.items():
        means = {tool: statistics.mean(each) for tool, each in runs.items()}
        shown = (f"{means[tool]:.1f} s ({min(runs[tool]):.1f} to {max(runs[tool]):.1f})" for tool in tools)
        yield [job, *shown, f"{means['joinctl'] / means['kubeadm']:.2f}"]
