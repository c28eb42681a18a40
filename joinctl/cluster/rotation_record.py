"""Stores a rotation's record, and keeps the CAs that the cluster publishes in step with it."""

from collections.abc import Callable, Collection
from functools import partial

from joinctl.change.rotation import authority_files
from joinctl.cluster.api import Api, path, path_of
from joinctl.cluster.discovery import CLUSTER_INFO
from joinctl.cluster.objects import ApiObjects
from joinctl.engine.changes import Changes
from joinctl.engine.wants import Json
from joinctl.errors import DeadlineError, Problem
from joinctl.objects import cluster_info, endpoint
from joinctl.objects.core import SYSTEM, describe
from joinctl.objects.rotation import KEY, Rotation
from joinctl.pki import authorities, keys

RECORD = path("ConfigMap", endpoint.CONFIG_MAP, SYSTEM)
AUTHENTICATION = path("ConfigMap", "extension-apiserver-authentication", SYSTEM)
_UPLOAD = path("Secret", "kubeadm-certs", SYSTEM)


def store(api: Api, was: Rotation | None, new: Rotation | None) -> None:
    """Only in the place of the record that `was` read. The uploaded keys go first, so that no join takes old ones."""
    empty, *rights = endpoint.empty_record()

    def change(live: Json | None) -> Json:
        if Rotation.of(live) not in (was, new):
            cause = "another control plane has changed the rotation's record since this run read it"
            raise DeadlineError(Problem(code="ChangedMeanwhile", cause=cause, fix="run the same command again"))
        others = {key: text for key, text in ((live or {}).get("data") or {}).items() if key != KEY}
        return (live or empty) | {"data": others | ({KEY: new.text} if new else {})}

    if not (was and new):
        api.delete(_UPLOAD)
    if not was:
        ApiObjects(Changes(), lambda: api).apply(rights)
    api.update(RECORD, change)


def publish(api: Api, changes: Changes, rotation: Rotation) -> None:
    if rotation.subject == "ca":
        edit_cluster_info(api, changes, authority_files.trusting(rotation))


def edit_cluster_info(api: Api, changes: Changes, edit: Callable[[bytes], bytes]) -> None:
    _edit(api, changes, CLUSTER_INFO, partial(cluster_info.with_ca, edit=edit))


def distrust(api: Api, changes: Changes, pins: Collection[str]) -> None:
    """The API servers only ever add to this ConfigMap. The scheduler and aggregated APIs let in whom it names."""

    def pruned(live: Json) -> Json:
        data = live.get("data") or {}
        stale = (key for key in data if set(pins) & set(map(keys.pin, keys.certificates_in(data[key].encode()))))
        return live | {"data": data | {key: authorities.bundle(data[key].encode(), (), pins).decode() for key in stale}}

    _edit(api, changes, AUTHENTICATION, pruned)


def _edit(api: Api, changes: Changes, target: str, change: Callable[[Json], Json]) -> None:
    if (live := api.get(target)) and change(live) != live:
        changes.act(f"update {describe(live)}", partial(api.update, path_of(live), lambda now: now and change(now)))
