"""What a node's files were made from before an upgrade, and so which of their lines are hand edits."""

from dataclasses import dataclass, replace
from pathlib import Path

from joinctl.drift import hand_edits, upgrading
from joinctl.drift.pending import Pending
from joinctl.engine.wants import File
from joinctl.node.adopted import Adopted
from joinctl.node.merging import Difference
from joinctl.node.plan import NodePlan, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.phases.apply.hand_edits import caught_up
from joinctl.phases.apply.run import ApplyRun
from joinctl.phases.common.run import once


@dataclass
class Origins:
    run: ApplyRun
    settings: ClusterSettings  # That the node has followed, at the release that it comes from.

    @once
    def plans(self) -> list[NodePlan]:
        """The likeliest first. kubeadm may have dropped the patches, or written the files from newer settings."""
        spec, stored = self.run.earlier, upgrading.at(self.run.stored, self.settings.configuration.version)
        sources = [self.settings, *([stored] if stored != self.settings else [])]
        found = [self._plan(each, settings) for settings in sources for each in (spec, spec.unpatched())]
        return [each for each in found if not each.failures]

    @once
    def provable(self) -> set[Path]:
        remembered = self.run.installed.remembered
        return hand_edits.provable(self.plans[0], remembered.written) if remembered else set()

    def with_edits(self, adopted: Adopted) -> Adopted:
        """`adopted`, with the edits that each provable file has now. One that has only lost its patches has none."""
        spec = self.run.earlier
        base, unpatched = (self._plan(each, self.settings) for each in (replace(spec, adopted={}), spec.unpatched()))
        if base.failures:
            return adopted
        edited = {file for file in self.provable if hand_edits.lost(file, unpatched, unpatched, self._before_upgrade)}
        known = {target for file, target in hand_edits.targets_by_file(base).items() if file in self.provable}
        others = {target: pair for target, pair in adopted.items() if target not in known}
        return {**others, **hand_edits.kept(base, edited, self._before_upgrade)}

    def lost(self, item: Pending) -> list[Difference]:
        """The hand edits that the upgrade's file would undo, by the plan that explains most of the installed file."""
        run, file = self.run, Path(item.subject)
        readers = ((base, run.changes.read if file in self.provable else caught_up(run, base)) for base in self.plans)
        return min((hand_edits.lost(file, run.plan, base, read) for base, read in readers), key=len)

    def _before_upgrade(self, file: Path) -> bytes | None:
        """The journal has each file that a killed run has replaced."""
        before = (want.content for want in self.run.journal.before() if isinstance(want, File) and want.path == file)
        return next(before, None) or self.run.changes.read(file)

    def _plan(self, spec: NodeSpec, settings: ClusterSettings) -> NodePlan:
        members = upgrading.etcd_members(self.run.installed, settings, upgrade=False)
        return plan(spec, settings, self.run.host_with_ca(), members)
