"""`certs renew`, and the move to another address, on the simulation."""

from datetime import datetime, timedelta, timezone

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from joinctl.pki import keys
from tests.simulation.commands import Command
from tests.simulation.node import PKI
from tests.simulation.sequences import JOURNAL, Fault

RENEW = ("certs", "renew", "all")
MOVE = ("apply", "--yes", "--apiserver-advertise-address=10.0.0.9")


def restarts(result):
    return [each.removeprefix("restart ") for each in result["changes"] if each.startswith("restart")]


def expire(disk, name):
    old, now = keys.load_certificates(disk.read(PKI / name))[0], datetime.now(timezone.utc)
    new = x509.CertificateBuilder(
        old.issuer, old.subject, old.public_key(), 7, now - timedelta(9), now - timedelta(1), list(old.extensions)
    )
    disk.put(PKI / name, keys.certificate_pem(new.sign(keys.load_key(disk.read(PKI / "ca.key")), hashes.SHA256())))


def test_a_renewal_restarts_only_those_that_read_their_files_once(cluster):
    before, result = cluster.state("cp2"), cluster.attempt(Command("cp2", "renew"))
    assert (restarts(result), cluster.broken) == (["kube-controller-manager", "kube-scheduler"], [])
    assert cluster.state("cp2")[f"{PKI}/etcd/peer.key"] != before[f"{PKI}/etcd/peer.key"]
    assert (cluster.play(Command("cp2", "rollback")), cluster.state("cp2")) == ([None], before)


def test_nothing_is_renewed_before_it_is_due(alone):
    result = alone.run("cp1", *RENEW, "--if-expiring-within=30d")
    assert (result["alreadyDone"], result["changes"]) == (True, [])


def test_the_api_server_is_restarted_for_a_loopback_certificate_that_ends_first(alone):
    alone.world.loopback_days = 20
    assert restarts(alone.run("cp1", *RENEW, "--if-expiring-within=30d")) == ["kube-apiserver"]


def test_without_a_restart_it_says_who_still_has_the_old_ones(alone):
    result = alone.run("cp1", *RENEW, "--no-restart")
    assert (restarts(result), "restarted: kube-controller-manager, kube-scheduler" in result["said"]) == ([], True)


def test_an_expired_certificate_is_replaced_first_and_never_comes_back(alone):
    expire(alone.world["cp1"].disk, "apiserver.crt")
    result = alone.run("cp1", *RENEW)
    assert [each["name"] for each in result["phases"]][:3] == ["expired", "wait-control-plane", "lease"]
    assert alone.run("cp1", "rollback", "--yes")["kept"] == [f"{PKI}/apiserver.crt"]


def test_a_control_plane_that_is_down_gets_its_files_unchecked(alone):
    alone.world["cp1"].unreachable.add("etcd")
    alone.world.advance(1)
    result = alone.run("cp1", *RENEW)
    assert (result["exit"], set(result["warned"])) == (0, {"NoLease", "NotChecked"})


def test_the_kubelets_certificate_is_renewed_by_name(alone):
    result = alone.run("cp1", "certs", "renew", "kubelet.conf")
    assert (
        restarts(result),
        b"kubelet-client-current.pem" in alone.world["cp1"].disk.read("/etc/kubernetes/kubelet.conf"),
    ) == (["the kubelet"], True)


def test_another_static_pod_that_mounts_a_renewed_file_is_restarted(alone):
    container = {
        "name": "vip",
        "image": "vip:1",
        "command": ["vip"],
        "volumeMounts": [{"name": "a", "mountPath": "/a"}],
    }
    spec = {"containers": [container], "volumes": [{"name": "a", "hostPath": {"path": "/etc/kubernetes/admin.conf"}}]}
    pod = {"kind": "Pod", "metadata": {"name": "vip", "namespace": "kube-system"}, "spec": spec}
    alone.world["cp1"].disk.put("/etc/kubernetes/manifests/vip.yaml", yaml.safe_dump(pod))
    alone.world.advance(2)
    assert restarts(alone.run("cp1", "certs", "renew", "admin.conf")) == ["the container vip of kube-system/vip-cp1"]


def test_another_clusters_folder_is_refused(alone):
    assert alone.run("cp1", *RENEW, "--cert-dir=/root/other")["code"] == "InvalidFlag"


@pytest.mark.parametrize("killed_at", [None, "manifests/kube-apiserver.yaml", "restart the kubelet"])
def test_a_control_plane_moves_to_the_address_that_its_machine_has_now(cluster, killed_at):
    node = cluster.world["cp2"]
    node.address = "10.0.0.9"
    assert (cluster.run("cp2", "apply", "--yes")["code"], cluster.run("cp2", "diff", MOVE[-1])["exit"]) == (
        "AddressChanged",
        6,
    )
    if killed_at:
        assert cluster.attempt(Command("cp2", "follow"), Fault("kill", killed_at), MOVE)["code"] == "Killed"
    assert cluster.run("cp2", *MOVE)["moved"]["to"] == "10.0.0.9"
    assert (cluster.world.etcd.up, cluster.run("cp2", "diff")["exit"], node.disk.exists(JOURNAL)) == (
        {"cp1", "cp2", "cp3"},
        0,
        False,
    )


@pytest.mark.parametrize(
    ("has", "asked", "code"),
    [
        ("10.0.0.9", "10.0.0.8", "AddressNotLocal"),
        ("10.0.0.9", "fd00::9", "NotLive"),
        ("10.0.0.3", "10.0.0.3", "EtcdNameTaken"),
    ],
)
def test_a_move_that_cannot_work_is_refused(cluster, has, asked, code):
    cluster.world["cp3"].address, cluster.world["cp2"].address = "10.0.0.30" if has == "10.0.0.3" else "10.0.0.3", has
    cluster.world.etcd.tick = lambda: None  # The others keep their quorum.
    result = cluster.run("cp2", "apply", "--yes", f"--apiserver-advertise-address={asked}")
    assert (result["code"], result["changed"]) == (code, False)
