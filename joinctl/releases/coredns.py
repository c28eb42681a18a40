"""What a later CoreDNS refuses in a Corefile that an earlier one took, by each plugin's setup.go."""

from collections.abc import Iterator
from typing import NamedTuple

from joinctl.versions import Version


class Line(NamedTuple):
    """Of a Corefile, with the lines in its braces."""

    number: int
    words: list[str]
    block: list["Line"]


_NEWEST = Version(1, 14, 7)
# From 1.14.4, these plugins no longer pass over other options.
_OPTIONS = {
    "any": (),
    "chaos": (),
    "dnstap": ("extra", "identity", "skipverify", "tls", "version"),
    "local": ("localhost_prefix",),
    "ready": ("monitor",),
    "trace": (
        *("client_server", "datadog_analytics_rate", "every", "service"),
        *("zipkin_max_backlog_size", "zipkin_max_batch_interval", "zipkin_max_batch_size"),
    ),
}


def is_known(version: Version) -> bool:
    """A later one may have options that these tables lack."""
    return version <= _NEWEST


def refusals(version: Version, plugin: Line) -> Iterator[tuple[Line, str]]:
    """Each line that ends this version as it starts, and what to do about it."""
    name, options = plugin.words[0], {option.words[0] for option in plugin.block}
    if name == "secondary" and version >= Version(1, 12, 2) and options.isdisjoint(("transfer", "import")):
        yield plugin, "give it `transfer from ADDRESS`, or remove it"
    if name in ("any", "local") and version >= Version(1, 14, 4) and plugin.words[1:]:
        yield plugin, f"write just `{name}`"
    for option in plugin.block:
        key, *values = option.words
        if name == "header" and version >= Version(1, 12, 4) and key.lower() in ("set", "clear"):
            yield option, f"write `response {' '.join(option.words)}`"
        if (name, key) == ("forward", "failover") and version >= Version(1, 13, 2):
            yield from ((option, "take NOERROR out") for value in values if value.upper() == "NOERROR")
        if name in _OPTIONS and version >= Version(1, 14, 4) and key not in (*_OPTIONS[name], "import"):
            yield option, f"remove it, since {name} has no such option"
