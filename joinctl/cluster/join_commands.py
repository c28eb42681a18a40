"""The command lines that join further nodes. kubeadm takes the same arguments."""

import shlex
from contextlib import suppress
from urllib.parse import urlsplit

from joinctl.cluster.api import Api, Forbidden, path
from joinctl.host import called
from joinctl.objects import cluster_info
from joinctl.pki import keys

ASK_AGAIN = "For a new join command: joinctl token create --print-join-command"


def current_authorities(api: Api) -> bytes:
    """The kubeconfig's CAs. One that was copied in mid-rotation also has a CA that the cluster has dropped since."""
    held, published = keys.load_certificates(api.access.ca), set[str]()
    with suppress(Forbidden):
        if held[1:] and (info := api.get(path("ConfigMap", "cluster-info", "kube-public"))):
            published = set(map(keys.pin, keys.certificates_in(cluster_info.ca_of(info))))
    return b"".join(keys.certificate_pem(each) for each in held if keys.pin(each) in published) or api.access.ca


def worker(server_url: str, token: str, ca_pem: bytes) -> str:
    words = [called.name(), "join", urlsplit(server_url).netloc, "--token", token]
    for certificate in keys.load_certificates(ca_pem):
        words += ["--discovery-token-ca-cert-hash", keys.pin(certificate)]
    return shlex.join(words)


def control_plane(server_url: str, token: str, ca_pem: bytes, key: str) -> str:
    """Without a key, the new control plane needs the shared certificates on its disk."""
    words = ["--control-plane", "--certificate-key", key] if key else ["--control-plane"]
    return f"{worker(server_url, token, ca_pem)} {shlex.join(words)}"


def folded(command: str) -> str:
    """As kubeadm's init lays it out, which for a worker is two lines."""
    for flag in ("--discovery-token-ca-cert-hash", "--control-plane"):
        command = command.replace(f" {flag}", f" \\\n\t{flag}", 1)
    return command
