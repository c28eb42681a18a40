"""etcdutl, which the lab's usual image of etcd lacks, as many real ones do."""

from pathlib import Path

from lab import binaries, debian, images
from lab.cache import cached
from lab.node import Node

_TAG = f"{images.ETCD_TAG}-etcdutl"


def program() -> Path:
    return cached(f"etcdutl-{binaries.DEBIAN_SUITE}", _pack) / "usr/bin/etcdutl"


def load(node: Node) -> str:
    """Gives the tag of an image that has etcd and etcdutl, and no etcdctl."""
    node.run("ctr", "-n", "k8s.io", "images", "import", "-", input=(program().parents[2] / "image.tar").read_bytes())
    return _TAG


def _pack(draft: Path) -> None:
    debian.unpack("etcd-server", draft, binaries.DEBIAN_SUITE)
    files = {name: draft / name for name in ("usr/bin/etcd", "usr/bin/etcdutl")}
    images.pack(draft / "image.tar", [f"registry.k8s.io/etcd:{_TAG}"], files | images.libraries(["/usr/bin/getent"]))
