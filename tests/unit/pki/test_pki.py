import dataclasses
import threading
from collections import deque
from datetime import datetime, timezone
from pathlib import Path

import pytest

from joinctl.config.control_plane import ControlPlane
from joinctl.config.model import APIServer, BootstrapToken, ClusterConfiguration, EtcdSettings, ExternalEtcd
from joinctl.errors import InputError, PreflightError, TrustError
from joinctl.objects import tokens
from joinctl.pki import certificates, keys, kubeconfigs, shared, signing
from lab.process import wait_for

PKI = Path("/etc/kubernetes/pki")
CLUSTER = ClusterConfiguration(kubernetes_version="v1.34.3", encryption_algorithm="ECDSA-P256")
CP = ControlPlane(cluster=CLUSTER, name="cp1", address="10.0.0.1")
NOW = datetime(2030, 1, 1, tzinfo=timezone.utc)


def with_cluster(**changes):
    return dataclasses.replace(CP, cluster=dataclasses.replace(CLUSTER, **changes))


def wanted(disk, cp=CP):
    """Lazily, so that each step sees what the caller wrote for the ones before."""
    for name in certificates.CATALOG:
        yield from certificates.ensure(name, cp, disk.get)
    yield from certificates.ensure_service_account(cp, disk.get)
    for name in kubeconfigs.IDENTITIES:
        yield from kubeconfigs.ensure(name, cp, disk.get)


def complete(disk, cp=CP):
    for file in wanted(disk, cp):
        assert file.path not in disk
        disk[file.path] = file.content
    return disk


def refusal(disk, cp=CP):
    with pytest.raises(PreflightError) as caught:
        complete(disk, cp)
    return f"{caught.value.code} {caught.value}"


@pytest.fixture
def disk():
    return complete({})


def test_a_run_killed_after_any_file_is_finished_by_the_next(disk):
    for count in range(len(disk) + 1):
        resumed = complete(dict(list(disk.items())[:count]))
        assert resumed.keys() == disk.keys()
        assert list(wanted(resumed)) == []


@pytest.mark.parametrize(
    ("target", "source", "expected"),
    [
        ("apiserver.key", "ca.key", "does not match apiserver.key"),
        ("ca.key", "sa.key", "does not match ca.key"),
        ("sa.key", "ca.key", "does not match sa.key"),
        ("apiserver.key", "ca.crt", "not an unencrypted private key"),
        ("apiserver.crt", "ca.key", "not a certificate"),
        ("ca.crt", "apiserver.crt", "not a CA's certificate"),
        ("front-proxy-client.crt", "apiserver.crt", "was not issued by /etc/kubernetes/pki/front-proxy-ca.crt"),
    ],
)
def test_a_wrong_file_is_refused(disk, target, source, expected):
    disk[PKI / target] = disk[PKI / source]
    assert expected in refusal(disk)


@pytest.mark.parametrize("name", ["apiserver.key", "sa.key"])
def test_a_lost_key_is_refused(disk, name):
    del disk[PKI / name]
    assert f"has no {name} beside it" in refusal(disk)


def test_an_expired_certificate_is_refused():
    assert "expired on" in refusal(complete({}, with_cluster(certificate_validity_period=-60)))


def test_a_certificate_must_cover_the_names(disk):
    assert "is not valid for 10.0.0.2" in refusal(disk, dataclasses.replace(CP, address="10.0.0.2"))
    wildcard = complete({}, with_cluster(api_server=APIServer(cert_sans=("*.example.com",))))
    assert list(wanted(wildcard, with_cluster(control_plane_endpoint="api.example.com:443"))) == []
    assert "a.b.example.com" in refusal(wildcard, with_cluster(control_plane_endpoint="a.b.example.com"))


def test_an_external_ca_needs_everything_in_place(disk):
    assert not certificates.is_external(CP, disk.get)
    del disk[PKI / "ca.key"]
    assert certificates.is_external(CP, disk.get)
    assert list(wanted(disk)) == []
    for lost in (PKI / "apiserver.crt", CP.layout.kubeconfig("scheduler")):
        rest = {path: content for path, content in disk.items() if path != lost}
        assert refusal(rest).startswith(f"ExternalCAIncomplete {lost}")


def test_a_missing_ca_names_its_phases():
    with pytest.raises(PreflightError) as caught:
        certificates.ensure("etcd-peer", CP, {}.get)
    assert "certs/etcd-ca" in caught.value.problems[0].fix
    assert "download-certs" in caught.value.problems[0].fix


def test_an_intermediate_ca_signs_and_a_chain_leads_to_the_root(disk):
    root, key = certificates.authority("ca", CP, disk.get), keys.new_key()
    builder = signing._begin(key, keys.subject("middle"), root.certificate.subject, 3600, ca=True)
    middle = keys.certificate_pem(builder.sign(root.key, keys.digest(root.key)))
    below = complete({PKI / "ca.crt": middle + disk[PKI / "ca.crt"], PKI / "ca.key": keys.key_pem(key)})
    assert list(wanted(below)) == []

    disk |= {path: below[path] for path in (PKI / "apiserver.crt", PKI / "apiserver.key")}
    assert "was not issued by" in refusal(disk)
    disk[PKI / "apiserver.crt"] += middle
    assert list(wanted(disk)) == []


def test_another_clusters_kubeconfig_is_refused(disk):
    path = CP.layout.kubeconfig("admin")
    for content in (complete({})[path], b"clusters: 3"):
        assert refusal(disk | {path: content}).startswith(f"ForeignKubeconfig {path}")


def test_sealed_files_come_back_with_keys_first_and_private(disk):
    key = shared.new_certificate_key()
    del disk[PKI / "ca.key"]
    data = shared.seal(CLUSTER, key, disk.get)
    files = shared.unseal(CLUSTER, key, data)
    assert data["ca.key"] == ""
    assert all(file.content == disk[file.path] for file in files)
    assert [(file.path.suffix == ".key", file.mode) for file in files] == [(True, 0o600)] * 3 + [(False, 0o644)] * 4
    with pytest.raises(TrustError, match="does not open"):
        shared.unseal(CLUSTER, shared.new_certificate_key(), data)
    with pytest.raises(InputError, match="64 hexadecimal"):
        shared.unseal(CLUSTER, key[1:], data)
    with pytest.raises(PreflightError, match="lacks external-etcd-ca"):
        shared.unseal(with_cluster(etcd=EtcdSettings(external=ExternalEtcd(ca_file="/ca"))).cluster, key, data)


@pytest.mark.parametrize(
    ("lifetime", "expires"),
    [
        ({}, "2030-01-02T00:00:00Z"),
        ({"ttl": 90}, "2030-01-01T00:01:30Z"),
        ({"ttl": 0}, None),
        ({"expires": "2031-01-01T02:00:00.5+02:00"}, "2031-01-01T00:00:00Z"),
    ],
)
def test_a_token_survives_its_secret(lifetime, expires):
    token = BootstrapToken(token=tokens.generate(), description="für CI", usages=("signing",), **lifetime)
    assert tokens.from_secret(tokens.secret(token, NOW)) == dataclasses.replace(token, ttl=None, expires=expires)


def test_a_secret_under_another_name_is_no_token():
    secret = tokens.secret(BootstrapToken(token=tokens.generate()), NOW)
    with pytest.raises(ValueError, match="does not hold"):
        tokens.from_secret(secret | {"metadata": {"name": "bootstrap-token-other"}})
    assert not tokens.is_token("abcdef.0123456789abcdef\n")


def test_the_signature_is_the_detached_jws():
    expected = "eyJhbGciOiJIUzI1NiIsImtpZCI6ImFiY2RlZiJ9..0TaMGHmkUmrmJzX2IZH40z8KPjHdxhjPikTkoySmxlA"
    assert tokens.signature("abcdef.0123456789abcdef", "x") == expected


def test_keys_that_were_made_ahead_are_each_given_out_once():
    keys.make_ahead("ECDSA-P384", 3)
    wait_for("three keys", lambda: len(keys._ahead["ECDSA-P384"]) == 3, every=0.01)
    assert len({keys.key_pem(keys.new_key("ECDSA-P384")) for _ in range(5)}) == 5
    assert not keys._ahead["ECDSA-P384"]


def test_keys_go_on_being_made_ahead_once_some_are_taken_and_no_more_than_are_needed(monkeypatch):
    go, made = threading.Event(), []

    def make():
        made.append(threading.current_thread())
        assert made[-1] is threading.main_thread() or go.wait(10)

    monkeypatch.setitem(keys.ALGORITHMS, "RSA-3072", make)
    monkeypatch.setitem(keys._ahead, "RSA-3072", deque())
    keys.make_ahead("RSA-3072", 5)
    wait_for("the first key to be begun", lambda: made, every=0.01)
    keys.new_key("RSA-3072")
    go.set()
    made[0].join()
    assert (len(made), len(keys._ahead["RSA-3072"])) == (5, 4)
