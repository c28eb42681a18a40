"""The kubelet's version and its unit."""

from collections.abc import Iterator

from joinctl.errors import Problem
from joinctl.host.checks.needs import Needs
from joinctl.host.systemd import Systemd
from joinctl.releases import skew

_STARTS_AT_BOOT = ("enabled", "enabled-runtime", "static", "alias", "indirect", "generated", "transient")


def version(needs: Needs) -> Iterator[Problem]:
    kubelet, cluster = needs.kubelet_version, needs.version
    fix = f"install a kubelet from {skew.kubelets_for(cluster)}"
    if kubelet is None:
        yield Problem(code="KubeletVersion", cause="`kubelet --version` does not work", fix=f"{fix}, on PATH")
    elif how := skew.kubelet_breach(kubelet, cluster):
        cause = f"the kubelet, {kubelet}, is {how} the control plane, {cluster}, which the version skew policy forbids"
        yield Problem(code="KubeletSkew", cause=cause, fix=fix)


def service(needs: Needs) -> Iterator[Problem]:
    if needs.starts_kubelet and Systemd().absent():
        yield Problem(
            code="Service-Kubelet",
            cause="this machine does not run systemd, the only init system with which joinctl can start the kubelet",
            fix="use a machine that does; or add --ignore-preflight-errors=Service-Kubelet, and start it yourself",
        )
        return
    unit = Systemd().show("kubelet", "LoadState", "UnitFileState")
    if not unit["LoadState"]:
        cause, fix = "systemd does not answer, so joinctl cannot start the kubelet", "start the kubelet yourself"
    elif unit["LoadState"] == "not-found":
        cause, fix = "there is no kubelet.service", "install the kubelet's package, or its unit and kubeadm's drop-in"
    elif unit["LoadState"] == "masked":
        cause, fix = "kubelet.service is masked", "run `systemctl unmask kubelet.service`"
    elif unit["UnitFileState"] not in _STARTS_AT_BOOT:
        cause, fix = "the kubelet will not start after a reboot", "run `systemctl enable kubelet.service`"
    else:
        return
    yield Problem(code="Service-Kubelet", cause=cause, fix=fix, warning=True)
