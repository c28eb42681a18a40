"""A cluster's machines, as `joinctl node remove` finds them: which addresses and which etcd members are whose."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlsplit

from joinctl.change.stages import Progress
from joinctl.engine.wants import Json
from joinctl.kubelet.node import is_reporting, labels_of
from joinctl.manifests.etcd import CLIENT_URLS_ANNOTATION
from joinctl.manifests.pods import ENDPOINT_ANNOTATION
from joinctl.node.etcd_members import Member
from joinctl.objects.versions import ROLE


@dataclass(frozen=True, kw_only=True)
class Roster:
    own: str  # The control plane on which the command runs.
    serves: bool  # Whether its API server does.
    nodes: Mapping[str, Json]  # By name.
    mirrors: tuple[Json, ...] = ()  # The control planes' static pods.
    pods: tuple[Json, ...] = ()  # Those of the machine that is to go.
    members: tuple[Member, ...] = ()  # There are none with an external etcd.
    silent: tuple[Member, ...] = ()
    has_external_etcd: bool = False
    # By the setting that names it: the host at which nodes reach the API, and its IP addresses.
    endpoints: Mapping[str, tuple[str, frozenset[str]]] = field(default_factory=dict)
    moving: Progress | None = None  # A new endpoint that some nodes have yet to follow.
    earlier: frozenset[str] = frozenset()  # The hosts and addresses that those may still call.

    @cached_property
    def control_planes(self) -> list[str]:
        hosting = {pod["spec"].get("nodeName") for pod in self.mirrors}
        return sorted(name for name, node in self.nodes.items() if name in hosting or ROLE in labels_of(node))

    def is_alive(self, name: str) -> bool:
        """A machine that has died counts as alive for most of a minute."""
        return name in self.nodes and is_reporting(self.nodes[name])

    def addresses(self, name: str) -> set[str]:
        """Those that its Node reports, and those that its API server and its etcd advertise."""
        found = {each["address"] for each in self.nodes.get(name, {}).get("status", {}).get("addresses") or []}
        for pod in (pod for pod in self.mirrors if pod["spec"].get("nodeName") == name):
            notes = pod["metadata"].get("annotations") or {}
            urls = (f"//{notes.get(ENDPOINT_ANNOTATION, '')}", *notes.get(CLIENT_URLS_ANNOTATION, "").split(","))
            found |= {host for url in urls if (host := urlsplit(url).hostname)}
        return found

    def machine_of(self, member: Member) -> str:
        """The Node at the member's address, or else the member's name. One that has not started may be any Node's."""
        candidates = self.control_planes if member.name else self.nodes
        at = [name for name in candidates if self.addresses(name) & hosts_of(member)]
        if member.name in at or not at:
            return member.name or member.hex_id
        return min(at, key=lambda name: self.is_alive(name) == (member in self.silent))

    def members_of(self, name: str) -> list[Member]:
        """The silent first. A machine that has joined twice has left a member behind."""
        return sorted(
            (each for each in self.members if self.machine_of(each) == name), key=lambda each: each not in self.silent
        )

    def only_at(self, name: str) -> set[str]:
        """The names and addresses that go with the machine. One that a live machine has taken over stays."""
        own = {name, *self.addresses(name)}.union(*map(hosts_of, self.members_of(name)))
        return own.difference(
            *(self.addresses(other) for other in self.nodes if other != name and self.is_alive(other))
        )


def hosts_of(member: Member) -> set[str]:
    return {host for url in member.peer_urls if (host := urlsplit(url).hostname)}
