"""The lab itself: what other tests rely on, and what it must leave alone."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from lab import cgroups, images, keeper, services
from lab.cache import CHECKOUT
from lab.cluster import Cluster
from lab.lab import Lab
from lab.process import LabError, run, wait_for

OWNER = """
import signal
from lab import keeper
from lab.lab import Lab
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background starts with it ignored.
with Lab() as lab:
    print((lab.node("n1").folder / "pid").read_text(), keeper.running(), flush=True)
    input()
"""
KERNEL_WIDE = ("vm/overcommit_memory", "kernel/panic", "kernel/panic_on_oops", "kernel/core_pattern", "fs/nr_open")


def host_state():
    return {
        "mounts": Path("/proc/self/mounts").read_text(),
        "links": sorted(Path("/sys/class/net").iterdir()),
        "sysctls": [Path("/proc/sys", name).read_text() for name in (*KERNEL_WIDE, "net/ipv4/ip_forward")],
    }


def groups_of(owner):
    groups = (hierarchy.parent / f"joinctl-lab-{owner.pid}" for hierarchy in cgroups.hierarchies())
    return [group for group in groups if group.exists()]


@pytest.fixture
def owner():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER], cwd=CHECKOUT, **pipes) as process:
        process.systemd, process.keeper = map(int, process.stdout.readline().split())
        assert groups_of(process)
        yield process


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda how: how.name)
def test_a_lab_goes_down_with_its_owner(owner, how):
    owner.send_signal(how)
    wait_for("the groups to go", lambda: not groups_of(owner))
    wait_for("the node to go", lambda: not Path(f"/proc/{owner.systemd}/root").exists())


def test_the_next_lab_sweeps_up_when_the_keeper_was_killed_too(owner):
    os.kill(owner.keeper, signal.SIGKILL)
    owner.kill()
    with Lab():
        assert groups_of(owner) == []
        assert not (keeper.state() / "machines").exists()


@pytest.mark.slow
def test_power_cable_seed_and_services_all_without_touching_the_host():
    before = host_state()
    with Lab(family="dual") as lab:
        node = lab.add("n1")
        node.seed("## template: jinja\n#!/bin/sh\necho {{ v1.instance_id }} >/root/seen\n", {"instance-id": "i-42"})
        node.start()
        node.run("cloud-init", "status", "--wait")
        assert node.read("/root/seen") == "i-42\n"

        server = services.file_server(lab, {"hello": "world"})
        fetch = ("curl", "--silent", "--fail", "--max-time", "1")
        assert node.run(*fetch, server.url("hello", https=True), check=False).returncode == 60  # Not trusted.
        server.be_trusted_by(node)
        assert node.run(*fetch, server.url("hello", https=True)).stdout == "world"
        node.run("busybox", "ping", "-c1", server.host.addresses[1])

        node.disconnect()
        assert node.run(*fetch, server.url("hello"), check=False).returncode != 0
        node.reconnect()
        node.stop()
        with pytest.raises(LabError, match="not running"):
            node.run("true")
        node.start()
        assert node.read("/root/seen") == "i-42\n"
        assert node.run(*fetch, server.url("hello")).stdout == "world"

        assert node.run("tee", "/proc/sys/fs/nr_open", input=before["sysctls"][4], check=False).returncode != 0
        assert host_state() == before
    assert host_state() == before


@pytest.mark.slow
def test_a_disk_is_cloned_a_machine_moves_and_kubeadm_comes_when_it_is_run(lab):
    original = lab.node("n1")
    original.write("/var/lib/kept", "data")
    twin, copy = lab.clone(original, "twin", same_id=True), lab.clone(original, "copy")
    assert twin.read("/etc/machine-id") == original.read("/etc/machine-id") != copy.read("/etc/machine-id")
    assert (copy.run("hostname").stdout, copy.read("/var/lib/kept")) == ("copy\n", "data")

    before = original.address
    lab.move(original)
    assert original.address not in (before, twin.address, copy.address)
    copy.run("busybox", "ping", "-c1", original.address)

    def package():
        return copy.exists("/usr/bin/kubeadm"), "10-kubeadm.conf" in copy.run("systemctl", "cat", "kubelet").stdout

    assert package() == (False, False)
    assert copy.run("kubeadm", "version", "-o", "short").stdout == f"v{lab.version}\n"
    assert package() == (True, True)


@pytest.mark.slow
def test_the_command_line_keeps_a_lab_up_until_down():
    def lab(*arguments, check=True):
        return run(sys.executable, "-m", "lab", *arguments, through=["env", f"--chdir={CHECKOUT}"], check=check)

    lab("up", "by-hand")
    try:
        assert lab("on", "by-hand", "hostname").stdout == "by-hand\n"
        assert "no other" in lab("on", "other", "true", check=False).stderr
    finally:
        lab("down")
    assert lab("on", "by-hand", "true", check=False).returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize(("version", "family"), [("1.31.4", "ipv4"), ("1.34.3", "ipv6")])
def test_a_pod_finds_a_service_behind_a_balancer_with_an_external_etcd(open_lab, version, family):
    lab = open_lab(version, family=family)
    first, worker = lab.nodes("cp1", "w1")
    etcd = services.external_etcd(lab)
    etcd.admit(first)
    endpoint = services.load_balancer(lab, [first]).endpoint()
    args = ["--ignore-preflight-errors=ExternalEtcdVersion"]
    cluster = Cluster.init(lab, first, args=args, endpoint=endpoint, addons=True, cluster=etcd.config)
    cluster.join(worker, tool="kubeadm")
    wait_for("a pod", lambda: cluster.kubectl("run", "client", f"--image={images.WORKLOAD}"))
    lookup = ("exec", "client", "--", "busybox", "nslookup", "kubernetes.default.svc.cluster.local")
    answer = wait_for("an answer from CoreDNS", lambda: cluster.kubectl(*lookup), timeout=180, every=1)
    assert f"Address: {cluster.get('service', 'kubernetes')['spec']['clusterIP']}\n" in answer.stdout


@pytest.mark.slow
def test_kubeadm_upgrades_a_node_after_install(open_lab):
    lab = open_lab("1.33.4")
    node = lab.node("cp1")
    cluster = Cluster.init(lab, node, addons=True, cluster={"etcd": None})  # The upgrade insists on CoreDNS.
    cluster.wait_ready(node)
    node.install("1.34.3", programs=["kubeadm"])
    node.run("kubeadm", "upgrade", "apply", "v1.34.3", "--yes", timeout=600)
    node.install("1.34.3")
    node.run("systemctl", "restart", "kubelet")
    wait_for("the new kubelet", lambda: cluster.get("node", "cp1")["status"]["nodeInfo"]["kubeletVersion"] == "v1.34.3")
    assert '"v1.34.3"' in cluster.kubectl("get", "--raw=/version").stdout
