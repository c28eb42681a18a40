"""What init or join would write, and all that is wrong with it, worked out without root, a runtime or a cluster."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from joinctl import render
from joinctl.config.load import Configuration
from joinctl.errors import InputError, Problem
from joinctl.host import facts
from joinctl.kubelet import filling
from joinctl.kubelet.flags import Flag
from joinctl.kubelet.plan import plan
from joinctl.kubelet.request import KubeletHost, KubeletRequest
from joinctl.machine import COMPONENTS, ControlPlane
from joinctl.manifests.etcd import etcd_pod
from joinctl.manifests.pods import static_pod
from joinctl.objects import coredns, kubelet_config
from joinctl.patching import PatchSet
from joinctl.validation import config
from joinctl.versions import NEWEST, Version
from joinctl.wants import Json

_NAME, _ADDRESS, _SOCKET = "node", "192.0.2.1", "unix:///var/run/containerd/containerd.sock"


@dataclass(frozen=True, kw_only=True)
class Preview:
    version: Version
    unpatched: dict[str, Json]  # By patch target.
    problems: tuple[Problem, ...]


def preview(
    configuration: Configuration,
    patches: PatchSet,
    control_plane: bool | None = None,
    *,
    workflow: Literal["init", "join"] | None = None,
    flags: tuple[Flag, ...] = (),
    version: Version | None = None,
) -> Preview:
    """Stand-ins take the place of the machine's name, address and instance data, and of what the cluster stores.

    The version is the given one, else the configuration's, the installed kubelet's or the newest tested.
    """
    only_join = "JoinConfiguration" in configuration.kinds and "InitConfiguration" not in configuration.kinds
    workflow = workflow or ("join" if only_join else "init")
    if control_plane is None:
        control_plane = workflow == "init" or configuration.join.control_plane is not None
    version = version or _configured_version(configuration) or facts.kubelet_version() or NEWEST
    configuration, flags = filling.with_stand_ins(configuration, flags)
    problems = [*configuration.problems, *config.check(configuration, workflow, version), *patches.problems]
    unpatched: dict[str, Json] = {}
    cluster = replace(configuration.cluster, kubernetes_version=str(version))
    settings = configuration.init if workflow == "init" else configuration.join
    given = settings.node_registration
    registration = replace(given, name=given.name or _NAME, cri_socket=given.cri_socket or _SOCKET)
    joining = configuration.join.control_plane
    endpoint = joining.local_api_endpoint if joining and workflow == "join" else configuration.init.local_api_endpoint
    address = endpoint.advertise_address or _ADDRESS
    cp = ControlPlane(cluster=cluster, name=registration.name, address=address, port=endpoint.bind_port)

    def kubelet() -> None:
        user = configuration.kubelet
        planned = plan(
            KubeletRequest(
                host=KubeletHost(hostname=registration.name, version=version),
                cluster=cluster,
                registration=registration,
                control_plane=control_plane,
                shared=kubelet_config.shared(cluster, user if workflow == "init" else None).value,
                own=kubelet_config.per_node(user) if workflow == "init" else user or {},
                flags=flags,
                patches=patches,
                locate_registration=partial(configuration.locate, type(settings).__name__, "nodeRegistration"),
                locate_own=partial(configuration.locate, "KubeletConfiguration"),
            )
        )
        unpatched.update(planned.unpatched)
        problems.extend(planned.problems)

    def pod(component: str) -> None:
        unpatched[component] = etcd_pod(cp) if component == "etcd" else static_pod(component, cp)
        problems.extend(render.patched_pod(component, unpatched[component], patches, version, configuration)[1])

    def dns() -> None:
        deployment = next(body for body in coredns.objects(cluster) if body["kind"] == "Deployment")
        unpatched["corednsdeployment"] = deployment
        problems.extend(patches.apply("corednsdeployment", deployment, version).problems)

    components = (*COMPONENTS, *(["etcd"] if cluster.etcd.stacked else [])) if control_plane else ()
    steps: list[Callable[[], None]] = [kubelet, *(partial(pod, component) for component in components)]
    for step in [*steps, dns] if workflow == "init" else steps:
        try:
            step()
        except InputError as error:
            problems.extend(error.problems)
        except (ValueError, TypeError, AttributeError, LookupError):
            # Builders take valid input for granted, and what made this one invalid has been reported.
            if all(problem.warning for problem in problems):
                raise
    return Preview(version=version, unpatched=unpatched, problems=tuple(dict.fromkeys(problems)))


def _configured_version(configuration: Configuration) -> Version | None:
    try:
        return configuration.cluster.version
    except ValueError:
        return None
