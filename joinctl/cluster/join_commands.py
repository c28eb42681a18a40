"""The command lines that join further nodes. kubeadm takes the same arguments."""

import shlex
from urllib.parse import urlsplit

from joinctl.host import called
from joinctl.pki import keys

ASK_AGAIN = "For a new join command: joinctl token create --print-join-command"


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
