"""The kubelet settings that were asked for and would have no effect, and the file or flag that is in their way."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from joinctl.documents.durations import parse_duration
from joinctl.engine.wants import Json
from joinctl.errors import Problem, Source
from joinctl.kubelet import flags, identity
from joinctl.kubelet.configuration import TYPE, merged
from joinctl.kubelet.flags import BOOLEANS, Flag
from joinctl.kubelet.settings import Settings, as_map
from joinctl.patching import Patched

Field = tuple[str, ...]

# These add up, are settled elsewhere, or mean nothing to a kubelet.
_NO_FIELDS = (*TYPE, "registerWithTaints", "providerID")
_NO_FLAGS = (*identity.FLAGS, "hostname-override", "pod-infra-container-image", "container-runtime-endpoint")
_LISTS = ("allowed-unsafe-sysctls", "cluster-dns", "enforce-node-allocatable", "reserved-memory", "tls-cipher-suites")
_UNSET = ("", "0", "0s")  # kubeadm writes these where the kubelet is to take its default.


@dataclass(frozen=True, kw_only=True)
class Asked:
    """What was asked of this node's kubelet alone: by its KubeletConfiguration, patches and kubeletExtraArgs."""

    config: Json = field(default_factory=dict)
    flags: tuple[Flag, ...] = ()

    @classmethod
    def of(cls, own: Json, patched: Patched, given: Iterable[Flag]) -> "Asked":
        set_here = [
            reduce(lambda inner, key: {key: inner}, reversed(path), value)
            for path, value in leaves(patched.value)
            if patched.origin(path) or value_at(own, path) is not None
        ]
        return cls(config=merged(*set_here), flags=tuple(flag for flag in given if flag.name not in _NO_FLAGS))


@dataclass(frozen=True, kw_only=True)
class OverriddenSetting:
    path: Field  # In the configuration, or a flag with its dashes.
    wanted: Any
    actual: Any  # None if the kubelet is left with its default.
    source: Source | None
    own: bool  # Asked of this node alone, and not a setting of the cluster's.

    def problem(self, *, warning: bool) -> Problem:
        name, wanted = ".".join(self.path), _text(self.wanted)
        has = "does not set it" if self.actual is None else f"makes it {_text(self.actual)}"
        return Problem(
            code="KubeletOverridden",
            cause=f"the kubelet's {name} would not become {wanted}: it goes by this, which {has}",
            fix=f"make it {wanted} there too; or, to go on without it on this node, add "
            "--ignore-preflight-errors=KubeletOverridden",
            source=self.source,
            warning=warning,
        )


def find(config: Json, asked: Asked, real: Settings) -> Iterator[OverriddenSetting]:
    """`config` is what config.yaml will hold, and `real` what the kubelet will run with."""
    for path, wanted in leaves(config):
        actual, source = _actual(real, path)
        if not _same(wanted, actual) and (actual is not None or _text(wanted) not in _UNSET):
            own = value_at(asked.config, path) is not None
            yield OverriddenSetting(path=path, wanted=wanted, actual=actual, source=source, own=own)
    for name in dict.fromkeys(flag.name for flag in asked.flags if flag.name not in _LISTS):
        ours, given = ([flag for flag in each if flag.name == name] for each in (asked.flags, real.command))
        if given and not _holds(ours, given):
            wanted, source = flags.last(ours, name), given[-1].source
            yield OverriddenSetting(path=(f"--{name}",), wanted=wanted, actual=given[-1].value, source=source, own=True)


def leaves(config: Json, above: Field = ()) -> Iterator[tuple[Field, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from leaves(value, (*above, key))
        elif above or key not in _NO_FIELDS:
            yield (*above, key), value


def value_at(config: object, path: Field) -> Any:
    return reduce(lambda value, key: value.get(key) if isinstance(value, dict) else None, path, config)


def _actual(real: Settings, path: Field) -> tuple[Any, Source | None]:
    """A flag for a map replaces all of it, except that feature gates add up."""
    if given := real.flags(".".join(path)):
        return ",".join(each.value for each in given) if given[-1].name in _LISTS else given[-1].value, given[-1].source
    if (given := real.flags(path[0])) and (path[0] != "featureGates" or path[1] in as_map(given)):
        return as_map(given).get(path[1]), given[-1].source
    return value_at(real.config, path), real.locate(*path)


def _holds(ours: Sequence[Flag], given: Sequence[Flag]) -> bool:
    """A flag for a map adds to it each time."""
    if "=" in ours[-1].value or "<" in ours[-1].value:
        return all(_same(value, as_map(given).get(key)) for key, value in as_map(ours).items())
    return _same(ours[-1].value, given[-1].value)


def _same(one: Any, other: Any) -> bool:
    """However a flag and a file spell a value."""
    texts = _text(one), _text(other)
    for meaning in (float, parse_duration, BOOLEANS.__getitem__):
        with suppress(ValueError, KeyError):
            return bool(meaning(texts[0]) == meaning(texts[1]))
    return one == other or texts[0] == texts[1]


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
