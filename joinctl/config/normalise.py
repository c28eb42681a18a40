"""One spelling for what users may write in several, and the defaults that follow from other fields."""

import re
from dataclasses import replace

from joinctl.config import model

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
    algorithm = value.encryption_algorithm
    if "PublicKeysECDSA" in value.feature_gates:  # On or off, this older gate outranks the field.
        algorithm = "ECDSA-P256" if value.feature_gates["PublicKeysECDSA"] else "RSA-2048"
    return replace(
        value,
        kubernetes_version=re.sub(r"^(release/|ci/)?v?(?=[0-9]+\.[0-9]+\.[0-9])", "v", value.kubernetes_version),
        encryption_algorithm=algorithm,
        api_server=replace(value.api_server, cert_sans=tuple(map(_host_name, value.api_server.cert_sans))),
    )


def endpoint(value: model.ClusterConfiguration, port: int) -> model.ClusterConfiguration:
    """An endpoint without a port has the first API server's. One that is no host at all is left for validation."""
    host = value.control_plane_endpoint
    if re.fullmatch(r"[0-9A-Fa-f.]*(:[0-9A-Fa-f.]*){2,7}", host):
        host = f"[{host}]"
    elif not re.fullmatch(r"[a-z0-9.-]+", host):
        return value
    return replace(value, control_plane_endpoint=f"{host}:{port}") if 0 < port < 65536 else value


def _node(value: model.NodeRegistration) -> model.NodeRegistration:
    return replace(value, name=_host_name(value.name), cri_socket=_socket(value.cri_socket))


def _host_name(name: str) -> str:
    """Anything else, such as a template, stays as written, so that it can be filled in or reported."""
    return name.strip().lower() if _HOST_NAME.fullmatch(name.removeprefix("*")) else name


def _socket(socket: str) -> str:
    return f"unix://{socket}" if socket.startswith("/") else socket
