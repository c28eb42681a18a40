"""Each node as `status` shows it. None is what cannot be known."""

from collections.abc import Iterator
from dataclasses import dataclass

from joinctl.change.node_reports import NodeReport
from joinctl.config.control_plane import COMPONENTS
from joinctl.doctor import leaders, nodes
from joinctl.doctor.view import ClusterView
from joinctl.engine.wants import Json
from joinctl.host import logs
from joinctl.objects import cordon, last_change, revisions
from joinctl.releases import skew
from joinctl.versions import Version

_READY = {"True": True, "False": False}
_ROTATES_FROM = 0.7  # Of its certificate's life, a kubelet renews that between 70% and 90%.


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str
    is_control_plane: bool
    ready: bool | None
    cordoned: bool
    drained_for: str | None
    kubelet: str
    components: dict[str, str]  # The image tag of each of its mirror pods.
    settings_behind: bool | None
    version_behind: bool | None
    endpoint_behind: bool
    report: NodeReport | None
    is_local: bool  # Whether the report was read from this machine just now.
    is_stale: bool
    may_have_rotated: bool  # Whether the kubelet may have a newer client certificate than the report's.

    @property
    def certificate(self) -> tuple[str, int] | None:
        """The first to end of those whose end is known."""
        if not (report := self.report):
            return None
        known = [(report.certificate, report.end)] if report.end else []
        known += [("kubelet.conf", report.rotating[1])] if report.rotating and not self.may_have_rotated else []
        return min(known, key=lambda each: each[1], default=None)


def rows(view: ClusterView, target: Version | None) -> Iterator[Row]:
    planes, now = set(map(nodes.name_of, view.control_planes)), view.now
    changes = {nodes.name_of(each): (each, last_change.of(each)) for each in view.shared}
    to_move = set(view.new_endpoint.nodes if view.new_endpoint else ())
    for node in view.nodes:
        name, report = nodes.name_of(node), view.report(node)
        is_plane, kubelet = name in planes, view.running["kubelet"][name]
        tags = {each: tags[name] for each, tags in view.running.items() if each != "kubelet" and tags.get(name)}
        followed = revisions.SHARED if is_plane else revisions.SHARED[:1]
        start, end = (report and report.rotating) or (0, 0)
        yield Row(
            name=name,
            is_control_plane=is_plane,
            ready=None if name in view.silent else _READY.get(leaders.ready(node).get("status", "")),
            cordoned=cordon.is_cordoned(node),
            drained_for=cordon.reason(node),
            kubelet=kubelet,
            components=tags,
            settings_behind=_any([_is_behind(node, *changes[each]) if each in changes else None for each in followed]),
            version_behind=_any([_is_older(each, target) for each in (kubelet, *map(tags.get, COMPONENTS * is_plane))]),
            endpoint_behind=name in to_move,
            report=report,
            is_local=report is not None and report is view.own_report,
            is_stale=bool(is_plane and report and view.is_stale(name, report)),
            may_have_rotated=bool(end)
            and report is not view.own_report
            and now > start + (end - start) * _ROTATES_FROM,
        )


def _is_behind(node: Json, config_map: Json, changed: float) -> bool | None:
    """A Node without a mark does not show whether it has an edit that was made to the ConfigMap without joinctl."""
    if revisions.is_behind(node, config_map):
        return True
    is_marked = f"joinctl/{nodes.name_of(config_map)}" in node["metadata"]["annotations"]
    return False if is_marked or changed <= logs.moment(node["metadata"]["creationTimestamp"]) else None


def _is_older(tag: str | None, target: Version | None) -> bool | None:
    version = Version.of_image(f":{tag}")
    return skew.goes_back(target, version) if target and version else None


def _any(answers: list[bool | None]) -> bool | None:
    return True if any(answers) else None if None in answers else False
