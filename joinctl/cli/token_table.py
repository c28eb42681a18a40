"""Tokens as kubeadm prints them, since scripts parse that."""

from collections.abc import Sequence
from datetime import datetime

from joinctl.cli.columns import aligned
from joinctl.config.model import BootstrapToken
from joinctl.engine.wants import Json

_UNITS = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60))


def document(token: BootstrapToken) -> Json:
    fields = {
        "kind": "BootstrapToken",
        "apiVersion": "output.kubeadm.k8s.io/v1alpha3",
        "token": token.token,
        "description": token.description,
        "expires": token.expires,
        "usages": list(token.usages),
        "groups": list(token.groups),
    }
    return {key: value for key, value in fields.items() if value}


def table(tokens: Sequence[BootstrapToken], now: datetime) -> str:
    rows = [
        (
            token.token,
            short_duration(seconds_left(token.expires, now)) if token.expires else "<forever>",
            token.expires or "<never>",
            ",".join(token.usages) or "<none>",
            token.description or "<none>",
            ",".join(token.groups) or "<none>",
        )
        for token in tokens
    ]
    return aligned([("TOKEN", "TTL", "EXPIRES", "USAGES", "DESCRIPTION", "EXTRA GROUPS"), *rows], fitted=False)


def seconds_left(expires: str, now: datetime) -> int:
    zone = expires[-1] if expires.endswith("Z") else expires[-6:]
    return int((datetime.strptime(expires[:19] + zone, "%Y-%m-%dT%H:%M:%S%z") - now).total_seconds())


def short_duration(seconds: int) -> str:
    if seconds < 0:
        return "<invalid>"
    return next((f"{seconds // size}{unit}" for unit, size in _UNITS if seconds >= size), f"{seconds}s")
