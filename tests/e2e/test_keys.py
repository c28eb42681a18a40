"""One control plane and a worker: encryption from the start, kubelets' certificates, and a CA that is replaced."""

import base64
import json
import time

import pytest
from cryptography import x509

from joinctl.pki import keys, signing
from lab.cluster import Cluster
from lab.process import wait_for
from tests.e2e import rotating
from tests.e2e.changing import applied, config, findings, flag, is_settled, patches, running
from tests.e2e.rotating import PKI, Operator, status_with
from tests.e2e.unattended import leftovers, outcome, refusal

CANARY = "a-password-in-the-clear"
SNAPSHOT = "/root/first.db"


@pytest.fixture(scope="module")
def cluster(module_lab):
    cp1, w1 = module_lab.nodes("cp1", "w1")
    settings = {
        "kubelet": {"serverTLSBootstrap": True},
        "cluster": {"controllerManager": {"extraArgs": [{"name": "node-monitor-grace-period", "value": "20s"}]}},
    }
    made = Cluster.init(module_lab, cp1, tool="joinctl", args=["--encrypt-secrets", "--upload-certs"], **settings)
    made.join(w1)
    made.kubectl("create", "secret", "generic", "canary", f"--from-literal=password={CANARY}")
    cp1.run("joinctl", "etcd", "snapshot", SNAPSHOT)
    return made


def wait_until_served(cluster, name):
    """Logs go the same way."""
    wait_for(
        f"the kubelet of {name}",
        lambda: cluster.kubectl("get", f"--raw=/api/v1/nodes/{name}/proxy/healthz"),
        timeout=120,
        every=1,
    )


def password(cluster):
    return base64.b64decode(cluster.get("secret", "canary")["data"]["password"]).decode()


def end_of(node, name="ca"):
    return x509.load_pem_x509_certificate(node.read(f"{PKI}/{name}.crt").encode()).not_valid_after_utc


def test_init_encrypts_from_the_first_secret(cluster):
    cp1 = cluster.first
    status = outcome(cp1, "encryption", "status")
    assert (status["enabled"], [key.split()[1] for key in status["stored"]["secrets"]]) == (True, ["secretbox"])
    assert (rotating.holds(cp1, CANARY), password(cluster)) == (False, CANARY)
    assert outcome(cp1, "encryption", "enable", "--yes")["changed"] is False
    assert cp1.run("joinctl", "diff", "--config=/root/init.yaml", check=False).returncode == 0


def test_kubelets_are_served_and_verified_and_none_gets_the_api_servers_name(cluster):
    cp1, w1 = cluster.first, cluster.lab["w1"]
    for name in ("cp1", "w1"):
        wait_until_served(cluster, name)
    assert f"--kubelet-certificate-authority={PKI}/ca.crt" in running(cp1, "kube-apiserver")
    asked = keys.signing_request(
        keys.new_key(), "system:node:w1", "system:nodes", signing.alternative_names([cp1.address])
    )
    spec = {"request": base64.b64encode(asked).decode(), "signerName": "kubernetes.io/kubelet-serving"}
    body = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "metadata": {"name": "posing"}}
    file = w1.write(
        "/root/request.json", json.dumps(body | {"spec": spec | {"usages": ["digital signature", "server auth"]}})
    )
    w1.run("kubectl", "--kubeconfig=/etc/kubernetes/kubelet.conf", "create", "--validate=false", "-f", file)
    assert outcome(cp1, "certs", "approve")["approved"] == []
    assert "a name of the API server" in findings(cp1)["ServingRequestPending"]["cause"]
    cluster.kubectl("delete", "csr", "posing")


@pytest.mark.slow
def test_a_renewed_ca_reaches_every_node_and_keeps_its_pin(cluster):
    cp1, w1, before = cluster.first, cluster.lab["w1"], end_of(cluster.first)
    Operator(cluster.lab).carry(cp1, "certs", "renew", "ca")
    assert before < end_of(cp1) == end_of(w1)
    assert (password(cluster), is_settled(cp1), is_settled(w1)) == (CANARY, True, True)  # With the old kubeconfig.
    cluster.wait_joinable()
    cluster.join(late := cluster.lab.node("w2"), tool="kubeadm")
    assert end_of(late) == end_of(cp1)
    cluster.retire(late)


def test_a_leaked_admin_conf_is_revoked_and_a_node_that_was_away_gets_back_in(cluster):
    cp1, w1, operator = cluster.first, cluster.lab["w1"], Operator(cluster.lab)
    stolen, uid = rotating.keep_certificate(cp1, "stolen"), cluster.get("node", "w1")["metadata"]["uid"]
    w1.run("systemctl", "stop", "kubelet")
    assert outcome(cp1, "certs", "rotate", "ca", "--yes")["ok"]
    assert refusal(cluster.lab.node("late"), "join", *cluster.join_args(control_plane=True))[1] == "RotationUnfinished"
    cluster.lab.remove(cluster.lab["late"])
    wait_for("w1 to be away", lambda: outcome(cp1, "status")["rotation"]["pending"] == [], every=2, timeout=120)
    assert (operator.carry(cp1, "certs", "rotate", "ca")["away"], status_with(cp1, cp1, *stolen)) == (["w1"], "200")
    assert password(cluster) == CANARY  # A client that knows only the old CA still accepts the server.
    with_both = cp1.write("/root/both.conf", cp1.read(rotating.ADMIN))
    assert operator.carry(cp1, "certs", "rotate", "ca", "--finish")["wouldBreak"]["nodes"] == ["w1"]
    assert (status_with(cp1, cp1, *stolen), refusal(cp1, "rollback", "--yes")[1]) == ("401", "RotationMovedOn")

    rotating.take_admin_conf(cluster)
    printed = cp1.run("joinctl", "token", "create", "--print-join-command", f"--kubeconfig={with_both}").stdout
    assert cluster.pin not in printed
    *_, token, _, pin = printed.split()
    renew = ("certs", "renew", "kubelet.conf", "--token", token)
    assert "--discovery-token-ca-cert-hash" in refusal(w1, *renew)[2]["fix"]
    assert refusal(w1, *renew, "--discovery-token-ca-cert-hash", cluster.pin)[1] == "WrongPin"
    w1.run("joinctl", *renew, "--discovery-token-ca-cert-hash", pin)
    wait_until_served(cluster, "w1")
    assert (cluster.get("node", "w1")["metadata"]["uid"], is_settled(w1), is_settled(cp1)) == (uid, True, True)


@pytest.mark.slow
def test_an_old_snapshot_finds_its_retired_key_and_brings_no_old_ca_back(cluster):
    cp1, operator = cluster.first, Operator(cluster.lab)
    operator.carry(cp1, "encryption", "rotate")
    cp1.sh(f"mkdir /root/aside; mv {PKI}/rotations/*-encryption.json /root/aside")
    _, code, problem = refusal(cp1, "etcd", "restore", SNAPSHOT, "--yes")
    assert (code, "the secretbox key key-" in problem["cause"]) == ("EncryptionKeyMissing", True)
    cp1.sh(f"mv /root/aside/* {PKI}/rotations")
    cp1.run("joinctl", "etcd", "restore", SNAPSHOT, "--yes")
    assert password(cluster) == CANARY
    ca = cp1.read(f"{PKI}/ca.crt")
    assert (
        cluster.get("configmap", "extension-apiserver-authentication", namespace="kube-system")["data"][
            "client-ca-file"
        ]
        == ca
    )
    assert (
        base64.b64encode(ca.encode()).decode()
        in cluster.get("configmap", "cluster-info", namespace="kube-public")["data"]["kubeconfig"]
    )
    operator.carry(cp1, "encryption", "rotate")
    assert len(outcome(cp1, "encryption", "status")["controlPlanes"]["cp1"]) == 1


@pytest.mark.slow
def test_a_restore_in_mid_rotation_goes_on_from_this_machines_stage(cluster):
    cp1, operator = cluster.first, Operator(cluster.lab)
    operator.carry(cp1, "certs", "rotate", "sa")
    cp1.run("joinctl", "etcd", "snapshot", "/root/midst.db")
    cp1.run("joinctl", "etcd", "restore", SNAPSHOT, "--yes")
    assert outcome(cp1, "status")["rotation"]["stage"] == "sign"
    operator.carry(cp1, "certs", "rotate", "sa", "--finish")
    cp1.run("joinctl", "etcd", "restore", "/root/midst.db", "--yes")
    operator.carry(cp1, "certs", "rotate", "sa", "--finish")
    assert (cp1.read(f"{PKI}/sa.pub").count("BEGIN"), outcome(cp1, "status")["rotation"]) == (1, None)


@pytest.mark.slow
def test_a_kubelet_is_served_after_each_renewal(cluster):
    cp1, serving = cluster.first, "/var/lib/kubelet/pki/kubelet-server-current.pem"
    applied(cp1, patches(cp1, flag("kube-controller-manager", "--cluster-signing-duration=90s")))
    cp1.sh(f"rm {serving}; systemctl restart kubelet")
    seen = set()
    wait_for("three certificates", lambda: seen.add(cp1.read(serving)) or len(seen) == 3, timeout=400, every=2)
    wait_until_served(cluster, "cp1")
    applied(cp1, patches(cp1, flag("kube-controller-manager", "--cluster-signing-duration=24h")))


@pytest.mark.slow
def test_a_control_plane_joins_after_a_rotation_and_not_during_one(cluster):
    cp1, cp2, operator = cluster.first, cluster.lab.node("cp2"), Operator(cluster.lab)
    cluster.kubectl("delete", "node", "w1", "--ignore-not-found")

    def join():
        key = cp1.run("joinctl", "init", "phase", "upload-certs", "--upload-certs").stdout.split()[-1]
        command = cp1.run("joinctl", "token", "create", "--print-join-command", f"--certificate-key={key}")
        return outcome(cp2, *command.stdout.split()[1:])["error"]

    operator.carry(cp1, "certs", "rotate", "front-proxy-ca")
    assert join()["code"] == "RotationUnfinished"
    operator.carry(cp1, "certs", "rotate", "front-proxy-ca", "--abort")
    operator.carry(cp1, "certs", "rotate", "front-proxy-ca", "--finish")
    assert join() is None
    assert cluster.kubectl("get", "secret", "canary", via=cp2).stdout
    wait_until_served(cluster, "cp2")
    cp2.run("joinctl", "reset", "--force")
    cluster.kubectl("delete", "node", "cp2", "--ignore-not-found")


@pytest.mark.slow
def test_the_setting_can_be_turned_off_again_and_reset_leaves_no_timer(cluster):
    cp1 = cluster.first
    applied(cp1, config(cp1, kubelet={"serverTLSBootstrap": False}))
    assert not [word for word in running(cp1, "kube-apiserver") if "kubelet-certificate-authority" in word]
    assert cp1.run("systemctl", "is-active", "joinctl-approve.timer", check=False).stdout.strip() != "active"
    applied(cp1, config(cp1))
    cp1.run("joinctl", "reset", "--force")
    assert (leftovers(cp1), cp1.run("find", "/etc/systemd", "-name", "joinctl-approve*").stdout) == ([], "")


@pytest.mark.slow
def test_cas_that_have_expired_are_renewed(cluster):
    cp1, w1 = cluster.lab.nodes("short", "short-w")
    life = {"caCertificateValidityPeriod": "100s"}
    short, ends = Cluster.init(cluster.lab, cp1, tool="joinctl", cluster=life), time.time() + 100
    short.join(w1)
    applied(cp1, config(cp1, {"caCertificateValidityPeriod": None}))
    time.sleep(max(0, ends - time.time()))
    for node in (cp1, w1):
        node.stop()
        node.start()
    assert "joinctl certs renew" in refusal(cp1, "certs", "renew", "all")[2]["fix"]
    command = "joinctl certs renew ca"
    while command:
        result = outcome(cp1, *command.split()[1:], "--yes")
        print(command, result["seconds"], result["warnings"], result["error"])
        assert result["ok"]
        for name in result.get("pending", ()):
            token = cp1.run("joinctl", "token", "create").stdout.strip()
            cluster.lab[name].sh(f"joinctl certs renew kubelet.conf --token {token}; joinctl apply --yes")
        command = result.get("next", "joinctl certs renew ca")
    w1.run("joinctl", "certs", "renew", "kubelet.conf", "--token", cp1.run("joinctl", "token", "create").stdout.strip())
    rotating.take_admin_conf(short)
    short.wait_ready(cp1, w1)
    assert (end_of(w1).year > time.gmtime().tm_year, is_settled(cp1), is_settled(w1)) == (True, True, True)
