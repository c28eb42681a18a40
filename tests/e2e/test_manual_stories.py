"""The manual's pages that take minutes. The lab stands in for what their prose asks for, and for apt's archive."""

import re
import time

import pytest
import yaml

from lab import binaries
from lab.cluster import CONTROL_PLANE, Cluster, taints
from lab.config import init_config, merged
from lab.lab import together
from lab.process import wait_for
from lab.services import load_balancer
from tests import manual
from tests.e2e import rotating
from tests.e2e.changing import applied, config, is_settled, running
from tests.e2e.reader import reading
from tests.e2e.test_cloud_init import seed
from tests.e2e.test_keys import end_of
from tests.e2e.test_manual import copy_units
from tests.e2e.test_recovery import config_maps, three_control_planes
from tests.e2e.unattended import node_names, outcome, voters
from tests.shipped import shipped

pytestmark = pytest.mark.slow

NAMES, OLD, NEW = ("cp1", "cp2", "cp3", "w1"), "1.33.4", "1.34.3"


def configuration(lab, page):
    """The page's document comes last, since a command may append to it. Before it is what the lab's machines need."""
    _, _, *components = yaml.safe_load_all(init_config(lab, lab["cp1"], addons=True))
    return yaml.safe_dump_all([*components, yaml.safe_load(manual.block(page, "yaml"))])


def directly(lab):
    """The cluster, for a client that does not know the load balancer's name."""
    lab["cp1"].sh(f"sed s/lb.example/{lab['cp1'].address}/ /etc/kubernetes/admin.conf >/root/direct.conf")
    return Cluster(lab, lab["cp1"], "/root/direct.conf")


def copy(path, source, target):
    target.run("sh", "-c", f"mkdir -p $(dirname {path}); base64 -d >{path}", input=source.run("base64", path).stdout)


@pytest.fixture
def built(tmp_path_factory):
    return shipped(tmp_path_factory.getbasetemp())


def test_install(built, lab):
    lab.start(cp1 := lab.add("cp1", joinctl=False), w1 := lab.add("w1", joinctl=False))
    cp1.write("/root/joinctl", built.file.read_bytes())
    w1.write(f"/root/{built.deb.name}", built.deb.read_bytes())
    with reading(lab, "start/install.md") as page:
        page.follow()
    assert [node.sh("command -v joinctl", check=False).stdout for node in (cp1, w1)] == ["", ""]


def test_a_first_cluster_and_its_upgrade(open_lab):
    lab = open_lab(OLD)
    nodes = lab.nodes(*NAMES)
    balancer = load_balancer(lab, nodes[:3])
    together(lambda node: node.sh(f"echo {balancer.address} lb.example >>/etc/hosts"), nodes)
    together(lambda node: node.install(NEW, programs=()), nodes)  # In place of a registry.
    nodes[0].write("/root/cluster.yaml", configuration(lab, "start/first-cluster.md"))
    with reading(lab, "start/first-cluster.md") as first:
        first.follow("The first control plane", "The other machines", "See that it works")
        cluster = directly(lab)
        with reading(lab, "operate/upgrade.md") as page:
            page.stand_ins[f"apt-get install -y 'kubelet={NEW}"] = lambda node: node.install(NEW, programs=["kubelet"])
            page.follow("See what stands in the way", "Upgrade the control planes", "Upgrade the workers' files")
            page.follow("Upgrade the kubelets", each=NAMES)
            page.follow()
        assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.items("nodes")} == {f"v{NEW}"}
        assert cluster.get("node", "w1")["metadata"]["labels"]["example.com/pool"] == "general"
        assert [taints(cluster.get("node", name)) for name in NAMES[:3]] == [[f"{CONTROL_PLANE}:NoSchedule"]] * 3
        assert voters(cluster) == list(NAMES[:3])
        nodes[0].run("joinctl", "diff", "--config", "/root/cluster.yaml")
        first.follow()
    assert [node.name for node in nodes if node.exists("/etc/kubernetes/kubelet.conf")] == []


def test_nodes_from_cloud_init(lab):
    machines = {"first": lab.add("cp1"), "control-plane": lab.add("cp2"), "worker": lab.add("w1")}
    lab.start(laptop := lab.add("laptop", kubernetes=False))
    laptop.write("/root/cluster.yaml", init_config(lab, lab["cp1"]))
    with reading(lab, "start/cloud-init.md", ENDPOINT=lab["cp1"].endpoint()) as page:
        page.follow("Make the cluster's secrets", "Print the user data")
        for number, (name, node) in enumerate(machines.items(), 101):
            seed(node, laptop.read(f"/root/{name}.yaml"), number)
        lab.start(*machines.values())
        together(lambda node: node.run("cloud-init", "status", "--wait"), machines.values())
        for name in ("token", "certificate-key"):
            copy(f"/root/secrets/{name}", laptop, lab["cp1"])
        lab["cp1"].run("joinctl", "status", "--wait=2m")
        page.follow()
    worker = Cluster(lab, lab["cp1"]).get("node", "w1")
    assert (worker["spec"]["providerID"], worker["metadata"]["labels"]["example.com/region"]) == (
        "hcloud://103",
        "fsn1",
    )
    assert laptop.read("/root/secrets/token").strip() not in laptop.read("/root/autoscaled.yaml")


def test_move_from_kubeadm(lab):
    cp1, w1 = lab.nodes("cp1", "w1", kubeadm=True)
    cluster = Cluster.init(lab, cp1)
    cluster.join(w1, tool="kubeadm")
    cp1.sh("sed -i 's/--leader-elect=true/&\\n    - --v=3/' /etc/kubernetes/manifests/kube-scheduler.yaml")
    misspelt = merged(
        yaml.safe_load(manual.block("start/first-cluster.md", "yaml")), {"apiServer": {"certSans": ["a"]}}
    )
    cp1.write("/root/kubeadm.yaml", yaml.safe_dump(misspelt, sort_keys=False))
    wait_for("the edit to run", lambda: "--v=3" in running(cp1, "kube-scheduler"))
    cp1.run("joinctl", "status", "--wait=2m")
    with reading(lab, "start/from-kubeadm.md") as page:
        page.follow()
    stored = cluster.get("configmap", "kubeadm-config", namespace="kube-system")["data"]["ClusterConfiguration"]
    assert yaml.safe_load(stored)["scheduler"]["extraArgs"] == [{"name": "v", "value": "3"}]


def test_a_control_plane_without_a_kubelet(lab):
    folders = [binaries.kubernetes(lab.version), binaries.etcd()]
    lab.start(host := lab.add("host", kubernetes=False, share=folders))
    host.sh(f"useradd -m ann; mkdir ~ann/bin; ln -s {folders[0]}/kube* {folders[1]}/etcd ~ann/bin")
    with reading(lab, "start/agentless.md") as page:
        page.user = "ann"
        page.follow()
    assert (host.sh("pidof kube-apiserver", check=False).stdout, host.exists("/home/ann/demo/etcd")) == ("", False)


def test_certificates_encryption_and_a_leak(lab):
    cp1, w1, w2 = lab.nodes("cp1", "w1", "w2")
    grace = {"controllerManager": {"extraArgs": [{"name": "node-monitor-grace-period", "value": "20s"}]}}
    cluster = Cluster.init(lab, cp1, tool="joinctl", cluster=grace)
    cluster.join(w1)
    cluster.kubectl("create", "secret", "generic", "canary", "--from-literal=password=in-the-clear")
    copy_units(cp1)
    ends = end_of(w1)
    with reading(lab, "operate/certificates.md") as page:
        page.follow()
    assert end_of(w1) > ends
    assert "alice" in cp1.run("kubectl", "--kubeconfig=/root/alice.conf", "auth", "whoami").stdout
    with reading(lab, "operate/encryption.md") as page:
        page.follow()
    assert not rotating.holds(cp1, "in-the-clear")

    cluster.wait_joinable()
    cluster.join(w2)
    w2.run("systemctl", "stop", "kubelet")
    wait_for("w2 to be away", lambda: outcome(cp1, "status")["nodes"][-1]["ready"] is None, every=2, timeout=120)
    stolen = rotating.keep_certificate(cp1, "stolen")
    with reading(lab, "repair/leaked-credential.md") as page:
        page.follow()
    assert rotating.status_with(cp1, cp1, *stolen) == "401"
    cp1.run("joinctl", "status", "--wait=2m")


def test_expired_certificates(lab):
    cp1, w1 = lab.nodes("cp1", "w1")
    signing = {"extraArgs": [{"name": "cluster-signing-duration", "value": "45s"}]}
    life = {"certificateValidityPeriod": "60s", "controllerManager": signing}
    cluster, ends = Cluster.init(lab, cp1, tool="joinctl", cluster=life), time.time() + 60
    cluster.join(w1)
    w1.run("systemctl", "stop", "kubelet")
    applied(cp1, config(cp1, dict.fromkeys(life)))
    time.sleep(max(0, ends - time.time()))
    w1.run("systemctl", "start", "kubelet")
    assert cluster.kubectl("get", "nodes", check=False).returncode
    with reading(lab, "repair/expired-certificates.md") as page:
        page.follow()
    cp1.run("kubectl", "get", "nodes")


def test_a_new_address(lab):
    cp1, w1 = lab.nodes("cp1", "w1")
    Cluster.init(lab, cp1, tool="joinctl", cluster={"controlPlaneEndpoint": None}).join(w1)
    lab.move(cp1)
    with reading(lab, "repair/new-address.md") as page:
        page.follow()
    assert re.findall(r"server: https://(\S+)", w1.read("/etc/kubernetes/kubelet.conf")) == [cp1.endpoint()]


def test_a_lost_quorum_and_a_restore(lab):
    cp1, cp2, cp3, cp4, w1 = lab.nodes("cp1", "cp2", "cp3", "cp4", "w1")
    cluster = three_control_planes(lab, [cp1, cp2, cp3, cp4])
    cluster.join(w1)
    cluster.kubectl("create", "configmap", "before", via=cp1)
    together(lambda node: node.stop(), [cp2, cp3])
    wait_for("the quorum to be lost", lambda: cp1.run("joinctl", "etcd", "members", check=False).returncode)
    with reading(lab, "repair/lost-quorum.md") as page:
        page.follow("See that the quorum is lost", "Recover on the survivor")
        wait_for("the load balancer", lambda: all(config_maps(cluster) for _ in range(4)))
        page.follow("Rejoin the others", block=0)
        lab.start(cp2, cp3)
        page.follow()
    assert (voters(cluster), "before" in config_maps(cluster)) == (["cp1", "cp2", "cp3"], True)

    for node in (cp3, cp2):
        node.run("joinctl", "reset", "--force", "--delete-node")
    cp1.sh("rm -r /var/lib/etcd/member.before-*; joinctl etcd snapshot /root/cluster.tar --with-pki")
    copy("/root/cluster.tar", cp1, cp4)
    cluster.kubectl("create", "configmap", "after", via=cp1)
    with reading(lab, "repair/restore.md") as page:
        for heading, has_it in (("Restore on a control plane", False), ("Go back", True)):
            page.follow(heading)
            assert ("after" in wait_for("the load balancer", lambda: config_maps(cluster))) is has_it
        lab.remove(cp1)
        page.follow("Restore on a new machine")
        wait_for("the load balancer", lambda: all(config_maps(cluster) for _ in range(4)))
        page.follow()
    assert (config_maps(cluster) & {"before", "after"}, node_names(cluster)) == ({"before"}, {"cp4", "w1"})
    assert is_settled(cp4)
