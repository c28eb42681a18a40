"""Makes API objects what a phase wants them to be, through the run's one path for changes."""

import copy
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from joinctl import documents
from joinctl.cluster.api import Api, path_of
from joinctl.cluster.transport import Unreachable
from joinctl.engine.changes import Changes
from joinctl.engine.compare import diff
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError
from joinctl.objects.core import describe


class ApiObjects:
    """`connect` is called at the first need, since in a dry run of init there may be no server at all."""

    def __init__(self, changes: Changes, connect: Callable[[], Api]) -> None:
        self.changes, self.connect = changes, connect

    def apply(self, wanted: Iterable[Json], *, keep: bool = False) -> None:
        """Creates or updates each object. With `keep`, one that exists stays as it is."""
        for body in wanted:
            existing = self.read(path_of(body))
            if existing is None or not (keep or _contains(existing, body)):
                what = f"{'update' if existing else 'create'} {describe(body)}"
                self.changes.act(what, partial(_store, self.connect, body, existing), detail=_shown(existing, body))

    def read(self, target: str) -> Json | None:
        if not self.changes.dry_run:
            return self.connect().get(target)
        try:
            return self.connect().once("GET", target)
        except (Unreachable, JoinctlError):
            return None


def _store(connect: Callable[[], Api], body: Json, existing: Json | None) -> None:
    def change(live: Json | None) -> Json | None:
        return body if live is None else None if _contains(live, body) else _updated(live, body)

    connect().update(path_of(body), change, [existing])


def _updated(existing: Json, body: Json) -> Json:
    """What others added to the metadata stays, and so do the tokens' signatures in cluster-info."""
    metadata = {**existing["metadata"], **body["metadata"]}
    for part in ("labels", "annotations"):
        metadata[part] = {**existing["metadata"].get(part, {}), **(body["metadata"].get(part) or {})}
    kept = {key: value for key, value in (existing.get("data") or {}).items() if key.startswith("jws-kubeconfig-")}
    signed = {"data": kept | body["data"]} if kept else {}
    return {**copy.deepcopy(body), **signed, "metadata": metadata}


def _contains(existing: Any, wanted: Any) -> bool:
    """Whether all that is wanted is there. The server adds defaults, and drops what is empty."""
    if isinstance(wanted, dict):
        return all(_contains((existing or {}).get(key), value) for key, value in wanted.items() if key != "status")
    if isinstance(wanted, list):
        return len(existing or []) == len(wanted) and all(map(_contains, existing or [], wanted))
    return bool(existing == wanted or (existing is None and not wanted))


def _shown(existing: Json | None, body: Json) -> str:
    if body["kind"] == "Secret":
        return ""
    before = {key: value for key, value in (existing or {}).items() if key in body and key != "metadata"}
    after = {key: value for key, value in body.items() if key != "metadata" or not existing}
    return diff(documents.dump(before) if existing else "", documents.dump(after))
