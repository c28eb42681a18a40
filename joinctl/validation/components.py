"""Checks the user's KubeletConfiguration and KubeProxyConfiguration."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from joinctl import schema
from joinctl.config.kinds import KUBELET, PROXY, Json
from joinctl.config.load import Configuration
from joinctl.errors import Problem, Source
from joinctl.releases import release
from joinctl.schema import syntax
from joinctl.schema.checks import Locate, findings
from joinctl.versions import Version

_CHOICES: dict[str, dict[str, tuple[str, ...]]] = {
    KUBELET: {"cgroupDriver": ("systemd", "cgroupfs")},
    PROXY: {"mode": ("iptables", "ipvs", "nftables")},
}
_NAMES_AND_ADDRESSES = {
    KUBELET: ("address", "healthzBindAddress", "clusterDNS", "clusterDomain", "providerID"),
    PROXY: ("bindAddress", "healthzBindAddress", "metricsBindAddress", "clusterCIDR", "hostnameOverride"),
}


def check(configuration: Configuration, kind: str, value: Json, version: Version) -> list[Problem]:
    """Unknown fields only warn, as the component may be newer than the tables."""

    def locate(path: Sequence[str | int]) -> Source | None:
        return configuration.locate(kind, *path)

    problems = []
    for path, problem in findings(kind, value, version, locate):
        advice = problem.code == "UnknownField" and len(path) == 1 and _other_document(str(path[0]), kind, version)
        problems.append(replace(problem, fix=advice) if advice else problem)
    if kind == PROXY and value.get("mode") == "ipvs" and release(version).ipvs_deprecated:
        cause, fix = "kube-proxy's ipvs mode is deprecated", "write nftables, or iptables on an older kernel"
        problems.append(
            Problem(code="DeprecatedProxyMode", cause=cause, fix=fix, source=locate(["mode"]), warning=True)
        )
    return problems + list(_check_values(kind, value, locate))


def _check_values(kind: str, value: Json, locate: Locate) -> Iterator[Problem]:
    for key, choices in _CHOICES[kind].items():
        if isinstance(text := value.get(key), str) and text and text not in choices:
            cause, fix = f"{key} is not a known value: {syntax.quoted(text)}", f"write {' or '.join(choices)}"
            yield Problem(code="InvalidValue", cause=cause, fix=fix, source=locate([key]))
    for key in _NAMES_AND_ADDRESSES[kind]:
        given = value.get(key)
        for index, text in enumerate(given if isinstance(given, list) else [given]):
            if isinstance(text, str) and (template := syntax.unrendered(text, key, locate([key, index]))):
                yield template


def _other_document(key: str, kind: str, version: Version) -> str:
    from joinctl.config.advice import elsewhere

    other = PROXY if kind == KUBELET else KUBELET
    if key.lower() in map(str.lower, schema.fields(kind, version)):
        return ""
    return f"move it to a {other} document" if key in schema.fields(other, version) else elsewhere(key, kind)
