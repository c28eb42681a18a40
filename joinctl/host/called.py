"""The name by which this program was started. Through a link named `kubeadm`, it prints what kubeadm's callers read."""

import os
import shutil
import sys
from pathlib import Path


def as_kubeadm() -> bool:
    """Installers also keep one for each release, such as `kubeadm-1.34.3-amd64`."""
    return Path(sys.argv[0]).name.startswith("kubeadm")


def name() -> str:
    return "kubeadm" if as_kubeadm() else "joinctl"


def program() -> tuple[str, ...]:
    """How a systemd unit starts this program: by its name if systemd finds that, so a package may move it."""
    if shutil.which("joinctl", path="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"):
        return ("joinctl",)
    if sys.argv[0].endswith(".py"):
        return sys.executable, "-m", "joinctl"
    return (os.path.abspath(shutil.which("joinctl") or shutil.which(sys.argv[0]) or sys.argv[0]),)  # noqa: PTH100
