"""The static pod of a stacked etcd member."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from joinctl.config.control_plane import ControlPlane, https_url, join_endpoint
from joinctl.config.model import LocalEtcd
from joinctl.engine.wants import Json
from joinctl.manifests import health, images, parts, reading
from joinctl.releases import etcd
from joinctl.versions import Version

CLIENT_PORT, PEER_PORT, METRICS_PORT = 2379, 2380, 2381
CLIENT_URLS_ANNOTATION = "kubeadm.kubernetes.io/etcd.advertise-client-urls"


def peer_url(cp: ControlPlane) -> str:
    return https_url(cp.address, PEER_PORT)


def client_url(cp: ControlPlane) -> str:
    return https_url(cp.address, CLIENT_PORT)


def etcd_pod(
    cp: ControlPlane,
    members: Sequence[tuple[str, str]] = (),
    image: str = "",
    *,
    startup_seconds: float = parts.STARTUP_SECONDS,
    version: Version | None = None,
) -> Json:
    """The unpatched manifest. On a join, `members` has each member's name and peer URL, this one's included.

    `version` is that of the etcd that will run, where something better than the image's tag has told.
    """
    local = cp.cluster.etcd.stacked or LocalEtcd()
    image = image or images.etcd(cp.cluster)
    version = version or etcd.in_image(image) or cp.cluster.release.unnamed_etcd
    pki = Path(cp.cluster.certificates_dir, "etcd")
    metrics = f"http://{join_endpoint(parts.loopback(cp.address), METRICS_PORT)}"
    flags = {
        "name": cp.name,
        "data-dir": local.data_dir,
        "advertise-client-urls": client_url(cp),
        "listen-client-urls": f"{https_url(parts.loopback(cp.address), CLIENT_PORT)},{client_url(cp)}",
        "initial-advertise-peer-urls": peer_url(cp),
        "listen-peer-urls": peer_url(cp),
        "listen-metrics-urls": metrics,
        "initial-cluster": ",".join(f"{name}={url}" for name, url in members or [(cp.name, peer_url(cp))]),
        "client-cert-auth": "true",
        "cert-file": f"{pki / 'server.crt'}",
        "key-file": f"{pki / 'server.key'}",
        "trusted-ca-file": f"{pki / 'ca.crt'}",
        "peer-client-cert-auth": "true",
        "peer-cert-file": f"{pki / 'peer.crt'}",
        "peer-key-file": f"{pki / 'peer.key'}",
        "peer-trusted-ca-file": f"{pki / 'ca.crt'}",
        "snapshot-count": "10000",
    }
    if members:
        flags["initial-cluster-state"] = "existing"
    if etcd.has_feature_gates(version):
        flags |= {"feature-gates": "InitialCorruptCheck=true", "watch-progress-notify-interval": "5s"}
    else:
        flags |= {"experimental-initial-corrupt-check": "true", "experimental-watch-progress-notify-interval": "5s"}
    return parts.pod(
        cp.cluster,
        command=parts.command("etcd", flags, local.extra_args, cp.cluster.release),
        image=image,
        requests={"cpu": "100m", "memory": "100Mi"},
        probes=_probes(
            parts.last_value(local.extra_args, "listen-metrics-urls", metrics), cp, startup_seconds, version
        ),
        mounts=[
            parts.directory("etcd-data", local.data_dir, read_only=False),
            parts.directory("etcd-certs", f"{cp.cluster.certificates_dir}/etcd", read_only=False),
        ],
        environment=local.extra_envs,
        annotations={CLIENT_URLS_ANNOTATION: client_url(cp)},
    )


def written_for(pod: Json) -> Version:
    """A version with which `etcd_pod` gives the kind of flags and probes that this pod has."""
    gates = bool(reading.flag(pod, "etcd", "feature-gates"))
    return etcd.oldest_with(feature_gates=gates, livez=not health.url(pod).endswith("/health"))


def _probes(metrics_urls: str, cp: ControlPlane, seconds: float, version: Version) -> parts.PodProbes:
    try:
        url = urlsplit(metrics_urls.split(",")[0])
        scheme, host, port = url.scheme, url.hostname, url.port
    except ValueError:
        scheme, host, port = "http", None, None
    has_livez = etcd.has_livez(version)
    return parts.PodProbes(
        host=host or parts.loopback(cp.address),
        port=port or METRICS_PORT,
        scheme="HTTPS" if scheme == "https" else "HTTP",
        # A member that has lost its quorum or is out of space gains nothing from a restart.
        liveness="/livez" if has_livez else "/health?exclude=NOSPACE&serializable=true",
        readiness="/readyz" if has_livez else "",
        startup="/readyz" if has_livez else "/health?serializable=false",
        startup_seconds=seconds,
    )
