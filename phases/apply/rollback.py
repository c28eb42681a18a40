"""`joinctl rollback`: the journal of the last apply, read backwards."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from joinctl.cluster.api import path_of
from joinctl.components import duplicates
from joinctl.components.kubelet import Kubelet
from joinctl.drift import deltas, duplicate, pending
from joinctl.drift.deltas import Delta
from joinctl.drift.pending import Pending
from joinctl.engine.compare import compare
from joinctl.engine.graph import Condition, Phase, Workflow
from joinctl.engine.journal import Journal
from joinctl.engine.wants import File, Json, Want, parsed
from joinctl.errors import PreflightError, Problem, Source
from joinctl.manifests import reading
from joinctl.node import merging
from joinctl.node.plan import KUBELET
from joinctl.objects.core import describe
from joinctl.phases.apply import steps, way_back
from joinctl.phases.apply.base import ChangeRun, fingerprint
from joinctl.phases.apply.objects import changed_since
from joinctl.phases.common.run import once
from joinctl.releases import skew


class RollbackRun(ChangeRun):
    def start(self) -> None:
        self.check_machine()
        if "steps" not in self.journal.notes:
            cause, fix = "no apply has changed this node, or the last one has been undone", "see `joinctl diff`"
            raise PreflightError(Problem(code="NothingToRollBack", cause=cause, fix=fix))
        way_back.spare_etcd(self)
        if (self.journal.path, self.journal.notes.get("job")) != (self.layout.journal, "upgrade"):
            self.report.require(self._downgrades())
        earlier = way_back.files(self)
        items = list(self._items(earlier))
        restarting = {item.part for item in items if item.restarts}
        self.preflight.refuse(duplicate.problems(duplicates.find(self.machine), restarting))
        self.preflight.refuse(Kubelet(self.machine).not_running() if restarting and KUBELET not in restarting else ())
        if version := self.host.kubelet_version:
            changed = [change.want for change in compare(earlier, self.changes.look)]
            self.report.require(self.guards.refused_by_kubelet(changed, version))
        if (edits := [*self._edits(earlier), *self._contested()]) and not self.options.overwrite:
            raise PreflightError(*edits)
        self.confirm(items)
        self.changes.on_failure(self.turn.end)
        self.changes.before_first = self._reopen

    def finish(self) -> None:
        self.turn.end()

    @once
    def journal(self) -> Journal:
        """That of a run that was cut short comes first."""
        unfinished = Journal(self.layout.journal, self.machine.disk)
        return unfinished if "steps" in unfinished.notes else Journal(self.layout.last_change, self.machine.disk)

    def _reopen(self) -> None:
        """If this run is cut short too, the next apply or rollback finds it unfinished."""
        if self.journal.path != self.layout.journal:
            self.machine.disk.move(self.journal.path, self.layout.journal)
            self.journal.path = self.layout.journal

    def _edits(self, earlier: Sequence[Want]) -> Iterator[Problem]:
        after = self.journal.notes.get("after", {}) if self.journal.path == self.layout.last_change else {}
        going_back = {str(want.path) for want in earlier}
        for path, digest in after.items():
            if path in going_back and fingerprint(self.changes.read(Path(path))) != digest:
                cause, fix = "it has changed since the last apply, and that would be lost", "add --overwrite"
                yield Problem(code="HandEdit", cause=cause, fix=fix, source=Source(path))

    def _downgrades(self) -> Iterator[Problem]:
        """By then the new release may have stored what the old one cannot read."""
        for want in self.journal.before():
            name, old = want.path.stem, parsed(want.content) if isinstance(want, File) else None
            was = reading.version(old, name) if isinstance(old, dict) and name in self.installed.pods else None
            if was and (has := reading.version(self.installed.pods[name], name)) and skew.newer_series(has, was):
                cause = f"{name} on this machine is {has}, and this would take it back to {was}"
                fix = "if you do mean to go back, add --ignore-preflight-errors=Downgrade"
                yield Problem(code="Downgrade", cause=cause, fix=fix)

    def _items(self, earlier: Sequence[Want]) -> Iterator[Pending]:
        for step in reversed(self.rollout.steps):
            wants = (want for want in earlier if str(want.path) in step["paths"])
            for change in compare(wants, self.changes.look):
                want, item = change.want, partial(Pending, part=step["component"], restarts=step["restart"])
                contents = (change.found.content, want.content if isinstance(want, File) else None)
                found = [] if str(want.path) in step.get("named", ()) else pending.of_files(*contents, want.path)
                yield item(subject=str(want.path), differences=tuple((each, None) for each in found))
        for delta, live in self._objects(forced=self.options.overwrite):
            if found := list(merging.differences(deltas.readable(live), deltas.readable(delta.onto(live)))):
                shown = tuple((each, None) for each in found)
                yield Pending(part=deltas.OBJECTS, subject=describe(delta.new), differences=shown)
        if self.journal.notes.get("job") == "adopt":
            yield Pending(part=deltas.OBJECTS, subject=str(self.layout.remembered))

    def _contested(self) -> Iterator[Problem]:
        for delta, live in self._objects(forced=False):
            yield from changed_since(delta, live)

    def _objects(self, *, forced: bool) -> Iterator[tuple[Delta, Json]]:
        """Each undoing with the object as it would find it; with no API server, as the change left it."""
        found: dict[str, Json] = {}
        for delta in self.api_changes.undoings(forced=forced):
            target = path_of(delta.new)
            live = found.get(target) or (self.api and self.api.get(target)) or delta.old
            found[target] = delta.onto(live)
            yield delta, live


ROLLBACK = Workflow[RollbackRun](
    name="rollback",
    phases=(
        Phase(
            name="lease",
            help="Wait until no other control plane is changing",
            run=lambda run: steps.take_turn(run.turn, run.changes),
            when=Condition("on a control plane", lambda run: run.installed.is_control_plane),
        ),
        Phase(
            name="put-back",
            help="Put back each component's files and wait until it serves, then the API objects",
            run=lambda run: way_back.take(run, forced=run.options.overwrite),
            after=("lease",),
        ),
    ),
)
