"""Checks what the kubelet will really run with: its configuration in all its layers, under its command line."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from joinctl.config.layout import Layout
from joinctl.config.networks import dns_address
from joinctl.errors import Problem
from joinctl.kubelet.identity import OLD_ROLE_LABEL, ROLE_LABEL
from joinctl.kubelet.node import taints_of
from joinctl.kubelet.per_node import CONFIG_MAP
from joinctl.kubelet.request import KubeletRequest
from joinctl.kubelet.settings import Settings
from joinctl.patching import Patched
from joinctl.patching.pitfalls import partial_eviction
from joinctl.schema import syntax
from joinctl.validation import kubelet_limits


def check(request: KubeletRequest, settings: Settings, config: Patched, node: Patched) -> list[Problem]:
    advice = [*_disagreements(request, settings), *_eviction(request, settings)]
    # What the cluster stores was settled when it was made, and is not repeated at each join.
    advice = [problem for problem in advice if problem.source != CONFIG_MAP]
    advice = [problem for problem in advice if problem not in config.problems]
    return [*kubelet_limits.check(settings), *advice, *_old_taint(request, node)]


def _disagreements(request: KubeletRequest, settings: Settings) -> Iterator[Problem]:
    def differs(field: str, complaint: str, fix: str) -> Problem:
        cause = f"the kubelet's {settings.name(field)} {complaint}"
        return Problem(code="SettingsDisagree", cause=cause, fix=fix, source=settings.source(field), warning=True)

    cluster = request.cluster
    if not cluster.dns.disabled:
        with suppress(ValueError, IndexError):  # A bad service subnet has a check of its own.
            served = dns_address(cluster)
            if syntax.address(served) not in map(syntax.address, settings.get("clusterDNS", [served])):
                fix = "leave it out, unless a node-local cache or a DNS server of your own has that address"
                yield differs("clusterDNS", f"lacks {served}, where the cluster's DNS will be", fix)
        domain = cluster.networking.dns_domain
        if settings.get("clusterDomain", domain).rstrip(".") != domain:
            fix = "leave it out, and set networking.dnsDomain"
            yield differs("clusterDomain", f"is not {domain}, which the cluster's DNS serves", fix)
    manifests = Layout().manifests
    if request.control_plane and Path(settings.get("staticPodPath", str(manifests))) != manifests:
        yield differs("staticPodPath", f"is not {manifests}, where the control plane's pods are", "leave it out")


def _eviction(request: KubeletRequest, settings: Settings) -> Iterator[Problem]:
    """Whoever only switches thresholds off wants no eviction. The defaults are never merged into a flag's."""
    thresholds = settings.get("evictionHard", dict[str, str]())
    if set(thresholds.values()) - {"0%", "100%"}:
        config = {"evictionHard": thresholds} if settings.flags("evictionHard") else settings.config
        yield from partial_eviction(config, request.host.version, settings.source("evictionHard"))


def _old_taint(request: KubeletRequest, node: Patched) -> Iterator[Problem]:
    keys = [taint.key for taint in taints_of(node.value)]
    if request.control_plane and OLD_ROLE_LABEL in keys and ROLE_LABEL not in keys:
        cause = f"this control plane has the retired taint {OLD_ROLE_LABEL}, which CoreDNS does not tolerate"
        source = node.origin(("spec", "taints", keys.index(OLD_ROLE_LABEL))) or request.locate_registration("taints")
        yield Problem(code="RetiredTaint", cause=cause, fix=f"write {ROLE_LABEL} instead", source=source, warning=True)
