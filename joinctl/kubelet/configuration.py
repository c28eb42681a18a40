"""This node's KubeletConfiguration, in layers: the cluster's, the host's facts, the user's own, then patches."""

import copy
from dataclasses import dataclass

from deepmerge.merger import Merger

from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.kubelet import per_node
from joinctl.kubelet.identity import Claim, taints_in
from joinctl.kubelet.request import KubeletRequest, Locate
from joinctl.patching import Patched

TYPE = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
_RESOLVED = "/run/systemd/resolve/resolv.conf"
# As in Kubernetes: maps merge, while lists and all else replace.
_MERGER = Merger([(dict, ["merge"])], ["override"], ["override"])


@dataclass(frozen=True, kw_only=True)
class Layered:
    unpatched: Json
    patched: Patched
    claims: tuple[Claim, ...]
    problems: tuple[Problem, ...]


def layer(request: KubeletRequest) -> Layered:
    shared, leaks = per_node.inheritable(request.shared), _leaks(request)
    if shared.get("resolvConf") == _RESOLVED and not request.host.resolv_conf:
        # kubeadm uploads it from a first node with systemd-resolved. Without that file, no pod would start here.
        del shared["resolvConf"]
    facts = {"resolvConf": request.host.resolv_conf} if request.host.resolv_conf else {}
    unpatched = merged(facts, shared, request.own)
    patched = request.patches.apply("kubeletconfiguration", unpatched, request.host.version)
    claims = (
        *claims_in(shared, lambda *_: per_node.CONFIG_MAP),
        *claims_in(request.own, request.locate_own),
        *(claim for claim in claims_in(patched.value, lambda *path: patched.origin(path)) if claim.source),
    )
    return Layered(unpatched=unpatched, patched=patched, claims=claims, problems=(*leaks, *patched.problems))


def merged(*layers: Json) -> Json:
    result: Json = {}
    for value in layers:
        result = _MERGER.merge(result, copy.deepcopy(value))
    return result


def claims_in(config: Json, locate: Locate) -> list[Claim]:
    taints = enumerate(taints_in(config.get("registerWithTaints")))
    claims = [Claim(source=locate("registerWithTaints", index), taints=(taint,)) for index, taint in taints]
    return [*claims, Claim(source=locate("providerID"), provider_id=str(config.get("providerID") or ""))]


def _leaks(request: KubeletRequest) -> list[Problem]:
    """A control plane gets its role's taint anyway, so nothing is said of that."""
    return [
        Problem(
            code="SharedNodeValue",
            cause=f"it holds {value.what}, which belongs to one node; this node does not take it",
            fix="remove it: kubectl -n kube-system edit configmap kubelet-config",
            source=per_node.CONFIG_MAP,
            warning=True,
        )
        for value in per_node.found_in(request.shared)
        if not (value.maybe_meant or (request.control_plane and value.field == per_node.TAINTS))
    ]
