"""The cluster as `doctor` and `status` read it: each thing once, and of a large list only what they use."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from joinctl.change import node_reports, stages
from joinctl.change.node_reports import NodeReport
from joinctl.change.rotation import progress
from joinctl.change.rotation.progress import Standing
from joinctl.cluster.api import Api, Forbidden, path
from joinctl.components.static_pod import StaticPod
from joinctl.config.control_plane import API_SERVER
from joinctl.config.load import stored_cluster
from joinctl.config.model import ClusterConfiguration
from joinctl.doctor import leaders, nodes
from joinctl.doctor.report import Skipped
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, Problem
from joinctl.inputs import own_report
from joinctl.machine import Machine
from joinctl.node.installed import Installed
from joinctl.objects import endpoint, revisions, slim, versions
from joinctl.objects.core import SYSTEM
from joinctl.objects.rotation import Rotation
from joinctl.pki import keys

_RENEWAL_SECONDS = 3  # A leader renews its Lease every 2 s.


class ClusterView:
    def __init__(self, machine: Machine, installed: Installed, api: Api, clock_offset: float = 0) -> None:
        self.machine, self.installed, self.api, self._clock_offset = machine, installed, api, clock_offset
        self._config_maps: dict[tuple[str, str], Json | None] = {}

    @property
    def now(self) -> float:
        """By the server's clock."""
        return self.machine.clock.time() - self._clock_offset

    @cached_property
    def is_own(self) -> bool:
        """Whether this machine belongs to the cluster. A kubeconfig may lead to another."""
        return not self.installed.pins.isdisjoint(map(keys.pin, keys.certificates_in(self.api.access.ca)))

    @cached_property
    def nodes(self) -> list[Json]:
        return self.api.items(path("Node"), slim.node)

    @cached_property
    def readable_nodes(self) -> list[Json]:
        """With a kubelet's credentials, only its own."""
        try:
            return self.nodes
        except Forbidden:
            if not (self.installed.name and self.is_own and (own := self.api.get(path("Node", self.installed.name)))):
                raise
            return [own]

    @cached_property
    def control_planes(self) -> list[Json]:
        return nodes.control_planes(self.nodes, self.pods_of(API_SERVER))

    @cached_property
    def mirrors(self) -> list[Json]:
        """Of the control planes' static pods. A deleted Node's stay for a minute."""
        pods = self.api.items(path("Pod", namespace=SYSTEM), labelSelector=versions.MIRRORS)
        return [pod for pod in pods if leaders.component_of(pod)]

    def pods_of(self, component: str) -> dict[str, Json]:
        """By node."""
        return {pod["spec"]["nodeName"]: pod for pod in self.mirrors if leaders.component_of(pod) == component}

    @cached_property
    def running(self) -> versions.Running:
        return versions.running(self.nodes, self.mirrors)

    def config_map(self, name: str, namespace: str = SYSTEM) -> Json | None:
        if (name, namespace) not in self._config_maps:
            self._config_maps[name, namespace] = self.api.get(path("ConfigMap", name, namespace))
        return self._config_maps[name, namespace]

    def text(self, name: str, key: str) -> str:
        if key not in (data := (self.config_map(name) or {}).get("data") or {}):
            raise Skipped(f"the cluster has no ConfigMap {SYSTEM}/{name} with the key {key}")
        return str(data[key])

    @property
    def shared(self) -> list[Json]:
        """Those of the ConfigMaps that nodes follow which exist."""
        return list(filter(None, map(self.config_map, revisions.SHARED)))

    @cached_property
    def stored(self) -> ClusterConfiguration:
        return stored_cluster(self.text("kubeadm-config", "ClusterConfiguration"))

    @cached_property
    def configuration(self) -> ClusterConfiguration:
        """The cluster's, or the defaults when that cannot be read."""
        with suppress(Skipped, JoinctlError):
            return self.stored
        return ClusterConfiguration()

    @cached_property
    def new_endpoint(self) -> stages.Progress | None:
        """A change of the endpoint that has yet to reach some node."""
        asked, settings = self.configuration.control_plane_endpoint, self.config_map("kubeadm-config") or {}
        published = endpoint.Published.of(self.config_map(endpoint.CONFIG_MAP))
        info = self.config_map("cluster-info", "kube-public")
        return stages.of_endpoint(asked, settings, info, published, self.nodes)

    @cached_property
    def rotation(self) -> Standing | None:
        found = Rotation.of(self.config_map(endpoint.CONFIG_MAP))
        return progress.of(found, self.nodes, self.running[API_SERVER].keys()) if found else None

    @cached_property
    def own_report(self) -> NodeReport | None:
        with suppress(JoinctlError):
            return own_report.read(self.machine, self.installed) if self.is_own and self.installed.name else None
        return None

    def report(self, node: Json) -> NodeReport | None:
        """This machine's is read from the machine itself."""
        return (self.own_report if nodes.name_of(node) == self.installed.name else None) or node_reports.on_node(node)

    def is_stale(self, name: str, report: NodeReport) -> bool:
        """Whether a control plane's API server has started since, as it does once kubeadm has renewed or upgraded."""
        running = self._containers(API_SERVER, name)
        return report is not self.own_report and not (report.server and report.server in running)

    def serves_here(self, component: str, name: str) -> bool:
        """Whether it is this machine's, and healthy in the container that the cluster is shown.

        The kubelet first probes a new pod after 10 s, and some only every 10 s from then on.
        """
        with suppress(JoinctlError):
            if name == self.installed.name and self.is_own:
                pod = StaticPod(self.machine, self.machine.runtime(""), component, name)
                container = pod.running()
                return bool(container and container.id in self._containers(component, name) and pod.is_serving())
        return False

    def _containers(self, component: str, name: str) -> list[str]:
        statuses = self.pods_of(component).get(name, {}).get("status", {}).get("containerStatuses") or []
        return [each.get("containerID", "").rpartition("/")[2] for each in statuses]

    def lease(self, name: str, namespace: str = SYSTEM) -> Json | None:
        return self.api.get(path("Lease", name, namespace))

    @cached_property
    def silent(self) -> dict[str, Problem]:
        """The control planes that look Ready although their kubelets have stopped reporting."""
        leases = ((node, self.lease(nodes.name_of(node), "kube-node-lease")) for node in self.control_planes)
        return {nodes.name_of(node): each for node, lease in leases for each in leaders.silent(node, lease, self.now)}

    def without_leader(self) -> Iterable[tuple[str, Json | None]]:
        """Each elected component whose Lease nobody holds, with that Lease."""
        for component in leaders.ELECTED:
            if not leaders.is_held(lease := self.lease(component), self.now):
                yield component, lease

    def is_renewed(self, name: str, before: Json | None) -> bool:
        """A Lease bears its holder's time, so one that looks old may only come from a clock that is off."""
        self.machine.clock.pause(_RENEWAL_SECONDS)
        after = self.lease(name) or {}
        return after != before and bool(after.get("spec", {}).get("holderIdentity"))
