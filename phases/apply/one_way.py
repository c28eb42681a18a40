"""Whether this machine's etcd has gone past the point from which its earlier version could start."""

from collections.abc import Sequence
from contextlib import suppress

from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import File, Json, Want, parsed
from joinctl.errors import JoinctlError, Problem
from joinctl.etcd.client import Status
from joinctl.inputs.cluster import connect_etcd
from joinctl.machine import Machine
from joinctl.manifests import reading
from joinctl.node.etcd_members import voters
from joinctl.node.installed import Installed
from joinctl.releases import skew
from joinctl.versions import Version


def etcd(old: Want, steps: Sequence[Json], installed: Installed, machine: Machine) -> Problem | None:
    """`old` is the earlier manifest. The data moves on as soon as the last member runs the new series."""
    pod = parsed(old.content) if isinstance(old, File) else None
    was, has = (
        reading.version(each if isinstance(each, dict) else {}, "etcd") for each in (pod, installed.pods.get("etcd"))
    )
    if not (was and has and skew.newer_series(has, was)):
        return None
    if not has_moved(was, _statuses(installed, machine), has_served=any(step["done"] for step in steps)):
        return None
    cause = f"etcd stays at {has}: its data may have moved to that version's format, which {was} cannot read"
    fix = "the earlier Kubernetes works with it; only a snapshot from before the upgrade takes etcd back"
    return Problem(code="EtcdStays", cause=cause, fix=fix, warning=True)


def has_moved(was: Version, statuses: Sequence[Status | None], *, has_served: bool) -> bool:
    """`statuses` has None for a member that does not answer.

    etcd moves its data only while every member answers with the new series, so a silent one holds it back. Where no
    member says what it stores, one that never served is taken to have left the data alone.
    """
    answers = [status for status in statuses if status]
    stored = [Version.find(status.storage_version) for status in answers if status.storage_version]
    if any(skew.newer_series(each, was) for each in stored):
        return True
    if not all(skew.newer_series(Version.find(status.version), was) for status in answers):
        return False
    return (bool(answers) and len(answers) == len(statuses)) or (has_served and not stored)


def _statuses(installed: Installed, machine: Machine) -> list[Status | None]:
    with suppress(NotYet, JoinctlError):
        client = connect_etcd(machine, installed)
        return list(client.statuses(voters(client.members(agreed=False))).values())
    return []
