"""Runs the first half of docs/walkthrough.md. The lab stands in for what its prose asks for, and for apt's archive."""

import re

import pytest
import yaml

from lab.cache import CHECKOUT
from lab.cluster import CONTROL_PLANE, Cluster, taints
from lab.config import init_config, merged
from lab.lab import together
from lab.process import wait_for
from lab.services import load_balancer
from tests.shipped import shipped

PAGE, WITH_ANSIBLE = (CHECKOUT / "docs/walkthrough.md").read_text().split("\n## The same with Ansible")
NAMES, OLD, NEW = ("cp1", "cp2", "cp3", "w1"), "1.32.3", "1.33.4"
PRINTED = {"TOKEN": "--token", "PIN": "--discovery-token-ca-cert-hash", "KEY": "--certificate-key"}


def steps():
    """Each command, with its machines."""
    for block in re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL):
        for name in NAMES if "NODE" in block else NAMES[:1]:
            for line in block.replace("NODE", name).replace("\\\n", "").splitlines():
                prompt, command = line.split("# ", 1)
                yield prompt.split(","), command


def configuration(lab, *, own_etcd=True):
    """The page's document comes last, since a command appends to it. Before it is what the lab's machines need."""
    _, needed, *components = yaml.safe_load_all(init_config(lab, lab["cp1"], addons=True))
    (shown,) = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    return yaml.safe_dump_all(
        [*components, merged({"etcd": needed["etcd"]} if own_etcd else {}, yaml.safe_load(shown))]
    )


@pytest.fixture
def file(tmp_path_factory):
    return shipped(tmp_path_factory.getbasetemp()).file.read_bytes()


@pytest.mark.slow
def test_the_page_makes_changes_upgrades_and_backs_up_a_cluster(file, open_lab):
    lab = open_lab(OLD)
    nodes = [lab.add(name, joinctl=False) for name in NAMES]
    lab.start(*nodes)
    balancer = load_balancer(lab, nodes[:3])
    for node in nodes:
        node.write("/root/joinctl", file)
        node.sh(f"echo {balancer.address} lb.example >>/etc/hosts")
    together(lambda node: node.install(NEW, programs=()), nodes)  # In place of a registry.
    lab["cp1"].write("/root/cluster.yaml", configuration(lab))
    values = {}

    def run(step):
        node, command = step
        if command.startswith("apt-get install"):
            assert f"kubelet={NEW}" in command
            return node.install(NEW, programs=["kubelet"])
        if command.startswith("kubectl drain"):  # It gives up at an election in etcd, which a busy host can cause.
            return wait_for(command, lambda: node.sh(command))
        filled = re.sub(r"\b(TOKEN|PIN|KEY)\b", lambda word: values[word[0]], command)
        done = node.sh(f"cd /root; {filled}", check=False)
        print(f"{node.name}# {command}  ({done.seconds:.0f} s)\n{done.output}", flush=True)
        assert done.returncode == (6 if command.startswith("joinctl diff") else 0), done
        if command.startswith("joinctl init"):
            values.update({word: re.search(rf"{flag} (\S+)", done.stdout)[1] for word, flag in PRINTED.items()})
        return None

    for names, command in steps():
        together(run, [(lab[name], command) for name in names])

    first = lab["cp1"]
    first.sh(f"sed s/lb.example/{first.address}/ /etc/kubernetes/admin.conf >/root/direct.conf")
    cluster = Cluster(lab, first, "/root/direct.conf")

    def versions():
        return [node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.items("nodes")]

    wait_for("the new kubelets to report", lambda: versions() == [f"v{NEW}"] * len(NAMES))
    cluster.wait_ready(*NAMES)
    assert cluster.get("node", "w1")["metadata"]["labels"]["example.com/pool"] == "general"
    for node in nodes[:3]:
        wait_for(  # A controller takes the cordon's taint away, some time after `kubectl uncordon`.
            "the control plane's taint alone",
            lambda node=node: taints(cluster.get("node", node.name)) == [f"{CONTROL_PLANE}:NoSchedule"],
        )
        scheduler = node.read("/etc/kubernetes/manifests/kube-scheduler.yaml")
        assert "--profiling=false" in scheduler
        assert f":v{NEW}" in scheduler
    assert len(cluster.etcd_members()) == 3
    assert "snapshot.db" in first.run("tar", "-tf", "/root/cluster.tar").stdout.split()
    first.run("joinctl", "diff", "--config", "/root/cluster.yaml")
