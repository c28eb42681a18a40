"""`joinctl status` on one screen, however large the cluster is."""

import sys
from collections.abc import Iterator, Sequence

from joinctl.cli import terminal
from joinctl.cli.columns import aligned
from joinctl.cli.status_json import stamp
from joinctl.config.control_plane import COMPONENTS
from joinctl.doctor.node_rows import Row
from joinctl.doctor.overview import Overview
from joinctl.doctor.report import some
from joinctl.engine import events

_HEADER = ("NODE", "ROLE", "READY", "KUBELET", "COMPONENTS", "BEHIND", "CERTIFICATES END", "UNFINISHED", "REPORTED")
_SOURCES = {"etcd": "as it says itself", "pods": "as its pods show it", "configuration": "as it is configured"}
_UNKNOWN = "unknown"
_WORKER_LINES, _STEPS = 6, 4


def screen(overview: Overview) -> str:
    count, endpoint = len(overview.rows), _UNKNOWN if overview.endpoint is None else overview.endpoint or "none"
    title = f"Kubernetes {overview.version or _UNKNOWN}, {count} node{'s' * (count != 1)}, endpoint {endpoint}"
    planes = [[row] for row in overview.rows if row.is_control_plane]
    workers = _folded([row for row in overview.rows if not row.is_control_plane])
    table = aligned([_HEADER, *(_line(group, overview.now) for group in (*planes, *workers))])
    members = (" ".join(filter(None, (each.name, each.version, f"({each.state})"))) for each in overview.etcd.members)
    lines = [f"etcd, {_SOURCES[overview.etcd.source]}: {', '.join(members) or _UNKNOWN}"]
    lines += [f"What the control planes enforce: {_enforcement(overview)}"] * (len(planes) > 1)
    prose = (terminal.wrapped(events.masked(line), sys.stdout) for line in (*lines, "", *_to_do(overview)))
    return "\n".join([title, "", table, "", *prose])


def _folded(workers: Sequence[Row]) -> list[list[Row]]:
    """Those that are alike share a line, and those with the most wrong come first. The last line takes the rest."""
    if len(workers) <= _WORKER_LINES:
        return [[row] for row in workers]
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in sorted(workers, key=lambda row: (row.ready is True, not (row.report and row.report.unfinished))):
        groups.setdefault((*_state(row), _unfinished(row), str(row.may_have_rotated)), []).append(row)
    found = list(groups.values())
    rest = [row for group in found[_WORKER_LINES - 1 :] for row in group]
    return found[: _WORKER_LINES - 1] + ([rest] if rest else [])


def _line(group: Sequence[Row], now: float) -> list[str]:
    """With the earliest end and the oldest report of the group."""
    cells = zip(*((*_state(row), _unfinished(row)) for row in group), strict=True)
    *state, unfinished = (each[0] if len({*each}) == 1 else "various" for each in cells)
    ends = [row.certificate[1] for row in group if row.certificate]
    end = stamp(min(ends))[:10] if ends else _UNKNOWN
    end += ", some unknown" if 0 < len(ends) < len(group) else ""
    end += ", kubelet's unknown" if len(ends) == len(group) and any(row.may_have_rotated for row in group) else ""
    oldest = min(group, key=lambda row: row.report.at if row.report else 0)
    return [some([row.name for row in group], 1), *state, end, unfinished, _reported(oldest, now)]


def _state(row: Row) -> tuple[str, ...]:
    ready = {True: "yes", False: "no", None: _UNKNOWN}[row.ready] + ", cordoned" * row.cordoned
    tags = ", ".join(dict.fromkeys(row.components.get(each, _UNKNOWN) for each in COMPONENTS))
    answers = {"settings": row.settings_behind, "version": row.version_behind, "endpoint": row.endpoint_behind}
    behind = ", ".join(name for name in answers if answers[name]) or (_UNKNOWN if None in answers.values() else "no")
    role, components = ("control-plane", tags) if row.is_control_plane else ("worker", "-")
    return role, ready, row.kubelet or _UNKNOWN, components, behind


def _unfinished(row: Row) -> str:
    return (row.report.unfinished or "no") if row.report else _UNKNOWN


def _reported(row: Row, now: float) -> str:
    if not row.report or row.is_local:
        return "read here" if row.is_local else "never"
    minutes = max(0, int(now - row.report.at) // 60)
    age = f"{minutes} min" if minutes < 120 else f"{minutes // 60} h" if minutes < 2880 else f"{minutes // 1440} days"
    return f"{age} ago" + ", stale" * row.is_stale


def _enforcement(overview: Overview) -> str:
    found = overview.enforcement
    if found.differences:
        return f"it differs on {some(sorted({where for where, _ in found.differences}))}"
    return (
        f"the same as far as is known, but not all is known of {some(found.unknown)}" if found.unknown else "the same"
    )


def _to_do(overview: Overview) -> Iterator[str]:
    """The first step's advice stands last, with its command."""
    if not (steps := overview.steps):
        yield "Nothing to do."
        return
    for number, step in enumerate(steps[:_STEPS], 1):
        yield f"{number}. {step.problem.cause} [{step.problem.code}]"
    if steps[_STEPS:]:
        yield f"and {len(steps) - _STEPS} more, which `-o json` lists"
    yield from ("", f"For 1: {steps[0].problem.fix}", f"Next, on {steps[0].where}: {steps[0].command}")
