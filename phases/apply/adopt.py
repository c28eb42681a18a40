"""`joinctl adopt`: an apply of the spec whose plan is what is installed, so it restarts nothing."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from joinctl.drift import adoption, deltas, hand_edits
from joinctl.drift.pending import Pending
from joinctl.engine import compare as engine
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.graph import Condition, Phase, Workflow
from joinctl.engine.wants import File
from joinctl.errors import InputError, PreflightError, Problem
from joinctl.node import compare, conflicts, merging
from joinctl.node.plan import NodePlan, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.phases.apply.hand_edits import caught_up
from joinctl.phases.apply.rollout import ORDER, Rollout
from joinctl.phases.apply.run import ApplyRun
from joinctl.phases.common.run import once


class AdoptRun(ApplyRun):
    folder: Path | None = None  # Where to write the patches too.

    def start(self) -> None:
        self.check_machine()
        if self.rollout.steps:
            raise PreflightError(conflicts.UNFINISHED_CHANGE)
        self.followed = []  # It follows nothing.
        self.spec = self.earlier  # For the host's facts, which the spec to be found depends on.
        self.spec = self._found()
        self.report.require(replace(problem, warning=True) for problem in self.plan.all_problems())
        known = self.installed.remembered.spec.adopted if self.installed.remembered else None
        self.report.result["alreadyDone"] = known == self.spec.adopted and not self.items
        self.confirm([] if known == self.spec.adopted else self._edits())
        self.begin()

    @once
    def settings(self) -> ClusterSettings:
        """A change of the cluster's that this node has yet to follow, such as an upgrade, is no hand edit."""
        return self.settings_followed

    def _found(self) -> NodeSpec:
        spec = replace(self.earlier, adopted={})
        base = plan(spec, self.settings, self.host_with_ca(), compare.members_of(self.installed, self.settings))
        if base.failures:
            raise InputError(*base.failures)
        read = self.changes.read if self.installed.remembered else caught_up(self, base)
        return adoption.adopting(base, read, self.live_node)

    @once
    def _written(self) -> dict[str, str]:
        """A file that only lacks a setting counts as written, so that the next apply takes it for no hand edit."""
        found, read, followed = self.plan, self.changes.read, caught_up(self, self.plan)
        parts = () if self.installed.remembered else compare.components(found)
        files = (want for part in parts for want in compare.wanted(found, part, read) if isinstance(want, File))
        behind = (file for file in files if not hand_edits.lost(file.path, found, found, followed))
        return super()._written | {str(file.path): compare.digest(file, read(file.path) or b"") for file in behind}

    def _edits(self) -> list[Pending]:
        found = {target: merging.differences(*pair) for target, pair in self.spec.adopted.items()}
        shown = {target: tuple((each, None) for each in differences) for target, differences in found.items()}
        items = [Pending(part=deltas.OBJECTS, subject=target, differences=each) for target, each in shown.items()]
        return [*items, Pending(part=deltas.OBJECTS, subject=str(self.layout.remembered))]


def record(items: list[Pending], rollout: Rollout) -> None:
    """Writes only what a running component takes no notice of, such as the taints to register with."""
    for component in ORDER:
        own = [item for item in items if item.part == component and not item.subject.endswith(".crt")]
        if any(item.restarts for item in own):
            cause = f"{component} lacks some of the cluster's settings, or has something that no patch can say"
            fix, detail = "`joinctl diff` shows it, and `joinctl apply` applies it", tuple(item.subject for item in own)
            events.warn([Problem(code="NotApplied", cause=cause, fix=fix, detail=detail)])
        else:
            rollout.change(component, [want for item in own for want in item.wants], restart=False)


def write_patches(plan: NodePlan, folder: Path, changes: Changes) -> None:
    """They are the operator's, so they stay out of the journal, and no rollback takes them away."""
    for change in engine.compare(
        (File(path=folder / each.path, content=each.data) for each in plan.adopted.files), changes.disk.look
    ):
        changes.act(change.what, partial(changes.disk.make, change.want))


ADOPT = Workflow[AdoptRun](
    name="adopt",
    phases=(
        Phase(
            name="write-patches",
            help="Write the hand edits as patches",
            run=lambda run: write_patches(run.plan, run.folder or Path(), run.changes),
            when=Condition("with --write-patches", lambda run: run.folder is not None),
        ),
        Phase(
            name="record",
            help="Store what this node is, with its hand edits",
            run=lambda run: record(run.items, run.rollout),
            after=("write-patches",),
        ),
    ),
)
