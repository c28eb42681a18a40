"""`init --disable-agent` as root under systemd, on a machine that has no kubelet and no container runtime."""

import json

import pytest

from lab import binaries, images
from lab.cluster import Cluster
from lab.config import init_config
from lab.process import wait_for
from tests.e2e.changing import instances, restarted

COMPONENTS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")


def host_of(lab):
    """A machine with etcd on PATH, and the flag that finds the other three binaries."""
    folder = binaries.kubernetes(lab.version)
    host = lab.add("host", kubernetes=False, share=[folder, binaries.etcd()])
    return host, f"--bin-dir={folder}"


def boot(lab, host, *others):
    lab.start(host, *others)
    host.run("ln", "-sf", binaries.etcd() / "etcd", "/usr/local/bin/etcd")


def states(host, prefix="joinctl"):
    return host.run("systemctl", "is-active", *(f"{prefix}-{name}" for name in COMPONENTS), check=False).stdout.split()


def leftovers(host):
    return host.run("find", "/etc/systemd/system", "-name", "joinctl*").stdout.split()


@pytest.mark.slow
def test_a_worker_runs_the_waiting_pod_and_the_data_survives(lab):
    host, bin_dir = host_of(lab)
    worker = lab.add("worker")
    boot(lab, host, worker)
    init = ("joinctl", "init", "--disable-agent", bin_dir, "--config", host.write("/root/i", init_config(lab, host)))
    host.run(*init)
    assert states(host) == ["active"] * 4
    assert host.run("systemctl", "is-enabled", "joinctl-control-plane.target").stdout.strip() == "enabled"

    cluster = Cluster(lab, host)
    spec = {"containers": [{"name": "main", "image": images.WORKLOAD}]}
    wait_for("the default service account", lambda: cluster.get("serviceaccount", "default"))
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "waiting"}, "spec": spec})
    waiting = cluster.get("pod", "waiting")
    assert (cluster.items("nodes"), waiting["status"]["phase"]) == ([], "Pending")

    cluster.join(worker)
    wait_for("the pod to run", lambda: cluster.get("pod", "waiting")["status"]["phase"] == "Running", every=0.5)
    assert [node["metadata"]["name"] for node in cluster.items("nodes")] == ["worker"]

    before = instances(host)
    renewal = json.loads(host.run("joinctl", "certs", "renew", "all", "-o", "json").stdout)
    assert (renewal["warnings"], restarted(before, host)) == ([], set(COMPONENTS))

    host.run("systemctl", "stop", "joinctl-control-plane.target")
    wait_for("the units to stop", lambda: set(states(host)) <= {"inactive", "failed"})
    assert "is up again" in host.run(*init).stdout
    again = cluster.get("pod", "waiting")
    assert (again["metadata"]["uid"], again["spec"]["nodeName"]) == (waiting["metadata"]["uid"], "worker")

    host.run("joinctl", "reset", "--force")
    assert "active" not in states(host)
    assert leftovers(host) == []
    assert not any(map(host.exists, ("/etc/kubernetes/admin.conf", "/var/lib/etcd", "/var/lib/joinctl")))


@pytest.mark.slow
def test_units_keep_odd_text_name_a_crash_and_come_back_at_boot(lab):
    host, bin_dir = host_of(lab)
    boot(lab, host)
    folder, odd = "/srv/my plane %h $HOME", 'a "b" \\n %i $X ${Y} ;'
    init = ("joinctl", "init", "--disable-agent", bin_dir, "--data-dir", folder)
    failed = host.run(*init, "--scheduler-extra-args=config=/missing", check=False)
    assert (failed.returncode, "ComponentCrashing" in failed.stderr) == (1, True)
    assert "open /missing: no such file" in failed.stderr

    patch = {"spec": {"containers": [{"name": "kube-scheduler", "env": [{"name": "ODD", "value": odd}]}]}}
    host.write("/root/patches/kube-scheduler.json", json.dumps(patch))
    host.run(*init, "--patches=/root/patches")
    (unit,) = host.sh("cd /etc/systemd/system; ls joinctl-*-kube-scheduler.service").stdout.split()
    pid = host.run("systemctl", "show", "--value", "--property=MainPID", unit).stdout.strip()
    assert f"ODD={odd}" in host.run("cat", f"/proc/{pid}/environ").stdout.split("\0")
    assert f"--kubeconfig={folder}/scheduler.conf" in host.run("cat", f"/proc/{pid}/cmdline").stdout.split("\0")

    cluster = Cluster(lab, host, f"{folder}/admin.conf")
    uid = cluster.get("namespace", "kube-system")["metadata"]["uid"]
    host.stop()
    host.start()
    assert wait_for("the API server", lambda: cluster.get("namespace", "kube-system"))["metadata"]["uid"] == uid
    host.run("joinctl", "reset", "--force", "--data-dir", folder)
    assert (leftovers(host), host.exists(folder)) == ([], False)
