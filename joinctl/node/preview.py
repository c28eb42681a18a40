"""The plan of a machine that is not at hand, and all that is wrong with it. It needs no root, runtime or cluster."""

from dataclasses import dataclass, replace

from joinctl.config.load import Configuration
from joinctl.errors import Problem, errors_in
from joinctl.kubelet.flags import Flag
from joinctl.node.facts import HostFacts
from joinctl.node.plan import EtcdMembers, NodePlan, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec, Workflow
from joinctl.objects.kubelet_config import SharedKubelet
from joinctl.patching import PatchSet
from joinctl.validation import config, stand_in
from joinctl.versions import Version


@dataclass(frozen=True, kw_only=True)
class Preview:
    version: Version
    plan: NodePlan
    problems: tuple[Problem, ...]


def stand_in_plan(
    configuration: Configuration,
    patches: PatchSet,
    workflow: Workflow,
    flags: tuple[Flag, ...],
    version: Version,
    control_plane: bool | None = None,
) -> Preview:
    """Stand-ins take the place of the machine's name and address, and of what the cluster stores."""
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
