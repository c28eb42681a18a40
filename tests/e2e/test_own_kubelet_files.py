"""Machines laid out as kubespray does it: the kubelet reads neither config.yaml nor kubeadm-flags.env."""

import json

import pytest
import yaml

from lab.cluster import CONTROL_PLANE, Cluster, taints
from lab.lab import together
from lab.process import wait_for
from tests import callers
from tests.certificates import ENCRYPTION
from tests.e2e.changing import files, instances, is_settled, patches, restarted

OWN_CONFIG, OWN_ENV = "/etc/kubernetes/kubelet-config.yaml", "/etc/kubernetes/kubelet.env"
KEYS = "/etc/encryption/keys.yaml"
UNIT = f"""\
[Service]
EnvironmentFile=-{OWN_ENV}
ExecStart=/usr/bin/kubelet \\
\t\t$KUBE_LOG_LEVEL \\
\t\t$KUBELET_ADDRESS \\
\t\t$KUBELET_HOSTNAME \\
\t\t$KUBELET_ARGS \\
\t\t$KUBELET_CLOUDPROVIDER
Restart=always
RestartSec=10s

[Install]
WantedBy=multi-user.target
"""
ENV = f"""\
KUBE_LOG_LEVEL="--v=2"
KUBELET_ADDRESS="--node-ip={{node.address}}"
KUBELET_HOSTNAME="--hostname-override={{node.name}}"
KUBELET_ARGS="--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
--config={OWN_CONFIG} \\
--kubeconfig=/etc/kubernetes/kubelet.conf \\
 --node-labels=example.com/from=env"
KUBELET_CLOUDPROVIDER=""
"""
PATCHES = {
    "kubeletconfiguration.yaml": {"registerWithTaints": [{"key": "patch", "effect": "NoSchedule"}], "maxPods": 42},
    "node.yaml": {"metadata": {"labels": {"example.com/rack": "7"}}},
}
LABELS = {"example.com/from": "env", "example.com/rack": "7"}


def lay_out(node):
    own = {
        "staticPodPath": "/etc/kubernetes/manifests",
        "containerRuntimeEndpoint": callers.SOCKET,
        "authentication": {"x509": {"clientCAFile": "/etc/kubernetes/pki/ca.crt"}},
        "rotateCertificates": True,
        "failCgroupV1": False,
        "healthzPort": 10348,
        "maxPods": 110,
        "providerID": f"lab://{node.name}",
        "registerWithTaints": [{"key": "file", "value": "own", "effect": "NoSchedule"}],
    }
    node.write(OWN_CONFIG, yaml.safe_dump(callers.KUBELET | own), mode=0o600)
    node.write(OWN_ENV, ENV.format(node=node), mode=0o600)
    node.write("/etc/systemd/system/kubelet.service", UNIT)
    node.sh("systemctl daemon-reload; systemctl restart kubelet")
    patches(node, PATCHES)


@pytest.fixture(scope="module")
def nodes(module_lab):
    found = module_lab.nodes("cp1", "cp2", "w1")
    together(lay_out, found)
    return {node.name: node for node in found}


@pytest.fixture(scope="module")
def cluster(module_lab, nodes):
    """The cluster's cgroupDriver does not fit the runtime, and no kubelet here reads it."""
    args = ("--upload-certs", "--patches=/root/patches")
    volume = {"name": "keys", "hostPath": nodes["cp1"].write(KEYS, ENCRYPTION), "mountPath": KEYS, "pathType": "File"}
    server = {"extraArgs": [{"name": "encryption-provider-config", "value": KEYS}], "extraVolumes": [volume]}
    cluster = Cluster.init(module_lab, nodes["cp1"], tool="joinctl", args=args, cluster={"apiServer": server})
    stored = cluster.kubectl("get", "configmap", "kubelet-config", "-nkube-system", "-oyaml").stdout
    cluster.kubectl("replace", "-f-", input=stored.replace("cgroupDriver: systemd", "cgroupDriver: cgroupfs"))
    return cluster


@pytest.fixture(scope="module")
def watch(cluster, nodes):
    with cluster.watch() as watch:
        cluster.join(nodes["w1"], "--patches=/root/patches")
        cluster.join(nodes["cp2"], "--patches=/root/patches", control_plane=True)
        yield watch


def assert_complete(node):
    name = node["metadata"]["name"]
    role = [f"{CONTROL_PLANE}:NoSchedule"] if name.startswith("cp") else []
    lasting = [taint for taint in taints(node) if not taint.startswith("node.kubernetes.io/")]
    assert sorted(lasting) == ["file=own:NoSchedule", *role, "patch:NoSchedule"]
    assert node["spec"]["providerID"] == f"lab://{name}"
    assert node["metadata"]["labels"].items() >= LABELS.items()


def registered_again(cluster, node, watch):
    cluster.kubectl("delete", "node", node.name)
    node.run("systemctl", "restart", "kubelet")
    wait_for("the kubelet to register", lambda: cluster.get("node", node.name))
    return watch.first_version(node.name)


def max_pods(cluster, node):
    answer = cluster.kubectl("get", f"--raw=/api/v1/nodes/{node.name}/proxy/configz").stdout
    return json.loads(answer)["kubeletconfig"]["maxPods"]


def problems(result):
    assert result.returncode == 2, result
    return [(each["code"], each["source"]) for each in json.loads(result.stdout)["error"]["problems"]]


def refusal(node, *words):
    before = files(node), instances(node)
    result = node.run("joinctl", "apply", "-y", "-ojson", *words, check=False)
    assert (files(node), instances(node)) == before, result
    return problems(result)


@pytest.mark.parametrize("name", ["cp1", "cp2", "w1"])
def test_the_first_version_is_complete_and_the_patch_takes_effect(cluster, nodes, watch, name):
    assert_complete(watch.first_version(name))
    assert max_pods(cluster, nodes[name]) == 42


def test_a_joined_control_plane_is_born_with_its_role_and_has_nothing_to_apply(nodes, watch):
    assert CONTROL_PLANE in watch.first_version("cp2")["metadata"]["labels"]
    assert is_settled(nodes["cp2"])


@pytest.mark.parametrize("name", ["cp2", "w1"])
def test_a_deleted_node_is_registered_again_complete(cluster, nodes, watch, name):
    assert_complete(registered_again(cluster, nodes[name], watch))


def test_apply_changes_a_setting_or_names_the_file_in_its_way(cluster, nodes, watch):
    node = nodes["w1"]
    env, fewer = node.read(OWN_ENV), {"maxPods": 43}
    given = patches(node, PATCHES | {"kubeletconfiguration2.yaml": fewer})
    node.write(OWN_ENV, env.replace("--v=2", "--v=2 --max-pods=50"))
    assert refusal(node, given) == [("KubeletOverridden", OWN_ENV)]
    node.write(OWN_ENV, env)
    before = instances(node)
    node.run("joinctl", "apply", "-y", given)
    assert (max_pods(cluster, node), restarted(before, node)) == (43, {"kubelet"})

    driver = patches(node, PATCHES | {"kubeletconfiguration2.yaml": fewer | {"cgroupDriver": "cgroupfs"}})
    assert refusal(node, driver) == [("CgroupDriver", None)]

    node.run("joinctl", "apply", "-y", patches(node, PATCHES | {"kubeletconfiguration2.yaml": {"maxPods": None}}))
    assert max_pods(cluster, node) == 110


def test_a_change_of_the_clusters_that_the_kubelet_would_not_read_is_refused(cluster, nodes, watch):
    node = nodes["w1"]
    stored = cluster.get("configmap", "kubelet-config", namespace="kube-system")
    stored["data"]["kubelet"] += "podPidsLimit: 4000\n"
    cluster.kubectl("replace", "-f-", input=json.dumps(stored))
    assert refusal(node) == [("KubeletOverridden", OWN_CONFIG)]
    node.write(OWN_CONFIG, node.read(OWN_CONFIG) + "podPidsLimit: 4000\n")
    node.run("joinctl", "apply", "-y")
    assert is_settled(node)


def test_reset_leaves_the_unit_as_it_was(cluster, nodes, watch):
    node = nodes["w1"]
    node.run("joinctl", "reset", "-f")
    assert "joinctl" not in node.run("systemctl", "show", "kubelet", "-pExecStart,DropInPaths").stdout.lower()
    assert node.exists(OWN_CONFIG)
    cluster.kubectl("delete", "node", node.name)


def test_with_another_key_under_the_same_name_etcd_gets_no_learner(cluster, nodes, watch):
    node, members = nodes["w1"], cluster.etcd_members()
    for name in (*(f"{ca}.{end}" for ca in ("ca", "front-proxy-ca", "etcd/ca") for end in ("crt", "key")), "sa.key"):
        node.write(f"/etc/kubernetes/pki/{name}", nodes["cp1"].read(f"/etc/kubernetes/pki/{name}"))
    node.write("/etc/kubernetes/pki/sa.pub", nodes["cp1"].read("/etc/kubernetes/pki/sa.pub"))
    node.write(KEYS, ENCRYPTION.replace("YQ==", "Yg=="))
    assert problems(cluster.join(node, "--control-plane", "-ojson", check=False)) == [("EncryptionDiffers", KEYS)]
    assert (cluster.etcd_members(), node.exists("/etc/kubernetes/manifests/kube-apiserver.yaml")) == (members, False)
    node.write(KEYS, ENCRYPTION)
    node.run("joinctl", "join", "phase", "control-plane-prepare", "all", *cluster.join_args(), "--control-plane")
    node.run("joinctl", "reset", "-f")
    assert node.exists(KEYS)


def test_on_the_usual_layout_extra_arguments_neither_hide_a_taint_nor_a_refused_setting(cluster, nodes, watch):
    node, env_file = nodes["w1"], "/etc/default/kubelet"
    node.sh("rm /etc/systemd/system/kubelet.service; systemctl daemon-reload")
    flags = "--max-pods=42 --register-with-taints=file=own:NoSchedule --node-labels=example.com/from=env"
    node.write(env_file, f'KUBELET_EXTRA_ARGS="{flags} --provider-id=lab://w1 --cgroup-driver=systemd"\n')
    other = PATCHES | {"kubeletconfiguration2.yaml": {"maxPods": 43}}
    assert problems(cluster.join(node, patches(node, other), "-ojson", check=False)) == [
        ("KubeletOverridden", env_file)
    ]
    cluster.join(node, patches(node, PATCHES))
    assert refusal(node, patches(node, other)) == [("KubeletOverridden", env_file)]
    assert_complete(registered_again(cluster, node, watch))
