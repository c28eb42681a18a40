"""Each of the kubelet's settings as it takes effect, and where it was written."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from joinctl.documents.durations import parse_duration
from joinctl.engine.wants import Json
from joinctl.errors import Source
from joinctl.kubelet.flags import BOOLEANS, Flag
from joinctl.kubelet.request import Locate, nowhere

T = TypeVar("T", str, int, bool, list[str], dict[str, str])

# Every other field's flag is its name, in lower case and with dashes.
_FLAGS = {
    "authentication.anonymous.enabled": "anonymous-auth",
    "authentication.webhook.cacheTTL": "authentication-token-webhook-cache-ttl",
    "authentication.webhook.enabled": "authentication-token-webhook",
    "authentication.x509.clientCAFile": "client-ca-file",
    "contentType": "kube-api-content-type",
    "enableContentionProfiling": "contention-profiling",
    "eventRecordQPS": "event-qps",
    "imageGCHighThresholdPercent": "image-gc-high-threshold",
    "imageGCLowThresholdPercent": "image-gc-low-threshold",
    "imageMinimumGCAge": "minimum-image-ttl-duration",
    "logging.flushFrequency": "log-flush-frequency",
    "logging.verbosity": "v",
    "podPidsLimit": "pod-max-pids",
    "registryPullQPS": "registry-qps",
    "reservedSystemCPUs": "reserved-cpus",
    "serverTLSBootstrap": "rotate-server-certificates",
    "staticPodPath": "pod-manifest-path",
    "staticPodURL": "manifest-url",
    "staticPodURLHeader": "manifest-url-header",
}


@dataclass(frozen=True)
class Settings:
    """A flag beats the configuration. `locate` takes a path in the configuration."""

    config: Json
    command: Sequence[Flag]
    locate: Locate = nowhere

    def flags(self, field: str) -> list[Flag]:
        letters = re.sub("[-.]", "", _FLAGS.get(field, field)).lower()
        return [flag for flag in self.command if flag.name.replace("-", "") == letters]

    def get(self, field: str, default: T) -> T:
        """`default` also stands in for a value of another type, which is not this class's to report."""
        value: Any = self.config.get(field)
        if flags := self.flags(field):
            value = _typed(flags, type(default))
        if type(value) is not type(default) or value == "":
            return default
        entries = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [""]
        return value if all(isinstance(entry, str) for entry in entries) else default

    def seconds(self, field: str, default: float = 0) -> float:
        with suppress(ValueError):
            return parse_duration(self.get(field, "")) or default
        return default

    def name(self, field: str) -> str:
        """As the user wrote it."""
        return f"--{flags[-1].name}" if (flags := self.flags(field)) else field

    def source(self, field: str, *path: str) -> Source | None:
        return flags[-1].source if (flags := self.flags(field)) else self.locate(field, *path)


def as_map(flags: Sequence[Flag]) -> dict[str, str]:
    return dict(_typed(flags, dict))


def _typed(flags: Sequence[Flag], kind: type) -> Any:
    """A flag that takes a list or a map adds to it each time that it is given."""
    items = [item.strip() for flag in flags for item in flag.value.split(",") if item.strip()]
    text = flags[-1].value
    if kind is dict:
        return {key.strip(): value.strip() for key, value, *_ in (re.split("[=<]", f"{item}=") for item in items)}
    if kind is int:
        return int(text) if re.fullmatch("-?(0|[1-9][0-9]{0,18})", text) else None
    return items if kind is list else BOOLEANS.get(text) if kind is bool else text
