"""This node's KubeletConfiguration, in layers: the cluster's, the host's facts, the user's own, then patches."""

import copy
from dataclasses import dataclass

from deepmerge.merger import Merger

from joinctl.errors import Problem, Source
from joinctl.kubelet.identity import ROLE_LABEL, Claim, taint_json, taints_in
from joinctl.kubelet.request import KubeletRequest, Locate
from joinctl.patching import Patched
from joinctl.wants import Json

TYPE = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
_CONFIG_MAP = Source("ConfigMap kube-system/kubelet-config")
# As in Kubernetes: maps merge, while lists and all else replace.
_MERGER = Merger([(dict, ["merge"])], ["override"], ["override"])


@dataclass(frozen=True, kw_only=True)
class Layered:
    unpatched: Json
    patched: Patched
    claims: tuple[Claim, ...]
    problems: tuple[Problem, ...]


def layer(request: KubeletRequest) -> Layered:
    shared, leaks = _without_leaks(request.shared, control_plane=request.control_plane)
    facts = {"resolvConf": request.host.resolv_conf} if request.host.resolv_conf else {}
    unpatched = merged(facts, shared, request.own)
    patched = request.patches.apply("kubeletconfiguration", unpatched, request.host.version)
    claims = (
        *claims_in(shared, lambda *_: _CONFIG_MAP),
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


def _without_leaks(shared: Json, *, control_plane: bool) -> tuple[Json, list[Problem]]:
    """kubeadm uploads the first node's own values, which no other node should take. Other taints may be meant."""
    taints = taints_in(shared.get("registerWithTaints"))
    kept = [taint for taint in taints if taint.key != ROLE_LABEL]
    clean = {key: value for key, value in shared.items() if key not in ("providerID", "registerWithTaints")}
    if kept:
        clean["registerWithTaints"] = [taint_json(taint) for taint in kept]
    leaked = {"a provider ID": shared.get("providerID"), "the control-plane taint": len(kept) < len(taints)}
    if control_plane:
        del leaked["the control-plane taint"]
    return clean, [
        Problem(
            code="SharedNodeValue",
            cause=f"it holds {what}, which belongs to one node; this node does not take it",
            fix="remove it: kubectl -n kube-system edit configmap kubelet-config",
            source=_CONFIG_MAP,
            warning=True,
        )
        for what, found in leaked.items()
        if found
    ]
