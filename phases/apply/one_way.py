"""Whether this machine's etcd has gone past the point from which its earlier version could start."""

from collections.abc import Sequence
from contextlib import suppress

from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import File, Json, Want, parsed
from joinctl.errors import JoinctlError, Problem
from joinctl.etcd import local as etcd_local
from joinctl.etcd.client import Status
from joinctl.etcd.members import voters
from joinctl.manifests import reading
from joinctl.node.installed import Installed
from joinctl.node.layout import Layout
from joinctl.releases import Version, skew


def etcd(old: Want, steps: Sequence[Json], installed: Installed, layout: Layout) -> Problem | None:
    """`old` is the earlier manifest. The data moves on as soon as the last member runs the new series."""
    pod = parsed(old.content) if isinstance(old, File) else None
    was, has = (
        reading.version(each if isinstance(each, dict) else {}, "etcd") for each in (pod, installed.pods.get("etcd"))
    )
    if not (was and has and skew.newer_series(has, was)):
        return None
    if not has_moved(was, _statuses(installed, layout), has_served=any(step["done"] for step in steps)):
        return None
    cause = f"etcd stays at {has}: its data may have moved to that version's format, which {was} cannot read"
    fix = "the earlier Kubernetes works with it; only a snapshot from before the upgrade takes etcd back"
    return Problem(code="EtcdStays", cause=cause, fix=fix, warning=True)


def has_moved(was: Version, statuses: Sequence[Status], *, has_served: bool) -> bool:
    """If no member answers, one that never served is taken to have left the data alone."""
    if not statuses:
        return has_served
    stored = (Version.find(status.storage_version) for status in statuses if status.storage_version)
    running = (Version.find(status.version) for status in statuses)
    return any(skew.newer_series(each, was) for each in stored) or all(skew.newer_series(each, was) for each in running)


def _statuses(installed: Installed, layout: Layout) -> list[Status]:
    with suppress(NotYet, JoinctlError):
        client = etcd_local.connect(installed.etcd, installed.certificates_dir, layout.kubeconfig("admin"))
        return [status for status in client.statuses(voters(client.members(agreed=False))).values() if status]
    return []
