"""The stage `rewrite`: every object goes under the key that stays, and etcd forgets what it held before."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from joinctl.change import key_reports, stages
from joinctl.change.rotation import copies, node_stage
from joinctl.cluster.api import Api
from joinctl.config.control_plane import API_SERVER
from joinctl.engine import events
from joinctl.engine.graph import Condition, Phase
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, Problem
from joinctl.etcd import space, values
from joinctl.host import deadlines
from joinctl.phases.rotate import proof, staging
from joinctl.phases.rotate.staging import RotateRun

_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_AT_ONCE, _MOST_REFUSALS, _EVERY = 8, 20, 500
_KEPT = "OldRevisionsKept"
_PATIENCE = 15  # For one object. A webhook that is down fails each alike.


def _rewrite(run: RotateRun) -> None:
    rotation, now = run.change.rotation, run.now()
    assert rotation
    copy = copies.opened(rotation, now.installed.certificates_dir, now.read)
    proof.wait_until_trusted(run, rotation)
    final = node_stage.encryption_at(copy, stages.DROP.name)
    report, both = key_reports.of(final) or {}, key_reports.of(node_stage.encryption_at(copy, rotation.stage)) or {}
    api, refused = run.objects.api(), list[str]()
    for resource, target in _resources(api, both):
        if len(key_reports.keys_for(both, resource)) > 1:
            threads = _AT_ONCE if run.machine.overlaps else 1
            run.changes.act(f"rewrite all {resource}", partial(_rewrite_all, api, target, refused, threads))
    run.changes.unless_dry_run(partial(_count, run, tuple({**report, **both}), final, refused))
    _forget(run)


def _resources(api: Api, report: key_reports.Report) -> Iterator[tuple[str, str]]:
    """Each as an encryption configuration names it, with its path. An aggregated API that is down is passed over."""
    groups = (api.get("/apis") or {}).get("groups") or [] if any("." in name for name in report) else []
    places = {"": "/api/v1"} | {
        f".{each['name']}": f"/apis/{each['preferredVersion']['groupVersion']}" for each in groups
    }
    for group, place in places.items():
        listed: Json = {}
        with suppress(NotYet):
            listed = api.once("GET", place) or {} if group else api.get(place) or {}
        for each in listed.get("resources") or []:
            if "/" not in each["name"] and {"list", "patch"} <= {*each["verbs"]}:
                yield each["name"] + group, f"{place}/{each['name']}"


def _rewrite_all(api: Api, target: str, refused: list[str], threads: int) -> None:
    """An empty patch has the server store the object anew, meets no conflict, and brings no Secret's content here."""
    place, _, plural = target.rpartition("/")

    def keep(whole: Json) -> Json:
        namespace = whole["metadata"].get("namespace")
        return {
            "path": f"{place}{f'/namespaces/{namespace}' if namespace else ''}/{plural}/{whole['metadata']['name']}"
        }

    paths = [each["path"] for each in api.items(target, keep, accept=_METADATA)]

    def rewrite(share: Sequence[str]) -> None:
        for each in share:
            api.clock.pause(0)
            if len(refused) >= _MOST_REFUSALS:
                return
            try:
                api.clock.until(
                    partial(api.once, "PATCH", each, {}, "application/merge-patch+json"),
                    timeout=deadlines.api(_PATIENCE),
                )
            except JoinctlError as error:
                refused.append(str(error).partition(" answered PATCH ")[2] or f"{each}: {error}")

    with ThreadPoolExecutor(threads) as pool, events.counting(f"rewriting {plural}", len(paths)) as advance:
        for start in range(0, len(paths), _EVERY):
            batch = paths[start : start + _EVERY]
            list((pool.map if threads > 1 else map)(rewrite, [batch[each::threads] for each in range(threads)]))
            advance(len(batch))


def _count(run: RotateRun, resources: tuple[str, ...], final: bytes, refused: Sequence[str]) -> None:
    """It is etcd that says whether a key is still needed, whatever the API server has answered."""
    left = run.now().ask.unreadable(resources, final)
    if left is None:
        cause = "etcd does not answer, so nothing shows that the earlier key is no longer needed"
        raise JoinctlError(Problem(code="EtcdUnreachable", cause=cause, fix="see `joinctl doctor`, and run this again"))
    if left or (refused and any("*" in name for name in resources)):
        counts = ", ".join(f"{count:,} {name} under {key_reports.named(key)}" for name, key, count in left)
        cause = f"etcd still has {counts or 'objects that were not rewritten'}, so the earlier key stays"
        fix = (
            "have the webhook or policy allow an update that changes nothing, or delete the object; then run this again"
        )
        raise JoinctlError(Problem(code="NotRewritten", cause=cause, fix=fix, detail=tuple(refused)))


def _forget(run: RotateRun) -> None:
    """Compaction frees the old revisions' pages, and only a defragmentation takes them out of the file."""
    now, timeout = run.now(), run.change.timeouts.etcd_api_call
    etcd = run.machine.etcd(*values.access_of(now.pod(API_SERVER), now.read))

    def reclaim() -> None:
        try:
            for member in etcd.silent(members := etcd.members()):
                raise NotYet(f"{member} does not answer")
            space.reclaim(etcd, members, run.changes, compact=True)
        except NotYet as reason:
            fix = f"bring each member back or remove it; or to do without, add --ignore-preflight-errors={_KEPT}"
            raise NotYet(f"etcd keeps its old revisions: {reason}", code=_KEPT, fix=fix) from None

    if _KEPT not in run.report.ignored:
        run.machine.clock.until(reclaim, timeout=timeout, interval=1)


def _is_due(run: RotateRun) -> bool:
    found = staging.standing(run)
    return found is not None and found.stage is stages.REWRITE


PHASE = Phase[RotateRun](
    name=stages.REWRITE.name,
    help=stages.REWRITE.does,
    run=_rewrite,
    when=Condition("once every control plane writes with the new key", _is_due),
)
