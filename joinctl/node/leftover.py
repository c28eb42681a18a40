"""A Node of this name exists already: may this machine take it over, and what is then due to it?"""

import shlex
from collections.abc import Iterator, Sequence

from joinctl.config.model import Taint
from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.kubelet import identity
from joinctl.kubelet import node as nodes
from joinctl.node.installed import Installed
from joinctl.node.plan import NodePlan


def is_running_as(node: Json, installed: Installed) -> bool:
    """Whether this machine's kubelet, as it is set up now, is the one behind the Node."""
    return nodes.has_reported(node) and installed.identity.is_behind(node) and bool(installed.credentials("kubelet"))


def was_marked(node: Json, plan: NodePlan) -> bool:
    """kubeadm gives a control plane its label and its taints last, and together. Admins remove only the taint."""
    wanted = identity.ROLE_LABEL in nodes.labels_of(plan.kubelet.node)
    return not wanted or identity.ROLE_LABEL in nodes.labels_of(node)


def taints_due(node: Json, plan: NodePlan, installed: Installed) -> tuple[Taint, ...]:
    """Once a Node has had its taints, a missing one was removed on purpose, by an admin or a controller."""
    had_them = is_running_as(node, installed) and was_marked(node, plan)
    return () if had_them else nodes.taints_of(plan.kubelet.node)


def taints_not_applied(node: Json, plan: NodePlan, installed: Installed) -> Iterator[Problem]:
    """Those that are asked for now, and that the Node lacks, unless it is known to have had them."""
    had = nodes.taints_of(installed.remembered.node) if installed.remembered else [identity.CONTROL_PLANE_TAINT]
    new = [each for each in nodes.taints_of(plan.kubelet.node) if each not in (*had, identity.UNINITIALIZED_TAINT)]
    if missing := nodes.missing_taints(node, new):
        cause = f"Node {plan.name} has registered already, and does not get the taint {', '.join(map(str, missing))}"
        yield Problem(code="NotApplied", cause=cause, fix=f"run `{_taint(plan.name, missing)}`", warning=True)


def problems(node: Json, plan: NodePlan, installed: Installed, created: bool) -> list[Problem]:
    """`created` says that an unfinished try of this job set out to create the Node."""
    name, machine = plan.name, installed.identity
    delete = f"if its machine is gone, run `kubectl delete node {name}`"
    info = node.get("status", {}).get("nodeInfo", {})
    if nodes.has_reported(node):
        stranger = not machine.is_behind(node)
    else:  # Machines from one image may share their IDs, but not their boot's.
        ours = machine.has_ids_of(node) and (created or info.get("bootID") == machine.boot_id)
        stranger = bool(info.get("machineID")) and not ours
    if stranger and nodes.is_alive(node):
        cause = f"Node {name} is alive, and belongs to another machine"
        first = "run `joinctl reset`, as this disk has that machine's credentials, and " if installed.name else ""
        return [Problem(code="NodeInUse", cause=cause, fix=f"{first}choose another --node-name, or {delete}")]
    has, wanted = nodes.provider_id_of(node), nodes.provider_id_of(plan.kubelet.node)
    if has and has != wanted and (wanted or stranger):
        cause = f"Node {name} has provider ID {has}, which cannot change, and this machine has {wanted or 'none'}"
        return [Problem(code="NodeProviderID", cause=cause, fix=delete)]
    if plan.spec.control_plane:
        return []
    if identity.ROLE_LABEL in nodes.labels_of(node):
        cause = f"Node {name} is left from a control plane, and a worker may not take that role off"
        return [Problem(code="LeftoverNode", cause=cause, fix=delete)]
    if missing := nodes.missing_taints(node, taints_due(node, plan, installed)):
        cause = f"Node {name} exists without the taint {missing[0]}, and a worker may not change its own taints"
        return [Problem(code="LeftoverNode", cause=cause, fix=f"run `{_taint(name, missing)}`, or {delete}")]
    return []


def _taint(name: str, taints: Sequence[Taint]) -> str:
    return shlex.join(["kubectl", "taint", "--overwrite", "node", name, *map(str, taints)])
