"""What reset does with a node's secrets and state outside Kubernetes' usual folders, on a node that kubeadm wrote."""

import pytest
import yaml

from lab.config import API_VERSION
from lab.sandbox import Sandbox
from tests import certificates

KEYS = "/etc/keys/encryption.yaml"
SNAPSHOT, ASIDE = "/etc/kubernetes/tmp/joinctl-upgrade-etcd-3.5.db", "/var/lib/etcd/member.before-20260101T000000Z"


@pytest.fixture
def box(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        yield sandbox


def put(box, *paths):
    for path in paths:
        box.write(path, "x")


def test_snapshots_and_old_data_are_named_and_go_and_the_operators_keys_are_named_and_stay(box):
    server = {
        "extraArgs": [{"name": "encryption-provider-config", "value": KEYS}],
        "extraVolumes": [{"name": "keys", "hostPath": "/etc/keys", "mountPath": "/etc/keys"}],
    }
    cluster = {"apiVersion": API_VERSION, "kind": "ClusterConfiguration", "apiServer": server}
    box.write("/etc/c.yaml", yaml.safe_dump(cluster | {"kubernetesVersion": box.version}))
    box.write(KEYS, certificates.ENCRYPTION)
    for phase in (("etcd", "local"), ("control-plane", "apiserver")):
        box.run("kubeadm", "init", "phase", *phase, "--config=/etc/c.yaml")
    records = [f"/var/lib/kubelet/joinctl-{name}.json" for name in ("node", "journal", "rollback", "received")]
    mine = "/etc/kubernetes/tmp/mine.db"
    put(box, SNAPSHOT, f"{ASIDE}/snap/db", mine, *records)

    asked = box.run("joinctl", "reset", input="n\n", check=False).stderr.partition("Go on?")[0]
    assert [path for path in (SNAPSHOT, ASIDE, KEYS, mine) if path in asked] == [SNAPSHOT, ASIDE, KEYS]
    assert box.path(SNAPSHOT).exists()
    assert KEYS in box.run("joinctl", "reset", "-f").stderr
    assert [path for path in (SNAPSHOT, ASIDE, *records, KEYS, mine) if box.path(path).exists()] == [KEYS, mine]


@pytest.mark.parametrize(("root", "left"), [("/var/lib/disk/kubelet", []), ("/var/lib/disk", ["other"])])
def test_another_root_dir_is_unmounted_and_emptied_of_what_is_the_kubelets(box, root, left):
    flags = f"--root-dir={root} --cert-dir=/etc/certs"
    box.write("/var/lib/kubelet/kubeadm-flags.env", f'KUBELET_KUBEADM_ARGS="{flags}"\n')
    put(box, f"{root}/cpu_manager_state", f"{root}/other", f"{root}/pods/1/volume/hidden", "/var/lib/claim/data")
    put(box, "/etc/certs/kubelet-client-current.pem", "/etc/certs/mine.pem")
    box.run("mount", "-n", "--bind", "/var/lib/claim", f"{root}/pods/1/volume")
    box.run("joinctl", "reset", "-f")
    assert box.run("ls", "-A", root).stdout.split() == left
    assert (box.read("/var/lib/claim/data"), box.run("ls", "/etc/certs").stdout) == ("x", "mine.pem\n")
