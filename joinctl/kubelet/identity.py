"""A node's taints, labels and provider ID, as the many places that can ask for them put it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from joinctl.config.model import Taint
from joinctl.engine.wants import Json
from joinctl.errors import Problem, Source

FLAGS = ("register-with-taints", "node-labels", "provider-id")
ROLE_LABEL = "node-role.kubernetes.io/control-plane"
OLD_ROLE_LABEL = "node-role.kubernetes.io/master"
CONTROL_PLANE_LABELS = {ROLE_LABEL: "", "node.kubernetes.io/exclude-from-external-load-balancers": ""}
CONTROL_PLANE_TAINT = Taint(key=ROLE_LABEL, effect="NoSchedule")
UNINITIALIZED_TAINT = Taint(key="node.cloudprovider.kubernetes.io/uninitialized", value="true", effect="NoSchedule")


@dataclass(frozen=True, kw_only=True)
class Claim:
    """What one place asks for: a flag, a patch, a line of the kubelet's env file."""

    source: Source | None = None
    taints: tuple[Taint, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    provider_id: str = ""

    @classmethod
    def of_flag(cls, name: str, value: str, source: Source | None) -> "Claim":
        """What a kubelet flag asks for; nothing, for most flags."""
        items = [item.strip() for item in value.split(",") if item.strip()]
        if name == "register-with-taints":
            return cls(source=source, taints=tuple(map(parse_taint, items)))
        if name == "node-labels":
            pairs = (item.partition("=") for item in items)
            return cls(source=source, labels={key.strip(): text.strip() for key, _, text in pairs})
        return cls(source=source, provider_id=value if name == "provider-id" else "")


def parse_taint(text: str) -> Taint:
    """`key[=value]:Effect`. What is missing stays empty, for validation to name."""
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    return Taint(key=key, value=value, effect=effect)


def taints_in(entries: object) -> tuple[Taint, ...]:
    """Reads a list of taints in an object. Wrong types are the schema check's to report."""
    return tuple(
        Taint(
            key=str(entry.get("key") or ""), value=str(entry.get("value") or ""), effect=str(entry.get("effect") or "")
        )
        for entry in (entries if isinstance(entries, list) else [])
        if isinstance(entry, dict)
    )


def taint_json(taint: Taint) -> Json:
    return {"key": taint.key, **({"value": taint.value} if taint.value else {}), "effect": taint.effect}


def united(taints: Iterable[Taint]) -> tuple[Taint, ...]:
    """One taint for each key and effect; the last one gives the value."""
    return tuple({(taint.key, taint.effect): taint for taint in taints}.values())


def provider_id(claims: Iterable[Claim]) -> tuple[str, list[Problem]]:
    """A provider ID can never be changed, so two different ones are an error and neither wins."""
    asking = [claim for claim in claims if claim.provider_id]
    conflicts = [
        Problem(
            code="ProviderIDConflict",
            cause=f"provider ID {claim.provider_id} conflicts with {asking[0].provider_id} from {asking[0].source}",
            fix="give it in one place only",
            source=claim.source,
        )
        for claim in asking
        if claim.provider_id != asking[0].provider_id
    ]
    return asking[0].provider_id if asking else "", conflicts
