"""Nodes: what they share by mistake, what control planes lack, and what has slipped onto them."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from joinctl.doctor.report import some
from joinctl.doctor.scheduling import untolerated
from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.kubelet.identity import CONTROL_PLANE_TAINT, OLD_ROLE_LABEL, ROLE_LABEL, UNINITIALIZED_TAINT
from joinctl.kubelet.node import labels_of, provider_id_of, taints_of
from joinctl.kubelet.per_node import CONFIG_MAP as CONFIG_MAP
from joinctl.kubelet.per_node import found_in
from joinctl.objects import revisions

_MIRROR = "kubernetes.io/config.mirror"
_PASSING_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")


def name_of(item: Json) -> str:
    return str(item["metadata"]["name"])


def shared_values(config: Json) -> Iterator[Problem]:
    """kubeadm gives all of `config` to every node that it joins or upgrades."""
    fix = "remove it with `kubectl -n kube-system edit configmap kubelet-config`, and give it to its node alone"
    for value in found_in(config):
        cause = f"it holds {value.what}, so every node that kubeadm joins or upgrades {value.effect}"
        harmless = value.maybe_meant or value.field == "podCIDR"  # The range in a Node's spec takes its place.
        yield Problem(code="SharedNodeValue", cause=cause, fix=fix, source=CONFIG_MAP, warning=harmless)


def behind(nodes: Sequence[Json], config_maps: Sequence[Json]) -> Iterator[Problem]:
    for config_map in config_maps:
        name = name_of(config_map)
        followers = (node for node in nodes if name == revisions.SHARED[0] or ROLE_LABEL in labels_of(node))
        if late := [name_of(node) for node in followers if revisions.is_behind(node, config_map)]:
            yield not_applied(f"ConfigMap kube-system/{name}", late)


def not_applied(what: str, late: Sequence[str]) -> Problem:
    cause = f"the latest change of {what} has not been applied on {some(late)}"
    return Problem(code="NodeBehind", cause=cause, fix="run `joinctl apply` on each of them", warning=True)


def states(nodes: Sequence[Json]) -> Iterator[Problem]:
    owners: dict[str, list[str]] = {}
    unready: dict[str, list[str]] = {}
    for node in nodes:
        owners.setdefault(provider_id_of(node), []).append(name_of(node))
        conditions = node.get("status", {}).get("conditions") or []
        ready: Json = next((each for each in conditions if each["type"] == "Ready"), {})
        if ready.get("status") != "True":
            unready.setdefault(ready.get("message") or "no kubelet has reported", []).append(name_of(node))
    for provider_id, names in owners.items():
        if provider_id and len(names) > 1:
            fix = "a provider ID cannot be changed: delete the Nodes that are not that machine, and join them again"
            yield Problem(code="DuplicateProviderID", cause=f"{some(names)} share {provider_id}", fix=fix)
    for why, names in unready.items():
        fix = "run `joinctl doctor` there; a new cluster also needs a network add-on"
        yield Problem(code="NodeNotReady", cause=f"not Ready: {some(names)}: {why}", fix=fix, warning=True)
    if waiting := [
        name_of(node) for node in nodes if UNINITIALIZED_TAINT.key in {each.key for each in taints_of(node)}
    ]:
        cause = f"no cloud controller has initialized {some(waiting)}, so ordinary pods stay off"
        fix = "check that the cloud controller runs and knows these machines"
        yield Problem(code="NodeUninitialized", cause=cause, fix=fix, warning=True)


def control_planes(nodes: Iterable[Json], with_api_server: Collection[str]) -> list[Json]:
    """The label may be the very thing that is missing, so running an API server counts too."""
    roles = {ROLE_LABEL, OLD_ROLE_LABEL}
    return [node for node in nodes if name_of(node) in with_api_server or roles & labels_of(node).keys()]


def marks(node: Json) -> Iterator[Problem]:
    name, role = name_of(node), labels_of(node).get(ROLE_LABEL)
    if role != "":
        lack = f"lacks the label {ROLE_LABEL}" if role is None else f'has {ROLE_LABEL}: "{role}" in place of ""'
        yield Problem(
            code="ControlPlaneUnlabelled",
            cause=f"the control plane {name} {lack}, so pods that select control planes miss it",
            fix=f"kubectl label node {name} --overwrite {ROLE_LABEL}=",
            warning=role is not None,
        )
    if not any(taint.key == ROLE_LABEL for taint in untolerated([], taints_of(node))):
        yield Problem(
            code="ControlPlaneUntainted",
            cause=f"the control plane {name} lacks the taint {CONTROL_PLANE_TAINT}",
            fix=f"unless it is meant to run workloads: kubectl taint node {name} {CONTROL_PLANE_TAINT}",
            warning=True,
        )


def intruders(node: Json, pods: Iterable[Json]) -> Iterator[Problem]:
    """NoSchedule never evicts, so a pod that came before the taint stays for good."""
    lasting = [taint for taint in taints_of(node) if not taint.key.startswith(_PASSING_TAINTS)]
    for pod in pods:
        metadata = pod["metadata"]
        static = _MIRROR in (metadata.get("annotations") or {})
        over = metadata.get("deletionTimestamp") or pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
        if not (static or over) and (taints := untolerated(pod["spec"].get("tolerations") or [], lasting)):
            yield Problem(
                code="PodOnControlPlane",
                cause=f"the pod {metadata['namespace']}/{metadata['name']} is on the control plane {name_of(node)}, "
                f"and does not tolerate {', '.join(map(str, taints))}",
                fix=f"kubectl -n {metadata['namespace']} delete pod {metadata['name']}",
                warning=True,
            )
