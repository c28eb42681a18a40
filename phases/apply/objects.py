"""Carries out the changes of API objects, and takes them back."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from joinctl.cluster.api import Api, Conflict, path_of
from joinctl.drift.deltas import TARGETS, Delta
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.journal import Journal
from joinctl.engine.waiting import Clock, NotYet
from joinctl.engine.wants import Json
from joinctl.errors import DeadlineError, Problem
from joinctl.inputs.stored_settings import required
from joinctl.objects import revisions
from joinctl.objects.core import describe
from joinctl.phases.apply.add_ons import AddOnRollout


@dataclass(frozen=True)
class Objects:
    """`planned_from` gives the shared ConfigMaps as the plan saw them, by name: a write of one expects that content."""

    clock: Clock
    connect: Callable[[], Api | None]
    changes: Changes
    journal: Journal
    timeout: float
    rollout_timeout: float
    planned_from: Callable[[], Mapping[str, Json]]

    @property
    def noted(self) -> list[Delta]:
        return [Delta(old, new) for old, new in self.journal.notes.get("objects", [])]

    def apply(self, deltas: Iterable[Delta]) -> None:
        for delta in deltas:
            self._note([*self.noted, delta])
            what = f"{'update' if delta.old else 'create'} {describe(delta.new)}"
            self.changes.act(what, partial(self._store_planned, delta))

    def await_add_ons(self) -> None:
        """For those that a killed run had changed, and may not have seen roll out."""
        for delta in (delta for delta in self.noted if delta.new["kind"] in TARGETS):
            self.changes.unless_dry_run(partial(self._store, Delta(delta.new, delta.new)))

    def put_back(self, *, forced: bool = False) -> None:
        """An add-on that was new stays, and unless `forced`, so does a value that someone has changed again since."""
        for delta in self.undoings(forced=forced):
            live = required(self.connect()).get(path_of(delta.new))
            events.warn(changed_since(delta, live, warning=True))
            if live and delta.onto(live) != live:
                self.changes.act(f"put back {describe(delta.new)}", partial(self._store, delta))
        if marks := self.journal.notes.get("marks"):
            self.changes.unless_dry_run(partial(self._store, Delta(marks[1], marks[0])))

    def undoings(self, *, forced: bool = False) -> list[Delta]:
        """The latest first, but a workload after the ConfigMap that its pods read as they start."""
        found = (replace(delta.undoing(), yielding=not forced) for delta in reversed(self.noted) if delta.old)
        return sorted(found, key=lambda delta: delta.new["kind"] in TARGETS)

    def mark_followed(self, node: Json, config_maps: Iterable[Json]) -> None:
        """For `doctor`. It is no change to the node, and is not counted as one."""
        name, new = node["metadata"]["name"], revisions.annotations(config_maps)
        old = {key: value for key, value in node["metadata"].get("annotations", {}).items() if key in new}
        marks = [{"kind": "Node", "metadata": {"name": name, "annotations": each}} for each in (old, new)]
        if "steps" in self.journal.notes:
            self.changes.unless_dry_run(partial(self.journal.note, marks=marks))
        self.changes.unless_dry_run(partial(self._store, Delta(marks[0], marks[1])))

    def try_out(self, api: Api, body: Json) -> None:
        """Has the API server check a change without storing it."""
        with suppress(Conflict):  # It was allowed, then.
            api.once("PUT", f"{path_of(body)}?dryRun=All", body)

    def _note(self, deltas: list[Delta]) -> None:
        pairs = [[each.old, each.new] for each in deltas]
        self.changes.unless_dry_run(
            partial(self.journal.note, objects=pairs, steps=self.journal.notes.get("steps", []))
        )

    def _store_planned(self, delta: Delta) -> None:
        """A ConfigMap that no API server could show to the plan gets only the fields that change."""
        name, seen = delta.new["metadata"]["name"], self.planned_from()
        if delta.new["kind"] != "ConfigMap" or name not in revisions.PLANNED_FROM:
            return self._store(delta)

        def expect(live: Json) -> None:
            if name in seen and live.get("data") not in (seen[name].get("data"), delta.onto(live).get("data")):
                self._note(self.noted[:-1])
                cause = f"{describe(live)} has changed since this run made its plan, and that change would be lost"
                raise DeadlineError(Problem(code="ChangedMeanwhile", cause=cause, fix="run the same command again"))

        return self._store(replace(delta, by_field=name not in seen), expect)

    def _store(self, delta: Delta, expect: Callable[[Json], None] = lambda _: None) -> None:
        """The object goes back with the resourceVersion that was read, so no write comes between the two."""
        rollouts: list[Callable[[], None]] = []

        def attempt() -> None:
            api = required(self.connect())
            live = api.get(path_of(delta.new))
            try:
                if live is None and not delta.old:
                    api.create(delta.new)
                elif live and delta.old:
                    expect(live)
                    if live["kind"] in TARGETS and not rollouts:
                        rollouts.append(AddOnRollout.of(live, api, self.connect, self.rollout_timeout).wait)
                    if (body := delta.onto(live)) != live:
                        api.replace(body)
            except Conflict as conflict:
                raise NotYet(str(conflict), code=conflict.code) from None

        self.clock.until(attempt, timeout=self.timeout, interval=0.25)
        for wait in rollouts:
            wait()


def changed_since(undoing: Delta, live: Json | None, *, warning: bool = False) -> list[Problem]:
    """The fields that cannot be put back without losing a later change."""
    if not (live and (fields := undoing.contested(live))):
        return []
    cause = f"{describe(live)} has been changed again since, in {', '.join(fields)}"
    fix = "that stays as it is" if warning else "add --overwrite to put the earlier value back all the same"
    return [Problem(code="ChangedMeanwhile", cause=cause, fix=fix, warning=warning)]
