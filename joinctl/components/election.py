"""Whether a new controller manager or scheduler is at work. Both call themselves healthy long before that."""

from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from joinctl.cluster.api import ApiError, path
from joinctl.components.probes import local_api
from joinctl.config.control_plane import MANAGER, SCHEDULER
from joinctl.config.kubeconfig import Access
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import Json
from joinctl.errors import TrustError
from joinctl.host import logs
from joinctl.host.cri import Container
from joinctl.machine import Machine
from joinctl.manifests import health, reading

_RENEWAL_SECONDS = 3  # A leader renews its Lease every 2 s.


@dataclass
class Election:
    """One wait's view of a component's election. `host` is this machine's name, with which its holders' names begin."""

    component: str
    machine: Machine
    host: str
    is_standby: bool = False
    _renewals: tuple[tuple[str, str], ...] = ()

    def is_at_work(self, pod: Json, container: Container) -> bool:
        """The controller manager builds its controllers only once it leads; a standby can show no more than that."""
        with suppress(NotYet, TrustError, ApiError):
            if self._has_started(pod):
                self.is_standby = False
                return True
            # A scheduler fills its caches without leading, unless its configuration says otherwise.
            may_wait = self.component == MANAGER or bool(reading.flag(pod, SCHEDULER, "config"))
            self.is_standby = self._another_leads(pod, container) and may_wait
            return self.is_standby
        return False

    def _has_started(self, pod: Json) -> bool:
        server = self.machine.transport(
            Access(server=f"https://{urlsplit(health.url(pod)).netloc}", insecure=True), direct=True
        )
        if self.component == SCHEDULER:
            return server.request("GET", "/readyz", timeout=2).status == 200
        checks = server.request("GET", "/healthz?verbose", timeout=2).body.splitlines()
        return any(line.startswith(b"[+]") and b"controller" in line for line in checks)

    def _another_leads(self, pod: Json, container: Container) -> bool:
        """One that stays alive for two renewals. A Lease that this machine's old instance left is given up for it."""
        name, namespace = (
            reading.flag(pod, self.component, f"leader-elect-resource-{flag}") for flag in ("name", "namespace")
        )
        api = local_api(self.machine, "admin")
        target = path("Lease", name or self.component, namespace or "kube-system")
        lease = api.once("GET", target) or {}
        holder, renewed, taken = (
            lease.get("spec", {}).get(key, "") for key in ("holderIdentity", "renewTime", "acquireTime")
        )
        if holder.rpartition("_")[0].lower() == self.host:
            if logs.moment(renewed) < min(container.created, self.machine.clock.time() - _RENEWAL_SECONDS):
                api.once("PUT", target, lease | {"spec": lease["spec"] | {"holderIdentity": ""}})
            if logs.moment(taken) + 1 > container.created:  # An earlier one is of another machine with this name.
                return False
        seen = (each for each in self._renewals if each[0] == holder)
        self._renewals = tuple(dict.fromkeys((*seen, (holder, renewed))))
        return bool(holder) and len(self._renewals) > 2
