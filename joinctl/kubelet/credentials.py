"""The kubelet's client certificate, and the kubeconfig that names it."""

from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path

from joinctl import documents
from joinctl.config import kubeconfig
from joinctl.config.kubeconfig import Access
from joinctl.config.layout import Layout
from joinctl.engine.wants import File, Link, Want
from joinctl.kubelet import flags
from joinctl.kubelet.flags import Flag


def current_certificate(command: Sequence[Flag], layout: Layout) -> Path:
    return Path(flags.last(command, "cert-dir") or layout.kubelet / "pki", "kubelet-client-current.pem")


def credentials(current: Path, layout: Layout, access: Access) -> list[Want]:
    """The files that a kubelet's own bootstrap leaves, so that it rotates the certificate from there."""
    dated = current.with_name(f"kubelet-client-{datetime.now(timezone.utc):%Y-%m-%d-%H-%M-%S}.pem")
    context = {"cluster": "default-cluster", "namespace": "default", "user": "default-auth"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "default-cluster", "cluster": kubeconfig.cluster_entry(access)}],
        "contexts": [{"name": "default-context", "context": context}],
        "current-context": "default-context",
        "users": [{"name": "default-auth", "user": {"client-certificate": str(current), "client-key": str(current)}}],
    }
    return [
        File(path=dated, content=access.certificate + access.key, opaque=True),
        Link(path=current, target=dated),
        File(path=layout.kubeconfig("kubelet"), content=documents.dump(config).encode(), opaque=True),
    ]
