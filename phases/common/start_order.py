"""A new control plane starts in two steps: etcd and the API server, then the scheduler and the controller manager.

The last two can do nothing without the API server, and would take processors from it while it starts. Once it answers
it idles for a second before it makes its roles and is ready, and in that time they come up.
"""

from collections.abc import Sequence

from joinctl.config.control_plane import MANAGER, SCHEDULER
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.wants import Want
from joinctl.machine import Machine

# A controller manager that comes up before its role is refused its Lease, and asks again only after 2 to 4 s. Until
# it leads, no node can join. A kubelet takes 0.3 s and more to start it, so this delay puts it just after the roles.
_MANAGER_DELAY = 0.6


class StartOrder:
    """For a run that goes on to wait for the control plane. If it fails before that, all is written even so."""

    def __init__(self, machine: Machine, changes: Changes, *, has_roles: bool) -> None:
        self._machine, self._changes, self._delay = machine, changes, 0 if has_roles else _MANAGER_DELAY
        self.held: dict[str, Sequence[Want]] = {}

    def holds_back(self, part: str, wants: Sequence[Want]) -> bool:
        """Never a manifest that exists: the kubelet would start the old one meanwhile."""
        if part not in (MANAGER, SCHEDULER) or self._changes.read(self._machine.layout.manifest(part)) is not None:
            return False
        events.note(f"{part} gets its manifest once the API server answers")
        self.held[part] = wants
        self._changes.on_failure(lambda: self._write(part))
        return True

    def release(self) -> None:
        self._write(SCHEDULER)
        self._machine.clock.pause(self._delay)
        self._write(MANAGER)

    def _write(self, part: str) -> None:
        self._changes.apply(*self.held.pop(part, ()))
