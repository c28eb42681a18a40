"""A change to a new plan, as apply, adopt and upgrade make it, and the parts of it that are decided at its end."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from joinctl.change import deltas, upgraded_objects
from joinctl.change.deltas import Delta
from joinctl.change.model import Change
from joinctl.change.observed import Observed
from joinctl.engine.wants import Json
from joinctl.node import compare
from joinctl.node.plan import NodePlan
from joinctl.node.remembered import Remembered

EXTRA_PODS = "static-pods"  # The phase that changes them.


@dataclass(frozen=True, kw_only=True)
class Replan(Change):
    plan: NodePlan
    last_node: Json  # The Node as it was last planned.
    written: dict[str, str]  # The digests of the files as they were last written.
    shared: Mapping[str, Json] = field(default_factory=dict)  # The ConfigMaps that the plan was made from, by name.
    yields: bool = False  # Whether a label or a taint that someone has changed since stays so.


def node_deltas(observed: Observed, change: Replan) -> list[Delta]:
    """What a killed apply had already given the Node counts as planned."""
    if (node := observed.node) is None:
        return []
    if change.yields:
        return list(upgraded_objects.of_node(change.last_node, change.plan, node))
    noted = (Delta(old, new) for old, new in observed.journal.notes.objects if new["kind"] == "Node")
    given = [each.new for each in noted if each.onto(node) == node]
    return list(deltas.of_node(change.plan, given[-1] if given else change.last_node, node))


def record(observed: Observed, change: Replan, *, with_node: bool) -> tuple[Remembered, bool]:
    """What the node remembers afterwards, and whether it has all of the plan's files.

    A file or a Node that was left out is remembered as it was before, and so stays a difference.
    """
    plan, installed = change.plan, observed.installed
    left = compare.compare(plan, observed.look, compare.components(plan))
    waiting = {
        str(each.want.path): change.written.get(str(each.want.path), "") for found in left.values() for each in found
    }
    waiting |= {
        str(path): change.written[str(path)] for path in compare.dropped_pods(plan, change.written, observed.read)
    }
    made = compare.remember(plan, installed)
    node = made.node if with_node or not installed.remembered else installed.remembered.node
    return replace(made, written=made.written | waiting, node=node), not waiting
