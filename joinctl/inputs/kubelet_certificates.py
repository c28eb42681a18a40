"""The kubelets' serving certificates: the requests that wait, and the nodes that serve none from the cluster's CA."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from joinctl.change import approval
from joinctl.change.approval import Approval
from joinctl.cluster.api import Api, path
from joinctl.config.control_plane import API_SERVER, https_url, split_endpoint
from joinctl.engine.wants import Json
from joinctl.errors import PreflightError
from joinctl.machine import Machine
from joinctl.manifests import reading
from joinctl.node import conflicts
from joinctl.node.installed import Installed
from joinctl.node.settings import ClusterSettings
from joinctl.objects import slim, versions
from joinctl.objects.core import SYSTEM
from joinctl.pki import checks, keys

_ADDRESS_TYPES = "Hostname,InternalDNS,InternalIP,ExternalDNS,ExternalIP"  # The API server's default.
_PORT, _AT_ONCE = 10250, 32


def pending(machine: Machine, installed: Installed, api: Api) -> list[tuple[Json, str]]:
    """Each request with what speaks against it, if anything. With none, this is one call."""
    listed = api.items(path("CertificateSigningRequest"), fieldSelector=f"spec.signerName={approval.SIGNER}")
    if not (requests := list(filter(approval.is_pending, listed))):
        return []
    if not (settings := ClusterSettings.stored(lambda name: api.get(path("ConfigMap", name, SYSTEM)))):
        raise PreflightError(conflicts.not_stored("kubeadm-config"))
    cluster, nodes = settings.configuration, api.items(path("Node"), slim.node)
    mirrors = api.items(path("Pod", namespace=SYSTEM), labelSelector=f"component={API_SERVER},{versions.MIRRORS}")
    own = keys.certificates_in(machine.disk.read(installed.certificates_dir / "apiserver.crt"))[:1]
    rule = Approval(
        cluster=cluster,
        nodes={node["metadata"]["name"]: node for node in nodes},
        # By the label alone, which no kubelet may set. Any may make a mirror pod.
        control_planes=versions.running(nodes, ())[API_SERVER].keys(),
        api_names={
            *(name for each in own for name in checks.names_in(each)),
            *cluster.api_server.cert_sans,
            split_endpoint(cluster.control_plane_endpoint)[0],
            *(reading.flag(pod, API_SERVER, "advertise-address") for pod in mirrors),
        },
    )
    return [(each, rule.objection(each)) for each in requests]


def unserved(machine: Machine, installed: Installed, nodes: Sequence[Json]) -> list[str]:
    """The nodes that this machine's API server could not verify, at the address at which it calls each."""
    trusted = keys.certificates_in(machine.disk.read(installed.certificates_dir / "ca.crt"))
    kinds = reading.flag(installed.pods.get(API_SERVER, {}), API_SERVER, "kubelet-preferred-address-types")

    def is_served(node: Json) -> bool:
        status = node["status"]
        listed = (
            each
            for kind in (kinds or _ADDRESS_TYPES).split(",")
            for each in status["addresses"]
            if each["type"] == kind
        )
        host = next((each["address"] for each in listed), "")
        port = status["daemonEndpoints"].get("kubeletEndpoint", {}).get("Port") or _PORT
        shown = keys.certificates_in(machine.presented(https_url(host, port)) if host else b"")
        return bool(shown) and checks.descends(shown, trusted) and not checks.missing_names(shown[0], [host])

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        found = zip(nodes, pool.map(is_served, nodes), strict=True)
        return [node["metadata"]["name"] for node, served in found if not served]
