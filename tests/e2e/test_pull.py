"""A machine that has none of the control plane's images, as most have at first boot."""

import base64
import json
import re
from pathlib import Path

import pytest

from lab import containerd2
from lab.cluster import Cluster
from lab.config import init_config
from lab.services import registry, wait_for_port
from tests.e2e.unattended import init_args, outcome

REPOSITORY = "127.0.0.1:5000/k8s"
IMAGES = ("ctr", "--namespace=k8s.io", "images")


def held(node):
    return node.run(*IMAGES, "list", "--quiet").stdout.split()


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
        return set(listed) - set(held(node))

    assert missing()
    node.run("joinctl", "config", "images", "pull", "--config", config)
    assert not missing()


@pytest.mark.slow
@pytest.mark.parametrize("plugin", ["io.containerd.grpc.v1.cri", "io.containerd.cri.v1.images"], ids=["1.7", "2"])
def test_a_registry_with_its_own_ca_and_a_password_serves_by_name_and_as_a_mirror(lab, plugin):
    """Each refusal is mended as its fix says."""
    is_2 = plugin.endswith("images")
    node = containerd2.add(lab, "cp1") if is_2 else lab.add("cp1")
    lab.start(node)
    server = registry(lab, "ann", "swordfish")
    host, ca = server.endpoint(5000), node.write("/root/ca.crt", server.read("/pki/ca.crt"))
    for image in node.run("joinctl", "config", "images", "list", "--config", init_args(lab, node)[2]).stdout.split():
        there = image.replace("registry.k8s.io", host)
        node.run(*IMAGES, "push", *["--local"] * is_2, "--user=ann:swordfish", f"--tlscacert={ca}", there, image)
    settings, table = node.read("/etc/containerd/config.toml"), f'plugins."{plugin}".registry'

    def configure(password=None):
        text = f'{settings}\n[{table}]\nconfig_path = "/etc/containerd/certs.d"\n'
        auth = f'[{table}.configs."{host}".auth]\nusername = "ann"\npassword = "{password}"\n'
        node.write("/etc/containerd/config.toml", text + auth * bool(password))
        node.run("systemctl", "restart", "containerd")

    def refused(*command):
        result = outcome(node, *command)
        assert (result["error"]["code"], result["error"]["exitCode"], result["changed"]) == ("ImagePull", 2, False)
        print(result["error"]["problems"][0])
        assert "swordfish" not in str(result)
        (fix,) = {problem["fix"] for problem in result["error"]["problems"]}
        return fix

    configure()
    by_name = init_args(lab, node, cluster={"imageRepository": host})
    node.run(*IMAGES, "remove", "--sync", *(image for image in held(node) if "/pause:" not in image))
    assert "update-ca-certificates" in refused(*by_name)
    trusted = node.write("/usr/local/share/ca-certificates/registry.crt", node.read(ca))
    node.sh("update-ca-certificates && systemctl restart containerd")
    assert 'registry.configs."HOST".auth' in refused(*by_name)

    login = {"auths": {host: {"auth": base64.b64encode(b"ann:swordfish").decode()}}}
    kubelets = node.write("/var/lib/kubelet/config.json", json.dumps(login))
    assert node.run("kubeadm", "config", "images", "pull", "--config", by_name[2], check=False).returncode == 1
    assert "--ignore-preflight-errors=ImagePull" in refused(*by_name)
    node.run("joinctl", *by_name, "--ignore-preflight-errors=ImagePull")
    node.run("joinctl", "reset", "--force")

    node.sh(f"rm -f {kubelets} {trusted}; update-ca-certificates --fresh")
    node.run(*IMAGES, "remove", "--sync", *held(node))
    mirrored, hosts = init_args(lab, node), "/etc/containerd/certs.d/registry.k8s.io/hosts.toml"
    node.write(hosts, f'[host."https://{host}"]\ncapabilities = ["pull", "resolve"]\n')
    configure("not-swordfish")
    assert "hosts.toml" in refused(*mirrored)
    node.write(hosts, node.read(hosts) + f'ca = "{ca}"\n')
    assert 'registry.configs."HOST".auth' in refused(*mirrored)
    configure("swordfish")
    assert "pulled registry.k8s.io/kube-apiserver:" in node.run("joinctl", *mirrored).output.lower()
    Cluster(lab, node).wait_ready(node)
