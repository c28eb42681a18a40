"""The control groups that hold the lab's processes, on hosts with cgroup v1, v2 or both."""

import contextlib
import os
import signal
from dataclasses import dataclass
from pathlib import Path

from lab.process import LabError, wait_for

TOP = Path("/sys/fs/cgroup")
KUBELET_NEEDS = ("cpu", "cpuset", "memory", "pids")
_PREFLIGHT_WANTS = ("hugetlb", "io")


@dataclass(frozen=True, kw_only=True)
class Hierarchy:
    mount: Path
    controllers: str  # As mount options, such as "cpu,cpuacct" or "name=systemd". Empty for cgroup v2.
    parent: Path  # Where the lab makes its group.


def hierarchies() -> list[Hierarchy]:
    own = {line.split(":", 2)[1]: line.split(":", 2)[2] for line in Path("/proc/self/cgroup").read_text().splitlines()}
    found = {}
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        fields = line.split()
        shown, mount, kind, options = fields[3], Path(fields[4]), fields[-3], set(fields[-1].split(","))
        if kind == "cgroup2" and TOP in (mount, mount.parent):
            # In v2 a group with processes, such as the caller's, cannot pass controllers on.
            found[mount] = Hierarchy(mount=mount, controllers="", parent=mount)
        elif kind == "cgroup" and mount.parent == TOP:
            controllers = next(names for names in own if names and set(names.split(",")) <= options)
            # Below the caller's own group, so that its limits hold for the lab too.
            parent = mount / os.path.relpath(own[controllers], shown)
            found[mount] = Hierarchy(mount=mount, controllers=controllers, parent=parent)
    return list(found.values())


def is_v2() -> bool:
    return any(hierarchy.mount == TOP for hierarchy in hierarchies())


def available() -> set[str]:
    if is_v2():
        return set((TOP / "cgroup.controllers").read_text().split())
    return {name for hierarchy in hierarchies() for name in hierarchy.controllers.split(",")}


def make(group: Path) -> Path:
    """Makes a group with the controllers of the one above it."""
    if (group.parent / "cgroup.controllers").exists():
        passed_on = group.parent / "cgroup.subtree_control"
        offered = (group.parent / "cgroup.controllers").read_text().split()
        # Beside v1, crun refuses a v2 hierarchy that has any controller.
        wanted = {*KUBELET_NEEDS, *_PREFLIGHT_WANTS} if is_v2() else set()
        for name in wanted.intersection(offered).difference(passed_on.read_text().split()):
            try:
                passed_on.write_text(f"+{name}")
            except OSError as error:
                raise LabError(
                    f"cannot enable the {name} controller in {passed_on}: {error.strerror}. "
                    f"In a container, first move its processes out of {group.parent} into a group below it."
                ) from error
    group.mkdir(exist_ok=True)
    for name in ("cpuset.cpus", "cpuset.mems"):
        if (group / "tasks").exists() and (group / name).exists():  # A new v1 cpuset is empty.
            (group / name).write_text((group.parent / name).read_text())
    return group


def remove(groups: list[Path]) -> None:
    """Kills every process in and below these groups, then removes them."""

    def gone() -> bool:
        below = [Path(folder) for group in groups for folder, _, _ in os.walk(group, topdown=False)]
        for group in below:
            # The group or the process may have gone meanwhile, and a group is busy until its last process has.
            with contextlib.suppress(OSError):
                for pid in map(int, (group / "cgroup.procs").read_text().split()):
                    if pid:  # 0 stands for a process outside our view, and would mean our own process group.
                        os.kill(pid, signal.SIGKILL)
            with contextlib.suppress(OSError):
                group.rmdir()
        return not below

    wait_for(f"the processes in {', '.join(map(str, groups))} to end", gone, timeout=60, every=0.05)
