"""The state of one reset."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from joinctl import kubeconfig
from joinctl.cluster import etcd_local
from joinctl.cluster.api import Api, path
from joinctl.cluster.etcd_local import LocalMember
from joinctl.cluster.etcd_store import stored_members
from joinctl.config.load import stored_cluster
from joinctl.config.model import DEFAULT_CERTIFICATES_DIR, LocalEtcd, ResetConfiguration
from joinctl.errors import JoinctlError
from joinctl.host import cri, files, systemd
from joinctl.host.ledger import Ledger
from joinctl.layout import Layout
from joinctl.phases.run import Run, once


class ResetRun(Run):
    ledger: Ledger | None = None  # Of a control plane without an agent, if this reset is about one.

    def __init__(
        self,
        config: ResetConfiguration,
        *,
        kubeconfig: Path | None = None,
        delete_node: bool = False,
        chosen: frozenset[str] = frozenset(),
        whole: bool = True,
        layout: Layout | None = None,
    ) -> None:
        super().__init__(
            timeouts=config.timeouts,
            layout=layout,
            dry_run=config.dry_run,
            ignored=config.ignore_preflight_errors,
            whole=whole,
        )
        self.config = config
        self.chosen = chosen
        self.delete_node = delete_node
        self.kubeconfig = kubeconfig or self.layout.kubeconfig("admin")
        self.certificates_dir = Path(config.certificates_dir or DEFAULT_CERTIFICATES_DIR).absolute()
        # The kubelet ignores a name with a dot, and a reset that was cut short still finds the data by it.
        self.retired_manifest = self.layout.manifests / ".etcd.yaml.retired"

    @once
    def has_node(self) -> bool:
        return not self.ledger or (not self.ledger.home.data_dir and self.layout.kubeconfig("kubelet").exists())

    @once
    def runtime(self) -> cri.Runtime:
        return cri.Runtime(self.config.cri_socket or cri.detect_socket())

    @once
    def member(self) -> LocalMember | None:
        """This machine's etcd member, if anything here shows that it has one."""
        found = etcd_local.from_manifest(self.layout.manifest("etcd")) or etcd_local.from_manifest(
            self.retired_manifest
        )
        if not found and self.recorded("etcd") and self.recorded("etcdPeerURL"):
            return LocalMember(peer_url=self.recorded("etcdPeerURL"), data_dir=Path(self.recorded("etcdDataDir")))
        return found or self._member_without_manifest()

    @once
    def node_name(self) -> str:
        """The name under which the kubelet is known, or "" if it has no credentials."""
        with suppress(JoinctlError):
            file = self.layout.kubeconfig("kubelet")
            subject = _common_name(kubeconfig.parse(files.read(file) or b"", str(file), files.read).certificate)
            return subject.removeprefix("system:node:") if subject.startswith("system:node:") else ""
        return ""

    def recorded(self, key: str) -> str:
        """A damaged record is one of the things that reset is for."""
        with suppress(JoinctlError):
            return str(self.record.get(key) or "")
        return ""

    def stop_kubelet(self) -> None:
        if systemd.show("kubelet", "ActiveState")["ActiveState"] not in ("", "inactive", "failed"):
            self.changes.act("stop the kubelet", lambda: systemd.stop("kubelet"))

    def _member_without_manifest(self) -> LocalMember | None:
        """Someone may have moved the manifest away. The data is ours if it lists an address of our peer certificate."""
        hosts = _hosts_in(files.read(self.certificates_dir / "etcd/peer.crt") or b"")
        if not hosts:
            return None
        data_dir = Path(LocalEtcd().data_dir)
        with suppress(JoinctlError, LookupError):
            stored = Api.from_file(self.kubeconfig, timeout=0).get(path("ConfigMap", "kubeadm-config", "kube-system"))
            cluster = stored_cluster((stored or {})["data"]["ClusterConfiguration"])
            data_dir = Path((cluster.etcd.stacked or LocalEtcd()).data_dir)
        peers = [member.peer_urls[0] for member in stored_members(data_dir) or []]
        own = [url for url in peers if urlsplit(url).hostname in hosts]
        return LocalMember(peer_url=own[0], data_dir=data_dir) if len(own) == 1 else None


def _common_name(pem: bytes) -> str:
    from joinctl.pki import keys

    with suppress(ValueError, IndexError):
        return keys.common_name(keys.load_certificates(pem)[0])
    return ""


def _hosts_in(pem: bytes) -> set[str]:
    """Without loopback, where an etcd that has nothing to do with Kubernetes would be."""
    from cryptography import x509

    with suppress(ValueError, x509.ExtensionNotFound):
        names = x509.load_pem_x509_certificate(pem).extensions.get_extension_for_class(x509.SubjectAlternativeName)
        return {str(name.value) for name in names.value} - {"localhost", "127.0.0.1", "::1"}
    return set()
