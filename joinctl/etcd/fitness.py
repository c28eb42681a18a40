"""Whether a snapshot belongs on this control plane."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from joinctl.errors import Problem, Source
from joinctl.etcd.backup import Backup
from joinctl.pki import keys
from joinctl.releases import skew
from joinctl.versions import Version

# The API server keeps its client CA here, and the controller manager the root CA.
_WITH_CA = ("extension-apiserver-authentication", "kube-root-ca.crt")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----")


def problems(backup: Backup, pins: Collection[str], etcd: Version | None) -> Iterator[Problem]:
    """`pins` are those of this cluster's CA, and `etcd` is the version that would get the data, if that is known."""
    source = Source(str(backup.path))
    if not backup.hashed:
        cause = "it has no hash: it is a copy of a member's database, or a snapshot that lacks its end"
        fix = "use a whole snapshot; if this is all that there is, add --ignore-preflight-errors=SnapshotUnhashed"
        yield Problem(code="SnapshotUnhashed", cause=cause, fix=fix, source=source)
    with suppress(ValueError):
        if etcd and skew.newer_series(written := Version.parse(backup.contents.version), etcd):
            cause = f"it comes from etcd {written.series_name}, and this control plane has {etcd.series_name}"
            fix = f"restore it on a control plane with etcd {written.series_name}, or use an earlier snapshot"
            yield Problem(code="SnapshotTooNew", cause=cause, fix=fix, source=source)
    is_ours = not backup.node.pins.isdisjoint(pins) if backup.node else _holds(backup, pins)
    if not is_ours:
        cause, fix = "it comes from another cluster: its CA is not this one's", "use a snapshot of this cluster"
        if is_ours is None:
            cause = "nothing shows that it comes from this cluster: it has no ConfigMap with a CA that can be read"
            fix += "; if yours encrypts ConfigMaps, add --ignore-preflight-errors=SnapshotForeign"
        yield Problem(code="SnapshotForeign", cause=cause, fix=fix, source=source)


def _holds(backup: Backup, pins: Collection[str]) -> bool | None:
    """None if it holds no CA at all."""
    found = None
    with backup.database() as database:
        for record in database.values(*(f"/registry/configmaps/kube-system/{name}".encode() for name in _WITH_CA)):
            for certificate in keys.certificates_in(b"\n".join(_CERTIFICATE.findall(record))):
                if found := keys.pin(certificate) in pins:
                    return True
    return found
