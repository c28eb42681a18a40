"""The etcd 3.5 of Debian's unstable suite, which is late enough to be upgraded to 3.6."""

from pathlib import Path

from joinctl.releases import etcd
from joinctl.versions import Version
from lab import debian
from lab.cache import cached
from lab.process import LabError, run

STOP = etcd.STOPS[0]


def program() -> Path:
    return cached("etcd-sid", _fetch) / "usr/bin/etcd"


def _fetch(draft: Path) -> None:
    debian.unpack("etcd-server", draft, "sid")
    has = Version.find(run(draft / "usr/bin/etcd", "--version").stdout)
    if has < STOP.least or has.series != STOP.least.series:
        raise LabError(f"Debian's unstable suite has etcd {has}, and the lab needs a 3.5 from {STOP.least} on")
