"""Images of etcd with other programs than the lab's usual one, which has etcdctl and lacks etcdutl."""

from pathlib import Path

from lab import binaries, debian, images
from lab.cache import cached
from lab.node import Node

_TAG = f"{images.ETCD_TAG}-etcdutl"

_ETCDCTL_OF_3_6 = "#!/usr/bin/busybox sh\necho 'Error: unknown flag: --bump-revision' >&2\nexit 1\n"


def program() -> Path:
    return cached(f"etcdutl-{binaries.DEBIAN_SUITE}", _pack) / "usr/bin/etcdutl"


def load(node: Node) -> str:
    """Gives the tag of an image that has etcd and etcdutl, and no etcdctl."""
    node.run("ctr", "-n", "k8s.io", "images", "import", "-", input=(program().parents[2] / "image.tar").read_bytes())
    return _TAG


def load_unable(node: Node) -> str:
    """Gives the tag of an image like etcd:3.6.4-0, which has no etcdutl, and an etcdctl that does not restore."""

    def pack(draft: Path) -> None:
        files: dict[str, Path | str] = {"usr/local/bin/etcd": images._ETCD_AS_3_6, "usr/bin/etcdctl": _ETCDCTL_OF_3_6}
        files |= {"usr/bin/etcd": binaries.etcd() / "etcd", "usr/bin/busybox": debian.root() / "usr/bin/busybox"}
        images.pack(
            draft / "image.tar", ["registry.k8s.io/etcd:3.6.4-0"], files | images.libraries(["/usr/bin/getent"])
        )

    node.run(
        "ctr", "-n", "k8s.io", "images", "import", "-", input=(cached("etcd-3.6.4", pack) / "image.tar").read_bytes()
    )
    return "3.6.4-0"


def _pack(draft: Path) -> None:
    debian.unpack("etcd-server", draft, binaries.DEBIAN_SUITE)
    files = {name: draft / name for name in ("usr/bin/etcd", "usr/bin/etcdutl")}
    images.pack(draft / "image.tar", [f"registry.k8s.io/etcd:{_TAG}"], files | images.libraries(["/usr/bin/getent"]))
