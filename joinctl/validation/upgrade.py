"""Whether the cluster may go to a version of Kubernetes, and its etcd to a version of etcd."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from joinctl.config.model import UpgradeApply
from joinctl.errors import Problem
from joinctl.objects import versions
from joinctl.releases import etcd, release, skew
from joinctl.versions import Version


def check_skew(target: Version, running: versions.Running, asked: UpgradeApply) -> Iterator[Problem]:
    """kubeadm's rules. Each that --force passes comes as a warning then."""

    def forcible(cause: str, fix: str) -> Problem:
        return Problem(code="UpgradeSkew", cause=cause, fix=f"{fix}, or add --force", warning=asked.force_upgrade)

    entry, planes = release(target), versions.known(running["kube-apiserver"])
    if far := {node: has for node, has in planes.items() if not skew.within_a_step(has, target)}:
        cause = f"{target} is more than one minor release from the control plane: {_listed(far)}"
        fix = f"go one at a time: take every control plane to v{skew.next_series(min(far.values())).series_name} first"
        problem = forcible(cause, fix)
        yield problem if target.pre_release else replace(problem, fix=fix, warning=False)
    if entry.newer_than_table:
        cause = f"joinctl knows the flags and images of no release after {entry.basis.series_name}"
        yield forcible(cause, "use a newer joinctl")
    is_allowed = asked.allow_experimental_upgrades or (target.pre_release == "rc" and asked.allow_rc_upgrades)
    if target.pre_release and not is_allowed:
        flag = "--allow-release-candidate-upgrades" if target.pre_release == "rc" else "--allow-experimental-upgrades"
        yield forcible(f"{target} is not a stable release", f"add {flag}")
    kubelets = versions.known(running.get("kubelet", {}))
    if old := {node: has for node, has in kubelets.items() if skew.kubelet_breach(has, target)}:
        yield forcible(
            f"{target} takes kubelets from {skew.kubelets_for(target)}: {_listed(old)}", "change those first"
        )


def check_etcd(target: Version, members: Mapping[str, Version]) -> Iterator[Problem]:
    """`target` is what the new image's tag says, and `members` what each member says of itself."""
    if not (stops := etcd.stops(min(members.values()), target)):
        return
    old = {name: has for name, has in members.items() if skew.goes_back(stops[0].least, has)}
    cause = f"etcd asks that every member runs {stops[0].least} or later on its way to {target}: {_listed(old)}"
    fix = (
        f"first set etcd.local.imageTag to {stops[0].tag} in the ConfigMap kubeadm-config or by `joinctl apply "
        "--config FILE`, and run `joinctl apply` on each control plane"
    )
    yield Problem(code="EtcdVersion", cause=cause, fix=fix)


def _listed(found: Mapping[str, Version]) -> str:
    shown = [f"{name} has {version}" for name, version in list(found.items())[:5]]
    return ", ".join(shown) + (f", and {len(found) - len(shown)} more" if len(found) > len(shown) else "")
