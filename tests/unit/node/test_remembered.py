"""What a node stores of what it was asked to be."""

import json
from dataclasses import replace

import pytest

from joinctl.config.load import Override, load
from joinctl.engine.disk import Disk
from joinctl.errors import Source
from joinctl.inputs.installed import read_installed
from joinctl.kubelet.flags import Flag
from joinctl.machine import Machine
from joinctl.node import compare
from joinctl.node.plan import EtcdMembers, plan
from joinctl.node.spec import NodeSpec
from joinctl.patching import PatchSet
from tests.unit.nodes import install, layout_in, planned

INIT = """---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: abcdef.0123456789abcdef}]
certificateKey: feedfacefeedfacefeedfacefeedfacefeedfacefeedfacefeedfacefeedface
nodeRegistration: {taints: [], kubeletExtraArgs: [{name: v, value: "3"}]}
"""
PATCHES = {"kubeletconfiguration.yaml": "maxPods: 42\n"}
FLAGS = (Flag("node-labels", "pool=a"), Flag("register-with-taints", "t=1:NoSchedule"), Flag("provider-id", "x://1"))


@pytest.fixture
def node(tmp_path):
    found = install(planned(tmp_path, INIT, PATCHES, flags=FLAGS), "certs/ca", "kubeconfig/admin")
    Disk().make(compare.remember(found, read_installed(Machine(found.host.layout))).file(found.host.layout.remembered))
    return found


def test_the_plan_can_be_made_again_from_a_private_file_without_secrets_or_defaults(node):
    path = node.host.layout.remembered
    remembered = read_installed(Machine(node.host.layout)).remembered
    again = plan(remembered.spec, remembered.settings, node.host, EtcdMembers())
    assert (again.pods, again.kubelet.config, again.kubelet.node) == (node.pods, node.kubelet.config, node.kubelet.node)
    assert again.kubelet.config["maxPods"] == 42
    assert path.stat().st_mode & 0o777 == 0o600
    assert not [secret for secret in ("0123456789abcdef", "feedface", "PRIVATE KEY") if secret in path.read_text()]
    assert set(json.loads(path.read_text())["spec"]["configuration"]) == {"apiVersion", "kind", "nodeRegistration"}


def test_one_from_another_cluster_is_never_used(node, tmp_path):
    other = install(planned(tmp_path / "other"), "certs/ca", "kubeconfig/admin")
    other.host.layout.remembered.write_bytes(node.host.layout.remembered.read_bytes())
    assert read_installed(Machine(other.host.layout)).remembered is None


def test_fields_of_a_later_release_are_kept(node):
    path = node.host.layout.remembered
    value = json.loads(path.read_text())
    path.write_text(json.dumps(value | {"later": 1, "spec": value["spec"] | {"later": 2}}))
    saved = json.loads(compare.remember(node, read_installed(Machine(node.host.layout))).file(path).content)
    assert (saved["later"], saved["spec"]["later"], saved["formatVersion"]) == (1, 2, 1)


@pytest.mark.parametrize("text", ["{", "[]", '{"formatVersion": 2}', '{"formatVersion": 1, "spec": 3}'])
def test_a_damaged_one_is_named(tmp_path, text):
    layout = layout_in(tmp_path)
    layout.kubelet.mkdir()
    layout.remembered.write_text(text)
    (problem,) = read_installed(Machine(layout)).damage("UnreadableRecord")
    assert problem.source == Source(str(layout.remembered))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([], ["pool=a", "t=1:NoSchedule", "x://1"]),
        ([("node-labels", "pool=b"), ("node-labels", "new=1")], ["t=1:NoSchedule", "x://1", "pool=b", "new=1"]),
        ([("node-labels", "pool-"), ("register-with-taints", "t-")], ["x://1"]),
        ([("register-with-taints", "t:NoExecute-")], ["pool=a", "t=1:NoSchedule", "x://1"]),
    ],
)
def test_a_label_or_taint_that_is_left_out_stays(node, given, expected):
    nothing = load(None, "")
    asked = NodeSpec.of(nothing, "init", tuple(Flag(*each) for each in given), PatchSet()).over(node.spec, nothing)
    assert [flag.value for flag in asked.flags] == expected
    assert replace(asked, flags=FLAGS) == node.spec


def test_an_empty_patch_folder_flag_removes_the_patches(node):
    given = load(None, "", [Override("InitConfiguration", "patches.directory", "", "--patches")])
    assert NodeSpec.of(given, "init", (), PatchSet()).over(node.spec, given).patches.files == ()
