"""The line that asks for a value of the plan."""

from joinctl.config.kinds import CLUSTER, KUBELET
from joinctl.errors import Source
from joinctl.node.adopted import KUBELET_FLAGS
from joinctl.node.merging import Difference
from joinctl.node.plan import NodePlan
from joinctl.validation.cluster import extra_args

_SECTIONS = {"volumes": "extraVolumes", "volumeMounts": "extraVolumes", "env": "extraEnvs"}


def of(plan: NodePlan, target: str, found: Difference) -> Source | None:
    """None for a removal, which no line asks for."""
    if found.new is None:
        return None
    if (patched := plan.patched.get(target)) and (origin := patched.origin(found.path)):
        return origin
    if target in plan.extra_pods:
        return plan.extra_pods[target].document.locate(found.path)
    if target in plan.pods:
        return _of_pod(plan, target, found)
    if target == KUBELET_FLAGS:
        latest_first = (*reversed(plan.spec.flags), *plan.kubelet.flags)
        named = (flag.source for flag in latest_first if f"--{flag.name}" == found.field)
        return next(filter(None, named), None)
    if target == "node" or found.path[0] in ("registerWithTaints", "providerID"):
        return _of_identity(plan, found)
    if found.path[0] in plan.spec.kubelet:
        return plan.spec.locate_kubelet(*found.path)
    return shared(plan, KUBELET, *found.path)


def of_name(plan: NodePlan, name: str) -> Source | None:
    """For one in a certificate."""
    listed = plan.cp.cluster.api_server.cert_sans
    return (
        shared(plan, CLUSTER, "apiServer", "certSANs", listed.index(name)) if name in listed else shared(plan, CLUSTER)
    )


def shared(plan: NodePlan, kind: str, *path: str | int) -> Source | None:
    if kind in plan.settings.from_file:
        return plan.settings.given.origins.locate(kind, path)
    return Source(f"ConfigMap kube-system/{'kubeadm' if kind == CLUSTER else 'kubelet'}-config")


def _of_pod(plan: NodePlan, name: str, found: Difference) -> Source | None:
    section, arguments = extra_args(plan.cp.cluster)[name]
    for index, argument in reversed(list(enumerate(arguments))):
        if f"--{argument.name}" == found.field:
            return shared(plan, CLUSTER, *section, "extraArgs", index)
    return shared(plan, CLUSTER, *section, *(_SECTIONS[step] for step in found.path if step in _SECTIONS))


def _of_identity(plan: NodePlan, found: Difference) -> Source | None:
    new = found.new
    key = new.get("key") if isinstance(new, dict) else new if found.path[-1] == "providerID" else found.path[-1]
    asking = (flag.source for flag in (*plan.spec.flags, *plan.kubelet.flags) if flag.value.startswith(str(key)))
    return next(filter(None, asking), None) or plan.spec.locate_registration()
