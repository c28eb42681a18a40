"""Nodes: what they share by mistake, what control planes lack, and what has slipped onto them."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from joinctl.doctor.report import some
from joinctl.doctor.scheduling import OLD_ROLE_LABEL, untolerated
from joinctl.errors import Problem, Source
from joinctl.kubelet.identity import CONTROL_PLANE_TAINT, ROLE_LABEL, UNINITIALIZED_TAINT, taints_in
from joinctl.kubelet.node import labels_of, provider_id_of, taints_of
from joinctl.wants import Json

CONFIG_MAP = Source("ConfigMap kube-system/kubelet-config")
_MIRROR = "kubernetes.io/config.mirror"
_EVERYWHERE = ("", "0.0.0.0", "::", "127.0.0.1", "::1")
_PASSING_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")


def name_of(item: Json) -> str:
    return str(item["metadata"]["name"])


def shared_values(config: Json) -> Iterator[Problem]:
    """kubeadm gives all of `config` to every node that it joins or upgrades."""

    def found(what: str, effect: str, *, warning: bool = False) -> Problem:
        fix = "remove it with `kubectl -n kube-system edit configmap kubelet-config`, and give it to its node alone"
        cause = f"it holds {what}, so every node that kubeadm joins or upgrades {effect}"
        return Problem(code="SharedNodeValue", cause=cause, fix=fix, source=CONFIG_MAP, warning=warning)

    if config.get("providerID"):
        yield found(f"providerID {config['providerID']}", "claims to be that machine")
    for taint in taints_in(config.get("registerWithTaints")):
        # Some clusters do taint every new node, until their network runs there.
        meant = taint.key not in (ROLE_LABEL, OLD_ROLE_LABEL)
        yield found(f"the taint {taint} in registerWithTaints", "registers with it", warning=meant)
    for field in ("address", "healthzBindAddress"):
        if config.get(field, "") not in _EVERYWHERE:
            yield found(f"{field} {config[field]}", "tries to listen on that one machine's address")
    if config.get("podCIDR"):
        yield found(f"podCIDR {config['podCIDR']}", "gets that one node's range", warning=True)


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
