"""All that a decision may ask of a machine and its cluster. `inputs/observer.py` finds the answers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from joinctl.change import key_reports
from joinctl.change.api_server import ApiServer
from joinctl.config.model import APIEndpoint, NodeRegistration
from joinctl.engine.compare import Entry
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, Problem
from joinctl.kubelet.flags import Flag
from joinctl.node.etcd_members import Member, Status
from joinctl.node.facts import HostFacts
from joinctl.node.merging import Difference
from joinctl.objects.versions import Running
from joinctl.versions import Version

if TYPE_CHECKING:
    from cryptography import x509


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A file that is no longer what its component started with."""

    path: Path
    flag: str
    earlier: bytes | None = field(repr=False)  # The last content that worked, if there is a copy.


@dataclass(frozen=True)
class Duplicate:
    """A second manifest of a component."""

    component: str
    file: Path
    is_copy: bool


@dataclass(frozen=True, kw_only=True)
class Peer:
    name: str
    server: ApiServer  # By its mirror pod, so without its files.
    keys: key_reports.Report | None  # None if it may encrypt, and has not said with what.


class Questions(Protocol):
    """What cannot be read raises, and so is never taken for empty."""

    # The machine.

    def privileges(self) -> list[Problem]: ...

    def look(self, path: Path) -> Entry: ...

    def written_at(self, path: Path) -> float: ...

    def resolved(self, path: Path) -> Path: ...

    def manifests(self) -> list[Path]: ...

    def host(self, registration: NodeRegistration, endpoint: APIEndpoint, control_plane: bool) -> HostFacts: ...

    def kubelet_version(self) -> Version | None: ...

    def kubelet_flags(self) -> list[Flag]: ...

    # What runs on it.

    def serves(self, component: str) -> bool: ...

    def edits(self, component: str) -> list[Edit]: ...

    def unloaded(self, component: str) -> list[Difference]:
        """How the running container differs from its manifest."""

    def duplicates(self, extra_pods: tuple[str, ...] = ()) -> list[Duplicate]: ...

    def stopped_kubelet(self) -> list[Problem]: ...

    def loopback_certificate(self) -> "x509.Certificate | None": ...

    # The cluster.

    def unreachable(self) -> JoinctlError | None:
        """Why no API server can be used. There are then no objects and no peers."""

    def find(self, kind: str, name: str, namespace: str) -> Json | None: ...

    def peers(self) -> list[Peer]:
        """The other control planes."""

    def nodes(self) -> list[Json]: ...

    def unserved(self) -> list[str]:
        """The nodes whose kubelet presents no certificate from the cluster's CA."""

    def presented(self, url: str) -> bytes:
        """The certificate that is shown there, or nothing."""

    def tried(self, server: str, by_name: bool) -> Problem | None:
        """Why this node could not work through that address. Unless `by_name`, the certificate may lack its name."""

    def running_versions(self, of_workers: bool) -> Running: ...

    def clock_offsets(self, servers: tuple[str, ...]) -> dict[str, float | None]:
        """How far this machine's clock is ahead of each server's."""

    # etcd.

    def etcd_statuses(self) -> list[Status | None]:
        """Of each voter; None for one that does not answer."""

    def etcd_at(self, urls: tuple[str, ...]) -> tuple[list[Status], list[Member]]:
        """Whoever answers there, and the members that a quorum of them agrees on."""

    def unreadable(self, resources: tuple[str, ...], configuration: bytes) -> list[tuple[str, str, int]] | None:
        """Each resource and key that this encryption configuration lacks, with a count. None if etcd is silent."""

    def writers(self, resource: str) -> dict[str, int] | None:
        """The keys that have written it, and how much each."""
