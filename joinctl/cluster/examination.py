"""What `joinctl doctor` reads from a cluster: only GET requests, and etcd's member list and status."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import urlencode

from joinctl import documents
from joinctl.cluster import etcd, etcd_findings
from joinctl.cluster.api import Api, Forbidden, path
from joinctl.config.load import stored_cluster
from joinctl.config.model import ClusterConfiguration
from joinctl.doctor import components, daemonsets, nodes
from joinctl.doctor.report import Skipped
from joinctl.errors import JoinctlError, Problem
from joinctl.host import files
from joinctl.kubeconfig import Access
from joinctl.waiting import NotYet
from joinctl.wants import Json

_SYSTEM = "kube-system"
_SKEW_SECONDS = 30


class ClusterExamination:
    """Run `connect` first. If it fails, the checks that need the API server are skipped."""

    def __init__(self, kubeconfig: Path | None) -> None:
        self._kubeconfig = kubeconfig
        self._connected: Api | None = None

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
        self._connected = api
        if abs(offset) > _SKEW_SECONDS:
            cause = f"this machine's clock is {abs(offset):.0f} s {'ahead of' if offset > 0 else 'behind'} the server's"
            yield Problem(code="ClockSkew", cause=cause, fix="synchronise both clocks with NTP", warning=True)

    def shared_config(self) -> Iterator[Problem]:
        config = documents.load(self._config_map("kubelet-config", "kubelet"), str(nodes.CONFIG_MAP))
        if not isinstance(config, dict):
            raise Skipped(f"{nodes.CONFIG_MAP} holds no configuration")
        return nodes.shared_values(config)

    def node_states(self) -> Iterator[Problem]:
        return nodes.states(self._nodes)

    def control_planes(self) -> Iterator[Problem]:
        for node in self._control_planes:
            yield from nodes.marks(node)

    def control_plane_pods(self) -> Iterator[Problem]:
        for node in self._control_planes:
            pods = self._api.items(path("Pod"), fieldSelector=f"spec.nodeName={nodes.name_of(node)}")
            yield from nodes.intruders(node, pods)

    def crashing(self, reported: Collection[str]) -> Iterator[Problem]:
        """`reported` are the pods that this machine's runtime has already explained."""
        for found in components.failing(pod for pod in self._system_pods if nodes.name_of(pod) not in reported):
            yield components.problem(found, self._log(found) if found.end else [])

    def daemon_sets(self) -> Iterator[Problem]:
        for daemon_set in self._api.items(path("DaemonSet")):
            metadata = daemon_set["metadata"]
            if daemon_set.get("status", {}).get("numberReady") or metadata.get("deletionTimestamp"):
                continue
            if problem := daemonsets.unplaced(daemon_set, self._nodes) or self._not_running(daemon_set):
                yield problem

    def etcd_members(self, local_urls: list[str]) -> Iterator[Problem]:
        """`local_urls` lead to this machine's member, which can be asked even when the API server is down."""
        cluster = self.configuration
        if external := cluster.etcd.external:
            paths = (external.ca_file, external.cert_file, external.key_file)
            ca, certificate, key = (files.read(Path(name)) if name else b"" for name in paths)
            if ca is None or certificate is None or key is None:
                raise Skipped("the certificates for the external etcd are not on this machine")
            client = etcd.Etcd(Access(server="", ca=ca, certificate=certificate, key=key), external.endpoints)
        else:
            if not local_urls and not files.entries(Path(cluster.certificates_dir, "etcd")):
                raise Skipped("only a control plane has etcd's certificates")
            urls = list(local_urls)
            with suppress(Skipped, JoinctlError, NotYet):
                urls += etcd.endpoints_of(self._api)
            client = etcd.Etcd(etcd.credentials(cluster.certificates_dir, files.read), urls)
        try:
            listed = client.members(agreed=False)
        except NotYet as error:
            yield error.problem
            return
        dead = [member for member, status in client.statuses(listed).items() if status is None]
        yield from etcd_findings.findings(listed, dead, stacked=not external)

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

    @cached_property
    def _nodes(self) -> list[Json]:
        return self._api.items(path("Node"))

    @cached_property
    def _system_pods(self) -> list[Json]:
        return self._api.items(path("Pod", namespace=_SYSTEM))

    @cached_property
    def _control_planes(self) -> list[Json]:
        servers = [
            pod for pod in self._system_pods if _has_labels(pod, component="kube-apiserver", tier="control-plane")
        ]
        return nodes.control_planes(self._nodes, {pod["spec"].get("nodeName") for pod in servers})

    def _config_map(self, name: str, key: str) -> str:
        data = (self._api.get(path("ConfigMap", name, _SYSTEM)) or {}).get("data") or {}
        if key not in data:
            raise Skipped(f"the cluster has no ConfigMap {_SYSTEM}/{name} with the key {key}")
        return str(data[key])

    def _not_running(self, daemon_set: Json) -> Problem | None:
        namespace, uid = daemon_set["metadata"]["namespace"], daemon_set["metadata"]["uid"]
        selector = ",".join(map("=".join, (daemon_set["spec"]["selector"].get("matchLabels") or {}).items()))
        pods = self._api.items(path("Pod", namespace=namespace), labelSelector=selector)
        pods = [pod for pod in pods if any(each["uid"] == uid for each in pod["metadata"].get("ownerReferences", []))]
        about = f"involvedObject.uid={uid},reason=FailedCreate"
        refusals = [] if pods else self._api.items(path("Event", namespace=namespace), fieldSelector=about)
        return daemonsets.not_running(daemon_set, pods, refusals)

    def _log(self, found: components.Failing) -> list[str]:
        """Empty if the node's kubelet does not answer; the finding stands without it."""
        previous = "terminated" not in found.status["state"]
        query = urlencode({"container": found.status["name"], "previous": str(previous).lower(), "tailLines": 1000})
        with suppress(NotYet, JoinctlError):
            answer = self._api.transport.request("GET", f"{path('Pod', found.pods[0], _SYSTEM)}/log?{query}", timeout=5)
            if answer.status == 200:
                return answer.body.decode(errors="replace").splitlines()
        return []


def _has_labels(item: Json, **labels: str) -> bool:
    return bool(labels.items() <= (item["metadata"].get("labels") or {}).items())
