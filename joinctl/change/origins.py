"""What a node's files were made from before an upgrade, and so which of their lines are hand edits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from joinctl.change import hand_edits, showing, upgrading
from joinctl.change.drift import Sources
from joinctl.change.observed import Observed
from joinctl.change.pending import Pending
from joinctl.errors import Problem
from joinctl.node import merging
from joinctl.node.adopted import Adopted
from joinctl.node.facts import HostFacts
from joinctl.node.plan import NodePlan, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.validation.review import Review
from joinctl.versions import Version


@dataclass(frozen=True)
class Origin:
    spec: NodeSpec
    settings: ClusterSettings  # That the node has followed, at the release that it comes from.
    sources: Sources

    @classmethod
    def of(cls, observed: Observed, spec: NodeSpec, host: HostFacts) -> "Origin":
        """kubeadm may have dropped the patches, or written the files from newer settings."""
        followed = observed.settings_followed
        begun = observed.journal.notes.upgrade
        remembered = observed.installed.remembered
        followed = upgrading.at(followed, Version.parse(begun.origin)) if begun else followed
        stored = upgrading.at(observed.stored, followed.configuration.version)
        specs = [spec, *[spec.unpatched()] * bool(spec.patches.files or spec.adopted)]
        found = (
            _plan(observed, each, settings, host)
            for settings in [followed, *[stored] * (stored != followed)]
            for each in specs
        )
        plans = [each for each in found if not each.failures]
        return cls(
            spec,
            followed,
            Sources(observed, plans, hand_edits.provable(plans[0], remembered.written) if remembered else ()),
        )

    @property
    def plan(self) -> NodePlan:
        return self.sources.plans[0]

    @property
    def version(self) -> Version:
        return self.plan.cp.cluster.version

    def with_edits(self, adopted: Adopted) -> Adopted:
        """`adopted`, with the edits that each provable file has now. One that has only lost its patches has none."""
        specs, provable = (replace(self.spec, adopted={}), self.spec.unpatched()), self.sources.provable
        base, unpatched = (_plan(self.sources.observed, each, self.settings, self.plan.host) for each in specs)
        if base.failures:
            return adopted
        edited = {
            file
            for file in provable
            if hand_edits.lost(file, unpatched, unpatched, self.sources.observed.before_change)
        }
        known = {target for file, target in hand_edits.targets_by_file(base).items() if file in provable}
        others = {target: pair for target, pair in adopted.items() if target not in known}
        return {**others, **hand_edits.kept(base, edited, self.sources.observed.before_change)}

    def review_edits(
        self, files: Sequence[Pending], new: NodePlan, review: Review, *, overwrite: bool, keeps: bool
    ) -> None:
        """Refuses to undo a hand edit, and names those that the upgrade `keeps`."""
        edits = [self._refusal(each, new, keeps) for each in files if each.edited]
        review.say(*(replace(each, fix="`joinctl rollback` would bring the edit back") for each in edits if overwrite))
        review.refuse([] if overwrite else edits)
        for target, pair in new.spec.adopted.items() if keeps else ():
            review.say(
                f"keeping the hand edits of {target}: {', '.join(each.field for each in merging.differences(*pair))}"
            )

    def _refusal(self, edited: Pending, new: NodePlan, keeps: bool) -> Problem:
        problem = showing.refusal(Pending.of(edited.subject, self.sources.lost(Path(edited.subject), new)))
        if Path(edited.subject) not in self.sources.provable:
            cause = "the upgrade would undo these lines, which may be hand edits, or settings that have been removed"
            return replace(
                problem, cause=cause, fix=f"{problem.fix}; if a patch made it, give that folder with --patches"
            )
        cause = "it was edited by hand, and the release, the cluster's settings or a patch change the same field"
        fix = "ask for the edit in a patch, or add --overwrite to drop all hand edits"
        return replace(problem, cause=cause, fix=fix) if keeps else problem


def _plan(observed: Observed, spec: NodeSpec, settings: ClusterSettings, host: HostFacts) -> NodePlan:
    return plan(spec, settings, host, upgrading.etcd_members(observed.installed, settings, upgrade=False))
