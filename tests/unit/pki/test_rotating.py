"""The parts of a rotation that need no cluster: edits of an encryption configuration, CAs, and the seal."""

import itertools
import subprocess
from datetime import datetime, timezone
from pathlib import Path

import pytest
import yaml

from joinctl.change import key_reports, planning
from joinctl.config.model import ClusterConfiguration
from joinctl.node import compare
from joinctl.node.facts import HostFacts
from joinctl.node.plan import EtcdMembers, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.objects import kubelet_config
from joinctl.pki import authorities, keys, kubeconfigs, providers, sealing, signing
from joinctl.validation import named
from tests.certificates import SERVER, issue

NOW = datetime(2027, 1, 1, tzinfo=timezone.utc)
OLD, NEW = providers.provider("aescbc", b"o" * 32, NOW), providers.provider("secretbox", b"n" * 32, NOW)
PLAIN, PKI = {"identity": {}}, Path("/etc/kubernetes/pki")


def configuration(*entries):
    resources = [{"resources": names.split(), "providers": list(listed)} for names, *listed in entries]
    return yaml.safe_dump({"kind": "EncryptionConfiguration", "resources": resources}).encode()


def kinds(content, resource):
    return [label.partition(":")[0] for label in key_reports.keys_for(key_reports.of(content), resource)]


@pytest.mark.parametrize(
    ("entries", "secrets", "configmaps"),
    [
        ([], ["secretbox"], ["identity"]),
        ([("secrets configmaps", OLD, PLAIN)], ["secretbox"], ["secretbox"]),
        ([("configmaps", OLD)], ["secretbox"], ["secretbox"]),
        ([("configmaps", PLAIN, OLD), ("secrets", OLD)], ["secretbox"], ["identity", "aescbc"]),
        ([("*.*", PLAIN, OLD)], ["secretbox"], ["identity", "aescbc"]),
        ([("events", PLAIN), ("*.*", OLD, PLAIN)], ["secretbox", "identity"], ["secretbox", "identity"]),
    ],
)
def test_each_stage_reads_what_the_one_before_wrote(entries, secrets, configmaps):
    first = configuration(*entries) if entries else b""
    stages = [first, *(edit(first, NEW) for edit in (providers.reading, providers.writing, providers.alone))]
    reports = list(map(key_reports.of, stages))
    for earlier, later in itertools.pairwise(reports):
        assert [*key_reports.unread(earlier, later), *key_reports.unread(later, earlier)] == []
    assert (kinds(stages[-1], "secrets"), kinds(stages[-1], "configmaps")) == (secrets, configmaps)
    assert kinds(stages[1], "secrets")[:-1] == kinds(first, "secrets")


def test_a_retired_key_comes_back_only_to_read():
    now, retired, name = providers.alone(b"", NEW), configuration(("secrets", OLD)), OLD["aescbc"]["keys"][0]["name"]
    assert kinds(providers.with_retired(now, retired, "aescbc", name), "secrets") == ["secretbox", "aescbc"]
    assert kinds(providers.with_retired(now, b"", "identity", ""), "secrets") == ["secretbox", "identity"]
    assert providers.with_retired(now, retired, "aescbc", "another") is None


def test_a_seal_opens_only_with_every_key_and_for_the_same_record():
    one, two, other = (issue("any") for _ in range(3))
    sealed = sealing.seal(b"new", [one.key_pem, two.key_pem], b"record")
    assert sealing.unseal(sealed, [keys.key_pem(one.key), two.key_pem.replace(b"\n", b"\r\n")], b"record") == b"new"
    for held, bound in (([one, other], b"record"), ([one], b"record"), ([], b"record"), ([one, two], b"another")):
        assert sealing.unseal(sealed, [each.key_pem for each in held], bound) is None


def test_openssl_finds_the_way_to_a_renewed_ca_and_across_a_rotation(tmp_path):
    def verifies(leaf, trusted, *chain):
        for name, certificates in {"leaf": [leaf], "trusted": trusted, "chain": [leaf, *chain]}.items():
            (tmp_path / name).write_bytes(b"".join(map(keys.certificate_pem, certificates)))
        words = ["openssl", "verify", "-CAfile", "trusted", "-untrusted", "chain", "leaf"]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, check=False).returncode == 0

    old, key = issue("kubernetes", days=(-9, -1)), keys.new_key()
    leaf, renewed = issue("server", old, SERVER).certificate, authorities.renewed(old.certificate, old.key, 3600)
    assert (verifies(leaf, [old.certificate]), verifies(leaf, [renewed])) == (False, True)
    new = signing.Authority(certificate=authorities.successor("kubernetes", key, 3600), key=key)
    later = signing.issue(keys.new_key(), keys.subject("server"), new, usages=[SERVER], seconds=60)
    across = authorities.cross_signed(new.certificate, signing.Authority(certificate=renewed, key=old.key))
    assert (verifies(later, [renewed]), verifies(later, [renewed], across)) == (False, True)
    assert verifies(later, [new.certificate], across)
    assert all(verifies(each, [renewed, new.certificate]) for each in (leaf, later))


def test_a_bundle_reaches_kubeconfigs_whole_and_never_the_signer():
    own, other, cluster = issue("kubernetes"), issue("root"), ClusterConfiguration(kubernetes_version="v1.34.3")
    read = {PKI / "ca.crt": own.pem + other.pem, PKI / "ca.key": own.key_pem}.get
    settings = ClusterSettings(configuration=cluster, kubelet=kubelet_config.shared(cluster, None))
    host = planning.with_ca(HostFacts(), settings, read)
    planned = plan(NodeSpec(workflow="init", control_plane=True), settings, host, EtcdMembers())
    signer, manifest = compare.wanted(planned, "kube-controller-manager", read)
    assert (signer.content, f"--cluster-signing-cert-file={signer.path}" in manifest.content.decode()) == (
        own.pem,
        True,
    )
    (admin,) = kubeconfigs.ensure("admin", planned.cp, read)
    assert kubeconfigs.contexts.access(admin.content, admin.path, read).ca == own.pem + other.pem
    pod = planned.pods["kube-controller-manager"]
    (problem,) = named.check(
        "kube-controller-manager", pod, "cluster-signing-cert-file", signer.path, read(PKI / "ca.crt")
    )
    assert "more than one certificate" in problem.cause
