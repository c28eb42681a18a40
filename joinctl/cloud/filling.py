"""Fills `{instance_id}` and its kin into a node's name, address, labels and provider ID, wherever they were given."""

from collections.abc import Callable
from dataclasses import replace

from joinctl.cloud import providers, templates
from joinctl.config.load import Configuration
from joinctl.config.model import Arg, NodeRegistration
from joinctl.engine.wants import Json
from joinctl.errors import Source
from joinctl.kubelet.flags import Flag

_TEMPLATED = ("hostname-override", "node-ip", "node-labels", "provider-id")
_Fill = Callable[[str, str, Source], str]


def with_instance_data(
    configuration: Configuration, flags: tuple[Flag, ...], instance_data: Callable[[], Json]
) -> tuple[Configuration, tuple[Flag, ...]]:
    """`instance_data` is only called if something needs it."""

    def fill(name: str, value: str, source: Source) -> str:
        if (name, value) == ("provider-id", "auto"):
            return providers.provider_id(instance_data())
        return templates.fill(value, instance_data(), source)

    return _filled(configuration, flags, fill)


def with_stand_ins(configuration: Configuration, flags: tuple[Flag, ...]) -> tuple[Configuration, tuple[Flag, ...]]:
    """For checking ahead of time, on a machine that is not the node."""

    def fill(name: str, value: str, _source: Source) -> str:
        return "192.0.2.1" if name == "node-ip" else templates.with_samples(value, "x")

    return _filled(configuration, flags, fill)


def _filled(
    configuration: Configuration, flags: tuple[Flag, ...], fill: _Fill
) -> tuple[Configuration, tuple[Flag, ...]]:
    def value_of(name: str, value: str, source: Source | None) -> str:
        needed = name in _TEMPLATED and (templates.has_template(value) or (name, value) == ("provider-id", "auto"))
        if not needed:
            return value
        filled = fill(name, value, source or Source(name))
        return filled.lower() if name == "hostname-override" else filled

    def registration(kind: str, given: NodeRegistration) -> NodeRegistration:
        def where(*path: str | int) -> Source | None:
            return configuration.locate(kind, "nodeRegistration", *path)

        args = tuple(
            Arg(arg.name, value_of(arg.name, arg.value, where("kubeletExtraArgs", index)))
            for index, arg in enumerate(given.kubelet_extra_args)
        )
        return replace(given, name=value_of("hostname-override", given.name, where("name")), kubelet_extra_args=args)

    init, join = configuration.init, configuration.join
    init = replace(init, node_registration=registration("InitConfiguration", init.node_registration))
    join = replace(join, node_registration=registration("JoinConfiguration", join.node_registration))
    flags = tuple(replace(flag, value=value_of(flag.name, flag.value, flag.source)) for flag in flags)
    return replace(configuration, init=init, join=join), flags
