"""Checks the user's KubeletConfiguration and KubeProxyConfiguration."""

from collections.abc import Sequence
from dataclasses import replace

from joinctl import schema
from joinctl.config.kinds import KUBELET, PROXY, Json
from joinctl.config.load import Configuration
from joinctl.errors import Problem, Source
from joinctl.schema.checks import findings
from joinctl.versions import Version


def check(configuration: Configuration, kind: str, value: Json, version: Version) -> list[Problem]:
    """Unknown fields only warn, as the component may be newer than the tables."""

    def locate(path: Sequence[str | int]) -> Source | None:
        return configuration.locate(kind, *path)

    problems = []
    for path, problem in findings(kind, value, version, locate):
        advice = problem.code == "UnknownField" and len(path) == 1 and _other_document(str(path[0]), kind, version)
        problems.append(replace(problem, fix=advice) if advice else problem)
    return problems


def _other_document(key: str, kind: str, version: Version) -> str:
    from joinctl.config.advice import elsewhere

    other = PROXY if kind == KUBELET else KUBELET
    if key.lower() in map(str.lower, schema.fields(kind, version)):
        return ""
    return f"move it to a {other} document" if key in schema.fields(other, version) else elsewhere(key, kind)
