"""The hand edits that all control planes have, as the ClusterConfiguration that asks for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import TypeVar

from joinctl.change import planning
from joinctl.change.observed import Observed
from joinctl.config import write
from joinctl.config.control_plane import API_SERVER, MANAGER, PODS, SCHEDULER
from joinctl.config.model import (
    Arg,
    ClusterConfiguration,
    ControlPlaneComponent,
    EtcdSettings,
    HostPathMount,
    LocalEtcd,
)
from joinctl.engine.wants import Json
from joinctl.manifests import reading
from joinctl.node import compare, merging
from joinctl.node.merging import Difference
from joinctl.node.plan import NodePlan
from joinctl.objects.core import SYSTEM
from joinctl.validation.review import Review

S = TypeVar("S", ControlPlaneComponent, LocalEtcd)

_SECTIONS = {API_SERVER: "api_server", MANAGER: "controller_manager", SCHEDULER: "scheduler"}
# A control plane that joins needs its own, or they have a setting of their own.
_NEVER_SHARED = ("--initial-", "--force-new-cluster", "--name", "--data-dir", "--advertise-", "--secure-port")


@dataclass(frozen=True, kw_only=True)
class Offer:
    plan: NodePlan  # This node's, once the cluster has stored the edits.
    fields: tuple[Difference, ...]  # Of the ClusterConfiguration.
    restarts: tuple[str, ...]  # A setting may change more than the edit did, as `bind-address` does the probes.


def offer(observed: Observed, found: NodePlan) -> Offer:
    """`found` is the plan that the node has, with its edits. The other control planes are seen by their mirror pods."""
    cluster = before = found.settings.configuration
    for name in (name for name in PODS if name in found.pods and name in found.spec.adopted):
        others = [observed.ask.find("Pod", f"{name}-{peer.name}", SYSTEM) or {} for peer in observed.ask.peers()]
        volumes = tuple(_shared_volumes(found, name, others)) if name in _SECTIONS else ()
        cluster = _with(cluster, name, tuple(_shared_flags(found, name, others, volumes)), volumes)
    settings = replace(found.settings, configuration=cluster)
    members = compare.members_of(observed.installed, settings)
    then = planning.planned(found.spec, settings, found.host, members, Review())
    return Offer(
        plan=then,
        fields=tuple(merging.differences(write.document(before), write.document(cluster))),
        restarts=tuple(name for name in then.pods if any(merging.differences(found.pods[name], then.pods[name]))),
    )


def _shared_flags(
    found: NodePlan, name: str, others: Sequence[Json], volumes: Sequence[HostPathMount]
) -> Iterator[Arg]:
    """Not one that a patch sets too, nor one whose file a new control plane would not have mounted."""
    planned, edited = found.spec.adopted[name]
    configured, patched = _flags(found.unpatched[name], name), _flags(planned, name)
    unshared = reading.mounts(edited, name).keys() - reading.mounts(planned, name).keys()
    unshared -= {PurePosixPath(each.mount_path) for each in volumes}
    for flag, values in _flags(edited, name).items():
        is_edit = values != patched.get(flag) and patched.get(flag) == configured.get(flag)
        is_own = flag.startswith(_NEVER_SHARED) or any(
            (not others and (found.cp.address in value or found.name in value))
            or any(map(PurePosixPath(value).is_relative_to, unshared))
            for value in values
        )
        if is_edit and not is_own and all(_flags(other, name).get(flag) == values for other in others):
            yield from (Arg(flag[2:], value) for value in values)


def _shared_volumes(found: NodePlan, name: str, others: Sequence[Json]) -> Iterator[HostPathMount]:
    planned, edited = (_volumes(pod, name) for pod in found.spec.adopted[name])
    configured = _volumes(found.unpatched[name], name)
    for key, volume in edited.items():
        is_edit = volume != planned.get(key) and planned.get(key) == configured.get(key)
        if is_edit and all(_volumes(other, name).get(key) == volume for other in others):
            yield volume


def _flags(pod: Json, name: str) -> dict[str, list[str]]:
    """Each flag's values. There are none unless all are written --name=value, since only then do edits merge."""
    words, found = reading.container(pod, name).get("command", [])[1:], dict[str, list[str]]()
    for flag, equals, value in (word.partition("=") for word in words):
        if not flag.startswith("--"):
            return {}
        if equals:
            found.setdefault(flag, []).append(value)
    return found


def _volumes(pod: Json, name: str) -> dict[str, HostPathMount]:
    """Those that `extraVolumes` can say: a host's path, mounted once, with no option but readOnly."""
    mounts, found = reading.container(pod, name).get("volumeMounts") or [], {}
    for volume in (each for each in pod.get("spec", {}).get("volumes") or [] if "hostPath" in each):
        own = [each for each in mounts if each["name"] == volume["name"]]
        if len(own) == 1 and own[0].keys() <= {"name", "mountPath", "readOnly"}:
            found[volume["name"]] = HostPathMount(
                name=volume["name"],
                host_path=volume["hostPath"]["path"],
                mount_path=own[0]["mountPath"],
                read_only=bool(own[0].get("readOnly")),
                path_type=volume["hostPath"].get("type") or "",
            )
    return found


def _with(
    cluster: ClusterConfiguration, name: str, args: tuple[Arg, ...], volumes: tuple[HostPathMount, ...]
) -> ClusterConfiguration:
    def with_args(section: S) -> S:
        kept: list[Arg] = [each for each in section.extra_args if each.name not in {arg.name for arg in args}]
        return replace(section, extra_args=(*kept, *args))

    if name not in _SECTIONS:
        return replace(cluster, etcd=EtcdSettings(local=with_args(cluster.etcd.stacked or LocalEtcd())))
    section = with_args(getattr(cluster, _SECTIONS[name]))
    others = (each for each in section.extra_volumes if each.name not in {volume.name for volume in volumes})
    return replace(cluster, **{_SECTIONS[name]: replace(section, extra_volumes=(*others, *volumes))})
