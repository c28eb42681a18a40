"""kubeadm's v1beta4 documents as frozen values.

A field's key in YAML is its name in camel case, unless `key` says otherwise. An empty string stands for a default
that depends on the machine, such as the node's name; a run fills those in before any phase reads them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NewType

from joinctl.releases import Release, release
from joinctl.versions import Version

Seconds = NewType("Seconds", float)
DEFAULT_CERTIFICATES_DIR = "/etc/kubernetes/pki"
DEFAULT_TOKEN_GROUP = "system:bootstrappers:kubeadm:default-node-token"
YEAR = Seconds(365 * 24 * 3600)


@dataclass(frozen=True)
class Arg:
    name: str = ""
    value: str = ""


@dataclass(frozen=True, kw_only=True)
class Taint:
    key: str = ""
    value: str = ""
    effect: str = ""
    time_added: str | None = None

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


@dataclass(frozen=True, kw_only=True)
class NodeRegistration:
    name: str = ""
    cri_socket: str = ""
    taints: tuple[Taint, ...] | None = None  # None means the role's default, and () means none.
    kubelet_extra_args: tuple[Arg, ...] = ()
    ignore_preflight_errors: tuple[str, ...] = ()
    image_pull_policy: str = "IfNotPresent"
    image_pull_serial: bool | None = None


@dataclass(frozen=True, kw_only=True)
class APIEndpoint:
    advertise_address: str = ""
    bind_port: int = 6443


@dataclass(frozen=True, kw_only=True)
class Patches:
    directory: str = ""


@dataclass(frozen=True, kw_only=True)
class Timeouts:
    control_plane_component_health_check: Seconds = Seconds(240)
    kubelet_health_check: Seconds = Seconds(240)
    kubernetes_api_call: Seconds = field(default=Seconds(60), metadata={"key": "kubernetesAPICall"})
    etcd_api_call: Seconds = field(default=Seconds(120), metadata={"key": "etcdAPICall"})
    tls_bootstrap: Seconds = Seconds(300)
    discovery: Seconds | None = None  # Five minutes; setting it also makes an unknown token worth the wait.
    upgrade_manifests: Seconds = Seconds(300)


@dataclass(frozen=True, kw_only=True)
class BootstrapToken:
    token: str = field(default="", repr=False)
    description: str = ""
    ttl: Seconds | None = None  # 24 hours, unless `expires` is given; 0 never expires.
    expires: str | None = None
    usages: tuple[str, ...] = ("signing", "authentication")
    groups: tuple[str, ...] = (DEFAULT_TOKEN_GROUP,)


@dataclass(frozen=True, kw_only=True)
class InitConfiguration:
    bootstrap_tokens: tuple[BootstrapToken, ...] = ()
    dry_run: bool = False
    node_registration: NodeRegistration = NodeRegistration()
    local_api_endpoint: APIEndpoint = field(default=APIEndpoint(), metadata={"key": "localAPIEndpoint"})
    certificate_key: str = field(default="", repr=False)
    skip_phases: tuple[str, ...] = ()
    patches: Patches = Patches()
    timeouts: Timeouts = Timeouts()


@dataclass(frozen=True, kw_only=True)
class HostPathMount:
    name: str = ""
    host_path: str = ""
    mount_path: str = ""
    read_only: bool = False
    path_type: str = ""


@dataclass(frozen=True, kw_only=True)
class ControlPlaneComponent:
    extra_args: tuple[Arg, ...] = ()
    extra_volumes: tuple[HostPathMount, ...] = ()
    extra_envs: tuple[Mapping[str, Any], ...] = ()


@dataclass(frozen=True, kw_only=True)
class APIServer(ControlPlaneComponent):
    cert_sans: tuple[str, ...] = field(default=(), metadata={"key": "certSANs"})


@dataclass(frozen=True, kw_only=True)
class LocalEtcd:
    image_repository: str = ""
    image_tag: str = ""
    data_dir: str = "/var/lib/etcd"
    extra_args: tuple[Arg, ...] = ()
    extra_envs: tuple[Mapping[str, Any], ...] = ()
    server_cert_sans: tuple[str, ...] = field(default=(), metadata={"key": "serverCertSANs"})
    peer_cert_sans: tuple[str, ...] = field(default=(), metadata={"key": "peerCertSANs"})


@dataclass(frozen=True, kw_only=True)
class ExternalEtcd:
    endpoints: tuple[str, ...] = ()
    http_endpoints: tuple[str, ...] = ()  # For /version, where that is not served beside gRPC.
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""


@dataclass(frozen=True, kw_only=True)
class EtcdSettings:
    local: LocalEtcd | None = None
    external: ExternalEtcd | None = None

    @property
    def stacked(self) -> LocalEtcd | None:
        """The local member's settings, or None when etcd is external."""
        return None if self.external else self.local or LocalEtcd()


@dataclass(frozen=True, kw_only=True)
class Networking:
    service_subnet: str = "10.96.0.0/12"
    pod_subnet: str = ""
    dns_domain: str = "cluster.local"


@dataclass(frozen=True, kw_only=True)
class DNS:
    image_repository: str = ""
    image_tag: str = ""
    disabled: bool = False


@dataclass(frozen=True, kw_only=True)
class Proxy:
    disabled: bool = False


@dataclass(frozen=True, kw_only=True)
class ClusterConfiguration:
    etcd: EtcdSettings = EtcdSettings()
    networking: Networking = Networking()
    kubernetes_version: str = ""
    control_plane_endpoint: str = ""
    api_server: APIServer = APIServer()
    controller_manager: ControlPlaneComponent = ControlPlaneComponent()
    scheduler: ControlPlaneComponent = ControlPlaneComponent()
    dns: DNS = DNS()
    proxy: Proxy = Proxy()
    certificates_dir: str = DEFAULT_CERTIFICATES_DIR
    image_repository: str = "registry.k8s.io"
    feature_gates: Mapping[str, bool] = field(default_factory=dict)
    cluster_name: str = "kubernetes"
    encryption_algorithm: str = "RSA-2048"
    certificate_validity_period: Seconds = YEAR
    ca_certificate_validity_period: Seconds = Seconds(10 * YEAR)

    @property
    def version(self) -> Version:
        return Version.parse(self.kubernetes_version)

    @property
    def release(self) -> Release:
        return release(self.version)

    def gate(self, name: str) -> bool:
        """Whether one of kubeadm's own feature gates is on in this cluster."""
        return name in self.release.gates_always_on or self.feature_gates.get(name, name in self.release.gates_on)


@dataclass(frozen=True, kw_only=True)
class TokenDiscovery:
    token: str = field(default="", repr=False)
    api_server_endpoint: str = ""
    ca_cert_hashes: tuple[str, ...] = ()
    unsafe_skip_ca_verification: bool = field(default=False, metadata={"key": "unsafeSkipCAVerification"})


@dataclass(frozen=True, kw_only=True)
class FileDiscovery:
    kube_config_path: str = ""


@dataclass(frozen=True, kw_only=True)
class Discovery:
    bootstrap_token: TokenDiscovery | None = None
    file: FileDiscovery | None = None
    tls_bootstrap_token: str = field(default="", repr=False)


@dataclass(frozen=True, kw_only=True)
class JoinControlPlane:
    local_api_endpoint: APIEndpoint = field(default=APIEndpoint(), metadata={"key": "localAPIEndpoint"})
    certificate_key: str = field(default="", repr=False)


@dataclass(frozen=True, kw_only=True)
class JoinConfiguration:
    dry_run: bool = False
    node_registration: NodeRegistration = NodeRegistration()
    ca_cert_path: str = f"{DEFAULT_CERTIFICATES_DIR}/ca.crt"
    discovery: Discovery = Discovery()
    control_plane: JoinControlPlane | None = None
    skip_phases: tuple[str, ...] = ()
    patches: Patches = Patches()
    timeouts: Timeouts = Timeouts()


@dataclass(frozen=True, kw_only=True)
class ResetConfiguration:
    cleanup_tmp_dir: bool = False
    certificates_dir: str = ""
    cri_socket: str = ""
    dry_run: bool = False
    force: bool = False
    ignore_preflight_errors: tuple[str, ...] = ()
    skip_phases: tuple[str, ...] = ()
    unmount_flags: tuple[str, ...] = ()
    timeouts: Timeouts = Timeouts()


@dataclass(frozen=True, kw_only=True)
class UpgradeChecks:
    """What `apply`, `node` and `plan` all have."""

    dry_run: bool = False
    etcd_upgrade: bool | None = None  # Each switch that may be None is on unless it is false.
    ignore_preflight_errors: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class UpgradeNode(UpgradeChecks):
    certificate_renewal: bool | None = None
    skip_phases: tuple[str, ...] = ()
    patches: Patches = Patches()
    image_pull_policy: str = "IfNotPresent"
    image_pull_serial: bool | None = None


@dataclass(frozen=True, kw_only=True)
class UpgradePlan(UpgradeChecks):
    kubernetes_version: str = ""
    allow_experimental_upgrades: bool = False
    allow_rc_upgrades: bool = field(default=False, metadata={"key": "allowRCUpgrades"})
    print_config: bool = False


@dataclass(frozen=True, kw_only=True)
class UpgradeApply(UpgradeNode, UpgradePlan):
    force_upgrade: bool = False


@dataclass(frozen=True, kw_only=True)
class UpgradeDiff:
    kubernetes_version: str = ""
    context_lines: int | None = None


@dataclass(frozen=True, kw_only=True)
class UpgradeConfiguration:
    apply: UpgradeApply = UpgradeApply()
    diff: UpgradeDiff = UpgradeDiff()
    node: UpgradeNode = UpgradeNode()
    plan: UpgradePlan = UpgradePlan()
    timeouts: Timeouts = Timeouts()
