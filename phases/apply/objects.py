"""Carries out the changes of API objects, and takes them back."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from joinctl.cluster.api import Api, Conflict, path_of
from joinctl.drift.deltas import Delta
from joinctl.engine.changes import Changes
from joinctl.engine.journal import Journal
from joinctl.engine.waiting import NotYet, until
from joinctl.engine.wants import Json
from joinctl.objects import revisions
from joinctl.objects.core import describe
from joinctl.phases.common.live import required


@dataclass(frozen=True)
class Objects:
    connect: Callable[[], Api | None]
    changes: Changes
    journal: Journal
    timeout: float

    @property
    def noted(self) -> list[Delta]:
        return [Delta(old, new) for old, new in self.journal.notes.get("objects", [])]

    def apply(self, deltas: Iterable[Delta]) -> None:
        for delta in deltas:
            pairs = [[each.old, each.new] for each in (*self.noted, delta)]
            self.changes.then(partial(self.journal.note, objects=pairs, steps=self.journal.notes.get("steps", [])))
            what = f"{'update' if delta.old else 'create'} {describe(delta.new)}"
            self.changes.act(what, partial(self._store, delta))

    def put_back(self) -> None:
        """An add-on that was new stays, and so does a value that someone has changed again since."""
        for delta in (delta for delta in reversed(self.noted) if delta.old):
            self.changes.act(f"put back {describe(delta.new)}", partial(self._store, delta.undoing()))
        if marks := self.journal.notes.get("marks"):
            self.changes.then(partial(self._store, Delta(marks[1], marks[0])))

    def mark_followed(self, node: Json, config_maps: Iterable[Json]) -> None:
        """For `doctor`. It is no change to the node, and is not counted as one."""
        name, new = node["metadata"]["name"], revisions.annotations(config_maps)
        old = {key: value for key, value in node["metadata"].get("annotations", {}).items() if key in new}
        marks = [{"kind": "Node", "metadata": {"name": name, "annotations": each}} for each in (old, new)]
        if "steps" in self.journal.notes:
            self.changes.then(partial(self.journal.note, marks=marks))
        self.changes.then(partial(self._store, Delta(marks[0], marks[1])))

    def try_out(self, api: Api, body: Json) -> None:
        """Has the API server check a change without storing it."""
        with suppress(Conflict):  # It was allowed, then.
            api.once("PUT", f"{path_of(body)}?dryRun=All", body)

    def _store(self, delta: Delta) -> None:
        def attempt() -> None:
            api = required(self.connect())
            live = api.get(path_of(delta.new))
            try:
                if live is None and not delta.old:
                    api.create(delta.new)
                elif live and delta.old and (body := delta.onto(live)) != live:
                    api.replace(body)
            except Conflict as conflict:
                raise NotYet(str(conflict), code=conflict.code) from None

        until(attempt, timeout=self.timeout, interval=0.25)
