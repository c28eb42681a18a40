"""What the controller sends to a node, as joinctl then reads it."""

import json
import textwrap
from pathlib import Path

import pytest
import yaml
from ansible_collections.joinctl.kubernetes.plugins.plugin_utils import given
from ansible_collections.joinctl.kubernetes.plugins.plugin_utils.refusal import Refusal

from joinctl.config.load import load

KEY = "0123456789abcdef" * 4
CLEAN = f"""# kind: JoinConfiguration, kubernetesVersion: v1.20.0
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
certificateKey: {KEY}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
timeouts:
  controlPlaneComponentHealthCheck: 9m
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.33.4  # Zürich
clusterName: zürich
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: 77
"""
SAVED = {
    "clean": CLEAN.encode(),
    "Windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": CLEAN.encode("utf-16"),
    "concatenated": CLEAN.replace("---\n", "---\n\ufeff").encode(),
    "Latin-1 comment": CLEAN.encode().replace("# Zürich".encode(), "# Zürich".encode("latin-1")),
    "indented": textwrap.indent(CLEAN, "    ").encode(),
    "quoted, no v": CLEAN.replace("v1.33.4", '"1.33.4"').encode(),
    "JSON": "\n---\n".join(map(json.dumps, yaml.safe_load_all(CLEAN))).encode(),
}


def config(tmp_path, content):
    (tmp_path / "cluster.yaml").write_bytes(content)
    return given.Config(tmp_path / "cluster.yaml", Path.read_bytes)


@pytest.mark.parametrize("way", SAVED)
def test_each_node_gets_its_documents_at_their_lines_and_no_worker_gets_the_key(tmp_path, way):
    found = config(tmp_path, SAVED[way])
    files = {name: load(data, name) for name, data in found.files(control_plane=True, shared=True).items()}
    kinds = {name: sorted(kind.removesuffix("Configuration") for kind in each.kinds) for name, each in files.items()}
    assert kinds == {
        **dict.fromkeys(("init.yaml", "first.yaml"), ["Cluster", "Init", "Kubelet"]),  # noqa: RUF024
        "joined.yaml": ["Cluster", "Join", "Kubelet"],
        "shared.yaml": ["Cluster", "Kubelet"],
        "join.yaml": ["Join"],
    }
    whole = load(SAVED[way], "shared.yaml")
    assert (found.version, files["init.yaml"].cluster) == ("v1.33.4", whole.cluster)
    assert files["shared.yaml"].cluster.kubernetes_version == "stable"
    assert files["shared.yaml"].locate("KubeletConfiguration", "maxPods") == whole.locate(
        "KubeletConfiguration", "maxPods"
    )
    for shared in (True, False):
        assert not any(KEY.encode() in data for data in found.files(control_plane=False, shared=shared).values())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("v1.33.4", "stable-1", "all three numbers"),
        ("v1.33.4", "1.33", "all three numbers"),
        ("timeouts:", "controlPlane: {}\ntimeouts:", "it has controlPlane"),
        ("timeouts:", "patches: {directory: /etc/p}\ntimeouts:", "joinctl_patches"),
    ],
)
def test_a_file_that_cannot_serve_every_node_is_refused_by_name(tmp_path, old, new, message):
    with pytest.raises(Refusal, match=f"(?s)cluster.yaml.*{message}"):
        config(tmp_path, CLEAN.replace(old, new).encode())


def test_patch_folders_keep_their_order_and_bytes_and_a_link_that_would_be_lost_is_refused(tmp_path):
    for name in ("z/etcd.yaml", "z/.git/x", "a/sub/node.yaml"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"\xff{{ x }}")
    found = [(place, files) for place, _, files in given.patches([tmp_path / "z", tmp_path / "a"], Path.read_bytes)]
    assert found == [
        ("patches/000/", {"etcd.yaml": b"\xff{{ x }}"}),
        ("patches/001/", {"sub/node.yaml": b"\xff{{ x }}"}),
    ]
    (tmp_path / "a/link").symlink_to(tmp_path / "z")
    with pytest.raises(Refusal, match="a/link is no file"):
        list(given.patches([tmp_path / "a"], Path.read_bytes))


def test_a_folder_that_is_too_large_is_refused_unread(tmp_path):
    with (tmp_path / "image").open("wb") as file:
        file.truncate(1 << 30)
    with pytest.raises(Refusal, match="16 MiB"):
        list(given.patches([tmp_path], pytest.fail))


@pytest.mark.parametrize(
    ("labels", "taints"), [({"a": True}, []), ({"a": 1.10}, []), ("a=b", []), ({}, [{"a": "NoSchedule"}])]
)
def test_a_label_or_a_taint_that_yaml_took_for_something_else_is_refused(labels, taints):
    with pytest.raises(Refusal, match=r"joinctl_(labels|taints) is not"):
        given.node_patch(labels, taints)
