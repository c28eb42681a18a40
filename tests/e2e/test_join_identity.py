"""What a Node is born with when patches and KUBELET_EXTRA_ARGS have a say, and what a refused join leaves."""

import pytest
import yaml

from lab.cluster import CONTROL_PLANE, Cluster, taints
from lab.lab import together

TAINT = f"{CONTROL_PLANE}:NoSchedule"
TRACKER_PATCH = f"""\
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
registerWithTaints:
  - key: {CONTROL_PLANE}
    effect: NoSchedule
    operator: Exists
"""
EXTRA_ARGS = (
    "--register-with-taints=dedicated=db:NoSchedule --node-labels=example.com/disk=ssd --cloud-provider=external"
)


@pytest.fixture(scope="module")
def cluster(module_lab):
    cluster = Cluster.init(module_lab, module_lab.node("cp1"))
    cluster.set_bait()
    return cluster


@pytest.fixture(scope="module")
def watch(cluster):
    with cluster.watch() as watch:
        yield watch


def identity(node):
    """All that a kubelet or an installer gives a Node, without what the control plane adds or the name decides."""
    labels, annotations = dict(node["metadata"]["labels"]), dict(node["metadata"].get("annotations", {}))
    assert labels.pop("kubernetes.io/hostname") == node["metadata"]["name"]
    annotations.pop("node.alpha.kubernetes.io/ttl", None)
    annotations.pop("report.joinctl/node", None)
    lasting = sorted(taint for taint in taints(node) if not taint.startswith("node.kubernetes.io/not-ready:"))
    return {"labels": labels, "annotations": annotations, "taints": lasting, "id": node["spec"].get("providerID")}


def host_state(node):
    """Each file's name, mode, time and size, apart from what systemd and containerd write by themselves."""
    node.run("systemctl", "is-system-running", "--wait", check=False)
    others = "-path /var/lib/containerd -prune -o -path /var/lib/systemd -prune"
    found = (
        f"find /etc /root /opt /usr/local /var/lib {others} -o -type d -printf '%p %m\\n' -o -printf '%p %m %T@ %s\\n'"
    )
    return node.sh(f"{found} | sort; ctr -n k8s.io containers list -q").stdout.splitlines()


def test_wrong_credentials_each_get_their_own_message_and_change_nothing(cluster):
    node = cluster.lab.node("refused", kubeadm=True)
    before, members = host_state(node), cluster.etcd_members()
    right = cluster.join_args(control_plane=True)
    mistakes = {
        "pin": (cluster.pin, "sha256:" + "0" * 64),
        "token": (cluster.token, "abcdef.zzzzzzzzzzzzzzzz"),
        "certificate key": (cluster.certificate_key, "f" * 64),
    }
    errors = {}
    for what, (good, bad) in mistakes.items():
        result = node.run("joinctl", "join", *(bad if word == good else word for word in right), check=False)
        assert result.returncode == 4, result
        (errors[what],) = (line for line in result.stderr.splitlines() if line.startswith("error"))
        assert what in errors[what].lower().replace("-", " "), result
        for secret in ("zzzzzzzzzzzzzzzz", "f" * 64, cluster.token.split(".")[1], cluster.certificate_key):
            assert secret not in result.output
        assert host_state(node) == before, what
    assert len(set(errors.values())) == 3
    assert cluster.etcd_members() == members
    assert cluster.kubectl("get", "node", node.name, "--ignore-not-found").stdout == ""
    cluster.lab.remove(node)


def test_a_dry_run_changes_nothing_on_the_host_or_in_the_cluster(cluster):
    def objects():
        items = cluster.items("nodes,certificatesigningrequests")
        return [item["metadata"]["uid"] for item in items if item["spec"].get("username") != "system:node:cp1"]

    node = cluster.lab.node("dry", kubeadm=True)
    before = host_state(node), cluster.etcd_members(), objects()
    shown = cluster.join(node, "--dry-run", control_plane=True).output
    assert (host_state(node), cluster.etcd_members(), objects()) == before
    for change in ("/etc/kubernetes/manifests/etcd.yaml", "/var/lib/kubelet/config.yaml", CONTROL_PLANE):
        assert change in shown
    cluster.lab.remove(node)


def test_the_patch_from_kubeadms_tracker_works_without_its_stray_field(cluster, watch):
    node = cluster.lab.node("patched")
    node.write("/root/patches/kubeletconfiguration+strategic.yaml", TRACKER_PATCH)
    result = cluster.join(node, "--patches", "/root/patches", control_plane=True)
    cluster.wait_ready(node)
    cluster.let_scheduler_try(node)

    assert [line for line in result.stderr.splitlines() if "warning" in line and "operator" in line], result
    for file in ("config.yaml", "instance-config.yaml"):
        configured = yaml.safe_load(node.read(f"/var/lib/kubelet/{file}"))["registerWithTaints"]
        assert configured == [{"key": CONTROL_PLANE, "effect": "NoSchedule"}]
    assert {taints(version).count(TAINT) for version in watch.versions(node.name)} == {1}
    assert watch.bound(node.name) == []
    assert "registerWithTaints" not in str(cluster.get("configmap", "kubelet-config", namespace="kube-system"))


@pytest.mark.parametrize("role", ["worker", pytest.param("control-plane", marks=pytest.mark.slow)])
def test_a_node_is_born_with_all_that_kubeadm_would_end_up_giving_it(cluster, watch, role):
    ours, theirs = cluster.lab.nodes(f"{role}-joinctl", f"{role}-kubeadm")
    together(lambda node: node.write("/etc/default/kubelet", f'KUBELET_EXTRA_ARGS="{EXTRA_ARGS}"\n'), (ours, theirs))
    for node, tool in ((theirs, "kubeadm"), (ours, "joinctl")):
        config = {"nodeRegistration": {"taints": []}}
        cluster.join(node, tool=tool, control_plane=role == "control-plane", config=config)
    cluster.wait_ready(ours, theirs)

    born = identity(watch.first_version(ours.name))
    assert born == identity(cluster.get("node", theirs.name))
    assert born == identity(cluster.get("node", ours.name))
    assert born["taints"] == [
        "dedicated=db:NoSchedule",
        "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule",
    ]
    assert born["labels"]["example.com/disk"] == "ssd"
    assert (CONTROL_PLANE in born["labels"]) == (role == "control-plane")
