"""The parts of the lab, and of the tests' own guard, that need no root."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from lab import cache, cgroups, turns
from lab.process import LabError

ASKER = """
import pathlib, sys
from lab import turns
with turns.take(pathlib.Path(sys.argv[1])), open(sys.argv[1] + "/order", "a") as order:
    order.write(sys.argv[2])
"""


def test_turns_are_given_in_the_order_of_asking_and_the_dead_lose_theirs(tmp_path):
    askers = {}
    with turns.take(tmp_path):
        for name in "abcd":
            command = [sys.executable, "-S", "-c", ASKER, tmp_path, name]
            askers[name] = subprocess.Popen(command, cwd=cache.CHECKOUT, stderr=subprocess.PIPE, text=True)
            assert f"{len(askers)} ahead" in askers[name].stderr.readline()
        askers["b"].kill()
        assert not (tmp_path / "order").exists()
    for asker in askers.values():
        asker.communicate()
    assert (tmp_path / "order").read_text() == "acd"


def test_a_second_lab_in_one_process_is_refused_rather_than_left_waiting(tmp_path):
    with turns.take(tmp_path), pytest.raises(LabError, match="has a lab already"):
        turns.take(tmp_path)
    turns.take(tmp_path).close()


def test_a_failed_build_leaves_no_entry_and_a_finished_one_is_not_repeated(tmp_path, monkeypatch):
    def fail(draft):
        (draft / "half").touch()
        raise LabError("no network")

    monkeypatch.setenv("JOINCTL_LAB_CACHE", str(tmp_path))
    with pytest.raises(LabError):
        cache.cached("entry", fail)
    entry = cache.cached("entry", lambda draft: (draft / "whole").touch())
    assert [file.name for file in entry.iterdir()] == ["whole"]
    assert cache.cached("entry", fail) == entry


@pytest.mark.parametrize(
    ("own", "mounts", "expected"),
    [
        pytest.param(
            "0::/user.slice/session-1.scope\n",
            "35 24 0:30 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n",
            [("", "/sys/fs/cgroup")],
            id="v2",
        ),
        pytest.param(
            "4:cpu,cpuacct:/box/job\n1:name=systemd:/box\n0::/\n",
            "1 0 0:1 / /sys/fs/cgroup ro - tmpfs tmpfs ro\n"
            "2 1 0:2 /box /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
            "3 1 0:3 / /sys/fs/cgroup/systemd rw - cgroup cgroup rw,xattr,name=systemd\n",
            [("cpu,cpuacct", "/sys/fs/cgroup/cpu,cpuacct/job"), ("name=systemd", "/sys/fs/cgroup/systemd/box")],
            id="v1 in a container",
        ),
    ],
)
def test_where_the_lab_makes_its_cgroups(monkeypatch, own, mounts, expected):
    files = {"/proc/self/cgroup": own, "/proc/self/mountinfo": mounts}
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_text", lambda path: files[str(path)])
        found = cgroups.hierarchies()
    assert [(hierarchy.controllers, str(hierarchy.parent)) for hierarchy in found] == expected


# The events are only raised, so nothing happens even if the guard is broken.
@pytest.mark.parametrize(
    "event",
    [
        ("open", "/etc/kubernetes/admin.conf", "w", os.O_WRONLY),
        ("os.mkdir", "/var/lib/kubelet", 0o700, -1),
        ("os.rename", "draft", "/etc/../etc/hosts", -1, -1),
        ("subprocess.Popen", "mount", ["mount"], None, None),
        ("socket.connect", None, ("192.0.2.1", 443)),
        ("socket.connect", None, "/run/containerd/containerd.sock"),
        ("socket.getaddrinfo", "example.invalid", 443, 0, 0, 0),
    ],
    ids=lambda event: event[0],
)
def test_the_guard_stops_a_unit_test_at_the_host(event):
    with pytest.raises(pytest.fail.Exception, match="on the real host"):
        sys.audit(*event)
