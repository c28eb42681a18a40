"""A machine that has none of the control plane's images, as most have at first boot."""

import re
from pathlib import Path

import pytest

from lab.cluster import Cluster
from lab.config import init_config
from lab.services import wait_for_port

REPOSITORY = "127.0.0.1:5000/k8s"


def pulled(result):
    return set(re.findall(rf"pulled {REPOSITORY}/([\w-]+):", result.output, re.IGNORECASE))


@pytest.mark.slow
def test_missing_images_are_pulled_together_and_the_cluster_runs_on_them(lab):
    node = lab.node("cp1")
    script = node.write("/root/registry.py", Path(__file__).with_name("registry.py").read_text())
    node.service("registry", "python3", script)
    wait_for_port(node, 5000)
    config = node.write("/root/init.yaml", init_config(lab, node, cluster={"imageRepository": REPOSITORY}))

    result = node.run("joinctl", "init", "--config", config)
    assert pulled(result) >= {"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}
    Cluster(lab, node).wait_ready(node)

    config = node.write("/root/all.yaml", init_config(lab, node, addons=True, cluster={"imageRepository": REPOSITORY}))
    listed = node.run("joinctl", "config", "images", "list", "--config", config).stdout.split()

    def missing():
        return set(listed) - set(node.run("ctr", "--namespace=k8s.io", "images", "list", "--quiet").stdout.split())

    assert missing()
    node.run("joinctl", "config", "images", "pull", "--config", config)
    assert not missing()
