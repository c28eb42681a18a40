"""Which static pods' containers have to be restarted for a replaced admin.conf."""

import pytest
import yaml

from joinctl.components import mounters
from joinctl.config.layout import Layout
from joinctl.machine import Machine
from joinctl.node.installed import Installed


def pod(mounted, name="vip", command="run", place="containers", own=(), **spec):
    container = {"name": name, "command": [command], "volumeMounts": [{"name": "v", "mountPath": "/in"}], **dict(own)}
    volumes = [{"name": "v", "hostPath": {"path": mounted}}]
    return {"metadata": {"name": name}, "spec": {"containers": [], place: [container], "volumes": volumes, **spec}}


@pytest.mark.parametrize(
    ("file", "content", "restarted"),
    [
        ("vip.yaml", pod("ROOT/kubernetes/admin.conf"), True),
        ("vip", pod("ROOT/link"), True),
        ("vip.yaml", pod("ROOT/kubernetes"), True),
        ("vip.yaml", pod("ROOT/kubernetes/pki"), False),
        ("vip.yaml", pod("ROOT"), False),
        ("vip.yaml", pod("ROOT", command="--kubeconfig=/in/kubernetes/admin.conf"), True),
        ("vip.yaml", pod("ROOT/kubernetes", restartPolicy="Never"), False),
        ("vip.yaml", pod("ROOT/kubernetes", place="initContainers"), False),
        ("vip.yaml", pod("ROOT/kubernetes", place="initContainers", own={"restartPolicy": "Always"}), True),
        ("etcd.yaml", pod("ROOT/kubernetes", name="etcd"), False),
        ("etcd.yaml", pod("ROOT/kubernetes/admin.conf", name="etcd"), True),
        (".vip.yaml", pod("ROOT/kubernetes/admin.conf"), False),
        ("notes.txt", "no pod", False),
        ("vip.yaml", {"metadata": {"name": "vip"}, "spec": {"containers": [None]}}, False),
    ],
)
def test_only_one_that_may_hold_the_old_file(tmp_path, file, content, restarted):
    layout = Layout(kubernetes=tmp_path / "kubernetes")
    (layout.manifests / "folder").mkdir(parents=True)
    (tmp_path / "link").symlink_to(layout.kubeconfig("admin"))
    (layout.manifests / file).write_text(yaml.safe_dump(content).replace("ROOT", str(tmp_path)))
    found = mounters.find(
        Machine(layout), None, Installed(name="cp1"), [layout.kubeconfig("admin"), layout.manifest("etcd")]
    )
    assert [each.paths for each in found] == [[layout.kubeconfig("admin")]] * restarted
