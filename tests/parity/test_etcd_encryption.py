"""Which encryption configurations can read what a real API server has stored."""

import base64
import json
import subprocess

import pytest

from joinctl.cluster.api import Api, path
from joinctl.config.kubeconfig import Access
from joinctl.etcd import backup, encryption, snapshot
from lab import binaries
from tests.certificates import SERVER, issue
from tests.parity.etcd_cluster import running
from tests.parity.loopback import free_ports

IDENTITY = {"identity": {}}


def key(provider, name="one", letter=b"a"):
    return {provider: {"keys": [{"name": name, "secret": base64.b64encode(letter * 32).decode()}]}}


WRITTEN = {"secrets": [key("aescbc")], "configmaps": [key("aesgcm")], "leases.coordination.k8s.io": [key("secretbox")]}


def configuration(providers):
    resources = [{"resources": [name], "providers": listed} for name, listed in providers.items() if listed]
    header = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration"}
    return json.dumps({**header, "resources": resources}).encode()


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A snapshot's keys and values: two Secrets, of which one was written twice, and a deleted third."""
    folder, ca, (port,) = tmp_path_factory.mktemp("encrypted"), issue("kubernetes"), free_ports(1)
    own = issue("kube-apiserver", ca, SERVER)
    given = {"crt": own.pem, "key": own.key_pem, "tokens": b"t,me,1,system:masters\n", "keys": configuration(WRITTEN)}
    for name, content in given.items():
        (folder / name).write_bytes(content)
    with running(folder, 1) as (member,):
        flags = (
            f"etcd-servers={member.url} secure-port={port} bind-address=127.0.0.1 advertise-address=127.0.0.1 "
            "endpoint-reconciler-type=none tls-cert-file=crt tls-private-key-file=key service-account-key-file=crt "
            "service-account-signing-key-file=key service-account-issuer=a token-auth-file=tokens "
            "encryption-provider-config=keys etcd-prefix=/own/prefix"
        )
        command = [binaries.kubernetes() / "kube-apiserver", *(f"--{flag}" for flag in flags.split())]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as server:
            try:
                api = Api(Access(server=f"https://127.0.0.1:{port}", ca=ca.pem, token="t"), timeout=120)
                for kind, name in (("Secret", "a"), ("Secret", "b"), ("Secret", "c"), ("ConfigMap", "a")):
                    api.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "default"}})
                lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
                api.create({**lease, "metadata": {"name": "a", "namespace": "default"}})
                api.delete(path("Secret", "c", "default"))
            finally:
                server.kill()
        member.put("/own/prefix/secrets/default/a", dict(member.etcd.values("/own/"))["/own/prefix/secrets/default/a"])
        member.put("/calico/other", b"k8s:enc:aescbc:v1:not-the-api-servers:")
        snapshot.save(member.etcd, folder / "snapshot.db")
    with backup.read(folder / "snapshot.db").database() as database:
        return list(database.current())


def lacking(stored, changes):
    found = encryption.unreadable(stored, configuration(WRITTEN | changes), prefix="/own/prefix")
    return [(each.resource, each.provider, each.key, each.name_is_known) for each in found]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"secrets": [key("aesgcm", "two"), key("aescbc", letter=b"b"), key("aescbc")]},
        {"secrets": [], "configmaps": [], "*.": [IDENTITY, key("aescbc"), key("aesgcm")]},
        {"namespaces": [key("aescbc"), IDENTITY]},
    ],
)
def test_a_configuration_with_every_key_reads_all(stored, changes):
    assert lacking(stored, changes) == []


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"secrets": [key("aescbc", "two")]}, ("secrets", "aescbc", "one", False)),
        ({"secrets": [key("aescbc", letter=b"b")]}, ("secrets", "aescbc", "one", True)),
        ({"secrets": [IDENTITY], "*.*": [key("aescbc"), IDENTITY]}, ("secrets", "aescbc", "one", False)),
        ({"configmaps": [key("aesgcm", letter=b"b")]}, ("configmaps", "aesgcm", "one", True)),
        ({"leases.coordination.k8s.io": []}, ("leases", "secretbox", "one", False)),
        ({"leases.coordination.k8s.io": [key("secretbox", letter=b"b")]}, ("leases", "secretbox", "one", True)),
        ({"namespaces": [key("aescbc")]}, ("namespaces", "identity", "", False)),
    ],
)
def test_a_key_that_is_missing_or_changed_is_named(stored, changes, expected):
    assert lacking(stored, changes) == [expected]


def test_only_the_last_value_of_a_key_that_is_not_deleted_counts(stored):
    found = encryption.unreadable(stored, b"", prefix="/own/prefix")
    assert [each.count for each in found if each.resource == "secrets"] == [2]
