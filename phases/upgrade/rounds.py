"""The runs that an upgrade still needs on the control planes, by what runs there now."""

from collections.abc import Iterator
from contextlib import suppress

from joinctl.change import etcd_route
from joinctl.change.observed import Observed
from joinctl.engine.wants import Json
from joinctl.inputs.cluster import NO_ETCD, connect_etcd
from joinctl.manifests import reading
from joinctl.objects import versions
from joinctl.phases.upgrade.preflight import UpgradeRun
from joinctl.versions import Version


def left(run: UpgradeRun, now: Observed, behind: list[str]) -> list[Json]:
    """After this run. Each round has its command, its nodes, and the tag that it gives etcd on the way to a new series.

    The control planes that are `behind` with Kubernetes belong to the first.
    """
    command = "joinctl upgrade node" + " --etcd-upgrade=false" * (run.request.asked.etcd_upgrade is False)
    tag = versions.tag(run.change.etcd_goal)
    found = etcd_route.rounds(_members(run, now), tag) if tag else []
    listed: list[Json] = [{"command": command, "nodes": each.members, "etcd": each.tag} for each in found]
    first, *later = listed or [{"command": command, "nodes": [], "etcd": None}]
    first["nodes"] = sorted({*first["nodes"], *behind})
    return [first, *later] if first["nodes"] else []


def sentences(rounds: list[Json]) -> Iterator[str]:
    for number, each in enumerate(rounds):
        why = f", which takes etcd to {each['etcd']}" if each["etcd"] else ""
        yield f"{'After that, run' if number else 'Run'} `{each['command']}` on {', '.join(each['nodes'])}{why}."


def _members(run: UpgradeRun, now: Observed) -> dict[str, Version]:
    """Each by the later of its own word and its mirror pod's tag: the one may be restarting, and the other may lag."""
    found, pod = versions.known(now.ask.running_versions(False).get("etcd", {})), run.change.plan.pods["etcd"]
    with suppress(*NO_ETCD):
        etcd = connect_etcd(run.machine, now.installed)
        statuses = etcd.statuses(etcd.members())
        found = {member.name: found[member.name] for member in statuses if member.name in found}
        said = versions.known({member.name: status.version for member, status in statuses.items() if status})
        found |= {name: max(version, found.get(name, version)) for name, version in said.items()}
    own = reading.version(pod, "etcd")
    return found | ({reading.flag(pod, "etcd", "name"): own} if own else {})
