"""etcd's members for `status`: from etcd itself where its certificates are at hand, and else from their pods."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from joinctl.config.kubeconfig import Access
from joinctl.config.model import ClusterConfiguration
from joinctl.doctor import etcd_findings, etcd_members, leaders
from joinctl.doctor.nodes import name_of
from joinctl.doctor.report import NOT_A_CONTROL_PLANE, Skipped
from joinctl.doctor.view import ClusterView
from joinctl.engine.waiting import NotYet
from joinctl.errors import PreflightError, Problem, TrustError
from joinctl.etcd.client import credentials
from joinctl.machine import Machine
from joinctl.node.etcd_members import Member, Status
from joinctl.node.member import LocalMember


@dataclass(frozen=True, kw_only=True)
class SeenMember:
    name: str
    state: str
    version: str = ""


@dataclass(frozen=True, kw_only=True)
class EtcdView:
    source: Literal["etcd", "pods", "configuration"]
    members: tuple[SeenMember, ...]
    problems: tuple[Problem, ...] = ()


def access(machine: Machine, cluster: ClusterConfiguration, local: LocalMember | None) -> Access:
    """Raises Skipped unless this machine has the certificates."""
    if external := cluster.etcd.external:
        paths = (external.ca_file, external.cert_file, external.key_file)
        ca, certificate, key = (machine.disk.read(Path(file)) if file else b"" for file in paths)
        if ca is None or certificate is None or key is None:
            raise Skipped("the certificates for the external etcd are not on this machine")
        return Access(server="", ca=ca, certificate=certificate, key=key)
    if not local and not machine.disk.entries(Path(cluster.certificates_dir, "etcd")):
        raise Skipped(NOT_A_CONTROL_PLANE)
    return credentials((local and local.certificates_dir) or cluster.certificates_dir, machine.disk.read)


def read(view: ClusterView) -> EtcdView:
    cluster, local = view.configuration, view.installed.etcd
    if not (view.is_own and view.installed.name and view.installed.is_control_plane):
        return _through_api(view)
    external, own = cluster.etcd.external, [*local.client_urls, *local.others()] if local else []
    try:
        urls = external.endpoints if external else [*own, *etcd_members.in_pods(view.mirrors)]
        client = view.machine.etcd(access(view.machine, cluster, local), urls)
        statuses = client.statuses(client.members(agreed=False))
    except (Skipped, PreflightError):
        return _through_api(view)
    except NotYet as error:
        return _through_api(view, error.problem)
    except TrustError as error:
        return _through_api(view, *error.problems)
    members = sorted((_seen(*pair) for pair in statuses.items()), key=lambda each: each.name)
    problems = etcd_findings.findings(statuses, stacked=not external)
    return EtcdView(source="etcd", members=tuple(members), problems=tuple(problems))


def _seen(member: Member, status: Status | None) -> SeenMember:
    name = member.name or member.hex_id
    if not status:
        return SeenMember(name=name, state="silent learner" if member.learner else "silent")
    role = "leader" if status.leader == member.id else "learner" if member.learner else "follower"
    return SeenMember(name=name, state=role if status.leader else "leaderless", version=status.version)


def _through_api(view: ClusterView, *problems: Problem) -> EtcdView:
    """A pod's status is as old as its kubelet's last report, and a member whose Node was deleted has no pod."""
    if external := view.configuration.etcd.external:
        members = [SeenMember(name=url, state="unknown") for url in external.endpoints]
        return EtcdView(source="configuration", members=tuple(members), problems=problems)
    pods, members = view.pods_of("etcd"), []
    for name, node in ((name_of(node), node) for node in view.control_planes):
        is_known = name in pods and name not in view.silent and leaders.ready(node).get("status") != "Unknown"
        state = "unknown" if not is_known else "ready" if leaders.is_ready(pods[name]) else "not ready"
        members.append(SeenMember(name=name, state=state, version=view.running.get("etcd", {}).get(name, "")))
    return EtcdView(source="pods", members=tuple(members), problems=problems)
