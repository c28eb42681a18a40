"""The static pods of the API server, the controller manager and the scheduler."""

from pathlib import Path

from joinctl.config.control_plane import ControlPlane, join_endpoint
from joinctl.config.model import ControlPlaneComponent, HostPathMount
from joinctl.engine.wants import Json
from joinctl.manifests import flags, images, parts
from joinctl.manifests.health import PORTS

ENDPOINT_ANNOTATION = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"
_SYSTEM_CAS = "/etc/ssl/certs"
_FLEX_VOLUMES = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec"
_CPU = {"kube-apiserver": "250m", "kube-controller-manager": "200m", "kube-scheduler": "100m"}


def static_pod(
    component: str,
    cp: ControlPlane,
    *,
    external_ca: bool = False,
    has_bundle: bool = False,
    startup_seconds: float = parts.STARTUP_SECONDS,
) -> Json:
    """The unpatched manifest. `startup_seconds` is the timeout `controlPlaneComponentHealthCheck`."""
    cluster, annotations = cp.cluster, {}
    settings: ControlPlaneComponent
    if component == "kube-apiserver":
        settings, defaults = cluster.api_server, flags.api_server(cp)
        mounts = [*_certificate_mounts(cp), *_external_etcd_mounts(cp)]
        annotations[ENDPOINT_ANNOTATION] = join_endpoint(cp.address, cp.port)
    elif component == "kube-controller-manager":
        settings, defaults = (
            cluster.controller_manager,
            flags.controller_manager(cp, external_ca=external_ca, has_bundle=has_bundle),
        )
        plugins = parts.last_value(settings.extra_args, "flex-volume-plugin-dir", _FLEX_VOLUMES)
        mounts = [*_certificate_mounts(cp), _kubeconfig_mount(cp, "controller-manager")]
        if cluster.release.mounts_flexvolume:
            mounts.append(parts.directory("flexvolume-dir", plugins, read_only=False))
    else:
        settings, defaults, mounts = cluster.scheduler, flags.scheduler(cp), [_kubeconfig_mount(cp, "scheduler")]
    by_name = {mount.name: mount for mount in (*mounts, *settings.extra_volumes)}
    proxies = [{"name": name, "value": value} for name, value in cp.proxy_environment.items()]
    return parts.pod(
        cluster,
        command=parts.command(component, defaults, settings.extra_args, cluster.release),
        image=images.component(component, cluster),
        requests={"cpu": _CPU[component]},
        probes=_probes(component, cp, settings, startup_seconds),
        mounts=[by_name[name] for name in sorted(by_name)],
        environment=[*proxies, *settings.extra_envs],
        annotations=annotations,
    )


def _probes(component: str, cp: ControlPlane, settings: ControlPlaneComponent, seconds: float) -> parts.PodProbes:
    if component == "kube-apiserver":
        host, port = cp.address, cp.port
    else:
        host, port = parts.last_value(settings.extra_args, "bind-address", "127.0.0.1"), PORTS[component]
    has_livez = component == "kube-apiserver" or (
        component == "kube-scheduler" and cp.cluster.release.scheduler_has_livez
    )
    path = "/livez" if has_livez else "/healthz"
    return parts.PodProbes(
        host="" if host in ("0.0.0.0", "::") else host,  # Without a host, the kubelet probes the node's address.
        port=port,
        liveness=path,
        readiness="/readyz" if has_livez else "",
        startup=path,
        startup_seconds=seconds,
    )


def _certificate_mounts(cp: ControlPlane) -> list[HostPathMount]:
    return [
        parts.directory("k8s-certs", cp.cluster.certificates_dir),
        parts.directory("ca-certs", _SYSTEM_CAS),
        *(parts.directory(path.strip("/").replace("/", "-"), path) for path in cp.ca_directories),
    ]


def _kubeconfig_mount(cp: ControlPlane, name: str) -> HostPathMount:
    path = str(cp.layout.kubeconfig(name))
    return HostPathMount(name="kubeconfig", host_path=path, mount_path=path, read_only=True, path_type="FileOrCreate")


def _external_etcd_mounts(cp: ControlPlane) -> list[HostPathMount]:
    """The fewest folders that hold the client files and are not mounted already."""
    external = cp.cluster.etcd.external
    files = (external.ca_file, external.cert_file, external.key_file) if external else ()
    covered = [Path(mount.host_path) for mount in _certificate_mounts(cp)]
    needed: list[Path] = []
    for folder in sorted({Path(file).parent for file in files if file}, key=str):
        if not any(folder.is_relative_to(other) for other in (*covered, *needed)):
            needed.append(folder)
    return [parts.directory(f"etcd-certs-{index}", str(folder)) for index, folder in enumerate(needed)]
