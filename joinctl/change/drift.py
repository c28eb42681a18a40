"""How a node differs from a plan: in its files, and in what its components run with. The one rule for a hand edit."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from joinctl.change import hand_edits, pending
from joinctl.change.observed import Observed
from joinctl.change.pending import Pending
from joinctl.engine.wants import Reader
from joinctl.node import compare
from joinctl.node.facts import HostFacts
from joinctl.node.merging import Difference
from joinctl.node.plan import NodePlan, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.objects import last_change


@dataclass(frozen=True)
class Sources:
    """The plans that a node's files may have been made from, the likeliest first.

    A file is edited by hand if it is not what was last written, and none of these explains what would be undone in it.
    """

    observed: Observed
    plans: Sequence[NodePlan]
    provable: Collection[Path] = ()  # The files that are known to have been made from the first.

    def lost(self, file: Path, new: NodePlan) -> list[Difference]:
        """The hand edits that the new file would undo, by the plan that explains most of the installed one."""
        readers = (
            (base, self.observed.read if file in self.provable else caught_up(self.observed, base))
            for base in self.plans
        )
        return min((hand_edits.lost(file, new, base, read) for base, read in readers), key=len)


def of_node(
    observed: Observed, new: NodePlan, last: NodePlan, written: dict[str, str], sources: Sources | None
) -> list[Pending]:
    """`last` is the plan that the node had, and `written` its files' digests."""
    ours = [want.path for want in observed.journal.before]
    found = [
        replace(each, edited=bool(sources.lost(Path(each.subject), new))) if each.edited and sources else each
        for each in pending.on_disk(new, last, written, observed.look, ours)
    ]
    restarting = {each.part for each in found if each.restarts}
    return [
        *found,
        *(
            each
            for name in compare.components(new)
            for each in not_loaded(observed, name, manifest=name not in restarting)
        ),
    ]


def not_loaded(observed: Observed, component: str, *, manifest: bool = True) -> Iterator[Pending]:
    """What is on disk, and is not what the component has: a file that a flag names, or the manifest itself."""
    edited = ((Difference("content", f"what {component} started with", "edited since"), None),)
    for edit in observed.ask.edits(component):
        yield Pending(part=component, subject=str(edit.path), differences=edited, restarts=True)
    if manifest and (found := observed.ask.unloaded(component)):
        yield Pending.of(f"the running {component}", found, component, restarts=True)


def written(observed: Observed, before: NodePlan) -> dict[str, str]:
    """The digests of what was last written. On a node that remembers nothing, those of the cluster's settings."""
    if remembered := observed.installed.remembered:
        return remembered.written
    layout, edited = observed.layout, compare.differing_kubelet_files(before, observed.read)
    return {
        file: digest
        for file, digest in compare.written(before).items()
        if (Path(file) in edited or Path(file).parent != layout.kubelet) and Path(file) not in layout.supplement
    }


def plan_of(observed: Observed, spec: NodeSpec, settings: ClusterSettings, host: HostFacts) -> NodePlan:
    """An earlier plan. A patch that no longer fits must not keep itself from being replaced."""
    members = compare.members_of(observed.installed, settings)
    found = plan(spec, settings, host, members)
    return plan(spec.unpatched(), settings, host, members) if found.failures else found


def caught_up(observed: Observed, base: NodePlan) -> Reader:
    """Reads the node's files as they would be with the settings of `base`."""

    def is_outdated(file: Path) -> bool:
        stored = observed.config_map("kubelet-config" if file == observed.layout.kubelet_config else "kubeadm-config")
        return stored is not None and last_change.of(stored) > observed.ask.written_at(file)

    return hand_edits.caught_up(base, observed.installed, observed.read, is_outdated)
