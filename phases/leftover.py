"""A Node of this name exists already: may this machine take it over?"""

import shlex

from joinctl.config.model import Taint
from joinctl.errors import Problem
from joinctl.host import facts
from joinctl.kubelet import identity
from joinctl.kubelet import node as nodes
from joinctl.phases.node_run import NodeRun
from joinctl.wants import Json


def is_running_as(run: NodeRun, node: Json) -> bool:
    """Whether this machine's kubelet, as it is set up now, is the one behind the Node."""
    return facts.reported_from_here(node) and run.kubelet_identity() is not None


def taints_due(run: NodeRun, node: Json) -> tuple[Taint, ...]:
    """Once this kubelet has reported, a missing taint was removed on purpose, by an admin or a controller."""
    return () if is_running_as(run, node) else nodes.taints_of(run.kubelet.node)


def problems(run: NodeRun, node: Json) -> list[Problem]:
    name = run.node.name
    delete = f"if its machine is gone: kubectl delete node {name}"
    stranger = nodes.has_reported(node) and not facts.reported_from_here(node)
    if stranger and nodes.is_reporting(node):
        cause = f"Node {name} is alive, and belongs to another machine"
        return [Problem(code="NodeInUse", cause=cause, fix=f"choose another --node-name, or {delete}")]
    has, wanted = nodes.provider_id_of(node), nodes.provider_id_of(run.kubelet.node)
    if has and has != wanted and (wanted or stranger):
        cause = f"Node {name} has provider ID {has}, which cannot change, and this machine has {wanted or 'none'}"
        return [Problem(code="NodeProviderID", cause=cause, fix=delete)]
    if run.control_plane:
        return []
    if identity.ROLE_LABEL in nodes.labels_of(node):
        cause = f"Node {name} is left from a control plane, and a worker may not take that role off"
        return [Problem(code="LeftoverNode", cause=cause, fix=delete)]
    if missing := nodes.missing_taints(node, taints_due(run, node)):
        command = shlex.join(["kubectl", "taint", "--overwrite", "node", name, *map(str, missing)])
        cause = f"Node {name} exists without the taint {missing[0]}, and a worker may not change its own taints"
        return [Problem(code="LeftoverNode", cause=cause, fix=f"run `{command}`, or {delete}")]
    return []
