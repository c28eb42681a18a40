"""The state of one `init --disable-agent`: the same plan, for a host without a kubelet."""

import os
from dataclasses import replace
from typing import Any

from joinctl.agentless import programs, settings
from joinctl.agentless.inventory import ClaimingChanges, Inventory
from joinctl.agentless.processes import ORDER
from joinctl.agentless.programs import Binary
from joinctl.agentless.settings import API, LOOPBACK, USUAL_PORTS
from joinctl.agentless.state import identity_of
from joinctl.config.kinds import CLUSTER, INIT
from joinctl.config.load import Configuration
from joinctl.config.model import APIEndpoint, ClusterConfiguration, NodeRegistration
from joinctl.engine import events
from joinctl.engine.graph import Selection
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, PreflightError, Problem, Source
from joinctl.host import facts, network
from joinctl.host.checks.vacancy import check_ports
from joinctl.manifests.reading import pod_in
from joinctl.node.facts import HostFacts
from joinctl.node.installed import Installed
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.phases.agentless.processes import HostProcesses, Services
from joinctl.phases.common.files import NodeFiles
from joinctl.phases.common.run import once
from joinctl.phases.init.components import Components
from joinctl.phases.init.run import InitRun
from joinctl.versions import Version


class AgentlessRun(InitRun):
    has_node = False

    def __init__(
        self,
        configuration: Configuration,
        selection: Selection,
        inventory: Inventory,
        *,
        bin_dir: str,
        foreground: bool,
        **others: Any,
    ) -> None:
        self._given_address = configuration.init.local_api_endpoint.advertise_address
        super().__init__(_allowing_loopback(configuration), selection, **others)
        self._home, self._inventory, self.services = inventory.home, inventory, Services(inventory.home, foreground)
        self.changes = ClaimingChanges(inventory, dry_run=self.changes.dry_run)
        self.installed = Installed()  # Its inventory tells what is there.
        self._bin_dir = bin_dir or inventory.state.bin_dir

    def start(self) -> None:
        home = self._home
        self._inventory.refresh()
        self._before = before = self._inventory.state
        if not home.data_dir and os.geteuid() and not self.changes.dry_run:
            cause, fix = "without --data-dir the files go under /etc and /var/lib", "add --data-dir DIR, or run as root"
            raise PreflightError(Problem(code="IsPrivilegedUser", cause=cause, fix=fix))
        if self.services.foreground and self.services.were_up:
            fix = f"stop it first: `{home.command('reset phase stop-processes')}` keeps its data"
            raise PreflightError(Problem(code="StillRunning", cause="this control plane is already running", fix=fix))
        super().start()
        identity = identity_of(self.cluster, str(home.root))
        if before.started and (differences := list(before.differences(identity))):
            cause = f"it holds another cluster: {'; '.join(differences)}"
            fix = f"give the same settings as the first time, or run `{home.command('reset')}`"
            raise PreflightError(Problem(code="OtherCluster", cause=cause, fix=fix, source=Source(str(home.root))))
        if running := self._served():
            self.files.keep_keys(self.plan, running)
        chosen = {"name": self.node.name, "address": self._address, "ports": self._ports, "bin_dir": self._bin_dir}
        self.changes.before_first = lambda: self._inventory.update(identity=identity, **chosen)

    def _served(self) -> Json | None:
        return pod_in(self._home.manifest(API), self.changes.read) if self._before.started else None

    def finish(self) -> None:
        if self.selection.whole:
            self._inventory.update(finished=self._milestone)
            self.report.result["alreadyDone"] = not self.changes.count

    def expected_version(self) -> Version:
        return self._programs[API].version

    @once
    def cluster(self) -> ClusterConfiguration:
        given, version = self.configuration.cluster, self.expected_version()
        if given.kubernetes_version.startswith("v") and given.kubernetes_version != str(version):
            cause = f"{given.kubernetes_version} is not used: {self._programs[API].path} is {version}"
            source = self.configuration.locate(CLUSTER, "kubernetesVersion")
            events.warn([Problem(code="KubernetesVersion", cause=cause, fix="see --bin-dir", source=source)])
        return settings.in_data_dir(replace(given, kubernetes_version=str(version)), self._home)

    @once
    def spec(self) -> NodeSpec:
        """The name is for certificates and etcd. It is remembered, since a container's host name is new each time."""
        asked = NodeSpec.of(self.configuration, "init", (), self.patches)
        endpoint = APIEndpoint(advertise_address=self._address, bind_port=self._ports[API])
        return replace(
            asked, registration=NodeRegistration(name=asked.registration.name or self._before.name), endpoint=endpoint
        )

    @once
    def host(self) -> HostFacts:
        return HostFacts(
            hostname=network.hostname(),
            layout=self._home,
            has_kubelet=False,
            ca_directories=facts.ca_directories(),
            proxy_environment=facts.proxy_environment(),
        )

    @once
    def settings(self) -> ClusterSettings:
        etcd = self._programs["etcd"].version if "etcd" in self._programs else None
        cluster = self._with_own_flags(self.cluster)
        local = settings.for_processes(cluster, self._home, self.node.name, self._address, self._ports, etcd)
        return replace(self.shared, configuration=local)

    @once
    def files(self) -> NodeFiles:
        """A container has a new address each time, and what init made follows it."""
        return NodeFiles(self.machine, self.plan, self.installed, self.changes, self.report, self._inventory.owns)

    @once
    def components(self) -> Components:
        finished = self.selection.whole and self._before.finished == self._milestone and not self.options.upload_certs
        found = (self._programs, self._inventory, self._before, self.services)
        return HostProcesses(self.plan, *found, self.preflight, self.options, finished)

    @property
    def _milestone(self) -> str:
        """What the objects in the cluster depend on, of all that may change between two runs."""
        return f"{self.cluster.version} {self.plan.cp.shared_url}"

    @once
    def _programs(self) -> dict[str, Binary]:
        stacked = self.configuration.cluster.etcd.stacked
        return programs.find([name for name in ORDER if name != "etcd" or stacked], self._bin_dir)

    @once
    def _address(self) -> str:
        """An ordinary user's control plane is reachable from elsewhere only if they ask for that."""
        given, last = self._given_address, self._before.address
        if given in ("0.0.0.0", "::"):
            return network.default_address(prefer_ipv6=given == "::")
        if given:
            return given
        if settings.is_loopback(last) or last in (str(address) for _, address in network.addresses()):
            return last
        if os.geteuid() and not (last or self.cluster.control_plane_endpoint):
            return LOOPBACK
        try:
            return network.default_address()
        except JoinctlError:
            if last:
                raise
            events.note("this machine has no default route, so the control plane listens on loopback only")
            return LOOPBACK

    @once
    def _ports(self) -> dict[str, int]:
        """Clients know the API server's port, so it never moves unasked. Another one moves if it was taken."""

        def is_free(port: int) -> bool:
            return not check_ports([port])

        asked = {API: self.configuration.init.local_api_endpoint.bind_port} if self._port_is_given() else {}
        if not self._home.data_dir:
            return USUAL_PORTS | self._before.ports | asked
        kept = {
            name: port
            for name, port in self._before.ports.items()
            if name == API or self.services.were_up or is_free(port)
        }
        if not kept and not settings.is_loopback(self._address) and is_free(USUAL_PORTS[API]):
            kept[API] = USUAL_PORTS[API]
        return settings.choose_ports(kept | asked, str(self._home.data_dir), is_free)

    def _port_is_given(self) -> bool:
        origins = self.configuration.origins
        written = origins.documents[INIT].value.get("localAPIEndpoint") or {} if INIT in origins.documents else {}
        by_flag = (INIT, ("localAPIEndpoint", "bindPort")) in origins.flags
        return by_flag or "bindPort" in written or bool(self.cluster.control_plane_endpoint and not self._before.ports)


def _allowing_loopback(configuration: Configuration) -> Configuration:
    """Validation refuses a loopback address, which no node could have."""
    endpoint = configuration.init.local_api_endpoint
    if not settings.is_loopback(endpoint.advertise_address):
        return configuration
    init = replace(configuration.init, local_api_endpoint=replace(endpoint, advertise_address=""))
    return replace(configuration, init=init)
