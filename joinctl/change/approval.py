"""Which requests for a kubelet's serving certificate may be approved.

The signer checks no name, a node can write any address into its own status, and one CA signs for kubelets and API
servers alike. So it is here that a node is kept from posing as the API server, a Service or another node.
"""

import base64
import ipaddress
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm

from joinctl.config.model import ClusterConfiguration
from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.objects.rbac import NODES
from joinctl.pki import keys

SIGNER = "kubernetes.io/kubelet-serving"
_USER = "system:node:"
_USAGES = {"digital signature", "key encipherment", "server auth"}
_SERVICE = ("kubernetes", "kubernetes.default", "localhost")


@dataclass(frozen=True, kw_only=True)
class Approval:
    cluster: ClusterConfiguration
    nodes: Mapping[str, Json]  # By name.
    control_planes: Collection[str]
    api_names: Collection[str]  # All by which an API server is called.

    def objection(self, request: Json) -> str:
        """Why not, or nothing."""
        spec = request["spec"]
        user = spec.get("username", "")
        if not user.startswith(_USER) or NODES not in spec.get("groups", ()):
            return f"it comes from {user!r}, which is no node"
        if (node := user.removeprefix(_USER)) not in self.nodes:
            return f"there is no Node {node!r}"
        if "server auth" not in spec.get("usages", ()) or not _USAGES.issuperset(spec["usages"]):
            return "it is for more than serving"
        try:
            parsed = x509.load_pem_x509_csr(base64.b64decode(spec["request"]))
            names = list(parsed.extensions.get_extension_for_class(x509.SubjectAlternativeName).value)
            if not parsed.is_signature_valid or {*parsed.subject} != {*keys.subject(user, NODES)}:
                return f"it is not {node}'s own request"
        except (ValueError, x509.ExtensionNotFound, x509.DuplicateExtension, x509.UnsupportedGeneralNameType):
            return "it is malformed, or asks for no name"
        except UnsupportedAlgorithm:
            return "its key is of an unknown kind"
        if not all(isinstance(each, x509.DNSName | x509.IPAddress) for each in names):
            return "it asks for something that is no host name and no address"
        found = (
            (name, why) for name in (_plain(str(each.value)) for each in names) for why in self._against(node, name)
        )
        return next((f"it asks for {name!r}, which {why}" for name, why in found), "")

    def _against(self, node: str, name: str) -> Iterator[str]:
        """A control plane holds the CA's key, so no claim of a worker's, and no name of an API server's, stops it."""
        is_trusted = node in self.control_planes
        if self._is_reserved(name):
            yield "belongs to the Services, or to no one machine"
        wildcard = f"*.{name.partition('.')[2]}"
        if not is_trusted and not self._api_names.isdisjoint((name, wildcard)):
            yield "is a name of the API server"
        if node not in (owners := self._owners.get(name, set())):
            yield f"is none of the addresses of the Node {node}"
        for other in sorted(owners - {node}):
            if other in self.control_planes or not (is_trusted or name == node):
                yield f"the Node {other} has too"

    def _is_reserved(self, name: str) -> bool:
        networking = self.cluster.networking
        with suppress(ValueError):
            address = ipaddress.ip_address(name)
            ranges = (ipaddress.ip_network(each.strip(), strict=False) for each in networking.service_subnet.split(","))
            return address.is_loopback or address.is_unspecified or any(address in each for each in ranges)
        return name in _SERVICE or "*" in name or name.endswith((".svc", f".svc.{networking.dns_domain.lower()}"))

    @cached_property
    def _api_names(self) -> set[str]:
        return set(map(_plain, self.api_names))

    @cached_property
    def _owners(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for name, node in self.nodes.items():
            for address in (name, *(each["address"] for each in node["status"].get("addresses") or [])):
                found.setdefault(_plain(address), set()).add(name)
        return found


def is_pending(request: Json) -> bool:
    return request["spec"].get("signerName") == SIGNER and not request.get("status", {}).get("conditions")


def refusal(request: Json, objection: str) -> Problem:
    name = request["metadata"]["name"]
    cause = f"the request {name} for a kubelet's serving certificate stays pending: {objection}"
    fix = (
        "correct that node's addresses, or delete the Node of a machine that is gone; "
        f"if you have checked the names, run `kubectl certificate approve {name}`"
    )
    return Problem(code="ServingRequestPending", cause=cause, fix=fix, warning=True)


def _plain(name: str) -> str:
    """One spelling for each that a client takes for the same."""
    with suppress(ValueError):
        address = ipaddress.ip_address(name)
        return str(getattr(address, "ipv4_mapped", None) or address)
    return name.lower().rstrip(".")
