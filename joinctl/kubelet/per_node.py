"""The settings of a kubelet that belong to one node. The upload, a join and doctor all go by this list."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

from joinctl.engine.wants import Json
from joinctl.errors import Source
from joinctl.kubelet.identity import OLD_ROLE_LABEL, ROLE_LABEL, taint_json, taints_in
from joinctl.schema import syntax

CONFIG_MAP = Source("ConfigMap kube-system/kubelet-config")
TAINTS = "registerWithTaints"
_LISTENS = "tries to listen on that one machine's address"
# What a node does that takes another's value.
_EFFECTS = {
    "providerID": "claims to be that machine",
    TAINTS: "registers with it",
    "address": _LISTENS,
    "healthzBindAddress": _LISTENS,
    "podCIDR": "gets that one node's range",
}
_ROLES = (ROLE_LABEL, OLD_ROLE_LABEL)


@dataclass(frozen=True, kw_only=True)
class NodeValue:
    field: str
    what: str
    effect: str
    maybe_meant: bool = False  # Some clusters do taint every new node, until their network runs there.


def own(config: Json) -> Json:
    """The fields that would be wrong on any other node."""
    return {
        field: copy.deepcopy(value)
        for field, effect in _EFFECTS.items()
        if (value := config.get(field)) and (effect != _LISTENS or syntax.is_one_machines(str(value)))
    }


def found_in(shared: Json) -> Iterator[NodeValue]:
    for field, value in own(shared).items():
        if field != TAINTS:
            yield NodeValue(field=field, what=f"{field} {value}", effect=_EFFECTS[field])
            continue
        for taint in taints_in(value):
            what = f"the taint {taint} in {field}"
            yield NodeValue(field=field, what=what, effect=_EFFECTS[field], maybe_meant=taint.key not in _ROLES)


def inheritable(shared: Json) -> Json:
    """What a node may take from a shared configuration into which kubeadm has put the first node's own values."""
    left_out = {*own(shared), TAINTS}
    kept = [taint_json(taint) for taint in taints_in(shared.get(TAINTS)) if taint.key not in _ROLES]
    return {key: value for key, value in shared.items() if key not in left_out} | ({TAINTS: kept} if kept else {})
