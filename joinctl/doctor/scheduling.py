"""Why a pod does not fit a node, by the scheduler's rules for selectors, affinity and taints."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from joinctl.config.model import Taint
from joinctl.engine.wants import Json
from joinctl.kubelet.identity import OLD_ROLE_LABEL, ROLE_LABEL
from joinctl.kubelet.node import labels_of, taints_of

_RENAMED = {OLD_ROLE_LABEL: ROLE_LABEL, ROLE_LABEL: OLD_ROLE_LABEL}


@dataclass(frozen=True, kw_only=True)
class Obstacle:
    reason: str
    fix: str
    slip: bool  # Whether it looks like a mistake, as opposed to a pod that is meant for other nodes.
    taint: bool = False


def obstacles(spec: Json, node: Json) -> tuple[Obstacle, ...]:
    """Everything that keeps a pod with this spec off the node, so that mending one does not just reveal the next."""
    name, labels = node["metadata"]["name"], labels_of(node)
    found = []
    if spec.get("nodeName", name) != name:
        found.append(Obstacle(reason=f"its nodeName is {spec['nodeName']}", fix="correct its nodeName", slip=False))
    selector = [_equals(key, value) for key, value in (spec.get("nodeSelector") or {}).items()]
    found += _unmet("nodeSelector", selector, labels)
    affinity = (spec.get("affinity") or {}).get("nodeAffinity") or {}
    terms = (affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or {}).get("nodeSelectorTerms") or []
    found += min((_unmet_term(term, name, labels) for term in terms), key=distance, default=())
    for taint in untolerated(spec.get("tolerations") or [], taints_of(node)):
        fix = f"add the toleration {{key: {taint.key}, operator: Exists, effect: {taint.effect}}}"
        found.append(Obstacle(reason=f"it does not tolerate the taint {taint}", fix=fix, slip=True, taint=True))
    return tuple(found)


def distance(found: tuple[Obstacle, ...]) -> tuple[int, bool, int]:
    """Sorts first the nodes that a pod was most likely meant for."""
    near_miss = any(obstacle.slip and not obstacle.taint for obstacle in found)
    return sum(not obstacle.slip for obstacle in found), bool(found) and not near_miss, len(found)


def untolerated(tolerations: Iterable[Json], taints: Iterable[Taint]) -> list[Taint]:
    """The taints that forbid the pod, which PreferNoSchedule does not."""
    tolerations = list(tolerations)
    barring = [taint for taint in taints if taint.effect != "PreferNoSchedule"]
    return [taint for taint in barring if not any(_tolerates(each, taint) for each in tolerations)]


def _tolerates(toleration: Json, taint: Taint) -> bool:
    if toleration.get("effect", "") not in ("", taint.effect) or toleration.get("key", "") not in ("", taint.key):
        return False
    operator = toleration.get("operator") or "Equal"
    return operator == "Exists" or _compares(taint.value, operator, [toleration.get("value", "")])


def _equals(key: str, value: str) -> Json:
    return {"key": key, "operator": "In", "values": [value]}


def _unmet_term(term: Json, name: str, labels: Mapping[str, str]) -> tuple[Obstacle, ...]:
    expressions, fields = term.get("matchExpressions") or [], term.get("matchFields") or []
    if not expressions and not fields:
        return (Obstacle(reason="its affinity has an empty term, which matches nothing", fix="fill it in", slip=True),)
    return (*_unmet("affinity", expressions, labels), *_unmet("affinity", fields, {"metadata.name": name}))


def _unmet(where: str, requirements: Iterable[Json], labels: Mapping[str, str]) -> Iterator[Obstacle]:
    for requirement in requirements:
        key, operator, values = requirement["key"], requirement["operator"], requirement.get("values") or []
        held = labels.get(key)
        if _compares(held, operator, values):
            continue
        quoted = " or ".join(f'"{value}"' for value in values)
        wanted = {"In": f"{key}: {quoted}", "Exists": key, "DoesNotExist": f"no {key}"}
        wants = f"its {where} wants {wanted.get(operator, f'{key} {operator} {quoted}')}"
        if held is not None:
            # A role is marked by its key alone, so another value there is never another kind of node.
            slip = operator == "In" and key.startswith("node-role.kubernetes.io/")
            fix = f'select {key}: "{held}"' if slip else f"correct its {where}, or the node's label"
            yield Obstacle(reason=f'{wants}, and the node has "{held}"', fix=fix, slip=slip)
        elif (other := _RENAMED.get(key, "")) in labels:
            reason = f"{wants}, and the node has only the {'newer' if other == ROLE_LABEL else 'older'} key {other}"
            yield Obstacle(reason=reason, fix=f'select {other}: "{labels[other]}"', slip=True)
        else:
            fix = f"label a node with {key}, or correct its {where}"
            yield Obstacle(reason=f"{wants}, and the node has no such label", fix=fix, slip=False)


def _compares(held: str | None, operator: str, values: list[str]) -> bool:
    if operator in ("Gt", "Lt"):
        try:
            difference = int(held or "") - int(values[0])
        except (ValueError, IndexError):
            return False
        return difference > 0 if operator == "Gt" else difference < 0
    if operator in ("Exists", "DoesNotExist"):
        return (held is not None) == (operator == "Exists")
    return (held in values) == (operator != "NotIn")
