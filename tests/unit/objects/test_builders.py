"""What the parity tests cannot show: joins, deliberate differences, and values read back from patched pods."""

from datetime import datetime, timezone

import pytest

from joinctl.config.control_plane import ControlPlane
from joinctl.config.model import ClusterConfiguration, EtcdSettings, ExternalEtcd
from joinctl.errors import InputError
from joinctl.inputs import preview
from joinctl.kubelet import node
from joinctl.manifests import etcd, health, pods
from joinctl.node.facts import MachineIdentity
from joinctl.objects import kubelet_config, uploads


def machine(version="v1.34.3", **cluster):
    return ControlPlane(
        cluster=ClusterConfiguration(kubernetes_version=version, **cluster), name="b", address="fd00::2"
    )


def command(pod):
    return pod["spec"]["containers"][0]["command"]


def test_a_joining_member_lists_the_others():
    cp = machine()
    flags = command(etcd.etcd_pod(cp, [("a", "https://[fd00::1]:2380"), ("b", etcd.peer_url(cp))]))
    assert "--initial-cluster=a=https://[fd00::1]:2380,b=https://[fd00::2]:2380" in flags
    assert "--initial-cluster-state=existing" in flags


@pytest.mark.parametrize(
    ("image", "modern"),
    [("r:5000/etcd:3.5.21-0", False), ("r/etcd:v3.6.1@sha256:3a", True), ("10.1.1.1:5000/etcd", False), ("", True)],
)
def test_the_etcd_tag_decides_its_flags(image, modern):
    assert ("--feature-gates=InitialCorruptCheck=true" in command(etcd.etcd_pod(machine(), image=image))) == modern


@pytest.mark.parametrize(
    ("component", "added", "url"),
    [
        ("kube-apiserver", [], "https://[fd00::2]:6443/livez"),
        ("kube-apiserver", ["--secure-port", "443", "--bind-address=::"], "https://[fd00::2]:443/livez"),
        ("kube-apiserver", ["--bind-address=10.0.0.9"], "https://10.0.0.9:6443/livez"),
        ("kube-controller-manager", ["--bind-address=0.0.0.0"], "https://127.0.0.1:10257/healthz"),
        ("kube-scheduler", ["--secure-port=1234"], "https://127.0.0.1:1234/livez"),
    ],
)
def test_the_health_url_follows_patches(component, added, url):
    pod = pods.static_pod(component, machine())
    command(pod).extend(added)
    pod["spec"]["containers"].insert(0, {"name": "sidecar", "args": ["--secure-port=1"]})
    assert health.url(pod) == url


def test_an_external_ca_turns_the_signer_off():
    flags = command(pods.static_pod("kube-controller-manager", machine(), external_ca=True))
    assert {"--cluster-signing-cert-file=", "--cluster-signing-key-file="} <= set(flags)


def test_a_folder_beside_the_certificates_is_mounted():
    cp = machine(etcd=EtcdSettings(external=ExternalEtcd(ca_file="/etc/kubernetes/pki-etcd/ca.crt")))
    volumes = pods.static_pod("kube-apiserver", cp)["spec"]["volumes"]
    assert "/etc/kubernetes/pki-etcd" in [volume["hostPath"]["path"] for volume in volumes]


def test_a_rootless_control_plane_is_refused():
    with pytest.raises(InputError, match="RootlessControlPlane"):
        etcd.etcd_pod(machine(feature_gates={"RootlessControlPlane": True}))


def test_a_newer_vendor_version_gets_the_newest_tags():
    listed = preview.images(machine("v1.99.0+vendor.1").cluster)
    assert listed[0] == "registry.k8s.io/kube-apiserver:v1.99.0_vendor.1"
    assert listed[-1] == "registry.k8s.io/etcd:3.7.0-0"


def test_a_nodes_own_values_are_never_uploaded():
    own = {"providerID": "hcloud://1", "registerWithTaints": [{"key": "a", "effect": "NoSchedule"}]}
    own |= {"address": "10.0.0.1", "healthzBindAddress": "fd00::2"}
    common = {"maxPods": 7, "fieldOfANewerKubelet": True}
    cluster = machine().cluster
    shared = kubelet_config.shared(cluster, own | common)
    assert kubelet_config.per_node(own | common) == own
    assert common.items() <= shared.value.items()
    assert uploads.kubelet_config(shared) == uploads.kubelet_config(kubelet_config.shared(cluster, common))
    assert kubelet_config.per_node({"address": "0.0.0.0", "healthzBindAddress": "::1"}) == {}


def test_a_new_node_has_room_for_static_pods_but_has_not_reported():
    now, machine = (
        datetime(2030, 1, 2, 3, 4, 5, tzinfo=timezone.utc),
        MachineIdentity(id="m", hardware_id="h", boot_id="b"),
    )
    born = {"status": node.first_status({"cpu": "2", "pods": "110"}, machine.node_info(), now)}
    assert born["status"]["conditions"][0]["lastTransitionTime"] == "2030-01-02T03:04:05Z"
    assert born["status"]["nodeInfo"] == {"machineID": "m", "systemUUID": "h", "bootID": "b"}
    assert born["status"]["allocatable"] == {"cpu": "2", "pods": "110"}
    assert [(each["type"], each["status"]) for each in born["status"]["conditions"]] == [("Ready", "False")]
    assert not node.is_reporting(born)
    born["status"]["nodeInfo"] = {"kubeletVersion": "v1.34.3"}
    assert node.is_reporting(born)
