"""Keeps unit tests away from the machine that they run on.

CI runs them as root, where a wrong path would really write to /etc. An audit hook sees what the test process is about
to do, and fails the test first.
"""

import ipaddress
import os
import shutil
import sys
from pathlib import Path

import pytest

from joinctl.engine import pace
from joinctl.host import deadlines

UNIT = Path(__file__).parent / "unit"
SYSTEM = ("/boot/", "/etc/", "/opt/", "/proc/sys/", "/run/", "/sys/", "/usr/", "/var/lib/", "/var/log/", "/var/run/")
PROGRAMS = {"containerd", "crictl", "ctr", "journalctl", "kubeadm", "kubelet", "mount", "systemctl", "umount"}
CHANGES = {"os.chmod": 0, "os.chown": 0, "os.link": 1, "os.mkdir": 0, "os.remove": 0, "os.rename": 1, "os.rmdir": 0}
CHANGES |= {"os.symlink": 1, "os.truncate": 0, "shutil.rmtree": 0}
WATCHED = {"open", "subprocess.Popen", "socket.connect", "socket.sendto", "socket.getaddrinfo", *CHANGES}

_allowed: tuple[str, ...] | None = None  # None outside a unit test.


def _is_system(path):
    if not isinstance(path, str | bytes | os.PathLike):
        return False
    name = os.path.normpath(Path.cwd() / os.fsdecode(path)) + "/"
    return name.startswith(SYSTEM) and not name.startswith(_allowed) and "/__pycache__/" not in name


def _is_remote(host):
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host not in (None, "", "localhost")
    return not (address.is_loopback or address.is_unspecified)


def _offence(event, arguments):
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) and _is_system(arguments[0]):
        return f"write to {arguments[0]}"
    if event in CHANGES and _is_system(arguments[CHANGES[event]]):
        return f"change {arguments[CHANGES[event]]}"
    if event == "subprocess.Popen" and Path(os.fsdecode(arguments[0])).name in PROGRAMS:
        found = shutil.which(arguments[0], path=(arguments[3] or os.environ).get("PATH"))
        if found and (_is_system(found) or found.startswith(("/bin/", "/sbin/"))):
            return f"run {found}"
    if event in ("socket.connect", "socket.sendto"):
        peer = arguments[1]
        if _is_remote(peer[0]) if isinstance(peer, tuple) else _is_system(peer):
            return f"contact {peer}"
    if event == "socket.getaddrinfo" and _is_remote(arguments[0]):
        return f"look up {arguments[0]}"
    return None


def _audit(event, arguments):
    # pytest.fail raises a BaseException, which the code under test cannot take for an OSError and handle.
    if event in WATCHED and _allowed is not None and (offence := _offence(event, arguments)):
        pytest.fail(f"a unit test tried to {offence}, on the real host. Use tmp_path, a fake or lab.sandbox.")


sys.addaudithook(_audit)


@pytest.fixture(autouse=True)
def _quick_machine(monkeypatch):
    """No test's outcome depends on how busy its host is, or on an earlier test's timeouts."""
    monkeypatch.setattr(pace, "slowness", lambda: 1)
    for each in (deadlines.api, deadlines.etcd, deadlines.component, deadlines.kubelet):
        monkeypatch.setattr(each, "configured", 0)


@pytest.fixture(autouse=True)
def _host_guard(request, tmp_path_factory):
    global _allowed
    if request.path.is_relative_to(UNIT):
        _allowed = (f"{tmp_path_factory.getbasetemp()}/", f"{request.config.rootpath}/")
    yield
    _allowed = None
