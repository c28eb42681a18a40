"""Control planes that differ in what they enforce, so that a request's fate depends on which of them answers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from joinctl.change import enforced
from joinctl.change.node_reports import NodeReport
from joinctl.config.control_plane import API_SERVER, COMPONENTS
from joinctl.doctor.nodes import name_of
from joinctl.doctor.report import some
from joinctl.doctor.view import ClusterView
from joinctl.engine import redaction
from joinctl.errors import Problem
from joinctl.objects import revisions

_UNSET = "not set"


@dataclass(frozen=True, kw_only=True)
class Comparison:
    differences: tuple[tuple[str, Problem], ...]  # Each with the control plane where its fix begins.
    unknown: tuple[str, ...]  # The control planes whose flags or files could not all be compared.


def compare(view: ClusterView) -> Comparison:
    planes = {name_of(node): node for node in view.control_planes}
    if len(planes) < 2:
        return Comparison(differences=(), unknown=())
    reports = {name: report for name, node in planes.items() if (report := view.report(node))}
    behind = {name for name, node in planes.items() if any(revisions.is_behind(node, each) for each in view.shared)}
    current = {name: report for name, report in reports.items() if report.key and not view.is_stale(name, report)}
    unknown = {name for name in planes if name not in current or "" in current[name].files.values()}
    found = []
    for component in COMPONENTS:
        pods = view.pods_of(component)
        has = {name: enforced.flags(component, pods[name]) for name in planes if name in pods}
        if component == API_SERVER:  # One that a patch has wrapped in another program shows no flags.
            has = {name: flags for name, flags in has.items() if flags}
        unknown |= planes.keys() - has.keys()
        adopted = {name for name, report in reports.items() if component in report.adopted}
        for flag in sorted({flag for flags in has.values() for flag in flags}):
            if groups := _groups({name: flags.get(flag, _UNSET) for name, flags in has.items()}):
                found.append(_in_flag(component, flag, groups, behind, adopted))
    return Comparison(differences=(*found, *_in_files(current)), unknown=tuple(sorted(unknown)))


def _groups(values: Mapping[str, str]) -> list[tuple[str, list[str]]]:
    """Each value with its nodes, the commonest first; or nothing if all agree."""
    groups: dict[str, list[str]] = {}
    for name, value in sorted(values.items()):
        groups.setdefault(value, []).append(name)
    return sorted(groups.items(), key=lambda group: -len(group[1])) if len(groups) > 1 else []


def _in_flag(
    component: str, flag: str, groups: list[tuple[str, list[str]]], behind: set[str], adopted: set[str]
) -> tuple[str, Problem]:
    def shown(value: str) -> str:
        return value if value in (_UNSET, enforced.A_FILE) else str(redaction.hidden(value, f"--{flag}"))

    sides = "; ".join(f"{shown(value)} on {some(names)}" for value, names in groups)
    cause = f"the control planes differ in the flag {flag} of {component}, which is {sides}"
    names = [name for _, names in reversed(groups) for name in names]
    rarest = [name for _, names in groups if len(names) == len(groups[-1][1]) for name in names]
    for_all = "to have the flag on all, put it into the cluster's extraArgs with `joinctl apply --config FILE`"
    if where := next((name for name in names if name in behind), ""):
        fix = f"run `joinctl apply` on {where}, which is behind"
    elif where := next((name for name in rarest if name in adopted), ""):
        fix = f"{where} has an adopted edit of {component}: `joinctl apply --drop-adopted` there ends that; {for_all}"
    else:
        where = names[0]
        fix = (
            f"`joinctl diff --drop-adopted` on {where} shows a hand edit, adopted or not; if there is none, look on "
            f"the others, and compare the nodes' patches; {for_all}"
        )
    return where, Problem(code="ControlPlanesDiffer", cause=cause, fix=fix, warning=True)


def _in_files(reports: Mapping[str, NodeReport]) -> Iterator[tuple[str, Problem]]:
    """With another sa.key, no digest can be compared."""
    keys = _groups({name: report.key for name, report in reports.items()})
    alike = [reports[name] for name in keys[0][1]] if keys else reports.values()
    subjects = {"sa.key": keys}
    for flag in sorted({flag for report in alike for flag in report.files}):
        known = {name: each.files[flag] for name, each in reports.items() if each in alike and each.files.get(flag)}
        subjects[f"the file that the flag {flag} of {API_SERVER} names"] = _groups(known)
    for subject, groups in subjects.items():
        if groups:
            where, others = groups[-1][1][0], "; ".join(f"another on {some(names)}" for _, names in groups[1:])
            cause = f"the control planes differ in {subject}: it has one content on {some(groups[0][1])}; {others}"
            fix = f"copy the right file to each that lacks it, such as {where}, and run `joinctl apply` there"
            yield where, Problem(code="ControlPlanesDiffer", cause=cause, fix=fix, warning=True)
