"""What the author of an unknown field probably meant."""

import difflib
from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import cache
from typing import get_args, get_origin

from joinctl import schema
from joinctl.config import model
from joinctl.config.kinds import KUBELET, MODELS, PROXY, Path, dotted, fields_of
from joinctl.releases.table import NEWEST

_LABELS = "use --node-label, a `node` patch, or node-labels in kubeletExtraArgs"
_KNOWN_SLIPS: dict[tuple[type, str], str] = {
    (model.APIServer, "timeoutForControlPlane"): (
        "v1beta4 has timeouts.controlPlaneComponentHealthCheck in the InitConfiguration instead"
    ),
    (model.Discovery, "timeout"): "v1beta4 has timeouts.discovery instead",
    (model.DNS, "type"): "remove it: CoreDNS is the only kind",
    (model.ClusterConfiguration, "useHyperKubeImage"): "remove it: that image is no longer made",
    (model.Taint, "operator"): "remove it: tolerations have an operator, taints do not",
    (model.NodeRegistration, "labels"): _LABELS,
    (model.NodeRegistration, "nodeLabels"): _LABELS,
    (model.NodeRegistration, "providerID"): "use --provider-id, or a `node` patch",
}


def unknown_field(kind: str, cls: type, path: Path) -> str:
    key, known = str(path[-1]), {name.lower(): name for name in fields_of(cls)}
    if name := known.get(_plain(key)):
        return f"write {name}: field names are exact, letter case included"
    if slip := _KNOWN_SLIPS.get((cls, key)):
        return slip
    if cls is model.Arg:
        return f"write `- name: {key}` and, below the name, `value: ...`"
    if key == "metadata" and len(path) == 1:
        return "remove it: kubeadm's documents have no metadata"
    close = difflib.get_close_matches(_plain(key), known, n=1, cutoff=0.8)
    home = _home(kind, path)
    if close:
        return f"did you mean {known[close[0]]}?" + (f" Otherwise {home}" if home else "")
    return home or "check its spelling and indentation, or remove it"


def elsewhere(key: str, kind: str) -> str:
    """Advice for a top-level field that belongs in one of kubeadm's documents other than `kind`."""
    owners = [other for other, cls in MODELS.items() if other != kind and key in fields_of(cls)]
    return f"move it to the {' or '.join(owners)}" if owners else ""


def _home(kind: str, path: Path) -> str:
    """Where the field would be right: elsewhere in this document, or else in another one."""
    key = _plain(str(path[-1]))
    if len(path) == 1 and (advice := elsewhere(str(path[0]), kind)) and key not in _places(kind):
        return advice
    for other in sorted(MODELS, key=lambda other: other != kind):
        if places := _places(other).get(key):
            # The likeliest place shares most of its path with the one written.
            place = max(places, key=lambda place: (len(set(place) & set(path)), -len(place)))
            return f"move it to {dotted(place)}" + (f" in the {other}" if other != kind else "")
    for other in (KUBELET, PROXY):
        if path[-1] in schema.fields(other, NEWEST):
            return f"move it to a {other} document"
    return ""


@cache
def _places(kind: str) -> dict[str, list[Path]]:
    places: dict[str, list[Path]] = {}
    for path in _paths(MODELS[kind], ()):
        places.setdefault(_plain(str(path[-1])), []).append(path)
    return places


def _paths(cls: type, parent: Path) -> Iterator[Path]:
    for key, field in fields_of(cls).items():
        yield (*parent, key)
        listed = get_origin(field.type) is tuple
        inner = get_args(field.type)[0] if listed else field.type
        if isinstance(inner, type) and is_dataclass(inner) and inner is not model.Arg:
            yield from _paths(inner, (*parent, key, 0) if listed else (*parent, key))


def _plain(key: str) -> str:
    return key.strip().lower().replace("-", "").replace("_", "")
