"""A cluster that has the folder kube-vip from its first moment."""

import pytest

from lab import virtual_ip
from lab.cluster import Cluster
from lab.config import init_config
from lab.process import wait_for
from tests.e2e.changing import applied, flag, instances, is_settled, restarted

pytestmark = pytest.mark.slow
ENDPOINT = f"{virtual_ip.ADDRESS}:6443"


def answers(cluster):
    return cluster.kubectl("get", "nodes", "--request-timeout=3s", check=False).returncode == 0


@pytest.fixture(scope="module")
def cluster(module_lab):
    """Without local mode, the first kubelet too has to come in through the address."""
    cp1 = module_lab.node("cp1")
    settings = {"featureGates": {"ControlPlaneKubeletLocalMode": False}}
    config = cp1.write("/root/init.yaml", init_config(module_lab, cp1, endpoint=ENDPOINT, cluster=settings))
    cp1.run(
        "joinctl", "init", f"--config={config}", "--upload-certs", f"--patches={virtual_ip.prepare(module_lab, cp1)}"
    )
    return Cluster(module_lab, cp1)


def test_init_brings_the_address_up_with_admin_conf(cluster):
    assert (cluster.endpoint, answers(cluster), is_settled(cluster.first)) == (ENDPOINT, True, True)


def test_the_address_is_back_when_a_change_of_the_api_server_ends(cluster):
    cp1 = cluster.first
    ((name, operations),) = flag("kube-apiserver", "--v=1").items()
    cp1.write(f"/root/kube-vip/{name}", str(operations))
    applied(cp1, "--patches=/root/kube-vip")
    assert answers(cluster)


@pytest.mark.parametrize("words", [("restart", "kube-vip", "--yes"), ("certs", "renew", "all")])
def test_it_is_restarted_like_the_others(cluster, words):
    before = instances(cp1 := cluster.first), cp1.run("ctr", "-n", "k8s.io", "containers", "list").stdout
    cp1.run("joinctl", *words)
    old = next(line for line in before[1].splitlines() if "kube-vip" in line)
    assert old not in cp1.run("ctr", "-n", "k8s.io", "containers", "list").stdout
    assert ("kube-apiserver" in restarted(before[0], cp1), answers(cluster)) == (False, True)


def test_an_archive_brings_it_back_on_a_new_machine(cluster):
    lab, cp1 = cluster.lab, cluster.first
    cp1.run("joinctl", "etcd", "snapshot", "--with-pki", "/root/archive")
    archive = cp1.run("base64", "/root/archive").stdout
    cp1.run("joinctl", "reset", "--force")
    assert not virtual_ip.is_held_by(cp1), "a reset gives the address up"
    lab.remove(cp1)
    new = lab.node("cp1")
    virtual_ip.prepare(lab, new)
    new.sh(f"rm -r /root/kube-vip; base64 -d {new.write('/root/archive.txt', archive)} >/root/archive")
    new.run("joinctl", "etcd", "restore", "/root/archive", "--yes")
    wait_for("the address", lambda: answers(cluster))
    assert is_settled(new)
