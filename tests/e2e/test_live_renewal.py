"""Renewal on a running control plane whose etcd is not root, and whose loopback certificate lasts a year."""

import json
from datetime import datetime, timezone

import pytest
import yaml

from joinctl.pki import keys
from lab import binaries, images
from lab.cluster import Cluster
from lab.config import init_config
from lab.lab import Lab
from lab.process import wait_for
from tests.certificates import KUBECONFIGS, LEAVES, LOOPBACK, PKI, redate
from tests.e2e.changing import MANIFESTS, instances, patches, restarted

PYTHON = "/opt/joinctl/bin/python"
KUBELET_PEM = "/var/lib/kubelet/pki/kubelet-client-current.pem"
ADMIN, SEEN = KUBECONFIGS[0], "/root/seen"
TIMER = ("joinctl", "certs", "renew", "all", "--if-expiring-within=30d")
# Like kube-vip, it reads its file once. It ends if there is a file `only`, and that has another content.
READS_ONCE = """
[ ! -e /seen/only ] || busybox cmp /seen/only $2 || exit 1
busybox cp $2 /seen/$1; echo >>/seen/$1.starts; exec /pause
"""
# The namespace of each, what it mounts, and what it reads.
STATIC_PODS = {
    "vip": ("kube-system", ADMIN, "/mounted"),
    "backup": ("default", f"{PKI}/etcd", "/mounted/healthcheck-client.crt"),
    "exporter": ("default", "/etc", "/mounted/hostname"),
}


def static_pod(name, namespace, mounted, file):
    container = {
        "name": "main",
        "image": images.WORKLOAD,
        "command": ["busybox", "sh", "-c", READS_ONCE, "-", name, file],
    }
    container["volumeMounts"] = [{"name": each, "mountPath": f"/{each}"} for each in ("mounted", "seen")]
    volumes = [{"name": "mounted", "hostPath": {"path": mounted}}, {"name": "seen", "hostPath": {"path": SEEN}}]
    spec = {"hostNetwork": True, "containers": [container], "volumes": volumes}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": namespace}, "spec": spec}


@pytest.fixture(scope="module")
def cluster():
    with Lab(next((each for each in binaries.VERSIONS if each.startswith("1.32.")), binaries.VERSIONS[0])) as lab:
        node = lab.node("cp1")
        node.run("joinctl", "init", "phase", "certs", "all", "--config", node.write("/root/c", init_config(lab, node)))
        node.sh(f"mkdir -m 700 /var/lib/etcd {SEEN}; chown -R 2379:2379 /var/lib/etcd {PKI}/etcd/[sp]*")
        as_etcd = patches(node, {"etcd.yaml": {"spec": {"securityContext": {"runAsUser": 2379, "runAsGroup": 2379}}}})
        cluster = Cluster.init(lab, node, tool="joinctl", args=[as_etcd])
        for name, rest in STATIC_PODS.items():
            node.write(f"{MANIFESTS}/{name}.yml", yaml.safe_dump(static_pod(name, *rest)))
        wait_for("the static pods", lambda: all(node.exists(f"{SEEN}/{name}.starts") for name in STATIC_PODS))
        yield cluster


def run(node, *command):
    result = node.run(*command, "-o", "json", check=False)
    print(result)
    return json.loads(result.stdout)


def contents(node):
    return node.run("sha256sum", *LEAVES, KUBELET_PEM).stdout.splitlines()


def starts(node):
    return {name: node.read(f"{SEEN}/{name}.starts").count("\n") for name in STATIC_PODS}


def loopback_end(node):
    return keys.load_certificates(node.run(PYTHON, "-c", LOOPBACK, "6443").stdout.encode())[0].not_valid_after_utc


def findings(node):
    found = run(node, "joinctl", "doctor")["findings"]
    return {each["code"] for each in found if each["check"] == "certificates"}


def test_all_that_has_read_a_certificate_runs_with_the_new_one(cluster):
    node, owners = cluster.first, f"stat -c '%n %u:%g %a' {PKI}/etcd/*"
    before, files, had, loopback = instances(node), contents(node), node.sh(owners).stdout, loopback_end(node)
    assert node.run("ps", "-o", "uid=", before["etcd"]).stdout.strip() == "2379"
    result = run(node, "joinctl", "certs", "renew", "all")
    assert (result["error"], result["warnings"]) == (None, [])
    assert len(set(contents(node)) - set(files)) == len(LEAVES)
    assert restarted(before, node) == {"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
    assert (node.sh(owners).stdout, loopback_end(node) > loopback) == (had, True)
    assert starts(node) == {"vip": 2, "backup": 2, "exporter": 1}
    assert node.read(f"{SEEN}/vip") == node.read(ADMIN)
    cluster.kubectl("create", "namespace", "after")  # The new API server has had to connect to etcd anew.


def test_a_static_pod_that_does_not_run_with_the_new_file_takes_the_renewal_back(cluster):
    node = cluster.first
    files, before = contents(node), starts(node)
    node.run("cp", ADMIN, f"{SEEN}/only")
    failed = run(node, "joinctl", "certs", "renew", "admin.conf")
    node.run("rm", f"{SEEN}/only")
    assert (failed["error"]["code"], failed["rolledBack"], contents(node)) == ("ComponentCrashing", True, files)
    assert (starts(node)["vip"], failed["warnings"]) == (before["vip"] + 1, [])


@pytest.mark.parametrize("more", [[], ["--no-restart"]])
@pytest.mark.slow
def test_etcds_key_is_still_its_own_after_an_undo(cluster, more):
    """A folder stands where the new certificate is drafted, so the run ends between a key and its certificate."""
    node, draft = cluster.first, f"{PKI}/etcd/.server.crt.joinctl"
    key = f"stat -c '%u:%g %a' {PKI}/etcd/server.key; sha256sum {PKI}/etcd/server.key"
    before = node.sh(key).stdout
    node.run("mkdir", draft)
    failed = run(node, "joinctl", "certs", "renew", "etcd-server", *more)
    node.run("rmdir", draft)
    assert (failed["error"]["code"], failed["changed"], node.sh(key).stdout) == ("FileAccess", True, before)
    assert before.startswith("2379:2379 600")


@pytest.mark.parametrize("shift", ["+2y", "-2y"])
def test_the_timer_believes_the_api_server_rather_than_its_own_clock(cluster, shift):
    node = cluster.first
    files = contents(node)
    refused = run(node, "faketime", "-f", shift, *TIMER)
    assert (refused["error"]["code"], refused["changed"], contents(node)) == ("ClockSkew", False, files)


def test_what_a_clock_that_is_ahead_renews_is_valid_by_the_right_one(cluster):
    node = cluster.first
    files = contents(node)
    run(node, "faketime", "-f", "+2y", *TIMER, "--no-restart", "--ignore-preflight-errors=ClockSkew")
    assert len(set(contents(node)) - set(files)) == len(LEAVES)
    assert findings(node) == set()
    node.run("kubectl", f"--kubeconfig={ADMIN}", "get", "nodes")


@pytest.mark.slow
def test_a_rollback_restarts_the_static_pods_too(cluster):
    node = cluster.first
    old = node.read(ADMIN)
    node.run("joinctl", "certs", "renew", "admin.conf")
    assert node.read(f"{SEEN}/vip") != old
    node.run("joinctl", "rollback", "--yes")
    assert node.read(f"{SEEN}/vip") == old


@pytest.mark.slow
def test_the_timer_restarts_an_api_server_for_its_loopback_certificate_alone(cluster):
    """The files last three years by now, so only that certificate ends within 400 days."""
    node = cluster.first
    redate(node, PYTHON, 1000, *LEAVES, KUBELET_PEM)
    before, files = instances(node), contents(node)
    found = run(node, "joinctl", "doctor", "--expiry-days=400")["findings"]
    (finding,) = (each for each in found if each["check"] == "certificates")
    assert (finding["code"], "loopback" in finding["source"]) == ("CertificateExpiring", True)
    assert run(node, *TIMER[:-1], "--if-expiring-within=400d")["error"] is None
    assert (restarted(before, node), contents(node)) == ({"kube-apiserver"}, files)


@pytest.mark.slow
def test_the_timer_mends_certificates_that_start_in_two_years(cluster):
    node = cluster.first
    redate(node, PYTHON, 1095, *LEAVES, KUBELET_PEM, start=730)
    node.stop()
    node.start()
    assert findings(node) == {"CertificateDates"}
    result = run(node, *TIMER)
    assert (result["error"], {each["outcome"] for each in result["certificates"]}) == (None, {"renewed"})
    assert keys.load_certificates(node.read(KUBELET_PEM).encode())[0].not_valid_before_utc < datetime.now(timezone.utc)
    assert findings(node) == set()
    cluster.kubectl("create", "namespace", "mended")
