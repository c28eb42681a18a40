"""What reset and token decide before they touch anything."""

from datetime import datetime, timezone
from pathlib import Path
from types import SimpleNamespace

import pytest

from joinctl import documents
from joinctl.cli import app, token_table
from joinctl.cli.token_input import requested
from joinctl.config import model
from joinctl.config.control_plane import ControlPlane
from joinctl.config.layout import Layout
from joinctl.engine.changes import Changes
from joinctl.errors import JoinctlError
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine
from joinctl.manifests.etcd import etcd_pod
from joinctl.node.facts import MachineIdentity
from joinctl.node.installed import Installed
from joinctl.node.member import LocalMember
from joinctl.phases.reset import node as reset_node

TOKEN = "abcdef.0123456789abcdef"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["create", TOKEN + "x"], "TOKEN"),
        (["create", "--ttl=1d"], "--ttl"),
        (["create", "--ttl=-1h"], "--ttl"),
        (["create", "--groups=system:masters"], "--groups"),
        (["create", "--usages=signing,other"], "--usages"),
        (["create", f"--certificate-key={'0' * 64}"], "--print-join-command"),
        (["create", "--print-join-command", "--certificate-key=0123456789abcdef"], "--certificate-key"),
        (["delete", "abcdef", TOKEN + "x"], "argument 2"),
    ],
)
def test_bad_token_input_is_refused_before_the_cluster_is_asked(arguments, named, tmp_path, capsys):
    assert app.run(["token", *arguments, f"--kubeconfig={tmp_path}/none"]) == 3
    said = capsys.readouterr().err
    assert named in said
    assert "InvalidKubeconfig" not in said
    assert TOKEN[7:] not in said


def test_flags_apply_to_the_first_token_of_a_file(tmp_path):
    document = {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "InitConfiguration"}
    (tmp_path / "init.yaml").write_text(documents.dump(document | {"bootstrapTokens": [{"token": TOKEN}, {}]}))
    unset = {"token": "", "description": None, "usages": None, "groups": None, "certificate_key": ""}
    wanted = requested(str(tmp_path / "init.yaml"), ttl="0", **unset)
    assert [(each.token, each.ttl) for each in wanted] == [(TOKEN, 0), ("", None)]


@pytest.mark.parametrize(
    ("expires", "ttl"),
    [
        (None, "<forever>"),
        ("2029-12-31T00:00:00Z", "<invalid>"),
        ("2030-01-01T00:00:59Z", "59s"),
        ("2030-01-01T03:30:00.5+02:00", "1h"),
        ("2030-01-03T00:00:00Z", "2d"),
    ],
)
def test_a_token_is_one_row_with_its_time_left(expires, ttl):
    token = model.BootstrapToken(token=TOKEN, expires=expires, description="two\nlines")
    _, row = token_table.table([token], datetime(2030, 1, 1, tzinfo=timezone.utc)).splitlines()
    assert row.split()[:2] == [TOKEN, ttl]


def test_the_manifest_gives_the_data_directory_and_the_peers(tmp_path):
    local = model.LocalEtcd(data_dir=str(tmp_path), extra_args=(model.Arg("data-dir", f"{tmp_path}/inner"),))
    cluster = model.ClusterConfiguration(
        kubernetes_version="v1.34.3", etcd=model.EtcdSettings(local=local), certificates_dir="/k"
    )
    members = [("a", "https://[fd00::1]:2380"), ("b", "https://[fd00::2]:2380")]
    member = LocalMember.of(etcd_pod(ControlPlane(cluster=cluster, name="b", address="fd00::2"), members))
    assert (member.data_dir, member.certificates_dir) == (tmp_path / "inner", Path("/k"))
    assert member.others() == ["https://[fd00::1]:2379"]


@pytest.mark.parametrize("text", ["", "[", "spec: {containers: []}", "spec: 3"])
def test_a_manifest_that_says_nothing_is_not_taken_for_no_member(tmp_path, text):
    (tmp_path / "manifests").mkdir()
    (tmp_path / "manifests/etcd.yaml").write_text(text)
    assert read_installed(Machine(Layout(kubernetes=tmp_path, kubelet=tmp_path)), tmp_path).damage("EtcdManifest")


@pytest.mark.parametrize(
    ("joined_as", "reported_id", "deleted"),
    [("n", "ours", True), ("n", "", True), ("n", "theirs", False), ("", "ours", True), ("", "", False)],
)
def test_only_this_machines_node_is_deleted(tmp_path, monkeypatch, joined_as, reported_id, deleted):
    calls = []
    node = {"metadata": {"name": "n", "uid": "u"}, "status": {"nodeInfo": {"machineID": reported_id}}}
    api = SimpleNamespace(get=lambda target: node, delete=lambda target, uid: calls.append((target, uid)))
    monkeypatch.setattr(reset_node.OwnNode, "api", lambda own: api)
    monkeypatch.setattr(reset_node, "stop_kubelet", lambda *_: calls.append("stop"))
    run = reset_node.OwnNode(Installed(name=joined_as, identity=MachineIdentity(id="ours", hostname="n")), tmp_path, 0)
    if deleted:
        reset_node.delete_node(run, None, Changes())
    else:
        with pytest.raises(JoinctlError, match="another machine"):
            reset_node.delete_node(run, None, Changes())
    assert calls == (["stop", ("/api/v1/nodes/n", "u")] if deleted else [])
