"""The plan of a machine that is not at hand, and all that is wrong with it. It needs no root, runtime or cluster."""

from contextlib import suppress
from dataclasses import dataclass, replace

from joinctl.cloud import filling
from joinctl.config.control_plane import COMPONENTS
from joinctl.config.load import Configuration
from joinctl.config.model import ClusterConfiguration, LocalEtcd
from joinctl.errors import Problem, errors_in
from joinctl.host import facts
from joinctl.kubelet.flags import Flag
from joinctl.manifests.images import pause
from joinctl.node.facts import HostFacts
from joinctl.node.plan import EtcdMembers, NodePlan, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec, Workflow
from joinctl.objects.kubelet_config import SharedKubelet
from joinctl.patching import PatchSet
from joinctl.releases.table import NEWEST
from joinctl.validation import config, stand_in
from joinctl.versions import Version


@dataclass(frozen=True, kw_only=True)
class Preview:
    version: Version
    plan: NodePlan
    problems: tuple[Problem, ...]


def preview(
    configuration: Configuration,
    patches: PatchSet,
    control_plane: bool | None = None,
    *,
    workflow: Workflow | None = None,
    flags: tuple[Flag, ...] = (),
    version: Version | None = None,
) -> Preview:
    """Stand-ins take the place of the machine's name, address and instance data, and of what the cluster stores.

    The version is the given one, else the configuration's, the installed kubelet's or the newest tested.
    """
    only_join = "JoinConfiguration" in configuration.kinds and "InitConfiguration" not in configuration.kinds
    workflow = workflow or ("join" if only_join else "init")
    with suppress(ValueError):
        version = version or configuration.cluster.version
    version = version or facts.kubelet_version() or NEWEST
    configuration, flags = filling.with_stand_ins(configuration, flags)
    problems = [*configuration.problems, *config.check(configuration, workflow, version), *patches.problems]

    spec = NodeSpec.of(configuration, workflow, flags, patches)
    spec = replace(spec, control_plane=spec.control_plane if control_plane is None else control_plane)
    cluster = replace(configuration.cluster, kubernetes_version=str(version))
    shared = configuration if workflow == "init" else replace(configuration, kubelet=None)
    try:
        settings = ClusterSettings.of(shared, cluster)
    except (ValueError, TypeError, AttributeError, LookupError):
        if not errors_in(problems):
            raise
        settings = ClusterSettings(configuration=cluster, kubelet=SharedKubelet(value={}), given=shared)
    host = HostFacts(hostname=spec.registration.name or HostFacts.hostname, kubelet_version=version)
    planned = plan(spec, settings, host, EtcdMembers(), valid=not errors_in(problems))
    guessed = workflow == "join" or not configuration.kinds
    problems += stand_in.tempered(planned.all_problems()) if guessed else planned.all_problems()
    return Preview(version=version, plan=planned, problems=tuple(dict.fromkeys(problems)))


def images(cluster: ClusterConfiguration) -> list[str]:
    """All that init would use, in kubeadm's order. Only the fields that bear on them need to be valid."""
    local = cluster.etcd.local
    etcd = replace(
        cluster.etcd, local=local and LocalEtcd(image_repository=local.image_repository, image_tag=local.image_tag)
    )
    named = {name: getattr(cluster, name) for name in ("kubernetes_version", "image_repository", "dns", "proxy")}
    found = preview(Configuration(cluster=ClusterConfiguration(etcd=etcd, **named)), PatchSet()).plan
    return [*found.images(*COMPONENTS, *found.add_ons), pause(cluster), *found.images("etcd")]
