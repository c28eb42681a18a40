"""Checks addresses, endpoints, certificate names and subnets."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from joinctl.config import model
from joinctl.kubelet.flags import BOOLEANS
from joinctl.schema import syntax
from joinctl.schema.syntax import Network
from joinctl.validation.findings import Findings

_FEWEST_SERVICES = 10  # The cluster's DNS takes the tenth address.
_MOST_SERVICE_BITS = 20
_MOST_NODE_BITS = 16
_DEFAULT_NODE_MASK = {4: 24, 6: 64}


def check_api_endpoint(found: Findings, endpoint: model.APIEndpoint) -> None:
    with found.inside("localAPIEndpoint"):
        text = endpoint.advertise_address
        if text and not (address := syntax.address(text)):
            fix = "write one of this machine's IP addresses; a name goes in controlPlaneEndpoint"
            found.invalid("InvalidAddress", "advertiseAddress", text, "an IP address", fix)
        elif text and address and (address.is_multicast or address.is_link_local or address.is_loopback):
            fix = "write an address at which other machines can reach this one"
            found.invalid("InvalidAddress", "advertiseAddress", text, "an address that an API server may have", fix)
        if not 0 < endpoint.bind_port < 65536:
            found.add("InvalidAddress", "bindPort", "is not a port", "write a number from 1 to 65535")


def check_endpoint(found: Findings, field: str, text: str, *, needs_port: bool = False) -> None:
    host, port = syntax.host_and_port(text)
    if "://" in text:
        fix = "leave out the scheme, such as https://, and any path"
    elif not syntax.address(host) and not syntax.is_domain(host.lower().rstrip(".") if needs_port else host):
        fix = "write a lower-case name or an IP address, then :PORT; an IPv6 address goes in brackets"
    elif (port or needs_port) and not syntax.is_port(port):
        fix = "end it with a port from 1 to 65535, such as :6443"
    else:
        return
    # People paste a token where the endpoint goes.
    found.invalid("InvalidAddress", field, text, "HOST:PORT", fix, secret=bool(re.fullmatch(r"\w{6}\.\w{16}", text)))


def check_names(found: Findings, field: str, names: Sequence[str]) -> None:
    with found.inside(field):
        for index, name in enumerate(names):
            if not syntax.address(name) and not syntax.is_domain(name.removeprefix("*.")):
                fix = "write a lower-case DNS name, which may start with *., or an IP address; no port and no scheme"
                found.invalid("InvalidAddress", index, name, "a name for a certificate", fix)


def check_urls(found: Findings, field: str, urls: Sequence[str], *, https: bool) -> None:
    with found.inside(field):
        for index, url in enumerate(urls):
            try:
                parts = urlsplit(url)
                valid = parts.port != 0 and bool(parts.scheme) and "://" in url and not re.search(r"[\s{}<>]", url)
            except ValueError:
                valid = False
            if not valid:
                found.invalid("InvalidAddress", index, url, "a URL", "write it as https://HOST:2379")
            elif https and parts.scheme != "https":
                found.add("InvalidAddress", index, "is not HTTPS, although certificates are given", "write https://")


def check_networking(found: Findings, cluster: model.ClusterConfiguration) -> None:
    networking = cluster.networking
    with found.inside("networking"):
        if not syntax.is_domain(networking.dns_domain):
            found.invalid("InvalidValue", "dnsDomain", networking.dns_domain, "a domain", f"use {syntax.DOMAIN_RULE}")
        services = _subnets(found, "serviceSubnet", networking.service_subnet)
        pods = _subnets(found, "podSubnet", networking.pod_subnet)
        for subnet in services:
            _check_service_size(found, subnet)
        for subnet in pods:
            mask = _node_mask(found, subnet, cluster.controller_manager.extra_args, dual=len(pods) == 2)
            for other in services:
                if other.version == subnet.version and other.overlaps(subnet):
                    # The controller manager gives no node a share that the service subnet touches.
                    room = subnet.prefixlen < min(other.prefixlen, mask)
                    complaint = f"{subnet} overlaps the service subnet {other}"
                    complaint += "; a network add-on that hands out addresses itself may not know" if room else ""
                    fix = "choose ranges that have no address in common"
                    found.add("SubnetOverlap", "podSubnet", complaint, fix, warning=room)


def _subnets(found: Findings, field: str, text: str) -> list[Network]:
    parsed = [syntax.network(part) for part in text.split(",")] if text else []
    subnets = [subnet for subnet in parsed if subnet]
    if len(subnets) < len(parsed):
        fix = "write it as 10.244.0.0/16, or for dual stack as 10.244.0.0/16,fd00:10::/56, with no space"
        found.invalid("InvalidSubnet", field, text, "a subnet", fix)
        return []
    if len({subnet.version for subnet in subnets}) < len(subnets):
        found.add("InvalidSubnet", field, "has two subnets of one family", "give one, or one IPv4 and one IPv6")
        return []
    return subnets


def _check_service_size(found: Findings, subnet: Network) -> None:
    if subnet.num_addresses < _FEWEST_SERVICES:
        fix = f"use /{subnet.max_prefixlen - 4} or a shorter prefix: the cluster's DNS takes the tenth address"
        found.add("InvalidSubnet", "serviceSubnet", f"{subnet} is too small", fix)
    elif subnet.max_prefixlen - subnet.prefixlen > _MOST_SERVICE_BITS:
        fix = f"use /{subnet.max_prefixlen - _MOST_SERVICE_BITS} or a longer prefix"
        found.add("InvalidSubnet", "serviceSubnet", f"{subnet} is too large", fix)


def _node_mask(found: Findings, subnet: Network, arguments: Sequence[model.Arg], *, dual: bool) -> int:
    """The prefix length of a node's share; the longest there is, if the controller manager gives out none."""
    given = {argument.name: argument.value for argument in arguments}
    flag = f"node-cidr-mask-size-ipv{subnet.version}"
    if not dual and flag not in given:
        flag = "node-cidr-mask-size"
    if BOOLEANS.get(given.get("allocate-node-cidrs", "")) is False:
        return subnet.max_prefixlen
    text = given.get(flag) or str(_DEFAULT_NODE_MASK[subnet.version])
    remedy = f"or set {flag} in controllerManager.extraArgs"
    if not re.fullmatch("[0-9]{1,3}", text) or int(text) > subnet.max_prefixlen:
        fix = f"set the controller manager's {flag} to a prefix length, such as {_DEFAULT_NODE_MASK[subnet.version]}"
        found.add("NodeMaskMismatch", "podSubnet", f"cannot be divided by the node mask {syntax.quoted(text)}", fix)
        return subnet.max_prefixlen
    if subnet.prefixlen > int(text):
        complaint = f"{subnet} is smaller than the /{text} that each node gets"
        found.add("NodeMaskMismatch", "podSubnet", complaint, f"use a larger subnet, {remedy}")
    elif int(text) - subnet.prefixlen > _MOST_NODE_BITS:
        complaint = f"{subnet} holds more than 65,536 of the /{text} that each node gets"
        fix = f"use /{int(text) - _MOST_NODE_BITS} or a longer prefix, {remedy}"
        found.add("NodeMaskMismatch", "podSubnet", complaint, fix)
    return int(text)
