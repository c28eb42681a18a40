"""An upgrade that has reached some nodes and not others, and which one is next."""

from collections.abc import Iterator

from joinctl.change import etcd_route
from joinctl.config.control_plane import COMPONENTS
from joinctl.doctor.report import some
from joinctl.errors import Problem
from joinctl.objects import versions
from joinctl.objects.versions import Running
from joinctl.releases import release, skew
from joinctl.versions import Version


def unfinished(running: Running, stored: Version, etcd_tag: str = "") -> Iterator[Problem]:
    """`stored` is the version in kubeadm-config, which the first control plane's upgrade changes at its end.

    `etcd_tag` is its etcd.local.imageTag, if it has one.
    """
    has: dict[str, list[Version]] = {}
    for component in COMPONENTS:
        for node, version in versions.known(running.get(component, {})).items():
            has.setdefault(node, []).append(version)
    if not has:
        return
    newest = max(map(max, has.values()))
    target = max(newest, stored)
    # One that has begun comes first.
    late = sorted((node for node in has if min(has[node]) != target), key=lambda node: target not in has[node])
    kubelets = [node for node, version in versions.known(running["kubelet"]).items() if skew.goes_back(target, version)]
    if stored != newest:
        first = next(node for node in has if max(has[node]) == newest)
        cause = f"{first} runs {newest}, and the cluster's configuration says {stored}"
        fix = f"next is {first}: run `joinctl upgrade apply {target}` there"
    elif late:
        cause = f"the cluster is at {target}, and the control plane on {some(late)} is not"
        fix = f"next is {late[0]}: run `joinctl upgrade node` there"
    elif rounds := etcd_route.begun(running, etcd_tag or release(target).etcd_tag):
        cause = f"etcd is on its way to {rounds[-1].tag}, and {some(rounds[0].members)} has yet to get {rounds[0].tag}"
        fix = f"next is {rounds[0].members[0]}: run `joinctl upgrade node` there"
    elif kubelets:
        first = min(kubelets, key=lambda node: node not in has)
        cause = f"the control planes run {target}, and the kubelet on {some(kubelets)} is older"
        step = "" if first in has else "run `joinctl upgrade node` there, "
        fix = f"next is {first}: drain it, {step}install kubelet {target}, and run `systemctl restart kubelet`"
    else:
        return
    yield Problem(code="UpgradeUnfinished", cause=cause, fix=fix, warning=True)
