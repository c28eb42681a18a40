"""The kubelet's version and its unit."""

from collections.abc import Iterator

from joinctl.errors import Problem
from joinctl.host import systemd
from joinctl.host.checks.needs import Needs

_MINORS_BEHIND = 3
_STARTS_AT_BOOT = ("enabled", "enabled-runtime", "static", "alias", "indirect", "generated", "transient")


def version(needs: Needs) -> Iterator[Problem]:
    kubelet, cluster = needs.kubelet_version, needs.version
    oldest = (cluster.major, cluster.minor - _MINORS_BEHIND)
    fix = f"install a kubelet from {oldest[0]}.{oldest[1]} to {cluster.major}.{cluster.minor}"
    if kubelet is None:
        yield Problem(code="KubeletVersion", cause="`kubelet --version` does not work", fix=f"{fix}, on PATH")
    elif not oldest <= kubelet.series <= cluster.series:
        how = "newer than" if kubelet > cluster else f"more than {_MINORS_BEHIND} minor releases behind"
        cause = f"the kubelet, {kubelet}, is {how} the control plane, {cluster}, which the version skew policy forbids"
        yield Problem(code="KubeletSkew", cause=cause, fix=fix)


def service(_: Needs) -> Iterator[Problem]:
    unit = systemd.show("kubelet", "LoadState", "UnitFileState")
    if not unit["LoadState"]:
        cause, fix = "systemd does not run here, so joinctl cannot start the kubelet", "start the kubelet yourself"
    elif unit["LoadState"] == "not-found":
        cause, fix = "there is no kubelet.service", "install the kubelet's package, or its unit and kubeadm's drop-in"
    elif unit["LoadState"] == "masked":
        cause, fix = "kubelet.service is masked", "run `systemctl unmask kubelet.service`"
    elif unit["UnitFileState"] not in _STARTS_AT_BOOT:
        cause, fix = "the kubelet will not start after a reboot", "run `systemctl enable kubelet.service`"
    else:
        return
    yield Problem(code="Service-Kubelet", cause=cause, fix=fix, warning=True)
