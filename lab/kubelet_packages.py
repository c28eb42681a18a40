"""The kubelet as debs, in one apt repository for each minor release, laid out as Kubernetes' own are."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from lab import binaries, debian
from lab.cache import cached
from lab.lab import Lab
from lab.node import Node
from lab.services import wait_for_port

SOURCE = "/etc/apt/sources.list.d/kubernetes.list"
_CONTROL = "Package: kubelet\nVersion: {}-1.1\nArchitecture: amd64\nMaintainer: the lab\nDescription: The kubelet\n"


def repository(version: str) -> Path:
    def build(draft: Path) -> None:
        for folder in ("tree/DEBIAN", "tree/usr/bin", "deb"):
            (draft / folder).mkdir(parents=True)
        os.link(binaries.kubernetes(version) / "kubelet", draft / "tree/usr/bin/kubelet")
        (draft / "tree/DEBIAN/control").write_text(control := _CONTROL.format(version))
        debian.chroot("dpkg-deb", "-Znone", "--build", "/mnt/tree", "/mnt/deb/kubelet.deb", mounts={"/mnt": draft})
        content = (draft / "deb/kubelet.deb").read_bytes()
        index = f"{control}Filename: kubelet.deb\nSize: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"
        (draft / "deb/Packages").write_text(index)

    return cached(f"kubelet-deb-{version}", build)


def serve(lab: Lab, versions: Sequence[str], nodes: Sequence[Node]) -> Node:
    """Each node's only package source is then the repository of the first version."""
    folders = {f"core:/stable:/v{version.rpartition('.')[0]}": repository(version) for version in versions}
    host = lab.add("packages", kubernetes=False, joinctl=False, share=list(folders.values()))
    host.start()
    host.run("mkdir", "-p", "/srv/core:/stable:")
    for path, folder in folders.items():
        host.run("ln", "-s", folder, f"/srv/{path}")
    host.service("http", "python3", "-m", "http.server", "--directory=/srv", f"--bind={host.address}", "80")
    wait_for_port(host, 80)
    for node in nodes:
        node.sh("rm /etc/apt/sources.list; mkdir -p /var/cache/apt /var/lib/apt/lists")
        node.write(SOURCE, f"deb [trusted=yes] http://{host.endpoint(80)}/{next(iter(folders))}/deb/ /\n")
    return host
