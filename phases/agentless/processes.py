"""The plan's static pods, run as host processes."""

import hashlib
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from joinctl import documents
from joinctl.agentless import processes, settings, unit_services, units
from joinctl.agentless.home import Home
from joinctl.agentless.host_process import HostProcess
from joinctl.agentless.inventory import Inventory
from joinctl.agentless.processes import Process
from joinctl.agentless.programs import Binary
from joinctl.agentless.state import SavedControlPlane
from joinctl.agentless.supervised import Supervised
from joinctl.agentless.unit_services import UnitServices
from joinctl.cluster import join_commands
from joinctl.cluster.discovery import pins_of
from joinctl.components.waits import wait_until_serving
from joinctl.config.model import Timeouts
from joinctl.engine.runner import AlreadyDone
from joinctl.engine.wants import Directory, Json
from joinctl.errors import InputError
from joinctl.etcd import client as etcd
from joinctl.host.checks import vacancy
from joinctl.machine import Machine
from joinctl.node.plan import NodePlan
from joinctl.phases.agentless import preflight
from joinctl.phases.common.preflight import Preflight
from joinctl.phases.common.run import once
from joinctl.phases.init.options import InitOptions
from joinctl.pki.renewal import RESTARTED


class Services:
    """The two ways to keep the processes running."""

    def __init__(self, home: Home, foreground: bool) -> None:
        self.supervised, self.units, self.foreground = Supervised(home), UnitServices(home), foreground

    @once
    def were_up(self) -> bool:
        """Whether any of this control plane's processes ran when this run began."""
        return self.supervised.is_present() or self.units.is_present()

    @once
    def chosen(self) -> Supervised | UnitServices:
        under_systemd = unit_services.usable() and not self.foreground and not self.supervised.is_running()
        return self.units if under_systemd else self.supervised

    @property
    def running(self) -> Supervised | UnitServices:
        """The one that has the processes, if `were_up`."""
        return self.supervised if self.supervised.is_present() else self.units

    def stop(self) -> None:
        self.supervised.stop()
        self.units.stop()


@dataclass(frozen=True)
class HostProcesses:
    plan: NodePlan
    programs: Mapping[str, Binary]
    inventory: Inventory
    before: SavedControlPlane
    services: Services
    preflight: Preflight
    options: InitOptions
    finished: bool  # Whether init once reached its end with this version and URL.

    def check(self) -> None:
        plan, home, report = self.plan, self.inventory.home, self.preflight.report
        if self.options.unread_secrets:
            raise InputError(*self.options.unread_secrets)
        self.preflight.check_input(plan)
        wanted, running = self._processes(plan.pods), self._processes(self._written() if self.services.were_up else {})
        report.require(preflight.not_applicable(plan), InputError)
        problems = [*preflight.versions(self.programs, self.before.version), *preflight.ports(home, wanted, running)]
        problems += [*preflight.vacant(self.inventory, wanted), *vacancy.room([home.root])]
        report.require([*problems, *etcd.check_external(plan.cp.cluster, self.preflight.changes.read)])

    def start(self) -> None:
        """Processes that already run as wanted are left alone, unless a kubeconfig that they have read was renewed."""
        changes, services, pods = self.preflight.changes, self.services, self._pods()
        wanted = self._processes(pods)
        digest = hashlib.sha256(repr((wanted, self.programs, self.plan.cp.local_url)).encode()).hexdigest()
        renewed = any(str(self.inventory.home.kubernetes / name) in what for name in RESTARTED for what in changes.made)
        if services.chosen.is_running() and digest == self.before.started and not renewed:
            return
        folders = [folder for name, pod in pods.items() for folder in processes.folders_of(name, pod)]
        changes.apply(*(Directory(path=folder, mode=0o700) for folder in folders))
        if services.were_up:
            changes.act("stop the running processes", services.stop)
        how = "as systemd units" if services.chosen is services.units else "under a supervisor"
        lines = "\n".join(shlex.join(process.argv) for process in wanted)
        changes.act(f"start {', '.join(pods)} {how}", lambda: self._start(wanted, digest), detail=lines)

    def wait(self) -> None:
        """A cluster that init once finished keeps its objects as they are: an admin may have edited or removed any."""
        pods, changes, result, cp = self._pods(), self.preflight.changes, self.preflight.report.result, self.plan.cp
        changes.unless_dry_run(
            lambda: wait_for(self.services.chosen, self.preflight.machine, pods, self.plan.spec.timeouts)
        )
        result["controlPlane"] = {
            "kubeconfig": str(self.inventory.home.kubeconfig("admin")),
            "runBy": self.services.chosen.kind,
            "versions": {name: str(program.version) for name, program in self.programs.items()},
        }
        if self.finished:
            ca = changes.need(Path(cp.cluster.certificates_dir, "ca.crt"), "certs ca")
            result |= {"endpoint": cp.shared_url, "caCertHashes": pins_of(ca)}
            raise AlreadyDone(self._summary("is up again, with its data" if changes.count else "is already up"))

    def summary(self, commands: dict[str, str], uploaded: bool) -> str:
        """Further control planes could not reach an etcd that is on loopback."""
        if "etcd" in self.programs:
            commands.pop("controlPlane", None)
        return self._summary("is up", *commands.values())

    def _start(self, wanted: list[Process], digest: str) -> None:
        inventory, services = self.inventory, self.services
        for member in (process for process in wanted if process.name == "etcd"):
            data = [Path(member.flag("data-dir"), "member"), *map(Path, filter(None, [member.flag("wal-dir")]))]
            inventory.claim((Path(member.directory, path) for path in data), tree=True)
        inventory.update(version=str(self.plan.cp.cluster.version))
        self.preflight.changes.on_failure(services.stop)
        if services.chosen is services.units:
            services.units.start(wanted)
        else:
            if services.units.installed():  # Or the next boot would start a second set.
                services.units.remove()
            inventory.claim(services.supervised.paths())
            services.supervised.start(wanted, attached=services.foreground)
        inventory.update(started=digest)

    def _summary(self, state: str, *commands: str) -> str:
        home, cp = self.inventory.home, self.plan.cp
        admin = shlex.quote(str(home.kubeconfig("admin")))
        parts = [f"The control plane {state}, at {cp.shared_url}. To use it:\n\n  export KUBECONFIG={admin}"]
        if settings.is_loopback(cp.address) and not cp.cluster.control_plane_endpoint:
            parts.append("It listens on loopback only. For workers to join, add --apiserver-advertise-address.")
        else:
            parts += ["Join nodes with:\n\n  " + "\n  ".join(commands)] if commands else []
            parts.append(join_commands.ASK_AGAIN + (f" --kubeconfig {admin}" if home.data_dir else ""))
        as_units = self.services.chosen is self.services.units
        rows = {
            "Logs": f"journalctl -u '{home.unit_prefix}-*'" if as_units else str(home.logs),
            "Stop": f"systemctl stop {units.target(home)}" if as_units else home.command("reset phase stop-processes"),
            "Remove": home.command("reset"),
        }
        return "\n\n".join([*parts, "\n".join(f"{label + ':':8}{text}" for label, text in rows.items())])

    def _processes(self, pods: Mapping[str, Json]) -> list[Process]:
        return [processes.process_of(name, pod, self.programs[name].path) for name, pod in pods.items()]

    def _pods(self) -> dict[str, Json]:
        self.preflight.changes.need(self.inventory.home.manifest(settings.API), "control-plane all")
        return self._written()

    def _written(self) -> dict[str, Json]:
        """The manifests as they are on disk. A component whose phase was skipped has none, and is not run."""
        found = {name: self.preflight.changes.read(self.inventory.home.manifest(name)) for name in self.programs}
        return {
            name: documents.load(data, str(self.inventory.home.manifest(name))) for name, data in found.items() if data
        }


def wait_for(services: Supervised | UnitServices, machine: Machine, names: Iterable[str], timeouts: Timeouts) -> None:
    processes = [HostProcess(machine, services, name) for name in names]
    wait_until_serving(processes, timeouts.control_plane_component_health_check)
