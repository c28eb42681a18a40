"""The lab by hand: `scripts/lab up`, `on` and `down`."""

import argparse
import os
from typing import NoReturn

from lab import binaries, cache, keeper, network, turns
from lab.cluster import Cluster
from lab.config import init_config
from lab.lab import Lab
from lab.node import Node
from lab.process import LabError, exit_on_failure, say


def up(options: argparse.Namespace) -> None:
    with Lab(options.version, family=options.family, joinctl=options.joinctl) as lab:
        nodes = lab.nodes(*options.names)
        first = nodes[0]
        for node in nodes:
            print(node.name, *node.addresses)
        if options.init:
            say(f"running {options.init} init on {first.name}")
            cluster = Cluster.init(lab, first, tool=options.init, addons=options.addons)
            print("Join with: scripts/lab on NODE joinctl join", *cluster.join_args())
            print("For a control plane, add: --control-plane --certificate-key", cluster.certificate_key)
        else:
            config = first.write("/root/init.yaml", init_config(lab, first, addons=options.addons))
            print(f"Make a cluster with: scripts/lab on {first.name} joinctl init --config {config} --upload-certs")
        lab.keep()


def on(options: argparse.Namespace) -> NoReturn:
    names = sorted(folder.name for folder in (keeper.state() / "machines").glob("*")) if keeper.running() else []
    if options.name not in names:
        raise LabError(f"the lab has {', '.join(names)}, and no {options.name}" if names else "no lab is up")
    environment = {"KUBECONFIG": "/etc/kubernetes/admin.conf", "TERM": os.environ.get("TERM", "dumb")}
    node = Node(keeper.state() / "machines" / options.name)
    if options.command[:1] == ["kubeadm"]:
        node.install_kubeadm()
    command = [*node.enter(environment), *(options.command or ["bash"])]
    os.execvp(command[0], command)


def down(_: argparse.Namespace) -> None:
    if pid := keeper.running():
        if not keeper.is_kept():
            raise LabError("a running program is using the lab, which will go down when that program ends")
        keeper.dismiss(pid)
    elif keeper.state().exists():
        with turns.take(cache.folder() / "queue"):
            keeper.sweep()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/lab", description="Real Kubernetes nodes on this machine.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("up", help="boot nodes, and leave them running")
    command.add_argument("names", nargs="*", default=["cp1", "cp2", "w1"], metavar="NAME", help="default: cp1 cp2 w1")
    command.add_argument(
        "--version", default=binaries.NEWEST, choices=[*binaries.VERSIONS, *binaries.given()], help="of Kubernetes"
    )
    command.add_argument("--family", default="ipv4", choices=list(network.PLANS))
    command.add_argument("--init", choices=["kubeadm", "joinctl"], help="make a cluster on the first node")
    command.add_argument("--addons", action="store_true", help="with kube-proxy and CoreDNS")
    command.add_argument("--joinctl", metavar="WHEEL-OR-URL", help="install this instead of the checkout")
    command.set_defaults(action=up)

    command = commands.add_parser("on", help="run a command, or a shell, in a node")
    command.add_argument("name", metavar="NAME")
    command.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND")
    command.set_defaults(action=on)

    commands.add_parser("down", help="stop and delete every node").set_defaults(action=down)

    options = parser.parse_args()
    with exit_on_failure("lab"):
        if os.geteuid():
            raise LabError("the lab needs root: run this with sudo")
        options.action(options)


if __name__ == "__main__":
    main()
