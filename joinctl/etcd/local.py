"""Reaches etcd from a control plane, by what its own files say."""

from contextlib import suppress
from pathlib import Path

from joinctl.cluster.api import Api
from joinctl.engine import files
from joinctl.engine.waiting import NotYet
from joinctl.errors import JoinctlError
from joinctl.etcd.client import Etcd, credentials, endpoints_of
from joinctl.node.member import LocalMember


def connect(local: LocalMember | None, certificates_dir: Path, kubeconfig: Path) -> Etcd:
    """Asks the API server for endpoints only if those known here fail, as it may be down for want of etcd."""
    access = credentials((local and local.certificates_dir) or certificates_dir, files.read)
    etcd = Etcd(access, [*local.client_urls, *local.others()] if local else [])
    try:
        etcd.members(agreed=False)
    except (NotYet, JoinctlError):
        with suppress(NotYet, JoinctlError):
            return Etcd(access, [*endpoints_of(Api.from_file(kubeconfig, timeout=0)), *etcd.endpoints])
    return etcd
