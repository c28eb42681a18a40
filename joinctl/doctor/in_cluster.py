"""What `joinctl doctor` reads from a cluster: only GET requests, and etcd's member lists, status and metrics."""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from joinctl import documents
from joinctl.cluster.api import Api, Forbidden, path
from joinctl.config.kubeconfig import Access
from joinctl.config.load import stored_cluster
from joinctl.config.model import ClusterConfiguration
from joinctl.doctor import components, daemonsets, etcd_findings, etcd_members, leaders, nodes, upgrades
from joinctl.doctor.report import Skipped
from joinctl.engine import files
from joinctl.engine.waiting import NotYet, pause
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, Problem
from joinctl.etcd import client as etcd
from joinctl.etcd import peer_urls, survey
from joinctl.node import conflicts
from joinctl.node.member import LocalMember
from joinctl.objects import revisions, versions

_SYSTEM = "kube-system"
_SKEW_SECONDS = 30
_RENEWAL_SECONDS = 3  # A leader renews its Lease every 2 s.


class ClusterExamination:
    """Run `connect` first. If it fails, the checks that need the API server are skipped."""

    def __init__(self, kubeconfig: Path | None) -> None:
        self._kubeconfig = kubeconfig
        self._connected: Api | None = None
        self._clock_offset = 0.0

    def connect(self) -> Iterator[Problem]:
        if not self._kubeconfig:
            raise Skipped("there is no kubeconfig")
        try:
            api = Api.from_file(self._kubeconfig, timeout=2)
            offset = api.transport.request("GET", "/version").clock_offset or 0
            with suppress(Forbidden):  # Unlike /version, this takes credentials and an etcd with a quorum.
                api.once("GET", path("ConfigMap", "kubeadm-config", _SYSTEM) + "?timeout=5s")
        except JoinctlError as error:
            yield from error.problems
            return
        except NotYet as error:
            yield error.problem
            return
        self._connected, self._clock_offset = api, offset
        if abs(offset) > _SKEW_SECONDS:
            cause = f"this machine's clock is {abs(offset):.0f} s {'ahead of' if offset > 0 else 'behind'} the server's"
            yield Problem(code="ClockSkew", cause=cause, fix="synchronise both clocks with NTP", warning=True)

    def shared_config(self) -> Iterator[Problem]:
        for name in revisions.SHARED:
            if not (self._api.get(path("ConfigMap", name, _SYSTEM)) or {}).get("data"):
                yield replace(conflicts.not_stored(name), warning=True)
        config = documents.load(self._config_map("kubelet-config", "kubelet"), str(nodes.CONFIG_MAP))
        if not isinstance(config, dict):
            raise Skipped(f"{nodes.CONFIG_MAP} holds no configuration")
        yield from nodes.shared_values(config)

    def followers(self) -> Iterator[Problem]:
        stored = (self._api.get(path("ConfigMap", name, _SYSTEM)) for name in revisions.SHARED)
        return nodes.behind(self._nodes, [config_map for config_map in stored if config_map])

    def node_states(self) -> Iterator[Problem]:
        return nodes.states(self._nodes)

    def control_planes(self) -> Iterator[Problem]:
        for node in self._control_planes:
            yield from nodes.marks(node)
            lease = self._api.get(path("Lease", nodes.name_of(node), "kube-node-lease"))
            yield from leaders.silent(node, lease, self._now)
            stacked = not self.configuration.etcd.external
            yield from leaders.absent(node, self._system_pods, self._now, stacked=stacked)

    def elections(self) -> Iterator[Problem]:
        unknown = []
        for component in leaders.ELECTED:
            lease = self._api.get(path("Lease", component, _SYSTEM))
            if leaders.is_held(lease, self._now):
                continue
            if not leaders.has_usual_lease(component, lease, self._system_pods):
                unknown.append(component)
            elif not self._is_renewed(component, lease):
                yield leaders.leaderless(component, lease, self._system_pods)
        if unknown:
            raise Skipped(f"no Lease shows whether {' or '.join(unknown)} works, and its flags may be the reason")

    def control_plane_pods(self) -> Iterator[Problem]:
        for node in self._control_planes:
            pods = self._api.items(path("Pod"), fieldSelector=f"spec.nodeName={nodes.name_of(node)}")
            yield from nodes.intruders(node, pods)

    def crashing(self, reported: Collection[str]) -> Iterator[Problem]:
        """`reported` are the pods that this machine's runtime has already explained."""
        for found in components.failing(pod for pod in self._system_pods if nodes.name_of(pod) not in reported):
            yield components.problem(found, components.log(self._api, found))

    def daemon_sets(self) -> Iterator[Problem]:
        for daemon_set in self._api.items(path("DaemonSet")):
            metadata = daemon_set["metadata"]
            if daemon_set.get("status", {}).get("numberReady") or metadata.get("deletionTimestamp"):
                continue
            if problem := daemonsets.unplaced(daemon_set, self._nodes) or self._not_running(daemon_set):
                yield problem

    def upgrade(self) -> Iterator[Problem]:
        stored = stored_cluster(self._config_map("kubeadm-config", "ClusterConfiguration"))
        mirrors = (pod for pod in self._system_pods if leaders.component_of(pod))
        return upgrades.unfinished(versions.running(self._nodes, mirrors), stored.version)

    def etcd_members(self, local: LocalMember | None, name: str) -> Iterator[Problem]:
        """`local` is this machine's member. It, and those that it knows of, can be asked without an API server."""
        cluster, pods = self.configuration, dict[str, str]()
        if external := cluster.etcd.external:
            paths = (external.ca_file, external.cert_file, external.key_file)
            ca, certificate, key = (files.read(Path(file)) if file else b"" for file in paths)
            if ca is None or certificate is None or key is None:
                raise Skipped("the certificates for the external etcd are not on this machine")
            access = Access(server="", ca=ca, certificate=certificate, key=key)
            names = dict.fromkeys(external.endpoints, "")
        else:
            if not local and not files.entries(Path(cluster.certificates_dir, "etcd")):
                raise Skipped("only a control plane has etcd's certificates")
            access = etcd.credentials((local and local.certificates_dir) or cluster.certificates_dir, files.read)
            names = dict.fromkeys(local.client_urls, name) | dict.fromkeys(local.others(), "") if local else {}
            with suppress(Skipped, JoinctlError, NotYet):
                known = set(map(nodes.name_of, self._nodes))  # A deleted Node's pods stay for a minute.
                pods = etcd_members.in_pods(pod for pod in self._system_pods if pod["spec"].get("nodeName") in known)
                names |= etcd_members.on_nodes(self._control_planes) | pods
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
            peers = peer_urls.in_pods(self._system_pods) | peers
        yield from peer_urls.problems(listed, peers)

    @cached_property
    def configuration(self) -> ClusterConfiguration:
        """The cluster's, or the defaults when that cannot be read."""
        with suppress(Skipped, JoinctlError):
            return stored_cluster(self._config_map("kubeadm-config", "ClusterConfiguration"))
        return ClusterConfiguration()

    @property
    def _api(self) -> Api:
        if not self._connected:
            raise Skipped("no API server")
        return self._connected

    @property
    def _now(self) -> float:
        """By the server's clock."""
        return time.time() - self._clock_offset

    @cached_property
    def _nodes(self) -> list[Json]:
        return self._api.items(path("Node"))

    @cached_property
    def _system_pods(self) -> list[Json]:
        return self._api.items(path("Pod", namespace=_SYSTEM))

    @cached_property
    def _control_planes(self) -> list[Json]:
        servers = [pod for pod in self._system_pods if leaders.component_of(pod) == "kube-apiserver"]
        return nodes.control_planes(self._nodes, {pod["spec"].get("nodeName") for pod in servers})

    def _config_map(self, name: str, key: str) -> str:
        data = (self._api.get(path("ConfigMap", name, _SYSTEM)) or {}).get("data") or {}
        if key not in data:
            raise Skipped(f"the cluster has no ConfigMap {_SYSTEM}/{name} with the key {key}")
        return str(data[key])

    def _is_renewed(self, component: str, before: Json | None) -> bool:
        """A Lease bears its holder's time, so one that looks old may only come from a clock that is off."""
        pause(_RENEWAL_SECONDS)
        after = self._api.get(path("Lease", component, _SYSTEM)) or {}
        return after != before and bool(after.get("spec", {}).get("holderIdentity"))

    def _not_running(self, daemon_set: Json) -> Problem | None:
        namespace, uid = daemon_set["metadata"]["namespace"], daemon_set["metadata"]["uid"]
        selector = ",".join(map("=".join, (daemon_set["spec"]["selector"].get("matchLabels") or {}).items()))
        pods = self._api.items(path("Pod", namespace=namespace), labelSelector=selector)
        pods = [pod for pod in pods if any(each["uid"] == uid for each in pod["metadata"].get("ownerReferences", []))]
        about = f"involvedObject.uid={uid},reason=FailedCreate"
        refusals = [] if pods else self._api.items(path("Event", namespace=namespace), fieldSelector=about)
        return daemonsets.not_running(daemon_set, pods, refusals)
