"""From what was asked to a node's plan, with the hand edits that the node has adopted. init and join use it too."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from joinctl.change import adoption
from joinctl.config.load import Configuration
from joinctl.engine.wants import Reader
from joinctl.errors import InputError, JoinctlError, Problem
from joinctl.kubelet.flags import Flag
from joinctl.node import compare
from joinctl.node.adopted import Adopted
from joinctl.node.facts import HostFacts
from joinctl.node.installed import Installed
from joinctl.node.plan import EtcdMembers, NodePlan, plan
from joinctl.node.preview import stand_in_plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec, Workflow
from joinctl.patching import PatchSet
from joinctl.pki import keys
from joinctl.releases import release
from joinctl.validation import config
from joinctl.validation.review import Review
from joinctl.versions import Version


def check_input(
    given: Configuration,
    patches: PatchSet,
    workflow: Workflow,
    flags: tuple[Flag, ...],
    version: Version,
    review: Review,
) -> None:
    """After one mistake, a plan with stand-ins finds the rest, so that one try shows them all."""
    found = [*given.problems, *config.check(given, workflow, version), *patches.problems]
    if review.ignored.split(found)[0]:
        found += stand_in_plan(given, patches, workflow, flags, version).problems
    review.require(found, InputError)


def with_ca(host: HostFacts, settings: ClusterSettings, read: Reader) -> HostFacts:
    pki = Path(settings.configuration.certificates_dir)
    with suppress(JoinctlError):  # A user who may not read the CA makes nothing that depends on it.
        bundle, key = read(pki / "ca.crt"), read(pki / "ca.key")
        signer = [keys.certificate_pem(each) for each in keys.certificates_in(bundle)]
        return replace(
            host, external_ca=bundle is not None and key is None, signer=signer[0] if key and signer[1:] else b""
        )
    return host


def kept_edits(spec: NodeSpec, installed: Installed, host: HostFacts) -> Adopted:
    """A record may still list a hand edit that its own settings or patches have taken over."""
    remembered = installed.remembered
    if not remembered or spec.adopted != remembered.spec.adopted:
        return spec.adopted
    return adoption.still_edits(
        remembered.spec, remembered.settings, host, compare.members_of(installed, remembered.settings)
    )


def planned(
    spec: NodeSpec, settings: ClusterSettings, host: HostFacts, members: EtcdMembers, review: Review
) -> NodePlan:
    """Raises if a part cannot be built."""
    found = plan(replace(spec, adopted=adoption.still_edits(spec, settings, host, members)), settings, host, members)
    if found.failures:
        review.require(found.all_problems(), InputError)
        raise InputError(*found.failures)
    return found


def problems(found: NodePlan) -> Iterator[Problem]:
    """Every mistake in what the plan would write."""
    entry = release(version := found.cp.cluster.version)
    if entry.newer_than_table:
        cause = f"Kubernetes {version} is untested: joinctl treats it as {entry.basis.series_name}, the newest it knows"
        yield Problem(code="KubernetesVersion", cause=cause, fix="", warning=True)
    elif entry.older_than_table:
        cause = f"Kubernetes {version} is untested: the oldest that joinctl knows is {entry.basis.series_name}"
        yield Problem(code="KubernetesVersion", cause=cause, fix="upgrade the cluster, or use its version's kubeadm")
    yield from found.all_problems()
