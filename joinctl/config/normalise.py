"""One spelling for what users may write in several, and the defaults that follow from other fields."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from joinctl.config import model

_Component = TypeVar("_Component", model.APIServer, model.ControlPlaneComponent, model.LocalEtcd)

# What kubeadm would look up on the internet.
VERSION_LABEL = re.compile(r"((release|ci)/)?(latest|stable)(-[1-9](\.[1-9][0-9]?)?)?")
_HOST_NAME = re.compile(r"\s*[A-Za-z0-9.-]*\s*")


def init(value: model.InitConfiguration) -> model.InitConfiguration:
    return replace(value, node_registration=_node(value.node_registration))


def join(value: model.JoinConfiguration) -> model.JoinConfiguration:
    discovery = value.discovery
    if discovery.bootstrap_token and not discovery.tls_bootstrap_token:
        discovery = replace(discovery, tls_bootstrap_token=discovery.bootstrap_token.token)
    return replace(value, discovery=discovery, node_registration=_node(value.node_registration))


def reset(value: model.ResetConfiguration) -> model.ResetConfiguration:
    return replace(value, cri_socket=_socket(value.cri_socket))


def cluster(value: model.ClusterConfiguration) -> model.ClusterConfiguration:
    local = value.etcd.local
    return replace(
        value,
        kubernetes_version=re.sub(r"^(release/|ci/)?v?(?=[0-9]+\.[0-9]+\.[0-9])", "v", value.kubernetes_version),
        api_server=replace(_component(value.api_server), cert_sans=tuple(map(_host_name, value.api_server.cert_sans))),
        controller_manager=_component(value.controller_manager),
        scheduler=_component(value.scheduler),
        etcd=replace(value.etcd, local=local and _component(local)),
    )


def endpoint(value: model.ClusterConfiguration, port: int) -> model.ClusterConfiguration:
    """An endpoint without a port has the first API server's. One that is no host at all is left for validation."""
    host = value.control_plane_endpoint
    if re.fullmatch(r"[0-9A-Fa-f.]*(:[0-9A-Fa-f.]*){2,7}", host):
        host = f"[{host}]"
    elif not re.fullmatch(r"[a-z0-9.-]+", host):
        return value
    return replace(value, control_plane_endpoint=f"{host}:{port}") if 0 < port < 65536 else value


def _component(value: _Component) -> _Component:
    return replace(value, extra_envs=tuple(map(_variable, value.extra_envs)))


def _variable(variable: Mapping[str, Any]) -> Mapping[str, Any]:
    match variable:
        case {"valueFrom": {"fieldRef": dict(reference)} as origin} if not reference.get("apiVersion"):
            return {**variable, "valueFrom": {**origin, "fieldRef": {**reference, "apiVersion": "v1"}}}
    return variable


def _node(value: model.NodeRegistration) -> model.NodeRegistration:
    return replace(value, name=_host_name(value.name), cri_socket=_socket(value.cri_socket))


def _host_name(name: str) -> str:
    """Anything else, such as a template, stays as written, so that it can be filled in or reported."""
    return name.strip().lower() if _HOST_NAME.fullmatch(name.removeprefix("*")) else name


def _socket(socket: str) -> str:
    return f"unix://{socket}" if socket.startswith("/") else socket
