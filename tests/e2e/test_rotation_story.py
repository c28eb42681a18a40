"""Every key of a kubeadm cluster is replaced, with a client writing Secrets and a pod calling the API throughout.

The tests are the steps of one story, on three control planes and a worker. Twenty runs are killed on the way.
"""

import base64
import time
from types import SimpleNamespace

import pytest

from lab.cluster import Cluster
from lab.lab import Lab
from lab.process import wait_for
from lab.services import load_balancer
from tests.e2e import rotating
from tests.e2e.changing import applied, config, findings, is_settled, running
from tests.e2e.rotating import ETCDCTL, PKI, Operator, check_calls, start_caller, status_with
from tests.e2e.unattended import outcome, refusal
from tests.e2e.writer import check_writes, hand_credentials, start_writer

pytestmark = pytest.mark.slow

CANARY = "a-password-in-the-clear"


@pytest.fixture(scope="module")
def story():
    with Lab("1.33.4") as lab:
        *planes, worker = lab.nodes("cp1", "cp2", "cp3", "w1", kubeadm=True)
        balancer = load_balancer(lab, planes)
        cluster = Cluster.init(lab, planes[0], addons=True, endpoint=balancer.endpoint())
        cluster.join(planes[1], control_plane=True)
        cluster.join(planes[2], control_plane=True, tool="kubeadm")
        cluster.join(worker, tool="kubeadm")
        planes[0].run("joinctl", "status", "--wait=3m")
        for name in ("canary", "guarded"):
            cluster.kubectl("create", "secret", "generic", name, f"--from-literal=password={CANARY}")
        start_caller(cluster)
        start_writer(cluster, balancer, balancer.endpoint(), 0.5, "secret")
        yield SimpleNamespace(
            cluster=cluster, planes=planes, worker=worker, client=balancer, operator=Operator(lab, kills=20)
        )


@pytest.fixture
def undisturbed(story):
    started = time.time()
    yield
    gaps = [check_writes(story.cluster, story.client, started, "secret", via=node) for node in story.planes]
    check_calls(story.cluster)
    assert [node.name for node in (*story.planes, story.worker) if not is_settled(node)] == []
    assert max(gaps) <= 5


def stored_under(node):
    return outcome(node, "encryption", "status")["stored"]["secrets"]


def test_kubelets_get_serving_certificates_and_are_then_verified(story, undisturbed):
    cp1 = story.planes[0]
    applied(cp1, config(cp1, kubelet={"serverTLSBootstrap": True}))
    assert "cp2, cp3, w1" in findings(cp1)["KubeletsUnverified"]["cause"]
    for node in (*story.planes[1:], story.worker, *story.planes):
        applied(node)
    for node in story.planes:
        assert f"--kubelet-certificate-authority={PKI}/ca.crt" in running(node, "kube-apiserver")
        assert story.cluster.kubectl("logs", "caller", via=node).stdout


def test_encryption_is_turned_on(story, undisturbed):
    assert [rotating.holds(node, CANARY) for node in story.planes] == [True] * 3
    story.operator.carry(story.planes[0], "encryption", "enable")
    assert [rotating.holds(node, CANARY) for node in story.planes] == [False] * 3
    assert [key.startswith("the secretbox key") for key in stored_under(story.planes[2])] == [True]


def test_the_key_stays_while_a_webhook_refuses_a_rewrite(story, undisturbed):
    cp2, (old,) = story.planes[1], stored_under(story.planes[1])
    lift = rotating.refuse_updates(story.cluster, "guarded")
    for _ in ("read", "write"):
        for name in story.operator.run(cp2, "encryption", "rotate")["pending"]:
            story.operator.run(story.cluster.lab[name], "apply")
    _, code, problem = refusal(cp2, "encryption", "rotate", "--yes")
    assert (code, "default/secrets/guarded" in str(problem["detail"]), stored_under(cp2)[old]) == (
        "NotRewritten",
        True,
        1,
    )
    story.cluster.kubectl(*lift)
    story.operator.carry(cp2, "encryption", "rotate")
    assert old not in stored_under(cp2)


def test_the_key_is_rotated_again(story, undisturbed):
    cp3, before = story.planes[2], stored_under(story.planes[2])
    story.operator.carry(cp3, "encryption", "rotate")
    assert (len(stored_under(cp3)), before.keys() & stored_under(cp3).keys()) == (1, set())


def test_the_clusters_ca_is_rotated(story, undisturbed):
    cluster, cp1 = story.cluster, story.planes[0]
    stolen = rotating.keep_certificate(cp1, "stolen")
    story.operator.carry(cp1, "certs", "rotate", "ca")
    assert [status_with(cp1, node, *stolen) for node in story.planes] == ["200"] * 3
    assert refusal(cp1, "upgrade", "apply", "v1.34.3", "--yes")[1] == "RotationUnfinished"
    assert outcome(cp1, "certs", "rotate", "ca", "--finish", "--dry-run")["wouldBreak"]["pods"] == ["default/caller"]
    check_calls(cluster)
    rotating.take_admin_conf(cluster)
    hand_credentials(cluster, story.client)
    start_caller(cluster)
    story.operator.carry(cp1, "certs", "rotate", "ca", "--finish")
    assert [status_with(cp1, node, *stolen) for node in story.planes] == ["401"] * 3
    published = cluster.get("configmap", "extension-apiserver-authentication", namespace="kube-system")["data"]
    assert published["client-ca-file"] == cp1.read(f"{PKI}/ca.crt") == story.worker.read(f"{PKI}/ca.crt")


def test_the_service_account_key_is_rotated(story, undisturbed):
    cluster, cp2 = story.cluster, story.planes[1]
    metadata = {"name": "lasting", "annotations": {"kubernetes.io/service-account.name": "default"}}
    cluster.apply(
        {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/service-account-token"}
    )

    def bearer():
        token = wait_for("its token", lambda: cluster.get("secret", "lasting").get("data", {}).get("token"))
        return "-H", f"Authorization: Bearer {base64.b64decode(token).decode()}"

    old = bearer()
    story.operator.carry(cp2, "certs", "rotate", "sa")
    listed = outcome(cp2, "certs", "rotate", "sa", "--finish", "--dry-run")["wouldBreak"]
    assert listed == {"pods": ["default/caller"], "tokenSecrets": ["default/lasting"], "nodes": []}
    cluster.kubectl("patch", "secret", "lasting", "-p", '{"data": {"token": null}}')
    check_calls(cluster)
    start_caller(cluster)
    story.operator.carry(cp2, "certs", "rotate", "sa", "--finish")
    assert [status_with(cp2, node, *old) for node in story.planes] == ["401"] * 3
    assert status_with(cp2, cp2, *bearer()) == "200"


@pytest.mark.parametrize("name", ["etcd-ca", "front-proxy-ca"])
def test_another_ca_is_rotated(story, undisturbed, name):
    cp3, client = story.planes[2], {"etcd-ca": "etcd/peer", "front-proxy-ca": "front-proxy-client"}[name]
    cp3.sh(f"cp {PKI}/{client}.crt /root/old.crt; cp {PKI}/{client}.key /root/old.key")

    def is_let_in():
        old = ("--cert", "/root/old.crt", "--key", "/root/old.key")
        if name == "etcd-ca":
            return cp3.run(*ETCDCTL.split(), *old, "member", "list", check=False).returncode == 0
        return status_with(cp3, cp3, *old, "-H", "X-Remote-User: anyone") == "200"

    story.operator.carry(cp3, "certs", "rotate", name)
    assert is_let_in()
    story.operator.carry(cp3, "certs", "rotate", name, "--finish")
    assert not is_let_in()


def test_twenty_runs_were_killed(story):
    assert story.operator.kills == 0


def test_kubeadm_still_joins_and_upgrades(story):
    cluster, cp1 = story.cluster, story.planes[0]
    new = cluster.lab.node("w2")
    new.run(*cp1.run("kubeadm", "token", "create", "--print-join-command").stdout.split())
    cluster.wait_ready(new)
    cp1.install("1.34.3", programs=["kubeadm"])
    cp1.run("kubeadm", "upgrade", "apply", "v1.34.3", "--yes", "--ignore-preflight-errors=CreateJob", timeout=900)
    assert '"v1.34.3"' in cluster.kubectl("get", "--raw=/version", via=cp1).stdout
    stored = cluster.kubectl("get", "secret", "canary", "-o", "jsonpath={.data.password}", via=cp1).stdout
    assert base64.b64decode(stored).decode() == CANARY
