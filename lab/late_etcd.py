"""An image of the etcd 3.5 in Debian's unstable suite, which is late enough to be upgraded to 3.6."""

import re
from pathlib import Path

from lab import debian, images
from lab.cache import cached
from lab.node import Node
from lab.process import run


def load(node: Node) -> str:
    """Gives the image's tag."""
    (archive,) = cached("etcd-sid-image", _pack).glob("*.tar")
    node.run("ctr", "-n", "k8s.io", "images", "import", "-", input=archive.read_bytes())
    return archive.stem


def _pack(draft: Path) -> None:
    debian.unpack("etcd-server", draft, "sid")
    program = draft / "usr/bin/etcd"
    tag = re.findall(r"3\.5\.\d+", run(program, "--version").stdout)[0] + "-0"
    files = {"usr/bin/etcd": program, **images.libraries(["/usr/bin/getent"])}
    images.pack(draft / f"{tag}.tar", [f"registry.k8s.io/etcd:{tag}"], files)
