"""The state of one `init --disable-agent`."""

import os
from dataclasses import replace
from typing import Any

from joinctl import events
from joinctl.agentless import settings
from joinctl.agentless.processes import ORDER
from joinctl.agentless.settings import API, LOOPBACK, USUAL_PORTS
from joinctl.agentless.state import identity_of
from joinctl.config.kinds import CLUSTER, INIT
from joinctl.config.load import Configuration
from joinctl.config.model import ClusterConfiguration, NodeRegistration
from joinctl.errors import JoinctlError, PreflightError, Problem, Source
from joinctl.host import facts, network, programs, unit_services
from joinctl.host.checks.vacancy import check_ports
from joinctl.host.ledger import ClaimingChanges, Ledger
from joinctl.host.programs import Program
from joinctl.host.supervised import Supervised
from joinctl.host.unit_services import UnitServices
from joinctl.machine import ControlPlane
from joinctl.phases.init_run import InitRun
from joinctl.phases.run import once
from joinctl.versions import Version


class AgentlessRun(InitRun):
    has_node = False

    def __init__(
        self, configuration: Configuration, ledger: Ledger, *, bin_dir: str, foreground: bool, **options: Any
    ) -> None:
        self._given_address = configuration.init.local_api_endpoint.advertise_address
        options["layout"] = ledger.home
        super().__init__(_allowing_loopback(configuration), **options)
        self.home, self.ledger, self.foreground = ledger.home, ledger, foreground
        self.changes = ClaimingChanges(ledger, dry_run=self.changes.dry_run)
        self.bin_dir = bin_dir or ledger.state.bin_dir
        self.supervised, self.units = Supervised(self.home), UnitServices(self.home)
        self.names = tuple(name for name in ORDER if name != "etcd" or configuration.cluster.etcd.stacked)

    def start(self) -> None:
        self.ledger.refresh()
        self.before = self.ledger.state
        if not self.home.data_dir and os.geteuid() and not self.changes.dry_run:
            cause, fix = "without --data-dir the files go under /etc and /var/lib", "add --data-dir DIR, or run as root"
            raise PreflightError(Problem(code="IsPrivilegedUser", cause=cause, fix=fix))
        if self.foreground and self.was_up:
            fix = f"stop it first: `{self.home.command('reset phase stop-processes')}` keeps its data"
            raise PreflightError(Problem(code="StillRunning", cause="this control plane is already running", fix=fix))
        super().start()
        identity = identity_of(self.cluster, str(self.home.root))
        if self.before.started and (differences := list(self.before.differences(identity))):
            cause = f"it holds another cluster: {'; '.join(differences)}"
            fix = f"give the same settings as the first time, or run `{self.home.command('reset')}`"
            raise PreflightError(Problem(code="OtherCluster", cause=cause, fix=fix, source=Source(str(self.home.root))))
        chosen = {"name": self.cp.name, "address": self.cp.address, "ports": self.ports, "bin_dir": self.bin_dir}
        self.changes.before_first = lambda: self.ledger.update(identity=identity, **chosen)

    def finish(self) -> None:
        if self.whole:
            self.ledger.update(finished=self.milestone)
            self.result["alreadyDone"] = not self.changes.count

    @property
    def milestone(self) -> str:
        """What the objects in the cluster depend on, of all that may change between two runs."""
        return f"{self.cluster.version} {self.cp.shared_url}"

    @once
    def programs(self) -> dict[str, Program]:
        return programs.find(self.names, self.bin_dir)

    def expected_version(self) -> Version:
        return self.programs[API].version

    @once
    def cluster(self) -> ClusterConfiguration:
        given, version = self.configuration.cluster, self.expected_version()
        if given.kubernetes_version.startswith("v") and given.kubernetes_version != str(version):
            cause = f"{given.kubernetes_version} is not used: {self.programs[API].path} is {version}"
            source = self.configuration.locate(CLUSTER, "kubernetesVersion")
            events.warn([Problem(code="KubernetesVersion", cause=cause, fix="see --bin-dir", source=source)])
        return settings.housed(replace(given, kubernetes_version=str(version)), self.home)

    @once
    def node(self) -> NodeRegistration:
        """Only a name for certificates and etcd. It is remembered, since a container's host name is new each time."""
        return NodeRegistration(name=self.settings.node_registration.name or self.before.name or network.hostname())

    @once
    def cp(self) -> ControlPlane:
        etcd = self.programs["etcd"].version if "etcd" in self.programs else None
        return ControlPlane(
            cluster=settings.for_processes(self.cluster, self.home, self.node.name, self.address, self.ports, etcd),
            name=self.node.name,
            address=self.address,
            port=self.ports[API],
            layout=self.home,
            ca_directories=facts.ca_directories(),
            proxy_environment=facts.proxy_environment(),
        )

    @once
    def address(self) -> str:
        """An ordinary user's control plane is reachable from elsewhere only if they ask for that."""
        given, last = self._given_address, self.before.address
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
    def ports(self) -> dict[str, int]:
        """Clients know the API server's port, so it never moves unasked. Another one moves if it was taken."""

        def is_free(port: int) -> bool:
            return not check_ports([port])

        asked = {API: self.endpoint.bind_port} if self._port_is_given() else {}
        if not self.home.data_dir:
            return USUAL_PORTS | self.before.ports | asked
        kept = {name: port for name, port in self.before.ports.items() if name == API or self.was_up or is_free(port)}
        if not kept and not settings.is_loopback(self.address) and is_free(USUAL_PORTS[API]):
            kept[API] = USUAL_PORTS[API]
        return settings.choose_ports(kept | asked, str(self.home.data_dir), is_free)

    @once
    def was_up(self) -> bool:
        """Whether any of this control plane's processes ran when this run began."""
        return self.supervised.is_present() or self.units.is_present()

    @once
    def services(self) -> Supervised | UnitServices:
        under_systemd = unit_services.usable() and not self.foreground and not self.supervised.is_running()
        return self.units if under_systemd else self.supervised

    def _port_is_given(self) -> bool:
        origins = self.configuration.origins
        written = origins.documents[INIT].value.get("localAPIEndpoint") or {} if INIT in origins.documents else {}
        by_flag = (INIT, ("localAPIEndpoint", "bindPort")) in origins.flags
        return by_flag or "bindPort" in written or bool(self.cluster.control_plane_endpoint and not self.before.ports)


def _allowing_loopback(configuration: Configuration) -> Configuration:
    """Validation refuses a loopback address, which no node could have."""
    endpoint = configuration.init.local_api_endpoint
    if not settings.is_loopback(endpoint.advertise_address):
        return configuration
    init = replace(configuration.init, local_api_endpoint=replace(endpoint, advertise_address=""))
    return replace(configuration, init=init)
