"""What is on a machine, whichever tool put it there. init, join, reset and doctor all ask this."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from joinctl.config.control_plane import COMPONENTS, split_endpoint
from joinctl.config.kubeconfig import Access
from joinctl.config.model import DEFAULT_CERTIFICATES_DIR, APIEndpoint
from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.manifests import reading
from joinctl.manifests.pods import ENDPOINT_ANNOTATION
from joinctl.node import extra_pods
from joinctl.node.facts import MachineIdentity
from joinctl.node.member import LocalMember
from joinctl.node.remembered import Remembered
from joinctl.versions import Version


@dataclass(frozen=True, kw_only=True)
class Installed:
    identity: MachineIdentity = field(default_factory=MachineIdentity)
    name: str = ""  # In the kubelet's certificate, even an expired one.
    kubelet_user: str = ""  # Whom the certificate in kubelet.conf is for, be it no node.
    issued_name: str = ""  # In the certificate that the kubelet last got by itself.
    named_by_host: bool = True  # Whether the kubelet takes its name from the host's.
    kubeconfigs: Mapping[str, Access] = field(default_factory=dict)  # Those that are whole, by name.
    expired: frozenset[str] = frozenset()
    pins: frozenset[str] = frozenset()  # Of the cluster's CA.
    retired_pins: frozenset[str] = frozenset()  # Of those in the rotations that this node has had a part in.
    pods: Mapping[str, Json] = field(default_factory=dict)  # A manifest that cannot be read counts as an empty pod.
    etcd: LocalMember | None = None
    certificates_dir: Path = Path(DEFAULT_CERTIFICATES_DIR)
    has_signing_keys: bool = False
    has_kubelet_files: bool = False
    is_bootstrapping: bool = False  # kubeadm removes bootstrap-kubelet.conf once the kubelet has its certificate.
    kubelet_has_run: bool = False
    kubelet_rotates: bool = False  # Near its end, init points kubelet.conf at the certificate that rotates.
    unfinished: str = ""  # init or join, if joinctl began one here.
    resetting: bool = False
    changing: bool = False  # An apply or a rollback has begun, and not ended.
    moving: tuple[str, ...] = ()  # If that apply is a move: the addresses that it leaves, and last the new one.
    remembered: Remembered | None = None  # Never one from another cluster.
    unreadable: tuple[Problem, ...] = ()

    def credentials(self, name: str) -> Access | None:
        return None if name in self.expired else self.kubeconfigs.get(name)

    def damage(self, code: str) -> list[Problem]:
        return [problem for problem in self.unreadable if problem.code == code]

    @property
    def is_control_plane(self) -> bool:
        """Also one that was begun and not finished. An etcd alone may be an external one, on a worker."""
        begun = self.unfinished == "init" or (self.unfinished == "join" and self.has_signing_keys)
        return begun or not self.pods.keys().isdisjoint(COMPONENTS)

    @property
    def extra_pods(self) -> tuple[str, ...]:
        """The names of those that its patch folder carried."""
        return extra_pods.names_of(self.remembered.spec) if self.remembered else ()

    @property
    def is_node(self) -> bool:
        return self.is_control_plane or self.has_kubelet_files or "kubelet" in self.kubeconfigs

    @property
    def has_run(self) -> bool:
        return self.kubelet_has_run or bool(self.etcd and self.etcd.has_data)

    @property
    def is_half_reset(self) -> bool:
        """kubeadm's reset leaves no mark, but empties etcd's folder while the manifest is still there.

        That folder is also empty where either tool was killed before etcd's first start.
        """
        if self.resetting or not self.etcd or self.etcd.has_data or "etcd" not in self.pods:
            return self.resetting
        got_further = not self.is_bootstrapping if self.etcd.joined else self.kubelet_rotates or bool(self.remembered)
        return self.kubelet_has_run and got_further and not self.unfinished

    @property
    def version(self) -> Version | None:
        """The API server's, with any vendor's suffix."""
        tag = str(reading.container(self.pods.get("kube-apiserver", {}), "kube-apiserver").get("image"))
        with suppress(ValueError):
            return Version.parse(tag.partition("@")[0].rpartition(":")[2])
        return None

    @property
    def endpoint(self) -> APIEndpoint:
        annotations = self.pods.get("kube-apiserver", {}).get("metadata", {}).get("annotations") or {}
        try:
            host, port = split_endpoint(annotations.get(ENDPOINT_ANNOTATION, ""))
        except ValueError:
            return APIEndpoint()
        return APIEndpoint(advertise_address=host, bind_port=port or APIEndpoint.bind_port)

    @property
    def lost_address(self) -> str:
        """The address that etcd listens at, if this machine does not have it: it has moved, or is a clone."""
        address = self.etcd.listens_at if self.etcd else ""
        return "" if address in self.identity.addresses else address

    @property
    def can_move(self) -> bool:
        """Whether the address that it has lost is the one that `apply` can change."""
        return "etcd" in self.pods and self.lost_address == self.endpoint.advertise_address and not self.unfinished

    @property
    def is_renamed(self) -> bool:
        """Whether the kubelet calls itself something else than its certificate does."""
        return bool(self.name) and self.named_by_host and self.name != self.identity.hostname

    @property
    def looks_cloned(self) -> bool:
        """Whether the disk was set up on a machine with another ID or another host name."""
        other_id = self.remembered is not None and self.remembered.machine_id != self.identity.id
        return other_id or self.is_renamed
