"""A new control plane starts in two steps: etcd and the API server, then the controller manager and the scheduler.

The last two can do nothing without the API server, and would take processors from it while it starts. Once it answers
it idles for a second before it makes its roles, and in that time they come up.
"""

from collections.abc import Sequence

from joinctl.config.control_plane import MANAGER, SCHEDULER
from joinctl.config.layout import Layout
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.wants import Want


class StartOrder:
    """For a run that goes on to wait for the control plane. If it fails before that, all is written even so."""

    def __init__(self, layout: Layout, changes: Changes) -> None:
        self._layout, self._changes = layout, changes
        self.held: list[Want] = []

    def holds_back(self, part: str, wants: Sequence[Want]) -> bool:
        """Never a manifest that exists: the kubelet would start the old one meanwhile."""
        if part not in (MANAGER, SCHEDULER) or self._changes.read(self._layout.manifest(part)) is not None:
            return False
        events.note(f"{part} gets its manifest once the API server answers")
        self.held += wants
        self._changes.on_failure(self.release)
        return True

    def release(self) -> None:
        self._changes.apply(*self.held)
        self.held = []
