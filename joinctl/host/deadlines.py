"""How long to wait where a quick machine needs far less than the configuration's `timeouts` allow.

A dead server should not cost minutes, so such a wait has a usual length. It grows with the machine's slowness as far
as the configured timeout, and in proportion to a timeout that is set above its default.
"""

import functools
import os
import time
from dataclasses import dataclass

from joinctl.config.model import Timeouts

# The usual lengths hold on a processor that does the job below in this time, with this many tasks waiting for it.
_QUICK_JOB, _USUAL_LOAD = 0.0012, 3


@dataclass
class Deadline:
    setting: str
    configured: float = 0

    def __call__(self, usual: float) -> float:
        default: float = getattr(Timeouts, self.setting)
        longest = max(default, self.configured)
        return max(usual * longest / default, min(usual * slowness(), longest))


api, etcd = Deadline("kubernetes_api_call"), Deadline("etcd_api_call")
component, kubelet = Deadline("control_plane_component_health_check"), Deadline("kubelet_health_check")


def allow(*given: Timeouts) -> None:
    """Takes note of a configuration file's timeouts, or of those that the node was set up with. The longest count."""
    for each in (api, etcd, component, kubelet):
        each.configured = max(each.configured, *(getattr(timeouts, each.setting) for timeouts in given))


def slowness() -> float:
    """How many times longer things take here now, for a slow processor or a busy one. At least 1."""
    load = os.getloadavg()[0] / (os.cpu_count() or 1)
    return max(1, _job_seconds() / _QUICK_JOB) * max(1, load / _USUAL_LOAD)


@functools.cache
def _job_seconds() -> float:
    def once() -> float:
        started = time.thread_time()
        sorted(map(str, range(5000)))
        return time.thread_time() - started

    return min(once(), once(), once())
