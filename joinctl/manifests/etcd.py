"""The static pod of a stacked etcd member."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from joinctl.config.model import LocalEtcd
from joinctl.machine import ControlPlane, https_url, join_endpoint
from joinctl.manifests import images, parts
from joinctl.wants import Json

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
) -> Json:
    """The unpatched manifest. On a join, `members` has each member's name and peer URL, this one's included."""
    local = cp.cluster.etcd.stacked or LocalEtcd()
    image = image or images.etcd(cp.cluster)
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
    if _series(image) >= (3, 6):
        flags |= {"feature-gates": "InitialCorruptCheck=true", "watch-progress-notify-interval": "5s"}
    else:
        flags |= {"experimental-initial-corrupt-check": "true", "experimental-watch-progress-notify-interval": "5s"}
    return parts.pod(
        cp.cluster,
        command=parts.command("etcd", flags, local.extra_args),
        image=image,
        requests={"cpu": "100m", "memory": "100Mi"},
        probes=_probes(parts.last_value(local.extra_args, "listen-metrics-urls", metrics), cp, startup_seconds),
        mounts=[
            parts.directory("etcd-data", local.data_dir, read_only=False),
            parts.directory("etcd-certs", f"{cp.cluster.certificates_dir}/etcd", read_only=False),
        ],
        environment=local.extra_envs,
        annotations={CLIENT_URLS_ANNOTATION: client_url(cp)},
    )


def _series(image: str) -> tuple[int, int]:
    """From the tag. One that names no version gets 3.5's flags, which 3.6 also takes."""
    found = re.search(r":v?(\d+)\.(\d+)[^/:]*$", image.partition("@")[0])
    return (int(found[1]), int(found[2])) if found else (3, 5)


def _probes(metrics_urls: str, cp: ControlPlane, seconds: float) -> parts.Probes:
    try:
        url = urlsplit(metrics_urls.split(",")[0])
        scheme, host, port = url.scheme, url.hostname, url.port
    except ValueError:
        scheme, host, port = "http", None, None
    return parts.Probes(
        host=host or parts.loopback(cp.address),
        port=port or METRICS_PORT,
        scheme="HTTPS" if scheme == "https" else "HTTP",
        liveness="/livez",
        readiness="/readyz",
        startup="/readyz",
        startup_seconds=seconds,
    )
