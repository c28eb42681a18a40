"""Joins one control plane with kubeadm and one with joinctl while three workloads wait, and compares the two.

Then it applies a change that crashes the scheduler, which joinctl undoes.
"""

import argparse
import sys
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table

from lab import binaries
from lab.cluster import BAIT, CONTROL_PLANE, Cluster, Tool, taints, workloads
from lab.lab import Lab
from lab.node import Node
from lab.process import LabError, exit_on_failure, say
from lab.watch import Object, Watch

_WORKLOADS = {
    "pending": "a plain pod",
    "ingress": "a DaemonSet",
    "workers-only": "a DaemonSet for workers",
}

# The flag exists and its value is a duration, so no check refuses it. The scheduler wants a longer one, and exits.
_BAD_FLAG = "--leader-elect-lease-duration=1s"


@dataclass(frozen=True, kw_only=True)
class Outcome:
    tool: Tool
    first_version: Object
    landed: set[str]
    seconds: float


def join(cluster: Cluster, watch: Watch, node: Node, tool: Tool) -> Outcome:
    cluster.set_bait()
    say(f"{node.name}: {tool} join --control-plane, with {', '.join(sorted(BAIT))} waiting for a node")
    seconds = cluster.join(node, tool=tool, control_plane=True).seconds
    cluster.wait_ready(node)
    cluster.let_scheduler_try(node)
    landed = workloads(watch.bound(node.name))
    return Outcome(tool=tool, first_version=watch.first_version(node.name), landed=landed, seconds=seconds)


def comparison(outcomes: list[Outcome]) -> Table:
    table = Table("", *(f"{outcome.tool} join" for outcome in outcomes), box=box.SIMPLE_HEAD)
    nodes = [outcome.first_version for outcome in outcomes]

    def short(names: list[str]) -> str:
        return "\n".join(name.split("/")[-1] for name in sorted(names)) or "none"

    table.add_row("[bold]The Node's first version")
    table.add_row("  name", *(node["metadata"]["name"] for node in nodes))
    table.add_row("  taints", *(short(taints(node)) for node in nodes))
    table.add_row("  role label", *(short(list({CONTROL_PLANE} & set(node["metadata"]["labels"]))) for node in nodes))
    table.add_row()
    table.add_row("[bold]Pods bound to it")
    for name, what in _WORKLOADS.items():
        table.add_row(f"  {what}", *("[red]LANDED" if name in each.landed else "[green]kept off" for each in outcomes))
    table.add_row()
    table.add_row("[bold]The command took", *(f"{outcome.seconds:.1f} s" for outcome in outcomes))
    return table


def bad_change(node: Node) -> None:
    patch = f"- {{op: add, path: /spec/containers/0/command/-, value: {_BAD_FLAG}}}\n"
    node.write("/root/patches/kube-scheduler+json.yaml", patch)
    manifest = "/etc/kubernetes/manifests/kube-scheduler.yaml"
    before, command = node.read(manifest), "joinctl apply --yes --patches /root/patches"
    print(f"Now a change that the scheduler cannot start with:\n\n{node.name}# {command}", flush=True)
    with node.spawn(*command.split(), log=sys.stdout.buffer) as applying:
        applying.wait()
    if not applying.returncode or node.read(manifest) != before:
        raise LabError("the bad change was not undone, which is a bug")
    node.run("curl", "--fail", "--silent", "--insecure", "https://127.0.0.1:10259/healthz")
    print("\nThe manifest is as it was, and the scheduler is healthy.\n")


def demo(version: str, keep: bool) -> bool:
    with Lab(version) as lab:
        say(f"booting three nodes with Kubernetes {version}")
        first, second = lab.nodes("cp1", "cp2", kubeadm=True)
        third = lab.node("cp3")
        say(f"{first.name}: kubeadm init")
        cluster = Cluster.init(lab, first)
        with cluster.watch() as watch:
            theirs, ours = join(cluster, watch, second, "kubeadm"), join(cluster, watch, third, "joinctl")
        Console().print(comparison([theirs, ours]))
        if not theirs.landed:
            print("kubeadm's node was unmarked only briefly this time, and no pod got in. It is a race.")
        bad_change(third)
        if keep:
            spare = lab.node("w1")
            lab.keep()
            print(f"The cluster is still up, with a spare node, {spare.name}. Try:")
            print(f"  sudo scripts/lab on {first.name} kubectl get nodes,pods -o wide")
            print(f"  sudo scripts/lab on {spare.name} joinctl join", *cluster.join_args())
            print("  sudo scripts/lab down")
    return not ours.landed


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave the cluster up, until scripts/lab down")
    parser.add_argument(
        "--version", default=binaries.NEWEST, choices=[*binaries.VERSIONS, *binaries.given()], help="of Kubernetes"
    )
    options = parser.parse_args()
    with exit_on_failure("demo"):
        if not demo(options.version, options.keep):
            sys.exit("demo: a pod landed on the node that joinctl joined, which is a bug")


if __name__ == "__main__":
    main()
