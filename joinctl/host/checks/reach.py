"""What stands between this machine and its cluster: names, a firewall and proxies."""

import ipaddress
import os
import shlex
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from joinctl.config.control_plane import https_url
from joinctl.errors import Problem, Source
from joinctl.host import deadlines
from joinctl.host.checks.needs import Needs
from joinctl.host.kubelet_unit import KubeletUnitFiles
from joinctl.host.proxies import proxy_for, variable
from joinctl.host.systemd import Systemd

_LOOKUP_SECONDS = 1.0


def hostname(needs: Needs) -> Iterator[Problem]:
    """Only a warning hangs on the answer, so a silent name server is not waited for."""
    found = threading.Event()

    def look_up() -> None:
        with suppress(OSError, UnicodeError):
            socket.getaddrinfo(needs.node_name, None)
            found.set()

    lookup = threading.Thread(target=look_up, daemon=True)
    lookup.start()
    lookup.join(deadlines.api(_LOOKUP_SECONDS))
    if not found.is_set():
        cause = f"the node's name, {needs.node_name}, does not resolve on this machine"
        yield Problem(code="Hostname", cause=cause, fix="add it to /etc/hosts or to DNS", warning=True)


def firewalld(needs: Needs) -> Iterator[Problem]:
    if needs.control_plane and Systemd().is_active("firewalld"):
        fix = f"make sure that it lets in the ports {', '.join(map(str, needs.ports))}" if needs.ports else ""
        yield Problem(code="Firewalld", cause="firewalld is active", fix=fix, warning=True)


def proxies(needs: Needs) -> Iterator[Problem]:
    """joinctl's own variables go into the static pods. The kubelet has those of its unit."""
    yield from swallowed(needs.urls, needs.subnets, os.environ)
    unit = KubeletUnitFiles().environment()
    if proxy := unit.get("HTTPS_PROXY") or unit.get("https_proxy"):
        yield from swallowed(needs.urls, (), {name: value for name, (value, _) in unit.items()}, proxy[1])


def swallowed(
    urls: tuple[str, ...], subnets: tuple[str, ...], environment: Mapping[str, str], source: Source | None = None
) -> Iterator[Problem]:
    hosts = {urlsplit(url).hostname or "": proxy for url in urls if (proxy := proxy_for(url, environment))}
    ranges = {subnet: proxy for subnet in subnets if (proxy := _proxy_for_range(subnet, environment))}
    exempt = [entry.strip() for entry in variable("no_proxy", environment).split(",") if entry.strip()]
    fix = f"unless that is meant, set NO_PROXY={shlex.quote(','.join([*exempt, *hosts, *ranges]))}"
    for code, caught in (("HTTPProxy", hosts), ("HTTPProxyCIDR", ranges)):
        if caught:
            whose = "the kubelet's" if source else "cluster"
            cause = f"{whose} traffic to {', '.join(caught)} would go through the proxy {next(iter(caught.values()))}"
            yield Problem(code=code, cause=cause, fix=fix, source=source, warning=True)


def _proxy_for_range(subnet: str, environment: Mapping[str, str]) -> str | None:
    """Both ends are tried, since NO_PROXY may cover only a part."""
    network = ipaddress.ip_network(subnet.strip(), strict=False)
    first, last = (proxy_for(https_url(str(network[end]), 443), environment) for end in (0, -1))
    return first or last
