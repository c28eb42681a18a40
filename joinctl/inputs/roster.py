"""Reads the cluster's machines from the API server and from etcd."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from joinctl.change import stages
from joinctl.change.roster import Roster
from joinctl.cluster.api import Api, path
from joinctl.config import kubeconfig
from joinctl.config.control_plane import API_SERVER, split_endpoint
from joinctl.engine.wants import Json
from joinctl.errors import InputError, PreflightError
from joinctl.etcd import removal
from joinctl.inputs import stored_settings
from joinctl.inputs.cluster import connect_etcd
from joinctl.inputs.observer import Observer
from joinctl.machine import Machine
from joinctl.node import conflicts
from joinctl.node.etcd_members import Member
from joinctl.node.installed import Installed
from joinctl.objects import endpoint, slim, versions
from joinctl.objects.core import SYSTEM

_KUBECONFIGS = (("kube-public", "cluster-info", "kubeconfig"), (SYSTEM, "kube-proxy", "kubeconfig.conf"))


def read_roster(machine: Machine, installed: Installed, api: Api, leaving: str) -> Roster:
    if not (settings := stored_settings.stored(api)):
        raise PreflightError(conflicts.not_stored("kubeadm-config"))
    cluster, members, silent = settings.configuration, list[Member](), list[Member]()
    if cluster.etcd.stacked:
        etcd = connect_etcd(machine, installed)
        members = removal.agreed_members(etcd, machine.clock)
        silent = etcd.silent(members)
    hosts = {"controlPlaneEndpoint": split_endpoint(cluster.control_plane_endpoint)[0], **dict(_servers(api))}
    nodes = {node["metadata"]["name"]: node for node in api.items(path("Node"), slim.node)}
    published = endpoint.Published.of(api.get(path("ConfigMap", endpoint.CONFIG_MAP, SYSTEM)))
    earlier = {urlsplit(server).hostname or "" for server in (published.earlier if published else ())}
    return Roster(
        own=installed.name,
        serves=Observer(machine, installed).serves(API_SERVER),
        nodes=nodes,
        mirrors=tuple(api.items(path("Pod", namespace=SYSTEM), labelSelector=versions.MIRRORS)),
        pods=tuple(pods_on(api, leaving)),
        members=tuple(members),
        silent=tuple(silent),
        has_external_etcd=not cluster.etcd.stacked,
        endpoints={setting: (host, _resolved(host)) for setting, host in hosts.items() if host},
        moving=stages.following(published, [node for name, node in nodes.items() if name != leaving]),
        earlier=frozenset(earlier).union(*map(_resolved, earlier)),
    )


def pods_on(api: Api, node: str) -> list[Json]:
    return api.items(path("Pod"), fieldSelector=f"spec.nodeName={node}")


def _servers(api: Api) -> Iterator[tuple[str, str]]:
    for namespace, name, key in _KUBECONFIGS:
        text = ((api.get(path("ConfigMap", name, namespace)) or {}).get("data") or {}).get(key, "")
        with suppress(InputError):  # Then no node gets an address from it.
            server = kubeconfig.parse(text, name, lambda _: b"").server
            yield f"the ConfigMap {namespace}/{name}", urlsplit(server).hostname or ""


def _resolved(host: str) -> frozenset[str]:
    """Empty for a name that this machine cannot look up."""
    with suppress(ValueError):
        return frozenset([str(ipaddress.ip_address(host))])
    with suppress(OSError, UnicodeError):
        return frozenset(str(found[4][0]) for found in socket.getaddrinfo(host, None))
    return frozenset()
