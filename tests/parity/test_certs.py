"""The certificate commands beside kubeadm's, on the same files."""

import base64
import json
import re
import shlex
import shutil
import sys

import pytest
import yaml
from cryptography import x509

from joinctl.pki import checks, keys
from lab import binaries
from lab.sandbox import Sandbox
from tests.certificates import KUBECONFIGS, LEAVES, PKI, redate

CONFIG = f"""\
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v{binaries.NEWEST}
controlPlaneEndpoint: api.example:443
encryptionAlgorithm: ECDSA-P256
certificateValidityPeriod: 2400h
"""
GIVEN = ("--config", "/etc/cluster.yaml")
EXTERNAL_ETCD = "etcd: {external: {endpoints: ['https://10.77.0.9:2379']}}\n"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("certs")) as box:
        box.write(GIVEN[1], CONFIG + "apiServer: {certSANs: [old.example]}\n")
        for phase in ("certs", "kubeconfig"):
            box.run("kubeadm", "init", "phase", phase, "all", *GIVEN)
        shutil.copytree(box.path("/etc/kubernetes"), box.path("/etc/original"))
        yield box


def restore(box):
    shutil.rmtree(box.path("/etc/kubernetes"))
    shutil.copytree(box.path("/etc/original"), box.path("/etc/kubernetes"))


@pytest.fixture
def box(made):
    restore(made)
    made.write(GIVEN[1], CONFIG)
    return made


def profile(certificate):
    """All but the key, the serial number and the time of issue."""
    life = (certificate.not_valid_after_utc - certificate.not_valid_before_utc).days
    extensions = {
        each.oid: set(each.value) if isinstance(each.value, x509.SubjectAlternativeName) else each
        for each in certificate.extensions
    }
    return set(certificate.subject), certificate.issuer, keys.algorithm_of(certificate), life, extensions


def opened(text):
    """A kubeconfig without its certificate and key, and those two."""
    config = yaml.safe_load(text)
    user = config["users"][0]["user"]
    pem, key = (base64.b64decode(user.pop(f"client-{part}-data", "")) for part in ("certificate", "key"))
    return config, keys.load_certificates(pem)[0] if pem else None, keys.load_key(key) if key else None


def held(box, path):
    if path.endswith(".conf"):
        return opened(box.read(path))
    key = keys.load_key(box.path(path).with_suffix(".key").read_bytes())
    return None, keys.load_certificates(box.path(path).read_bytes())[0], key


def snapshot(box, folder="/etc/kubernetes"):
    return {path: path.read_bytes() for path in box.path(folder).rglob("*") if path.is_file()}


def renew(box, *arguments, check=True):
    return json.loads(box.run("joinctl", "certs", "renew", *arguments, "-o", "json", check=check).stdout)


def renewed(result):
    return [each["name"] for each in result["certificates"] if each["outcome"] == "renewed"]


@pytest.mark.parametrize("more", ["", EXTERNAL_ETCD])
def test_check_expiration(box, more):
    box.write(GIVEN[1], CONFIG + more)
    redate(box, sys.executable, -3, f"{PKI}/apiserver.crt", KUBECONFIGS[0])
    box.run("rm", KUBECONFIGS[1], f"{PKI}/front-proxy-ca.key", f"{PKI}/etcd/peer.crt")

    def answers(tool):
        command = (tool, "certs", "check-expiration", *GIVEN)
        value = json.loads(box.run(*command, "-o", "json").stdout)
        for entry in (*value["certificates"], *value["certificateAuthorities"]):
            entry["residualTime"] = round(entry["residualTime"] / 86400)
        return value, [line.rstrip() for line in box.run(*command).stdout.splitlines()]

    assert answers("joinctl") == answers("kubeadm")


def test_residual_time_is_that_of_each_kubeadm(box):
    """One certificate on each side of a change of units. A cell may change between two commands."""
    hour = 1 / 24
    spans = [2.99 * hour, 3.009 * hour, 7.99 * hour, 47.5 * hour, 2.02, 7.98, 8.5, 729.5, 730.5, 2919.5, 2921]
    for days, path in zip(spans, LEAVES, strict=True):
        redate(box, sys.executable, days, path)

    def cells(tool):
        lines = box.run(tool, "certs", "check-expiration", *GIVEN).stdout.splitlines()
        return [line.split()[6] for line in lines if "UTC" in line]

    for version in binaries.VERSIONS:
        box.write(GIVEN[1], CONFIG.replace(binaries.NEWEST, version))
        kubeadm = binaries.kubernetes(version) / "kubeadm"
        before, ours, after = cells(kubeadm), cells("joinctl"), cells(kubeadm)
        assert len(set(ours)) > len(spans)
        assert all(cell in either for cell, *either in zip(ours, before, after, strict=True)), (ours, before)


def test_a_certificate_that_is_not_valid_yet_is_not_fine_and_is_due(box):
    redate(box, sys.executable, 1095, LEAVES[0], KUBECONFIGS[0], start=730)
    table = box.run("joinctl", "certs", "check-expiration")
    assert [line.split()[0] for line in table.stdout.splitlines() if "<invalid>" in line] == ["admin.conf", "apiserver"]
    assert table.stderr.count("[CertificateDates]") == 2
    listed = json.loads(box.run("joinctl", "certs", "check-expiration", "-ojson").stdout)["certificates"]
    assert [each["name"] for each in listed if not each["residualTime"]] == ["admin.conf", "apiserver"]
    assert renewed(renew(box, "all", "--no-restart", "--if-expiring-within=30d")) == ["admin.conf", "apiserver"]
    assert "<invalid>" not in box.run("joinctl", "certs", "check-expiration").stdout


def test_a_renewed_certificate_keeps_the_ca_that_followed_it(box):
    box.run("sh", "-c", f"cat {PKI}/ca.crt >>{LEAVES[0]}")
    old = keys.load_certificates(box.read(LEAVES[0]).encode())
    renew(box, "apiserver", "--no-restart")
    new = keys.load_certificates(box.read(LEAVES[0]).encode())
    assert (new[0] != old[0], new[1:]) == (True, old[1:])


def test_the_context_of_another_cluster_with_the_same_names_is_left_alone(box):
    for phase in ("certs ca", "kubeconfig admin --kubeconfig-dir=/etc/staging"):
        box.run("kubeadm", "init", "phase", *phase.split(), "--cert-dir=/etc/staging", "--kubernetes-version=v1.34.3")
    box.run("sed", "-i", "s/kubernetes/staging/g", "/etc/staging/admin.conf")
    both = {"KUBECONFIG": f"/etc/staging/admin.conf:{KUBECONFIGS[0]}"}
    box.write(KUBECONFIGS[0], box.run("kubectl", "config", "view", "--raw", env=both).stdout)

    def context(*chosen):
        return box.run(
            "kubectl", f"--kubeconfig={KUBECONFIGS[0]}", "config", "view", "--raw", "--minify", *chosen
        ).stdout

    own, current = context("--context=kubernetes-admin@kubernetes"), context()
    assert renewed(renew(box, "admin.conf", "--no-restart")) == ["admin.conf"]
    assert ("staging" in current, context()) == (True, current)
    assert context("--context=kubernetes-admin@kubernetes") != own


@pytest.mark.parametrize("new_ca", [False, True])
def test_renewal_gives_what_kubeadms_does(box, new_ca):
    if new_ca:
        box.run("kubeadm", "init", "phase", "certs", "ca", "--cert-dir=/etc/next", "--kubernetes-version=v1.34.3")

    def after(*command):
        restore(box)
        box.run("sh", "-c", f"cp /etc/next/ca.* {PKI}" if new_ca else "true")
        old = {path: held(box, path)[1].public_key() for path in LEAVES}
        box.run(*command, *GIVEN)
        found = {}
        for path in LEAVES:
            rest, certificate, key = held(box, path)
            assert keys.belong_together(key, certificate)
            assert certificate.public_key() != old[path]
            found[path] = rest, profile(certificate), box.path(path).stat().st_mode
        return found

    assert after("joinctl", "certs", "renew", "all", "--no-restart") == after("kubeadm", "certs", "renew", "all")


def test_configured_names_are_added_and_old_ones_stay(box):
    box.write(GIVEN[1], CONFIG + "apiServer: {certSANs: [new.example]}\n")
    old = checks.names_in(held(box, LEAVES[0])[1])
    assert renewed(renew(box, "apiserver", "--no-restart", *GIVEN)) == ["apiserver"]
    assert "old.example" in old
    assert checks.names_in(held(box, LEAVES[0])[1]) == old | {"new.example"}


def test_only_what_is_due_and_can_be_signed_here_is_renewed(box):
    redate(box, sys.executable, 20, f"{PKI}/front-proxy-client.crt", f"{PKI}/etcd/peer.crt", KUBECONFIGS[3])
    box.run("rm", f"{PKI}/front-proxy-ca.key", KUBECONFIGS[1])
    before, arguments = snapshot(box), ("all", "--no-restart", "--if-expiring-within=30d")
    assert renew(box, *arguments, "--dry-run")["wouldChange"]
    assert snapshot(box) == before
    result = renew(box, *arguments)
    assert renewed(result) == ["etcd-peer", "scheduler.conf"]
    changed = {path.name for path, content in snapshot(box).items() if content != before[path]}
    assert changed == {"peer.crt", "peer.key", "scheduler.conf"}
    assert [warning["source"] for warning in result["warnings"]] == [f"{PKI}/front-proxy-client.crt"]
    assert keys.algorithm_of(held(box, KUBECONFIGS[3])[1]) == "ECDSA-P256", "with no configuration, the kind stays"


def test_a_ca_is_renewed_in_its_files_alone_and_kubeadm_goes_on_with_it(box):
    (_, old, _), leaf = held(box, f"{PKI}/ca.crt"), box.read(f"{PKI}/apiserver.crt")
    assert renewed(renew(box, "ca", "--no-restart", "--if-expiring-within=30d")) == []
    assert renewed(renew(box, "ca", "--no-restart", *GIVEN)) == ["ca"]
    new = held(box, f"{PKI}/ca.crt")[1]
    assert (new != old, keys.pin(new), box.read(f"{PKI}/apiserver.crt")) == (True, keys.pin(old), leaf)
    assert base64.b64encode(keys.certificate_pem(new)).decode() in box.read(KUBECONFIGS[0])
    box.run("kubeadm", "certs", "renew", "all", *GIVEN)
    held(box, f"{PKI}/apiserver.crt")[1].verify_directly_issued_by(old)


def test_another_folder(box):
    shutil.copytree(box.path(PKI), box.path("/etc/other"), dirs_exist_ok=True)
    before = snapshot(box)
    assert renewed(renew(box, "etcd-server", "--no-restart", "--cert-dir=/etc/other")) == ["etcd-server"]
    assert held(box, "/etc/other/etcd/server.crt")[1] != held(box, f"{PKI}/etcd/server.crt")[1]
    assert snapshot(box) == before


@pytest.mark.parametrize(
    ("damage", "arguments", "code"),
    [
        ("true", "all", "NotANode"),
        ("true", "sa --no-restart", "InvalidFlag"),
        ("rm ca.key", "ca --no-restart", "KeyNotOurs"),
        ("true", "all --no-restart --if-expiring-within=30", "InvalidFlag"),
        ("cp ca.key front-proxy-ca.key", "all --no-restart", "InvalidCertificate"),
        ("mkdir .front-proxy-client.crt.joinctl", "all --no-restart", "FileAccess"),
    ],
)
def test_a_failure_leaves_every_file_as_it_was(box, damage, arguments, code):
    box.run("sh", "-c", f"cd {PKI} && {damage}")
    before = snapshot(box)
    assert renew(box, *arguments.split(), check=False)["error"]["code"] == code
    assert snapshot(box) == before


@pytest.mark.parametrize(("path", "phase"), [(LEAVES[5], "certs/etcd-peer"), (KUBECONFIGS[0], "kubeconfig/admin")])
def test_the_fix_for_an_expired_certificate_works(box, path, phase):
    redate(box, sys.executable, -1, path)
    command = ("joinctl", "init", "phase", phase, *GIVEN, "--cri-socket=unix:///run/none.sock")
    refusal = box.run(*command, check=False).stderr
    box.run(*shlex.split(re.findall("fix: run `(.+)`", refusal)[0]))
    box.run(*command)


@pytest.mark.parametrize("more", ["", EXTERNAL_ETCD])
def test_generate_csr(box, tmp_path, more):
    box.write(GIVEN[1], CONFIG + more)

    def written(tool):
        folder, found = tmp_path / tool, {}
        box.run(tool, "certs", "generate-csr", *GIVEN, f"--cert-dir={folder}/pki", f"--kubeconfig-dir={folder}")
        for path in folder.rglob("*.csr"):
            request, name = x509.load_pem_x509_csr(path.read_bytes()), path.relative_to(folder)
            key_file = path.with_suffix("" if ".conf" in path.name else ".key")
            rest, _, key = (
                opened(key_file.read_text()) if ".conf" in path.name else (0, 0, keys.load_key(key_file.read_bytes()))
            )
            assert keys.belong_together(key, request)
            found[name] = rest, request.subject, [set(each.value) for each in request.extensions]
        return found, {path.relative_to(folder): path.stat().st_mode for path in folder.rglob("*")}

    for ours, theirs in zip(written("joinctl"), written("kubeadm"), strict=True):
        assert ours == theirs


def test_generate_csr_replaces_no_key(box):
    before = snapshot(box)
    refused = box.run("joinctl", "certs", "generate-csr", *GIVEN, check=False)
    assert (refused.returncode, "[KeyExists]" in refused.stderr, snapshot(box)) == (2, True, before)


@pytest.mark.parametrize("arguments", ["--org=a --org=b,c", "--validity-period=48h", "--token=secret"])
def test_kubeconfig_user(box, arguments):
    def printed(tool):
        rest, certificate, key = opened(
            box.run(tool, "kubeconfig", "user", *GIVEN, "--client-name=ann", *arguments.split()).stdout
        )
        assert certificate is None or keys.belong_together(key, certificate)
        return rest, *(profile(certificate) if certificate else ())

    assert printed("joinctl") == printed("kubeadm")


def test_kubeconfig_user_takes_this_control_planes_server(box):
    config, *_ = opened(box.run("joinctl", "kubeconfig", "user", "--client-name=ann").stdout)
    assert config["clusters"][0]["cluster"]["server"] == "https://api.example:443"


def test_every_command_of_kubeadms_is_there(box):
    listed = box.run("kubeadm", "--help").stdout.partition("Available Commands:")[2].partition("\n\n")[0]
    results = {name: box.run("joinctl", name, "--help", check=False) for name in re.findall(r"(?m)^  (\S+)", listed)}
    failed = {name: result for name, result in results.items() if result.returncode}
    assert ("upgrade" in results, failed) == (True, {})
