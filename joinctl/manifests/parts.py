"""What the four static pods have in common."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from joinctl.config.model import Arg, ClusterConfiguration, HostPathMount
from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem
from joinctl.releases import Release
from joinctl.schema.retyping import retype

STARTUP_SECONDS = 240.0
_PORT_NAME = "probe-port"


@dataclass(frozen=True, kw_only=True)
class PodProbes:
    host: str
    port: int
    scheme: str = "HTTPS"
    liveness: str
    readiness: str = ""
    startup: str
    startup_seconds: float


def command(program: str, defaults: Mapping[str, str], extra: Sequence[Arg], release: Release) -> list[str]:
    """A repeated flag always keeps the user's order, since the first `service-account-issuer` signs."""
    overridden = {arg.name for arg in extra}
    args = [*(Arg(name, value) for name, value in sorted(defaults.items()) if name not in overridden), *extra]
    if not release.extra_args_last:
        args.sort(key=lambda arg: arg.name)
    return [program, *(f"--{arg.name}={arg.value}" for arg in args)]


def last_value(args: Sequence[Arg], name: str, default: str = "") -> str:
    return next((arg.value for arg in reversed(args) if arg.name == name), default)


def loopback(address: str) -> str:
    return "::1" if ":" in address else "127.0.0.1"


def directory(name: str, path: str, *, read_only: bool = True) -> HostPathMount:
    return HostPathMount(name=name, host_path=path, mount_path=path, read_only=read_only, path_type="DirectoryOrCreate")


def pod(
    cluster: ClusterConfiguration,
    *,
    command: list[str],
    image: str,
    requests: Mapping[str, str],
    probes: PodProbes,
    mounts: Sequence[HostPathMount],
    environment: Iterable[Mapping[str, Any]],
    annotations: Mapping[str, str],
) -> Json:
    if cluster.gate("RootlessControlPlane"):
        cause = "joinctl does not support the deprecated feature gate RootlessControlPlane"
        fix = "turn it off; a patch that sets `hostUsers: false` is upstream's replacement"
        raise InputError(Problem(code="UnsupportedFeatureGate", cause=cause, fix=fix))
    name, named_port = command[0], cluster.release.probes_name_ports
    variables = {variable.get("name", ""): dict(variable) for variable in environment}
    container = {
        "name": name,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": command,
        "env": [variables[key] for key in sorted(variables)],
        "resources": {"requests": dict(requests)},
        "ports": [{"name": _PORT_NAME, "containerPort": probes.port, "protocol": "TCP"}] if named_port else [],
        "volumeMounts": [{"name": m.name, "mountPath": m.mount_path, "readOnly": m.read_only} for m in mounts],
        **_probes(probes, _PORT_NAME if named_port else probes.port),
    }
    volumes = [
        {"name": mount.name, "hostPath": {"path": mount.host_path, "type": mount.path_type}}
        for mount in sorted(mounts, key=lambda mount: mount.name)
    ]
    value = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": "kube-system",
            "labels": {"component": name, "tier": "control-plane"},
            "annotations": dict(annotations),
        },
        "spec": {
            "containers": [container],
            "hostNetwork": True,
            "priority": 2000001000,
            "priorityClassName": "system-node-critical",
            "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
            "volumes": volumes,
        },
    }
    return retype("Pod", value, cluster.version)


def _probes(probes: PodProbes, port: int | str) -> Json:
    def probe(path: str, *, delay: int, period: int, failures: int) -> Json:
        return {
            "httpGet": {"host": probes.host, "path": path, "port": port, "scheme": probes.scheme},
            "initialDelaySeconds": delay,
            "periodSeconds": period,
            "failureThreshold": failures,
            "timeoutSeconds": 15,
        }

    return {
        "livenessProbe": probe(probes.liveness, delay=10, period=10, failures=8),
        "readinessProbe": probe(probes.readiness, delay=0, period=1, failures=3) if probes.readiness else None,
        "startupProbe": probe(probes.startup, delay=10, period=10, failures=math.ceil(probes.startup_seconds / 10)),
    }
