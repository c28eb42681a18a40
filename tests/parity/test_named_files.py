"""The files that flags name, from a real API server to the joins of both tools."""

import base64
import json

import pytest
import yaml

from lab import binaries
from lab.config import API_VERSION, CERTIFICATE_KEY, TOKEN
from lab.process import wait_for
from lab.sandbox import Sandbox
from tests import certificates

FIRST, SHARED = "/var/lib/first", "/etc/shared"
FILES = {
    "encryption-provider-config": certificates.ENCRYPTION,
    "audit-policy-file": "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]\n",
}
ENCRYPTION, AUDIT = (f"{SHARED}/{name}.yaml" for name in FILES)
PREPARE = ("phase", "control-plane-prepare")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The control plane has no kubelet, so it has a folder of its own, and joins have kubeadm's folders."""
    with Sandbox(tmp_path_factory.mktemp("named")) as box:
        for name, text in FILES.items():
            box.write(f"{SHARED}/{name}.yaml", text)
        server = {
            "extraArgs": [{"name": name, "value": f"{SHARED}/{name}.yaml"} for name in FILES],
            "extraVolumes": [{"name": "shared", "hostPath": SHARED, "mountPath": SHARED, "pathType": "Directory"}],
        }
        documents = [
            {"kind": "InitConfiguration", "bootstrapTokens": [{"token": TOKEN}], "certificateKey": CERTIFICATE_KEY},
            {"kind": "ClusterConfiguration", "apiServer": server, "encryptionAlgorithm": "ECDSA-P256"},
        ]
        box.write("/etc/init.yaml", yaml.safe_dump_all({"apiVersion": API_VERSION, **each} for each in documents))
        box.path("/bin/etcd").symlink_to(binaries.etcd() / "etcd")
        where = (f"--apiserver-advertise-address={box.address}", f"--control-plane-endpoint={box.address}:6443")
        box.run(
            "joinctl",
            "init",
            "--disable-agent",
            f"--data-dir={FIRST}",
            "--config=/etc/init.yaml",
            "--upload-certs",
            *where,
        )
        wait_for("a signed token", lambda: "jws-" in kubectl(box, "get", "cm/cluster-info", "-nkube-public", "-oyaml"))
        stored = kubectl(box, "get", "cm/kubeadm-config", "-nkube-system", "-ojson")
        kubectl(box, "replace", "-f-", input=stored.replace(FIRST, "/etc/kubernetes"))
        yield box


@pytest.fixture
def box(cluster):
    cluster.run("sh", "-c", f"rm -rf {SHARED} /etc/elsewhere /etc/patches /etc/kubernetes/*")
    return cluster


def kubectl(box, *words, **options):
    return box.run("kubectl", f"--kubeconfig={FIRST}/admin.conf", *words, **options).stdout


def join(box, *words, tool="joinctl", key=True, check=True):
    how = (
        f"{box.address}:6443",
        f"--token={TOKEN}",
        "--discovery-token-unsafe-skip-ca-verification",
        "--control-plane",
    )
    return box.run(tool, "join", *words, *how, *[f"--certificate-key={CERTIFICATE_KEY}"] * key, check=check)


def found(box, *words, **options):
    """What a join says of these files. The sandbox has other faults, such as no container runtime."""
    result = json.loads(join(box, *words, "-o", "json", check=False, **options).stdout)
    problems = [*result["warnings"], *(result["error"]["problems"] if result["error"] else [])]
    ours = (each for each in problems if each["code"].startswith(("SharedFile", "Encryption", "PathMissing")))
    return {(each["severity"], each["code"], each["source"]) for each in ours}


def patch(box, content):
    box.write("/etc/patches/kube-apiserver.yaml", json.dumps({"spec": content}))
    return "--patches=/etc/patches"


def test_kubeadm_accepts_the_secret_and_it_is_encrypted(box):
    join(box, *PREPARE, "all", tool="kubeadm")
    assert box.read("/etc/kubernetes/pki/ca.key") == box.read(f"{FIRST}/pki/ca.key")
    data = json.loads(kubectl(box, "get", "secret/kubeadm-certs", "-nkube-system", "-ojson"))["data"]
    assert b"formatVersion" not in base64.b64decode(data["joinctl-files"])


def test_the_files_arrive(box):
    assert found(box) == set()
    join(box, *PREPARE, "all")
    assert {name: box.read(f"{SHARED}/{name}.yaml") for name in FILES} == FILES
    assert box.path(ENCRYPTION).stat().st_mode & 0o777 == 0o600


def test_they_go_only_where_the_joiners_own_pod_has_them(box):
    moved = patch(box, {"volumes": [{"name": "shared", "hostPath": {"path": "/etc/elsewhere"}}]})
    join(box, *PREPARE, "all", moved)
    assert (len(list(box.path("/etc/elsewhere").iterdir())), box.path(SHARED).exists()) == (2, False)


def test_without_the_key_they_must_be_there(box):
    assert found(box, key=False) == {("error", "SharedFileMissing", path) for path in (ENCRYPTION, AUDIT)}
    box.write(ENCRYPTION, FILES["encryption-provider-config"])
    box.write(AUDIT, FILES["audit-policy-file"])
    assert found(box, key=False) == {("warning", "EncryptionUnchecked", ENCRYPTION)}


def test_other_encryption_keys_are_refused_and_another_layout_is_not(box):
    same = FILES["encryption-provider-config"]
    box.write(ENCRYPTION, same.replace("YQ==", "Yg=="))
    box.write(AUDIT, FILES["audit-policy-file"].replace("None", "Metadata"))
    expected = {("error", "EncryptionDiffers", ENCRYPTION), ("warning", "SharedFileDiffers", AUDIT)}
    assert found(box) == found(box, *PREPARE, "download-certs") == expected
    assert not box.path("/etc/kubernetes/pki").exists()
    box.write(ENCRYPTION, f"# Ours.\r\n{yaml.safe_dump(yaml.safe_load(same))}")
    join(box, *PREPARE, "download-certs")
    assert "Metadata" in box.read(AUDIT)


def test_a_joiner_that_would_not_encrypt_is_refused(box):
    plain = patch(box, {"containers": [{"name": "kube-apiserver", "args": ["--encryption-provider-config="]}]})
    assert found(box, plain) == {("error", "EncryptionDiffers", None)}
    # Without the upload, the running API server's mirror pod tells.
    pod = yaml.safe_load(box.read(f"{FIRST}/manifests/kube-apiserver.yaml"))
    pod["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "any"}
    pod["spec"]["nodeName"] = "first"
    kubectl(box, "create", "-f-", input=json.dumps(pod))
    assert found(box, *PREPARE, "all", plain) == {("error", "EncryptionDiffers", None)}
    assert not box.path("/etc/kubernetes/manifests").exists()
    join(box, *PREPARE, "all")
