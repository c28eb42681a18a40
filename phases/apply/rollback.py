"""`joinctl rollback`: the journal of the last apply, read backwards."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from joinctl.drift import deltas, pending
from joinctl.drift.pending import Item
from joinctl.engine import files
from joinctl.engine.compare import compare
from joinctl.engine.graph import Condition, Phase, Workflow
from joinctl.engine.journal import Journal
from joinctl.engine.wants import File, parsed
from joinctl.errors import PreflightError, Problem, Source
from joinctl.manifests import reading
from joinctl.node import merging
from joinctl.objects.core import describe
from joinctl.phases.apply import steps
from joinctl.phases.apply.base import ChangeRun, fingerprint
from joinctl.phases.common.run import once
from joinctl.releases import skew


class RollbackRun(ChangeRun):
    def start(self) -> None:
        self.check_machine()
        if "steps" not in self.journal.notes:
            cause, fix = "no apply has changed this node, or the last one has been undone", "see `joinctl diff`"
            raise PreflightError(Problem(code="NothingToRollBack", cause=cause, fix=fix))
        self.spare_etcd()
        if (self.journal.path, self.journal.notes.get("job")) != (self.layout.journal, "upgrade"):
            self.report.require(self._downgrades())
        self.spare_certificates()
        if (edits := list(self._edits())) and not self.options.overwrite:
            raise PreflightError(*edits)
        self.confirm(list(self._items()))
        self.changes.on_failure(self.turn.end)
        self.changes.before_first = self._reopen

    def finish(self) -> None:
        self.turn.end()

    @once
    def journal(self) -> Journal:
        """That of a run that was cut short comes first."""
        unfinished = Journal(self.layout.journal)
        return unfinished if "steps" in unfinished.notes else Journal(self.layout.last_change)

    def _reopen(self) -> None:
        """If this run is cut short too, the next apply or rollback finds it unfinished."""
        if self.journal.path != self.layout.journal:
            files.move(self.journal.path, self.layout.journal)
            self.journal.path = self.layout.journal

    def _edits(self) -> Iterator[Problem]:
        after = self.journal.notes.get("after", {}) if self.journal.path == self.layout.last_change else {}
        going_back = {str(want.path) for want in self.journal.before()}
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

    def _items(self) -> Iterator[Item]:
        for step in reversed(self.rollout.steps):
            wants = (want for want in self.journal.before() if str(want.path) in step["paths"])
            for change in compare(wants, self.changes.look):
                want, item = change.want, partial(Item, part=step["component"], restarts=step["restart"])
                found = pending.of_files(
                    change.found.content, want.content if isinstance(want, File) else None, want.path
                )
                yield item(subject=str(want.path), differences=tuple((each, None) for each in found))
        for delta in reversed(self.api_changes.noted):
            found = list(merging.differences(deltas.readable(delta.new), deltas.readable(delta.undoing().new)))
            yield Item(
                part=deltas.OBJECTS, subject=describe(delta.new), differences=tuple((each, None) for each in found)
            )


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
            run=lambda run: run.go_back(),
            after=("lease",),
        ),
    ),
)
