"""The labels, taints and kubelet flags that a node remembers apart from its configuration, and when it forgets one."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from joinctl.engine.wants import Json
from joinctl.errors import InputError
from joinctl.kubelet import flags, identity
from joinctl.kubelet import node as nodes
from joinctl.kubelet.configuration import TYPE
from joinctl.kubelet.flags import Flag
from joinctl.releases.table import NEWEST

if TYPE_CHECKING:
    from joinctl.node.spec import NodeSpec

_LABELS, _TAINTS = "node-labels", "register-with-taints"


def merged(earlier: tuple[Flag, ...], given: tuple[Flag, ...]) -> tuple[Flag, ...]:
    """A label or a taint replaces the one of its key, and `KEY-` removes that, as with kubectl."""

    def is_replaced(flag: Flag) -> bool:
        return any(_key(flag)[: len(_key(other))] == _key(other) for other in given)

    added = (flag for flag in given if len(_key(flag)) == 1 or not flag.value.endswith("-"))
    return (*(flag for flag in earlier if not is_replaced(flag)), *added)


def left_to(earlier: "NodeSpec", later: "NodeSpec") -> tuple[Flag, ...]:
    """The flags of `earlier`, less those that the configuration or patches of `later` newly ask for, or have dropped.

    From then on the configuration decides, so deleting the line there removes the label, the taint or the flag.
    """
    if not earlier.flags:
        return ()
    had, has = {*_configured(earlier)}, {*_configured(later)}
    moved, deleted = {_key(flag) for flag in has - had}, {flag.word for flag in had - has}
    return tuple(flag for flag in earlier.flags if _key(flag) not in moved and flag.word not in deleted)


def _key(flag: Flag) -> tuple[str, ...]:
    if flag.name not in (_LABELS, _TAINTS):
        return (flag.name,)
    pair, _, effect = flag.value.removesuffix("-").partition(":")
    return flag.name, pair.partition("=")[0], *([effect] if effect else [])


def _configured(spec: "NodeSpec") -> Iterator[Flag]:
    def patched(target: str, value: Json) -> Json:
        with suppress(InputError):  # The plan reports a patch that is broken.
            return spec.patches.apply(target, value, NEWEST).value
        return value

    extra = flags.extra(spec.registration.kubelet_extra_args)
    claims = [identity.Claim.of_flag(flag.name, flag.value, None) for flag in extra]
    node = patched("node", {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}, "spec": {}})
    config = patched("kubeletconfiguration", TYPE | spec.kubelet)
    taints = [*(spec.registration.taints or ()), *identity.taints_in(config.get("registerWithTaints"))]
    taints += [*nodes.taints_of(node), *(taint for claim in claims for taint in claim.taints)]
    labels = {key: value for claim in claims for key, value in claim.labels.items()} | nodes.labels_of(node)
    yield from (Flag(flag.name, flag.value) for flag in extra if flag.name not in (_LABELS, _TAINTS))
    yield from (Flag(_TAINTS, str(taint)) for taint in taints)
    yield from (Flag(_LABELS, f"{key}={value}") for key, value in labels.items())
