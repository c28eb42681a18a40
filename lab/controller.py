"""An Ansible controller: a light machine with Debian's ansible-core, which reaches the nodes over SSH."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from lab.cache import CHECKOUT
from lab.config import Fields
from lab.lab import Lab, together
from lab.node import Node
from lab.process import Result
from lab.services import wait_for_port

USER = "operator1"
HOME = "/root/site"
_ADMIT = f"""
    useradd --create-home --password '*' {USER}
    echo '{USER} ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/{USER}
    install -D -o {USER} -m 600 /root/controller.pub /home/{USER}/.ssh/authorized_keys
    mkdir -p /run/sshd
"""
_SETTINGS = f"[defaults]\ninventory = inventory.json\ninterpreter_python = /usr/bin/python3\nremote_user = {USER}\n"


class Controller:
    """It works in HOME, logs in as an ordinary user, and has the collection as `ansible-galaxy` builds it."""

    def __init__(self, lab: Lab, name: str = "controller", *, share: Sequence[Path] = ()) -> None:
        source = lab.folder / f"{name}-collection"
        shutil.copytree(CHECKOUT / "ansible", source, symlinks=True)
        self.host = lab.add(name, kubernetes=False, joinctl=False, share=[source, *share])
        self.host.start()
        self.host.write(f"{HOME}/ansible.cfg", _SETTINGS)
        self.host.sh("ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519")
        self.source = source

    def install(self) -> None:
        self.sh(f"ansible-galaxy collection build {self.source} && ansible-galaxy collection install joinctl-*.tar.gz")

    def sh(self, script: str, *, check: bool = True, timeout: float = 1800) -> Result:
        return self.host.sh(f"cd {HOME}; {script}", check=check, timeout=timeout)

    def write(self, name: str, content: str | bytes) -> None:
        self.host.write(f"{HOME}/{name}", content)

    def admit(self, *nodes: Node) -> None:
        """Starts sshd on each, and makes its name and host key known here."""
        key = self.host.read("/root/.ssh/id_ed25519.pub")

        def one(node: Node) -> tuple[str, str]:
            node.write("/root/controller.pub", key)
            node.sh(_ADMIT)
            start_sshd(node)
            return f"{node.address} {node.name}\n", f"{node.name} {node.read('/etc/ssh/ssh_host_ed25519_key.pub')}"

        names, keys = zip(*together(one, nodes), strict=True)
        self.host.run("tee", "--append", "/etc/hosts", input="".join(names))
        self.host.run("tee", "--append", "/root/.ssh/known_hosts", input="".join(keys))

    def inventory(self, hosts: Mapping[str, Fields], **variables: object) -> None:
        """`hosts` has each one's own variables. Those whose names begin with cp are the control planes."""
        groups = {
            group: {"hosts": {name: own for name, own in hosts.items() if name.startswith("cp") == is_control_plane}}
            for group, is_control_plane in (("control_planes", True), ("workers", False))
        }
        shared = {"joinctl_config": "cluster.yaml", **variables}
        self.write("inventory.json", json.dumps({"all": {"vars": shared, "children": groups}}))

    def play(self, name: str, arguments: str = "", *, check: bool = True) -> Result:
        return self.sh(f"ansible-playbook joinctl.kubernetes.{name} {arguments} 2>&1", check=check)


def start_sshd(node: Node) -> None:
    node.service("lab-sshd", "/usr/sbin/sshd", "-D", "-oUsePAM=no")
    wait_for_port(node, 22)


def recap(result: Result) -> dict[str, dict[str, int]]:
    """Each host's counts, such as `changed`."""
    lines = re.findall(r"(?m)^(\S+) +: (ok=.*)$", result.stdout.rpartition("PLAY RECAP")[2])
    return {host: {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", counts)} for host, counts in lines}


def changed(result: Result) -> list[str]:
    return [host for host, counts in recap(result).items() if counts["changed"]]
