"""The user, the machine's size and its programs."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from joinctl.engine import files
from joinctl.errors import Problem
from joinctl.host import facts
from joinctl.host.checks.needs import Needs

_CPUS, _MEGABYTES = 2, 1700


def check_root() -> list[Problem]:
    if os.geteuid() == 0:
        return []
    return [Problem(code="IsPrivilegedUser", cause="this command needs root", fix="run it with sudo")]


def size(needs: Needs) -> Iterator[Problem]:
    if not needs.control_plane:
        return
    if (cpus := len(os.sched_getaffinity(0))) < _CPUS:
        cause = f"a control plane needs {_CPUS} CPUs, and this machine has {cpus}"
        yield Problem(code="NumCPU", cause=cause, fix="use a larger machine")
    if (megabytes := facts.memory_bytes() >> 20) < _MEGABYTES:
        cause = f"a control plane needs {_MEGABYTES} MB of memory, and this machine has {megabytes} MB"
        yield Problem(code="Mem", cause=cause, fix="use a larger machine")


def programs(needs: Needs) -> Iterator[Problem]:
    kubelet = needs.kubelet
    for name in (*kubelet.required_programs, *kubelet.advised_programs):
        if not shutil.which(name):
            optional = name in kubelet.advised_programs
            cause = f"{name} is not on PATH"
            yield Problem(code=f"FileExisting-{name}", cause=cause, fix="install it", warning=optional)


def swap(_: Needs) -> Iterator[Problem]:
    if len((files.read(Path("/proc/swaps")) or b"").splitlines()) > 1:
        yield Problem(
            code="Swap",
            cause="swap is on, and by default the kubelet then refuses to start",
            fix="run `swapoff -a` and take swap out of /etc/fstab, or set failSwapOn: false for the kubelet",
            warning=True,
        )
