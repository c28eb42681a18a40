"""Checks a Node's name, labels and taints as the kubelet and the API server would."""

import shlex
from collections.abc import Callable, Iterable, Mapping

from joinctl.config.model import Taint
from joinctl.errors import Problem, Source
from joinctl.schema import syntax
from joinctl.schema.syntax import DOMAIN_RULE, NAME_RULE, quoted

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_RESERVED_DOMAINS = (".kubernetes.io", ".k8s.io")
_KUBELET_DOMAINS = (".kubelet.kubernetes.io", ".node.kubernetes.io")
_KUBELET_LABELS = frozenset(
    [f"kubernetes.io/{name}" for name in ("hostname", "os", "arch")]
    + [f"beta.kubernetes.io/{name}" for name in ("os", "arch", "instance-type")]
    + [
        f"{domain}.kubernetes.io/{name}"
        for domain in ("topology", "failure-domain.beta")
        for name in ("zone", "region")
    ]
)
_KEY_RULE = f"write an optional domain and '/', then {NAME_RULE}"


def is_restricted(label: str) -> bool:
    """Whether a kubelet is forbidden to put this label on its own Node."""
    domain = "." + label.rpartition("/")[0]
    return domain.endswith(_RESERVED_DOMAINS) and not domain.endswith(_KUBELET_DOMAINS) and label not in _KUBELET_LABELS


def check_name(name: str, source: Source | None) -> list[Problem]:
    if not syntax.is_domain(name):
        cause = f"{quoted(name)} is not a valid node name"
        return [_invalid("InvalidNodeName", name, "the node name", cause, f"use {DOMAIN_RULE}", source)]
    if not syntax.is_label_value(name):
        cause = f"the node name has {len(name)} characters, and its kubernetes.io/hostname label holds only 63"
        return [
            Problem(code="InvalidNodeName", cause=cause, fix="choose a shorter one with --node-name", source=source)
        ]
    return []


def check_addresses(text: str, source: Source | None) -> list[Problem]:
    """The kubelet's --node-ip. It starts without an address that it cannot read, and picks one itself."""
    if all(syntax.address(part.strip()) for part in text.split(",")):
        return []
    cause, fix = f"the kubelet's node-ip is not an IP address: {quoted(text)}", "write one, or one of each family"
    return [_invalid("InvalidAddress", text, "the kubelet's node-ip", cause, fix, source)]


def check_labels(
    labels: Mapping[str, str], *, node: str, restricted_allowed: bool, locate: Callable[[str], Source | None]
) -> list[Problem]:
    problems = []
    for key, value in labels.items():
        if not syntax.is_qualified_name(key):
            cause = f"{quoted(key)} is not a valid label key"
            problems.append(_invalid("InvalidLabel", key, "a label's key", cause, _KEY_RULE, locate(key)))
        elif not syntax.is_label_value(value):
            cause, what = f"label {key} has the invalid value {quoted(value)}", f"the value of label {key}"
            problems.append(_invalid("InvalidLabel", value, what, cause, f"write {NAME_RULE}", locate(key)))
        elif is_restricted(key) and not restricted_allowed:
            command = shlex.join(["kubectl", "label", "node", node or "NODE", f"{key}={value}"])
            cause = f"a node may not give itself the label {key}"
            fix = f"remove it here, and after the join run this as an admin: {command}"
            problems.append(Problem(code="RestrictedLabel", cause=cause, fix=fix, source=locate(key)))
    return problems


def check_taints(taints: Iterable[tuple[Taint, Source | None]]) -> list[Problem]:
    problems = []
    values: dict[tuple[str, str], str] = {}
    for taint, source in taints:
        if not syntax.is_qualified_name(taint.key):
            cause = f"{quoted(taint.key)} is not a valid taint key" if taint.key else "a taint has no key"
            problems.append(_invalid("InvalidTaint", taint.key, "a taint's key", cause, _KEY_RULE, source))
        if not syntax.is_label_value(taint.value):
            cause = f"taint {quoted(taint.key)} has the invalid value {quoted(taint.value)}"
            problems.append(
                _invalid("InvalidTaint", taint.value, "a taint's value", cause, f"write {NAME_RULE}", source)
            )
        if taint.effect not in EFFECTS:
            effect = f"the unknown effect {quoted(taint.effect)}" if taint.effect else "no effect"
            cause, fix = f"taint {quoted(taint.key)} has {effect}", f"write {' or '.join(EFFECTS)}"
            problems.append(_invalid("InvalidTaint", taint.effect, "a taint's effect", cause, fix, source))
        elif values.setdefault((taint.key, taint.effect), taint.value) != taint.value:
            cause = f"taint {quoted(taint.key)} is given twice for {taint.effect}, with different values"
            problems.append(Problem(code="InvalidTaint", cause=cause, fix="keep one of them", source=source))
    return problems


def _invalid(code: str, text: str, what: str, cause: str, fix: str, source: Source | None) -> Problem:
    return syntax.unrendered(text, what, source) or Problem(code=code, cause=cause, fix=fix, source=source)
