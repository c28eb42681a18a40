"""Where a node keeps its files. The defaults are kubeadm's."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Layout:
    kubernetes: Path = Path("/etc/kubernetes")
    kubelet: Path = Path("/var/lib/kubelet")
    run: Path = Path("/run/joinctl")
    # Both tools' reset empties the kubelet's folder, so a record kept there cannot outlive what it describes.
    unfinished: Path = Path("/var/lib/kubelet/joinctl-unfinished.json")

    @property
    def manifests(self) -> Path:
        return self.kubernetes / "manifests"

    def manifest(self, component: str) -> Path:
        return self.manifests / f"{component}.yaml"

    def kubeconfig(self, name: str) -> Path:
        """`name` is admin, super-admin, kubelet, bootstrap-kubelet, controller-manager or scheduler."""
        return self.kubernetes / f"{name}.conf"

    @property
    def kubelet_config(self) -> Path:
        return self.kubelet / "config.yaml"

    @property
    def instance_config(self) -> Path:
        return self.kubelet / "instance-config.yaml"

    @property
    def kubelet_flags(self) -> Path:
        return self.kubelet / "kubeadm-flags.env"
