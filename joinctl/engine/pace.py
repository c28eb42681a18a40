"""How slow this machine is."""

import functools
import os
import time
from contextlib import suppress

# A quick machine does the job below in this time, and has up to this many tasks for each processor.
_QUICK_JOB, _USUAL_LOAD = 0.0012, 3


def slowness() -> float:
    """How many times longer things take here now, for a slow processor or a busy one. At least 1."""
    load = 0.0
    with suppress(OSError):  # An older C library reads it from /proc, which a --rootfs may lack.
        load = os.getloadavg()[0] / (os.cpu_count() or 1)
    return max(1, _job_seconds() / _QUICK_JOB) * max(1, load / _USUAL_LOAD)


@functools.cache
def _job_seconds() -> float:
    def once() -> float:
        started = time.thread_time()
        sorted(map(str, range(5000)))
        return time.thread_time() - started

    return min(once(), once(), once())
