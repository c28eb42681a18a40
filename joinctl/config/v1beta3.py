"""Rewrites v1beta3 documents as v1beta4, in place, keeping each value's line."""

from collections.abc import Mapping
from typing import Any

from joinctl.config.kinds import CLUSTER, INIT, JOIN, V1BETA3, V1BETA4, Json
from joinctl.documents.reader import Document, Lines
from joinctl.errors import Problem, Source

_COMPONENTS = ("apiServer", "controllerManager", "scheduler", "etcd.local")
_ARGUMENT_MAPS = {
    **dict.fromkeys((INIT, JOIN), ("nodeRegistration.kubeletExtraArgs",)),
    CLUSTER: tuple(f"{component}.extraArgs" for component in _COMPONENTS),
}
_ONLY_V1BETA4 = {
    **dict.fromkeys((INIT, JOIN), ("dryRun", "timeouts", "nodeRegistration.imagePullSerial")),
    CLUSTER: (
        *(f"{component}.extraEnvs" for component in _COMPONENTS),
        *("dns.disabled", "proxy", "encryptionAlgorithm", "certificateValidityPeriod", "caCertificateValidityPeriod"),
        "etcd.external.httpEndpoints",
    ),
}
# Each moved under `timeouts`: from which kind and field, to which kinds and name.
_TIMEOUTS = (
    (CLUSTER, "apiServer.timeoutForControlPlane", (INIT, JOIN), "controlPlaneComponentHealthCheck"),
    (JOIN, "discovery.timeout", (JOIN,), "discovery"),
)
_MIGRATE = "`joinctl config migrate --old-config FILE` converts a v1beta3 file"


def convert(documents: dict[str, Document]) -> list[Problem]:
    old = {kind: document for kind, document in documents.items() if document.value["apiVersion"] == V1BETA3}
    problems: list[Problem] = []
    for kind, document in old.items():
        for path in _ONLY_V1BETA4[kind]:
            parent, lines, key = _find(document, path)
            if key in parent:
                del parent[key]
                cause, fix = f"a v1beta3 {kind} has no field {path}", f"it needs {V1BETA4}; {_MIGRATE}"
                source = Source(document.name, lines[key][0])
                problems.append(Problem(code="UnknownField", cause=cause, fix=fix, source=source))
        for path in _ARGUMENT_MAPS[kind]:
            problems += _list_arguments(document, path)
    _move_timeouts(old, documents)
    return problems


def _list_arguments(document: Document, path: str) -> list[Problem]:
    parent, lines, key = _find(document, path)
    arguments = parent.get(key)
    if arguments is None:
        return []
    line, children = lines[key]
    if isinstance(arguments, dict):
        names = sorted(arguments)
        parent[key] = [{"name": name, "value": arguments[name]} for name in names]
        children.update({index: children[name] for index, name in enumerate(names)})
        return []
    if not isinstance(arguments, list):
        del parent[key]
    cause = f"{path} must be a map in v1beta3; only v1beta4 takes a list"
    fix = f"write each flag as `NAME: VALUE`, or change apiVersion to {V1BETA4}"
    return [Problem(code="WrongType", cause=cause, fix=fix, source=Source(document.name, line))]


def _move_timeouts(old: Mapping[str, Document], documents: dict[str, Document]) -> None:
    for kind, path, new_kinds, name in _TIMEOUTS:
        if kind not in old:
            continue
        parent, lines, key = _find(old[kind], path)
        if (value := parent.pop(key, None)) is None:
            continue
        blank = Document(value={"apiVersion": V1BETA4}, name=old[kind].name, lines=(lines[key][0], {}))
        documents.setdefault(new_kinds[0], blank)
        for target in filter(None, map(documents.get, new_kinds)):
            if target.value.get("timeouts") is None:
                target.value["timeouts"] = {}
            if isinstance(timeouts := target.value["timeouts"], dict) and name not in timeouts:
                timeouts[name] = value
                target.lines[1].setdefault("timeouts", (lines[key][0], {}))[1][name] = lines[key]


def _find(document: Document, path: str) -> tuple[Json, dict[str | int, Lines], str]:
    """The map that would hold `path`, its lines and the last key. The map is empty if a parent is missing."""
    *parents, last = path.split(".")
    value: Any = document.value
    lines = document.lines[1]
    for step in parents:
        if not isinstance(value.get(step), dict):
            return {}, {}, last
        value, lines = value[step], lines[step][1]
    return value, lines, last
