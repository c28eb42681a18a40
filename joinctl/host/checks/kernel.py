"""The kernel: its version, options, control groups and forwarding."""

import gzip
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from joinctl.engine import files
from joinctl.errors import Problem
from joinctl.host.checks.needs import Needs
from joinctl.host.checks.vacancy import named
from joinctl.kubelet.flags import last

_OLDEST, _RECOMMENDED = (3, 10), (4, 19)
_OPTIONS = ("NAMESPACES", "NET_NS", "PID_NS", "IPC_NS", "UTS_NS", "CGROUPS", "INET", "PROC_FS")
_CONTROLLERS_V2 = ("cpu", "cpuset", "memory", "pids")
_CONTROLLERS_V1 = (*_CONTROLLERS_V2, "cpuacct", "devices", "freezer")


def verification(needs: Needs) -> Iterator[Problem]:
    release = os.uname().release
    linux = tuple(map(int, re.findall(r"\d+", release)[:2]))
    if linux < _RECOMMENDED:
        yield _problem(f"Linux {release} is too old", "use Linux 4.19 or later", warning=linux >= _OLDEST)
    options = _options(release)
    if options and (off := [name for name in _OPTIONS if f"\nCONFIG_{name}=".encode() not in options]):
        yield _problem(f"the kernel was built without CONFIG_{', CONFIG_'.join(off)}", "use a kernel that has them")
    yield from _cgroups(needs)


def _cgroups(needs: Needs) -> Iterator[Problem]:
    unified = files.read(Path("/sys/fs/cgroup/cgroup.controllers"))
    if unified is None:
        rows = [line.split() for line in (files.read(Path("/proc/cgroups")) or b"").decode().splitlines()]
        present = [row[0] for row in rows if row[-1:] == ["1"]]
    else:
        present = unified.decode().split()
    if missing := [name for name in (_CONTROLLERS_V1 if unified is None else _CONTROLLERS_V2) if name not in present]:
        fix = f"enable them on the kernel's command line, as in cgroup_enable={missing[0]}, and reboot"
        yield _problem(f"these cgroup controllers are missing: {', '.join(missing)}", fix)
    if unified is None:
        yield from _cgroup_v1(needs)


def _cgroup_v1(needs: Needs) -> Iterator[Problem]:
    """Whoever set failCgroupV1 to false has chosen to stay, and needs no warning."""
    flag = last(needs.kubelet_command, "fail-cgroupv1")
    chosen = flag.lower() in ("1", "t", "true") if flag else needs.kubelet_config.get("failCgroupV1")
    fix = "boot with systemd.unified_cgroup_hierarchy=1"
    if chosen or (chosen is None and needs.kubelet.cgroup_v1_fails_by_default):
        stay = "--fail-cgroupv1=false" if flag else "failCgroupV1: false in its KubeletConfiguration"
        cause = "this machine uses cgroup v1, on which the kubelet would refuse to start"
        yield _problem(cause, f"{fix}, or give the kubelet {stay}")
    elif chosen is None and needs.kubelet.cgroup_v1_deprecated:
        yield _problem("this machine uses cgroup v1, which is being phased out", fix, warning=True)


def _options(release: str) -> bytes:
    """The kernel's build options. Many machines do not carry them, which says nothing against the kernel."""
    for name in ("/proc/config.gz", f"/boot/config-{release}", f"/lib/modules/{release}/config"):
        with suppress(OSError, EOFError):
            data = Path(name).read_bytes()
            return gzip.decompress(data) if name.endswith(".gz") else data
    return b""


def _problem(cause: str, fix: str, *, warning: bool = False) -> Problem:
    return Problem(code="SystemVerification", cause=cause, fix=fix, warning=warning)


def forwarding(needs: Needs) -> Iterator[Problem]:
    for setting, wanted in (("net.ipv4.ip_forward", needs.ipv4), ("net.ipv6.conf.default.forwarding", needs.ipv6)):
        path = Path("/proc/sys", *setting.split("."))
        if wanted and (files.read(path) or b"").strip() != b"1":
            fix = f"run `sysctl -w {setting}=1`, and put that setting in /etc/sysctl.d"
            yield Problem(code=named("FileContent", path), cause=f"{path} is not 1, so pods get no traffic", fix=fix)
