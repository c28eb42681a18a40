"""Nodes with no Python make a cluster from the single file and the deb. The tests share it, and run in order."""

import pytest

from lab.cache import CHECKOUT
from lab.cluster import CONTROL_PLANE, Cluster, taints
from lab.process import wait_for
from lab.services import file_server
from tests.shipped import shipped

pytestmark = pytest.mark.slow
LINK = "/usr/lib/systemd/system/kubelet.service.d/09-joinctl.conf"
TIMERS = [path.name for path in CHECKOUT.glob("systemd/*.timer")]


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Wider in scope than the lab, so that it is built before the lab is taken."""
    return shipped(tmp_path_factory.getbasetemp())


def bare(lab, name, built):
    node = lab.add(name, joinctl=False)
    node.start()
    node.sh("rm -rf /usr/bin/python3* /usr/lib/python3*; mount -t tmpfs -o noexec none /tmp")
    node.write("/root/joinctl.deb", built.deb.read_bytes())
    return node


def with_file(lab, name, built):
    node = bare(lab, name, built)
    node.write("/usr/local/bin/joinctl", built.file.read_bytes(), mode=0o755)
    node.run("rm", "/usr/bin/tar")
    return node


def stays_in_the_cluster(cluster, node):
    def renewed():
        return cluster.get("lease", node.name, namespace="kube-node-lease")["spec"]["renewTime"]

    wait_for(f"the lease of {node.name}", renewed)
    node.run("systemctl", "stop", "kubelet")
    before = renewed()
    node.run("systemctl", "start", "kubelet")
    return wait_for(f"the kubelet of {node.name} to report", lambda: renewed() != before, timeout=40)


@pytest.fixture(scope="module")
def cluster(built, module_lab):
    return Cluster.init(module_lab, with_file(module_lab, "cp1", built), tool="joinctl")


def test_a_worker_joins_from_the_file_even_with_a_noexec_cache(cluster, built):
    node = with_file(cluster.lab, "w1", built)
    node.run("mount", "-t", "tmpfs", "-o", "noexec,mode=755", "none", "/var/cache")
    cluster.join(node, "--node-taint=a:NoSchedule")
    cluster.wait_ready(node)
    assert "a:NoSchedule" in taints(cluster.get("node", "w1"))
    assert node.sh("find /var/cache /tmp -type f").stdout == ""
    cluster.first.run("joinctl", "doctor")
    cluster.first.run("joinctl", "diff")


def test_another_user_gets_a_folder_of_its_own_and_root_avoids_that_users(cluster):
    node, nobody = cluster.lab["w1"], ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
    node.run(*nobody, "joinctl", "version")
    assert node.run("stat", "-c", "%u %a", "/var/tmp/joinctl-65534").stdout == "65534 700\n"
    for place in ("/var/tmp/joinctl-65534", "/var/tmp/joinctl-65534/below", "/tmp/noexec"):
        refused = node.run("joinctl", "version", env={"JOINCTL_UNPACK_DIR": place}, check=False)
        assert (refused.returncode, "[CannotUnpack]" in refused.stderr) == (1, True)


def test_the_systems_cas_are_trusted_and_no_others(cluster, built):
    node = cluster.lab["w1"]
    public = cluster.get("configmap", "cluster-info", namespace="kube-public")["data"]["kubeconfig"]
    server = file_server(cluster.lab, {"discovery": public})
    node.run("joinctl", "reset", "--force")
    cluster.kubectl("delete", "node", "w1", "--ignore-not-found")
    join = ("joinctl", "join", "--discovery-file", server.url("discovery", https=True))
    join += ("--tls-bootstrap-token", cluster.token)
    assert "[ServerUntrusted]" in node.run(*join, check=False).stderr
    server.be_trusted_by(node)
    node.run(*join)


def test_a_control_plane_joins_from_the_deb_and_outlives_it(cluster, built):
    node = bare(cluster.lab, "cp2", built)
    node.run("dpkg", "-i", "/root/joinctl.deb")
    assert LINK in node.run("systemctl", "show", "-p", "DropInPaths", "kubelet").stdout
    assert {*node.run("systemctl", "is-enabled", *TIMERS, check=False).stdout.split()} == {"disabled"}
    cluster.join(node, control_plane=True)
    assert f"{CONTROL_PLANE}:NoSchedule" in taints(cluster.get("node", "cp2"))
    node.run("systemctl", "enable", "--now", *TIMERS)
    node.run("systemctl", "start", *(name.replace(".timer", ".service") for name in TIMERS))

    node.run("dpkg", "-i", "/root/joinctl.deb")  # As an upgrade.
    assert {*node.run("systemctl", "is-active", *TIMERS).stdout.split()} == {"active"}
    processes = ("pgrep", "^(etcd|kubelet|kube-api)")
    before = node.run(*processes).stdout
    node.run("dpkg", "--purge", "joinctl")
    assert node.run(*processes).stdout == before
    assert node.sh("find /usr /etc/systemd -name '*joinctl*'").stdout.split() == [
        "/etc/systemd/system/kubelet.service.d/09-joinctl.conf"
    ]
    assert stays_in_the_cluster(cluster, node)


def test_the_deb_goes_beside_kubeadm_and_then_stands_in_for_its_drop_in(cluster, built):
    node = bare(cluster.lab, "w2", built)
    cluster.join(node, tool="kubeadm")
    node.run("dpkg", "-i", "/root/joinctl.deb")
    assert stays_in_the_cluster(cluster, node)
    node.run("rm", "/usr/bin/kubeadm", "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf")
    node.run("dpkg", "--purge", "joinctl")
    assert stays_in_the_cluster(cluster, node)

    node.write("/etc/systemd/system/kubelet.service", "[Service]\nExecStart=/opt/bin/kubelet --own-flag\n")
    node.run("dpkg", "-i", "/root/joinctl.deb")
    assert not node.exists(LINK)
