"""A component that runs as a host process, under systemd or the supervisor."""

from dataclasses import replace

from joinctl.agentless.supervised import Supervised
from joinctl.agentless.unit_services import UnitServices
from joinctl.components.component import Component
from joinctl.errors import Problem
from joinctl.host import logs
from joinctl.machine import Machine


class HostProcess(Component):
    interval = 0.2

    def __init__(self, machine: Machine, services: Supervised | UnitServices, name: str) -> None:
        super().__init__(machine, name)
        self._services, self._earlier = services, services.exits(name)
        self.fix = f"see {services.where_logs(name)}"

    def restart(self) -> None:
        self._services.restart(self.name)

    def serving_instance(self) -> str:
        """The API server's /readyz answers for etcd too."""
        return self.name if self.name == "etcd" else super().serving_instance()

    def failure(self) -> Problem | None:
        if not self.is_crash_loop(self._services.exits(self.name) - self._earlier, 0):
            return None
        problem = logs.crash(self.name, f"{self.name} keeps exiting", self.last_words())
        fix = f"correct what the log names, usually in extraArgs or a patch; {self.fix}"
        return problem if problem.code == "DiskFull" else replace(problem, fix=fix)

    def last_words(self) -> tuple[str, ...]:
        return logs.telling(self._services.log(self.name))
