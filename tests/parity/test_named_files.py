"""The files that flags name, from a real API server to the joins of both tools."""

import base64
import json

import pytest
import yaml
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from joinctl.etcd.client import CLIENT_URLS
from joinctl.manifests import reading
from joinctl.objects import tokens
from joinctl.pki import keys
from lab import binaries
from lab.config import API_VERSION, CERTIFICATE_KEY, TOKEN
from lab.process import wait_for
from lab.sandbox import Sandbox

FIRST, SHARED = "/var/lib/first", "/etc/shared"
FLAGS = ("encryption-provider-config", "audit-policy-file", "admission-control-config-file")
ENCRYPTION, AUDIT, ADMISSION = (f"{SHARED}/{name}.yaml" for name in FLAGS)
LIMITS, OLD_KEY = f"{SHARED}/plugins/limits.yaml", f"{SHARED}/old.pub"
PREPARE = ("phase", "control-plane-prepare")


def provider(kind, name, letter):
    return {kind: {"keys": [{"name": name, "secret": base64.b64encode(letter.encode() * 32).decode()}]}}


BOX, GCM = provider("secretbox", "one", "a"), provider("aesgcm", "two", "b")


def encryption(secrets=(BOX,), config_maps=(GCM,)):
    entries = [
        {"resources": ["secrets"], "providers": secrets},
        {"resources": ["configmaps"], "providers": config_maps},
    ]
    head = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration"}
    return json.dumps(head | {"resources": [entry for entry in entries if entry["providers"]]})


FILES = {
    ENCRYPTION: encryption(),
    AUDIT: "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]\n",
    ADMISSION: "apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\n"
    "plugins: [{name: ResourceQuota, path: plugins/limits.yaml}]\n",
    LIMITS: "apiVersion: apiserver.config.k8s.io/v1\nkind: ResourceQuotaConfiguration\n",
    OLD_KEY: keys.public_pem(keys.new_key("RSA-2048").public_key()).decode(),
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The control plane has no kubelet, so it has a folder of its own, and joins have kubeadm's folders."""
    with Sandbox(tmp_path_factory.mktemp("named")) as box:
        copy(box, FILES)
        verifying = [{"name": "service-account-key-file", "value": file} for file in (f"{FIRST}/pki/sa.pub", OLD_KEY)]
        server = {
            "extraArgs": [*({"name": name, "value": f"{SHARED}/{name}.yaml"} for name in FLAGS), *verifying],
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
        mirror(box, "etcd")
        yield box


@pytest.fixture
def box(cluster):
    cluster.run("sh", "-c", f"rm -rf {SHARED} /etc/elsewhere /etc/patches /etc/kubernetes/* /var/lib/kubelet/*")
    return cluster


def kubectl(box, *words, **options):
    return box.run("kubectl", f"--kubeconfig={FIRST}/admin.conf", *words, **options).stdout


def copy(box, files):
    for path, text in files.items():
        box.write(path, text)


def mirror(box, component):
    """As a kubelet would show that pod."""
    pod = yaml.safe_load(box.read(f"{FIRST}/manifests/{component}.yaml"))
    urls = reading.flag(pod, "etcd", "advertise-client-urls")
    pod["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "any", CLIENT_URLS: urls}
    pod["spec"]["nodeName"] = "first"
    kubectl(box, "create", "-f-", input=json.dumps(pod))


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
    ours = (
        each
        for each in problems
        if each["code"].startswith(("SharedFile", "Encryption", "PathMissing", "ServiceAccount"))
    )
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
    assert {path: box.read(path) for path in FILES} == FILES
    assert box.path(ENCRYPTION).stat().st_mode & 0o777 == 0o600


def test_they_go_only_where_the_joiners_own_pod_has_them(box):
    moved = patch(box, {"volumes": [{"name": "shared", "hostPath": {"path": "/etc/elsewhere"}}]})
    join(box, *PREPARE, "all", moved)
    assert (len(list(box.path("/etc/elsewhere").iterdir())), box.path(SHARED).exists()) == (len(FILES), False)


def test_without_the_key_they_must_be_there(box):
    copy(box, {ADMISSION: FILES[ADMISSION]})
    assert found(box, key=False) == {("error", "SharedFileMissing", path) for path in (ENCRYPTION, AUDIT, LIMITS)}


def by_hand(box, *words, files=None):
    """What a join without an upload says, and whether it wrote its API server's manifest."""
    copy(box, {path: FILES[path] for path in FILES if path != OLD_KEY} | (files or {}))
    box.run("sh", "-c", f"cd {FIRST}; cp -n --parents pki/*ca.* pki/sa.* pki/etcd/ca.* /etc/kubernetes")
    said = found(box, *PREPARE, "all", *words, key=False)
    return said, box.path("/etc/kubernetes/manifests/kube-apiserver.yaml").exists()


def test_copies_of_the_keys_pass_and_the_other_public_key_is_fetched(box):
    spare = encryption([BOX, provider("aescbc", "next", "n"), {"identity": {}}])
    assert by_hand(box, files={ENCRYPTION: spare}) == (set(), True)
    assert box.read(OLD_KEY) == FILES[OLD_KEY]
    assert "joinctl-probe" not in kubectl(box, "get", "secrets,configmaps", "-nkube-system")


@pytest.mark.parametrize(
    "content",
    [
        encryption([provider("secretbox", "one", "z")]),
        encryption([provider("aescbc", "new", "n"), BOX]),
        encryption(config_maps=[provider("aesgcm", "two", "z")]),
        encryption(config_maps=()),
    ],
    ids=["another secret", "writes with an unknown key", "another secret for ConfigMaps", "no key for ConfigMaps"],
)
def test_a_copy_with_other_keys_is_refused_without_an_upload(box, content):
    assert by_hand(box, files={ENCRYPTION: content}) == ({("error", "EncryptionDiffers", ENCRYPTION)}, False)


def test_other_service_account_keys_are_refused(box):
    other = keys.new_key()
    pair = {"sa.key": keys.key_pem(other), "sa.pub": keys.public_pem(other.public_key())}
    files = {f"/etc/kubernetes/pki/{name}": content for name, content in pair.items()} | {OLD_KEY: FILES[OLD_KEY]}
    refused = {("error", "ServiceAccountKeys", path) for path in (OLD_KEY, "/etc/kubernetes/pki/sa.key")}
    assert by_hand(box, files=files) == (refused, False)


def test_reset_names_and_removes_what_the_join_wrote_and_keeps_the_operators_files(box):
    copy(box, {AUDIT: FILES[AUDIT]})
    join(box, *PREPARE, "download-certs")
    asked = box.run("joinctl", "reset", input="n\n", check=False).stderr
    assert (ENCRYPTION in asked, AUDIT in asked, box.path(ENCRYPTION).exists()) == (True, False, True)
    box.run("joinctl", "reset", "-f")
    assert [path for path in FILES if box.path(path).exists()] == [AUDIT]


def test_an_old_address_in_cluster_info_is_named(box):
    published = kubectl(box, "get", "cm/cluster-info", "-nkube-public", "-ojson")
    timeouts = {"apiVersion": API_VERSION, "kind": "JoinConfiguration", "timeouts": {"kubernetesAPICall": "1ms"}}
    box.write("/etc/join.yaml", json.dumps(timeouts))

    def publish(port):
        data = {"kubeconfig": json.loads(published)["data"]["kubeconfig"].replace(":6443", f":{port}")}
        data[f"jws-kubeconfig-{TOKEN[:6]}"] = tokens.signature(TOKEN, data["kubeconfig"])
        kubectl(box, "patch", "cm/cluster-info", "-nkube-public", "-p", json.dumps({"data": data}))

    publish(7443)
    result = join(box, *PREPARE, "download-certs", "--config=/etc/join.yaml", "-ojson", check=False)
    publish(6443)
    (problem,) = json.loads(result.stdout)["error"]["problems"]
    assert (result.returncode, problem["code"]) == (5, "Unreachable")
    assert f"{box.address}:7443" in problem["cause"]
    assert "kube-public/cluster-info" in problem["cause"]


def test_an_upload_of_an_earlier_release_still_opens(box):
    files = {
        f"kube-apiserver --{flag}": base64.b64encode(FILES[f"{SHARED}/{flag}.yaml"].encode()).decode() for flag in FLAGS
    }
    earlier = json.dumps({"formatVersion": 1, "files": files}).encode()
    sealed = bytes(12) + AESGCM(bytes.fromhex(CERTIFICATE_KEY)).encrypt(bytes(12), earlier, None)
    secret = json.loads(kubectl(box, "get", "secret/kubeadm-certs", "-nkube-system", "-ojson"))

    def store(value):
        kubectl(
            box, "patch", "secret/kubeadm-certs", "-nkube-system", "-p", json.dumps({"data": {"joinctl-files": value}})
        )

    store(base64.b64encode(sealed).decode())
    copy(box, {LIMITS: FILES[LIMITS]})
    result = join(box, *PREPARE, "all", check=False)
    store(secret["data"]["joinctl-files"])
    assert result.returncode == 0, result
    assert {path: box.read(path) for path in FILES} == FILES


def test_other_encryption_keys_are_refused_and_another_layout_is_not(box):
    same = FILES[ENCRYPTION]
    box.write(ENCRYPTION, encryption([provider("secretbox", "one", "z")]))
    box.write(AUDIT, FILES[AUDIT].replace("None", "Metadata"))
    expected = {("error", "EncryptionDiffers", ENCRYPTION), ("warning", "SharedFileDiffers", AUDIT)}
    assert found(box) == found(box, *PREPARE, "download-certs") == expected
    assert not box.path("/etc/kubernetes/pki").exists()
    box.write(ENCRYPTION, f"# Ours.\r\n{yaml.safe_dump(yaml.safe_load(same))}")
    join(box, *PREPARE, "download-certs")
    assert "Metadata" in box.read(AUDIT)


def test_a_joiner_that_would_not_encrypt_is_refused(box):
    plain = patch(box, {"containers": [{"name": "kube-apiserver", "args": ["--encryption-provider-config="]}]})
    assert found(box, plain) == {("error", "EncryptionDiffers", None)}
    # Without the upload, etcd's data tells, or the running API server's mirror pod.
    assert by_hand(box, plain) == ({("error", "EncryptionDiffers", None)}, False)
    mirror(box, "kube-apiserver")
    assert found(box, *PREPARE, "all", plain) == {("error", "EncryptionDiffers", None)}
    assert not box.path("/etc/kubernetes/manifests").exists()
    join(box, *PREPARE, "all")
