"""Where a node keeps its files. The defaults are kubeadm's."""

from dataclasses import dataclass
from pathlib import Path

KUBECONFIGS = ("admin", "super-admin", "kubelet", "bootstrap-kubelet", "controller-manager", "scheduler")


@dataclass(frozen=True, kw_only=True)
class Layout:
    kubernetes: Path = Path("/etc/kubernetes")
    kubelet: Path = Path("/var/lib/kubelet")
    run: Path = Path("/run/joinctl")
    # Both tools' reset empties the kubelet's folder, so a record kept there cannot outlive what it describes.
    unfinished: Path = Path("/var/lib/kubelet/joinctl-unfinished.json")
    # It sorts before kubeadm's 10-kubeadm.conf, which therefore wins if that package is installed later.
    unit_drop_in: Path = Path("/etc/systemd/system/kubelet.service.d/09-joinctl.conf")

    @property
    def remembered(self) -> Path:
        return self.kubelet / "joinctl-node.json"

    @property
    def received(self) -> Path:
        """The list of the files that a join took from the cluster and put outside Kubernetes' folders."""
        return self.kubelet / "joinctl-received.json"

    @property
    def journal(self) -> Path:
        return self.kubelet / "joinctl-journal.json"

    @property
    def last_change(self) -> Path:
        """The journal of the last apply, for `rollback`."""
        return self.kubelet / "joinctl-rollback.json"

    @property
    def retired_etcd(self) -> Path:
        """Where reset puts etcd's manifest: the kubelet ignores it, and a second try still finds the data by it."""
        return self.manifests / ".etcd.yaml.retired"

    @property
    def manifests(self) -> Path:
        return self.kubernetes / "manifests"

    def manifest(self, component: str) -> Path:
        return self.manifests / f"{component}.yaml"

    def kubeconfig(self, name: str) -> Path:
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

    @property
    def supplement_drop_in(self) -> Path:
        """It sorts last, since it adds to whichever ExecStart the other files arrive at."""
        return self.unit_drop_in.with_name("zz-joinctl.conf")

    @property
    def supplement_flags(self) -> Path:
        return self.kubelet / "joinctl-flags.env"

    @property
    def supplement_config(self) -> Path:
        return self.kubelet / "joinctl.conf.d/node.conf"

    @property
    def supplement(self) -> tuple[Path, ...]:
        return self.supplement_drop_in, self.supplement_flags, self.supplement_config

    @property
    def approver(self) -> tuple[Path, Path, Path]:
        """The service and the timer that run `certs approve`, and the link by which the kubelet starts the timer."""
        units, name = self.unit_drop_in.parents[1], "joinctl-approve"
        return units / f"{name}.service", units / f"{name}.timer", units / f"kubelet.service.wants/{name}.timer"
