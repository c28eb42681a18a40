"""etcd's way to a later series: which image a member gets now, and which members have to follow in which round."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from joinctl.change.observed import Observed
from joinctl.manifests import reading
from joinctl.node.etcd_image import with_tag
from joinctl.node.plan import NodePlan
from joinctl.objects import versions
from joinctl.releases import etcd, skew
from joinctl.versions import Version


@dataclass(frozen=True)
class Route:
    """The images of this machine's member in one run. Empty if it goes straight to the release's."""

    via: str = ""  # That a lone member runs first.
    halt: str = ""  # That it ends with, since some member is too old for the next series.


class Round(NamedTuple):
    tag: str
    members: list[str]


def goal(plan: NodePlan) -> str:
    """etcd's image in that plan. Empty if a patch has chosen it, which leaves an upgrade no say."""
    image = plan.etcd_image()
    return image if image == reading.container(plan.pods.get("etcd", {}), "etcd").get("image") else ""


def route(observed: Observed, image: str) -> Route:
    """Towards `image`. A run that was cut short starts from the manifest that it found, and so takes the same way."""
    path, member = observed.layout.manifest("etcd"), observed.installed.etcd
    running, found = (
        str(reading.container(reading.pod_in(path, read) or {}, "etcd").get("image", ""))
        for read in (observed.read, observed.before_change)
    )
    has, was, target = map(etcd.in_image, (running, found, image))
    if not (member and has and was and target and skew.newer_series(target, has)):
        return Route()
    statuses = observed.ask.etcd_statuses()
    oldest = min([was, *(Version.find(status.version) for status in statuses if status)])
    images = [
        with_tag(image, stop.tag) if skew.goes_back(stop.least, has) else running for stop in etcd.stops(oldest, target)
    ]
    is_alone = len(statuses or member.stored or ()) == 1
    via = images.pop(0) if is_alone and etcd.stops(oldest, skew.next_series(oldest)) else ""
    return Route(via="" if via == running else via, halt=images[0] if images else "")


def remarks(found: Route, image: str) -> Iterator[str]:
    if found.via:
        yield f"etcd runs {found.via} first, since it may not go to its next series from the release that it has"
    if found.halt:
        yield f"etcd gets {image} in a later round, once every member is late enough; until then it runs {found.halt}"


def rounds(members: Mapping[str, Version], tag: str) -> list[Round]:
    """What is left until every member has the series of `tag`. No round can begin before the one before it is over."""
    if not (members and (target := etcd.in_image(f":{tag}"))):
        return []
    found = [
        Round(stop.tag, [name for name in sorted(members) if skew.goes_back(stop.least, members[name])])
        for stop in etcd.stops(min(members.values()), target)
    ]
    last = [name for name in sorted(members) if skew.newer_series(target, members[name])]
    return [*found, Round(tag, last)] if last else found


def begun(running: versions.Running, tag: str) -> list[Round]:
    """By the mirror pods. There are none unless a member has set out, since etcd may have been left out on purpose."""
    tags, target = running.get("etcd", {}), etcd.in_image(f":{tag}")
    members = {name: version for name, each in tags.items() if (version := etcd.in_image(f":{each}"))}
    has_halted = any(stop.tag in tags.values() for stop in etcd.STOPS)
    has_arrived = target and any(skew.same_series(each, target) for each in members.values())
    return rounds(members, tag) if has_halted or has_arrived else []
