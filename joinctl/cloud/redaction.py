"""Copies of a configuration and a discovery file without their secrets, which may stay on a node."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from joinctl.config.kinds import INIT, JOIN
from joinctl.engine.wants import Json

_SECRET_FIELDS = {
    INIT: ("bootstrapTokens.token", "certificateKey"),
    JOIN: ("discovery.bootstrapToken.token", "discovery.tlsBootstrapToken", "controlPlane.certificateKey"),
    "Config": ("users", "contexts.context.user"),
}


def without_secrets(documents: Sequence[Json]) -> list[Json]:
    copies = deepcopy(list(documents))
    for document in copies:
        for path in _SECRET_FIELDS.get(document.get("kind", "Config"), ()):
            _remove(document, path.split("."))
    return copies


def _remove(value: Any, steps: list[str]) -> None:
    if isinstance(value, list):
        for item in value:
            _remove(item, steps)
    elif isinstance(value, dict) and steps[1:]:
        _remove(value.get(steps[0]), steps[1:])
    elif isinstance(value, dict) and value.get(steps[0]):
        del value[steps[0]]
