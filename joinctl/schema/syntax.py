"""The shapes of Kubernetes' names and addresses."""

import ipaddress
import re

from joinctl.errors import Problem, Source

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DOMAIN = re.compile(rf"{_LABEL}(\.{_LABEL})*")
_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
# Shells, Terraform, Jinja, Go, ERB, printf, joinctl's own {name}, and placeholders that were meant to be typed over.
_TEMPLATE = re.compile(r"\$[{(A-Za-z_]|\{[{%A-Za-z_]|<[%A-Za-z]|%[{(]|%[sv]\b|^(__\w+__|@\w+@|%\w+%)$|CI_MISSING_JINJA")

NAME_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
DOMAIN_RULE = "lower-case letters, digits, '-' and '.', with a letter or digit at each end of each part"


def is_domain(text: str) -> bool:
    return len(text) <= 253 and bool(_DOMAIN.fullmatch(text))


def is_dns_label(text: str) -> bool:
    return len(text) <= 63 and "." not in text and is_domain(text)


def is_qualified_name(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return bool(_NAME.fullmatch(name)) and (not slash or is_domain(prefix))


def is_label_value(text: str) -> bool:
    return not text or bool(_NAME.fullmatch(text))


def is_port(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,5}", text)) and 0 < int(text) < 65536


def address(text: str) -> Address | None:
    try:
        return None if "%" in text else ipaddress.ip_address(text)
    except ValueError:
        return None


def is_one_machines(text: str) -> bool:
    """Whether it is an IP address, and not one that every machine can listen on."""
    found = address(text)
    return found is not None and not (found.is_loopback or found.is_unspecified)


def hosts_in(text: str) -> list[str]:
    """Of a list of addresses, URLs or `NAME=URL`."""
    return [host_and_port(item.rpartition("://")[2].partition("/")[0])[0] for item in text.split(",")]


def network(text: str) -> Network | None:
    """Host bits may be set, as in Go; a netmask or a bare address will not do."""
    host, _, length = text.partition("/")
    try:
        return ipaddress.ip_network(text, strict=False) if address(host) and length.isdigit() else None
    except ValueError:
        return None


def host_and_port(text: str) -> tuple[str, str]:
    """The port is empty if there is none. A bare IPv6 address is all host."""
    match = re.fullmatch(r"\[([^\[\]]*)\]:([^:]*)|([^:]*):([^:]*)", text)
    return (match[1] or match[3] or "", match[2] or match[4] or "") if match else (text, "")


def unrendered(text: str, what: str, source: Source | None, *, secret: bool = False) -> Problem | None:
    """Only for values that are invalid anyway, so free text is never mistaken for a template."""
    if not _TEMPLATE.search(text):
        return None
    cause = f"{what} looks like a template that was not rendered" + ("" if secret else f": {quoted(text)}")
    fix = "put the real value in its place, and check that whatever fills in this template has run"
    return Problem(code="UnrenderedTemplate", cause=cause, fix=fix, source=source)


def quoted(text: str) -> str:
    return repr(text if len(text) <= 100 else text[:100] + "...")
