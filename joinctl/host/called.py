"""The name by which this program was started. Through a link named `kubeadm`, it prints what kubeadm's callers read."""

import sys
from pathlib import Path


def as_kubeadm() -> bool:
    """Installers also keep one for each release, such as `kubeadm-1.34.3-amd64`."""
    return Path(sys.argv[0]).name.startswith("kubeadm")


def name() -> str:
    return "kubeadm" if as_kubeadm() else "joinctl"
