"""How long to wait where a quick machine needs far less than the configuration's `timeouts` allow.

A dead server should not cost minutes, so such a wait has a usual length. It grows with the machine's slowness as far
as the configured timeout, and in proportion to a timeout that is set above its default.
"""

from dataclasses import dataclass

from joinctl.config.model import Timeouts
from joinctl.engine import pace


@dataclass
class Deadline:
    setting: str
    configured: float = 0

    @property
    def default(self) -> float:
        return float(getattr(Timeouts, self.setting))

    @property
    def longest(self) -> float:
        return max(self.default, self.configured)

    def __call__(self, usual: float) -> float:
        return max(usual * self.longest / self.default, min(usual * pace.slowness(), self.longest))


api, etcd = Deadline("kubernetes_api_call"), Deadline("etcd_api_call")
component, kubelet = Deadline("control_plane_component_health_check"), Deadline("kubelet_health_check")


def allow(*given: Timeouts) -> None:
    """Takes note of a configuration file's timeouts, or of those that the node was set up with. The longest count."""
    for each in (api, etcd, component, kubelet):
        each.configured = max(each.configured, *(getattr(timeouts, each.setting) for timeouts in given))
