"""What `joinctl doctor` reads from a cluster: only GET requests, and etcd's member lists, status and metrics."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from joinctl import documents
from joinctl.cluster.api import Api, Forbidden, access_from, path
from joinctl.config.model import ClusterConfiguration
from joinctl.doctor import (
    components,
    daemonsets,
    enforcement,
    etcd_findings,
    etcd_members,
    etcd_view,
    kubelet_serving,
    leaders,
    nodes,
    upgrades,
)
from joinctl.doctor.report import Skipped, some
from joinctl.doctor.view import ClusterView
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, Problem
from joinctl.etcd import client as etcd
from joinctl.etcd import peer_urls, survey
from joinctl.machine import Machine
from joinctl.node import conflicts, etcd_image
from joinctl.node.installed import Installed
from joinctl.node.member import LocalMember
from joinctl.objects import revisions, slim

_SYSTEM = "kube-system"
_SKEW_SECONDS = 30


class ClusterExamination:
    """Run `connect` first. If it fails, the checks that need the API server are skipped."""

    def __init__(self, machine: Machine, installed: Installed, kubeconfig: Path | None) -> None:
        self._machine, self._installed, self._kubeconfig = machine, installed, kubeconfig
        self._connected: ClusterView | None = None

    def connect(self) -> Iterator[Problem]:
        if not self._kubeconfig:
            raise Skipped("there is no kubeconfig")
        try:
            api = self._machine.api(access_from(self._kubeconfig, self._machine.disk.read), timeout=2)
            offset = api.transport.request("GET", "/version").clock_offset or 0
            with suppress(Forbidden):  # Unlike /version, this takes credentials and an etcd with a quorum.
                api.once("GET", path("ConfigMap", "kubeadm-config", _SYSTEM) + "?timeout=5s")
        except JoinctlError as error:
            yield from error.problems
            return
        except NotYet as error:
            yield error.problem
            return
        self._connected = ClusterView(self._machine, self._installed, api, offset)
        if abs(offset) > _SKEW_SECONDS:
            cause = f"this machine's clock is {abs(offset):.0f} s {'ahead of' if offset > 0 else 'behind'} the server's"
            yield Problem(code="ClockSkew", cause=cause, fix="synchronise both clocks with NTP", warning=True)

    def shared_config(self) -> Iterator[Problem]:
        for name in revisions.SHARED:
            if not (self._view.config_map(name) or {}).get("data"):
                yield replace(conflicts.not_stored(name), warning=True)
        config = documents.load(self._view.text("kubelet-config", "kubelet"), str(nodes.CONFIG_MAP))
        if not isinstance(config, dict):
            raise Skipped(f"{nodes.CONFIG_MAP} holds no configuration")
        yield from nodes.shared_values(config)

    def followers(self) -> Iterator[Problem]:
        return nodes.behind(self._view.readable_nodes, self._view.shared)

    def endpoint(self) -> Iterator[Problem]:
        if self._view.new_endpoint:
            yield self._view.new_endpoint.problem()

    def rotation(self) -> Iterator[Problem]:
        if self._view.rotation:
            yield self._view.rotation.problem()

    def kubelet_certificates(self) -> Iterator[Problem]:
        yield from kubelet_serving.pending(self._view)
        yield from kubelet_serving.unverified(self._view)

    def node_states(self) -> Iterator[Problem]:
        return nodes.states(self._view.readable_nodes)

    def control_planes(self) -> Iterator[Problem]:
        view = self._view
        for node in view.control_planes:
            yield from nodes.marks(node)
            yield from filter(None, [view.silent.get(nodes.name_of(node))])
            yield from leaders.absent(node, view.mirrors, view.now, stacked=not view.configuration.etcd.external)

    def enforced(self) -> Iterator[Problem]:
        found = enforcement.compare(self._view)
        yield from (problem for _, problem in found.differences)
        if found.unknown:
            raise Skipped(f"not all flags and files of {some(found.unknown)} are known; see `joinctl status`")

    def elections(self) -> Iterator[Problem]:
        view, unknown = self._view, []
        for component, lease in view.without_leader():
            if not leaders.has_usual_lease(component, lease, view.mirrors):
                unknown.append(component)
            elif not view.is_renewed(component, lease):
                yield leaders.leaderless(component, lease, view.mirrors)
        if unknown:
            raise Skipped(f"no Lease shows whether {' or '.join(unknown)} works, and its flags may be the reason")

    def control_plane_pods(self) -> Iterator[Problem]:
        for node in self._view.control_planes:
            pods = self._api.items(path("Pod"), fieldSelector=f"spec.nodeName={nodes.name_of(node)}")
            yield from nodes.intruders(node, pods)

    def crashing(self, reported: Collection[str]) -> Iterator[Problem]:
        """`reported` are the pods that this machine's runtime has already explained."""
        pods = components.unready_pods(self._api)
        for found in components.failing(pod for pod in pods if nodes.name_of(pod) not in reported):
            yield components.problem(found, components.log(self._api, found))

    def daemon_sets(self) -> Iterator[Problem]:
        for daemon_set in self._api.items(path("DaemonSet")):
            metadata = daemon_set["metadata"]
            if daemon_set.get("status", {}).get("numberReady") or metadata.get("deletionTimestamp"):
                continue
            if problem := daemonsets.unplaced(daemon_set, self._view.nodes) or self._not_running(daemon_set):
                yield problem

    def upgrade(self) -> Iterator[Problem]:
        return upgrades.unfinished(self._view.running, self._view.stored.version, etcd_image.pinned(self._view.stored))

    def etcd_members(self, local: LocalMember | None, name: str) -> Iterator[Problem]:
        """`local` is this machine's member. It, and those that it knows of, can be asked without an API server."""
        cluster, pods = self.configuration, dict[str, str]()
        access = etcd_view.access(self._machine, cluster, local)
        if external := cluster.etcd.external:
            names = dict.fromkeys(external.endpoints, "")
        else:
            names = dict.fromkeys(local.client_urls, name) | dict.fromkeys(local.others(), "") if local else {}
            with suppress(Skipped, JoinctlError, NotYet):
                known = set(map(nodes.name_of, self._view.nodes))  # A deleted Node's pods stay for a minute.
                pods = etcd_members.in_pods(pod for pod in self._view.mirrors if pod["spec"].get("nodeName") in known)
                names |= etcd_members.on_nodes(self._view.control_planes) | pods
        sightings = survey.survey(access, names)
        working = survey.clusters(sightings)
        yield from etcd_findings.split_brain(working, stacked=not external)
        if working and not external:
            if local and local.identity and not any(each.holds(*local.identity) for each in working):
                yield etcd_findings.old_member(name, working[0])
            others = (each for each in sightings if not (local and each.url in local.client_urls))
            for other in (other for other in others if not any(each.is_with(other) for each in working)):
                if etcd_members.is_running(access, other):
                    yield etcd_findings.old_member(names[other.url] or other.host, working[0])
                elif other.url in pods and pods[other.url] not in {each.name for each in working[0].members}:
                    yield etcd_findings.no_member(pods[other.url])
        client = etcd.Etcd(access, [each.url for each in (*working, *sightings) if each.status] or names)
        try:
            listed = client.members(agreed=False)
        except NotYet as error:
            yield replace(error.problem, fix=error.problem.fix + ("" if external else f"; {etcd_findings.RECOVER}"))
            return
        statuses = {
            each: etcd_members.with_quota(access, each, found) for each, found in client.statuses(listed).items()
        }
        yield from etcd_findings.findings(statuses, stacked=not external)
        peers = dict.fromkeys(local.client_urls, local.peer_url) if local else {}
        with suppress(Skipped, JoinctlError, NotYet):
            peers = peer_urls.in_pods(self._view.mirrors) | peers
        yield from peer_urls.problems(listed, peers)

    @property
    def configuration(self) -> ClusterConfiguration:
        """The cluster's, or the defaults when that cannot be read."""
        return self._connected.configuration if self._connected else ClusterConfiguration()

    @property
    def _view(self) -> ClusterView:
        if not self._connected:
            raise Skipped("no API server")
        return self._connected

    @property
    def _api(self) -> Api:
        return self._view.api

    def _not_running(self, daemon_set: Json) -> Problem | None:
        namespace, uid = daemon_set["metadata"]["namespace"], daemon_set["metadata"]["uid"]
        selector = ",".join(map("=".join, (daemon_set["spec"]["selector"].get("matchLabels") or {}).items()))
        pods = self._api.items(path("Pod", namespace=namespace), slim.pod, labelSelector=selector)
        pods = [pod for pod in pods if any(each["uid"] == uid for each in pod["metadata"].get("ownerReferences", []))]
        about = f"involvedObject.uid={uid},reason=FailedCreate"
        refusals = [] if pods else self._api.items(path("Event", namespace=namespace), fieldSelector=about)
        return daemonsets.not_running(daemon_set, pods, refusals)
