"""The manual's pages for every day, one after the other on one cluster. test_manual_stories.py has the longer ones."""

import pytest

from lab.cache import CHECKOUT
from lab.cluster import Cluster, taints
from lab.process import wait_for
from tests.e2e.changing import is_settled, running
from tests.e2e.reader import reading
from tests.e2e.rotating import ETCDCTL
from tests.e2e.unattended import node_names, voters


@pytest.fixture(scope="module")
def cluster(module_lab):
    cp1, *_ = module_lab.nodes("cp1", "cp2", "w1")
    return Cluster.init(module_lab, cp1, tool="joinctl", args=())


def copy_units(node):
    for unit in (CHECKOUT / "systemd").iterdir():
        node.write(f"/root/systemd/{unit.name}", unit.read_text())


def test_add_a_node(cluster):
    with reading(cluster.lab, "operate/add-node.md") as page:
        page.follow()
    assert voters(cluster) == ["cp1", "cp2"]
    assert "example.com/pool=batch:NoSchedule" in taints(cluster.get("node", "w1"))
    assert page.values["TOKEN"] not in cluster.first.run("joinctl", "token", "list").stdout


def test_check_the_cluster(cluster):
    cluster.first.run("joinctl", "status", "--wait=2m")
    with reading(cluster.lab, "operate/status.md") as page:
        page.follow()


def test_change_a_setting(cluster):
    planes = (cluster.first, cluster.lab["cp2"])
    with reading(cluster.lab, "operate/change.md") as page:
        page.follow("Change the cluster's settings", "Let the other nodes follow", "Change one node")
        assert ["--v=3" in running(node, "kube-scheduler") for node in planes] == [True, True]
        page.follow()
    assert ["--v=3" in running(node, "kube-scheduler") for node in planes] == [False, False]
    assert cluster.get("node", "w1")["metadata"]["labels"]["example.com/rack"] == "r12"


def test_find_out_what_is_wrong(cluster):
    cluster.lab["w1"].run("systemctl", "stop", "kubelet")
    with reading(cluster.lab, "repair/diagnose.md") as page:
        page.follow()


def test_remove_a_node(cluster):
    with reading(cluster.lab, "operate/remove-node.md") as page:
        page.follow()
    assert (voters(cluster), node_names(cluster)) == (["cp1"], {"cp1"})
    assert not cluster.lab["cp2"].exists("/var/lib/etcd/member")


def test_back_up_a_cluster(cluster):
    copy_units(cluster.first)
    with reading(cluster.lab, "operate/backup.md") as page:
        page.follow()
    modes = cluster.first.sh("stat -c %a /var/backups/etcd /var/backups/etcd/* /root/cluster.tar").stdout
    assert modes.split() == ["700", "600", "600"]


def test_repair_etcd(cluster):
    cp1 = cluster.first
    with reading(cluster.lab, "repair/etcd.md") as page:
        page.follow("A full database")
        cp1.sh(f"{ETCDCTL} member update {cluster.etcd_members()[0]['ID']:x} --peer-urls=http://localhost:2380")
        page.follow()
    assert cluster.etcd_members()[0]["peerURLs"] == [f"https://{cp1.endpoint(2380)}"]
    wait_for("the node to be as it was", lambda: is_settled(cp1))
