"""The etcd 3.5 of Debian's unstable suite, which is late enough to be upgraded to 3.6."""

from pathlib import Path

from joinctl.releases import etcd
from lab import binaries, debian
from lab.cache import cached
from lab.process import LabError

STOP = etcd.STOPS[0]


def program(name: str = "etcd") -> Path:
    """etcd or etcdutl."""
    return cached("etcd-sid", _fetch) / "usr/bin" / name


def _fetch(draft: Path) -> None:
    debian.unpack("etcd-server", draft, "sid")
    has = binaries.etcd_version(draft / "usr/bin")
    if has < STOP.least or has.series != STOP.least.series:
        raise LabError(f"Debian's unstable suite has etcd {has}, and the lab needs a 3.5 from {STOP.least} on")
