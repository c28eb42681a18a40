"""A run that finds its job done changes no file. It says what it was asked for and did not apply."""

from collections.abc import Callable, Iterator
from typing import NoReturn

from joinctl.engine import events
from joinctl.engine.runner import AlreadyDone
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, Problem
from joinctl.kubelet import node as nodes
from joinctl.node import compare, leftover
from joinctl.node.installed import Installed
from joinctl.node.plan import NodePlan
from joinctl.phases.common.kubelet import KubeletService


def end(
    summary: str, plan: Callable[[], NodePlan], installed: Installed, node: Json | None, kubelet: KubeletService
) -> NoReturn:
    """`summary` has a `{}` where it should say whether anything was changed."""
    kubelet.start_if_stopped()
    try:
        events.warn(list(_not_applied(plan(), installed, node, kubelet)))
    except JoinctlError as error:
        events.warn(error.problems)
    raise AlreadyDone(
        summary.replace("{}", "Its kubelet was stopped." if kubelet.changes.count else "Nothing was changed.")
    )


def _not_applied(plan: NodePlan, installed: Installed, node: Json | None, kubelet: KubeletService) -> Iterator[Problem]:
    changes = kubelet.changes
    parts = [*plan.static_pods, *(f"certs/{name}" for name in plan.certificates)]
    differing = [str(each.want.path) for found in compare.compare(plan, changes.look, parts).values() for each in found]
    differing += ["the kubelet's settings"] if compare.kubelet_differs(plan, changes.read) else []
    if node and (lacking := nodes.lacking(node, nodes.without_cloud_values(plan.kubelet.node), taints=())):
        fields = [*lacking.get("metadata", {}), *lacking.get("spec", {})]
        differing.append(f"the Node's {' and '.join(fields)}")
    if differing:
        cause = "this node differs from what was asked for, and a second run leaves it as it is"
        fix = "`joinctl diff` with the same --config, --patches and node flags shows it, and `joinctl apply` applies it"
        yield Problem(code="NotApplied", cause=cause, fix=fix, detail=tuple(differing), warning=True)
    if node:
        yield from leftover.taints_not_applied(node, plan, installed)
