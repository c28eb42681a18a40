"""The etcd client against real etcd servers whose certificates and ports are not the ones that kubeadm would make."""

import json
import subprocess
from contextlib import ExitStack
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from joinctl.cluster.transport import Unreachable
from joinctl.config import model
from joinctl.config.kubeconfig import Access
from joinctl.errors import InputError, TrustError
from joinctl.etcd.client import Etcd, check_external
from lab import binaries
from lab.process import wait_for
from tests.certificates import CLIENT, SERVER, issue
from tests.parity.loopback import free_ports

CA = issue("etcd-ca")


@pytest.fixture
def start(tmp_path):
    """Starts etcd with a server certificate, and gives its URL and a client's access."""

    def run(server, *, ca=CA, split=False, client=None, flags=()):
        port, peer, http = free_ports(3)
        url, client = f"https://127.0.0.1:{port}", client or issue("client", ca, CLIENT)
        files = {"trusted-ca-file": ca.pem, "cert-file": server.pem, "key-file": server.key_pem}
        for name, content in (files | {"client.crt": client.pem, "client.key": client.key_pem}).items():
            (tmp_path / name).write_bytes(content)
        flags = dict(flags) | {name: tmp_path / name for name in files}
        flags |= {"data-dir": tmp_path / "data", "client-cert-auth": "true"}
        flags |= {"listen-client-urls": url, "advertise-client-urls": url, "heartbeat-interval": 10}
        flags |= {"listen-peer-urls": f"http://127.0.0.1:{peer}", "election-timeout": 100}
        flags |= {"listen-client-http-urls": f"https://127.0.0.1:{http}"} if split else {}
        command = [binaries.etcd() / "etcd", *(f"--{name}={value}" for name, value in flags.items())]
        process = stack.enter_context(subprocess.Popen(command, stderr=(tmp_path / "log").open("w")))
        stack.callback(process.kill)
        wait_for("etcd", lambda: "serving client traffic" in (tmp_path / "log").read_text())
        return url, Access(server="", ca=ca.pem, certificate=client.pem, key=client.key_pem)

    with ExitStack() as stack:
        yield run


def external(url, access):
    files = {"/ca": access.ca, "/crt": access.certificate, "/key": access.key}
    settings = model.ExternalEtcd(endpoints=(url,), ca_file="/ca", cert_file="/crt", key_file="/key")
    return check_external(
        model.ClusterConfiguration(etcd=model.EtcdSettings(external=settings)), lambda at: files[str(at)]
    )


def etcdctl(folder, url, *arguments):
    files = [f"--cacert={folder}/trusted-ca-file", f"--cert={folder}/client.crt", f"--key={folder}/client.key"]
    return subprocess.check_output([binaries.etcd() / "etcdctl", f"--endpoints={url}", *files, *arguments])


def works(url, access):
    etcd = Etcd(access, [url])
    (member,) = etcd.members()
    assert etcd.status(member).leader == member.id
    assert external(url, access) == []


def test_the_ids_are_those_that_etcdctl_shows(start, tmp_path):
    url, access = start(issue("etcd", CA, SERVER, CLIENT))
    shown = json.loads(etcdctl(tmp_path, url, "endpoint", "status", "-w", "json"))[0]["Status"]
    etcd = Etcd(access, [url])
    assert etcd.cluster_id == 0
    (member,) = etcd.members()
    status = etcd.status(member)
    assert etcd.cluster_id == status.cluster_id == shown["header"]["cluster_id"]
    assert (member.id, member.client_urls, status.version) == (shown["leader"], (url,), shown["version"])
    assert status.database_bytes > 0


def test_http_on_a_port_of_its_own(start):
    works(*start(issue("etcd", CA, SERVER, CLIENT), split=True))


def test_a_server_certificate_without_client_auth(start):
    works(*start(issue("etcd", CA, SERVER)))


@pytest.mark.parametrize("split", [False, True])
def test_a_bundle_of_two_cas_with_one_name_and_no_key_identifiers(start, split):
    url, access = start(issue("etcd", CA, SERVER), split=split)
    other = issue("etcd-ca")
    works(url, replace(access, ca=other.pem + CA.pem))
    works(url, replace(access, ca=CA.pem + other.pem))
    with pytest.raises(TrustError):
        Etcd(replace(access, ca=other.pem + issue("etcd-ca").pem), [url]).members()


def test_an_intermediate_ca_without_its_root(start):
    ca = issue("etcd-ca", issue("root"))
    works(*start(issue("etcd", ca, SERVER), ca=ca, split=True))


@pytest.mark.parametrize(
    "key",
    [
        lambda: rsa.generate_private_key(65537, 2048),
        lambda: ec.generate_private_key(ec.SECP384R1()),
        lambda: ec.generate_private_key(ec.SECP521R1()),
        ed25519.Ed25519PrivateKey.generate,
    ],
    ids=["RSA", "P-384", "P-521", "Ed25519"],
)
def test_each_kind_of_key(start, key):
    ca = issue("etcd-ca", key=key())
    works(*start(issue("etcd", ca, SERVER, key=key()), ca=ca, client=issue("client", ca, CLIENT, key=key())))


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ({"address": "192.0.2.1"}, "ServerUntrusted"),
        ({"days": (-9, -1)}, "CertificateDates"),
        ({"days": (1, 9)}, "CertificateDates"),
    ],
)
def test_a_wrong_server_certificate_is_refused_with_the_reason(start, fault, code):
    url, access = start(issue("etcd", CA, SERVER, **fault))
    with pytest.raises(TrustError) as caught:
        Etcd(replace(access, ca=issue("etcd-ca").pem + CA.pem), [url]).members()
    assert caught.value.code == code


def test_a_client_certificate_of_another_ca_is_named(start):
    url, access = start(issue("etcd", CA, SERVER), client=issue("client", issue("other"), CLIENT))
    with pytest.raises(Unreachable) as caught:
        Etcd(access, [url]).members()
    assert "alert" in caught.value.problem.detail[0]


def test_etcd_with_users_knows_the_client_by_its_certificate(start, tmp_path):
    url, access = start(issue("etcd", CA, SERVER), client=issue("root", CA, CLIENT))
    for step in ("user add root --no-password", "user grant-role root root", "auth enable"):
        etcdctl(tmp_path, url, *step.split())
    assert len(Etcd(access, [url]).add_learner("http://127.0.0.1:1")) == 2


def test_a_full_database_shows_as_an_alarm(start, tmp_path):
    url, access = start(issue("etcd", CA, SERVER), flags={"quota-backend-bytes": 100_000})
    etcd = Etcd(access, [url])
    (member,) = etcd.members()
    assert etcd.status(member).alarms == set()
    with pytest.raises(subprocess.CalledProcessError):
        etcdctl(tmp_path, url, "put", "key", "x" * 100_000)
    assert etcd.status(member).alarms == {"NOSPACE"}


def test_a_key_that_is_not_the_certificates_is_named():
    access = Access(server="", ca=CA.pem, certificate=issue("client", CA, CLIENT).pem, key=CA.key_pem)
    with pytest.raises(InputError, match="KEY_VALUES_MISMATCH"):
        Etcd(access, ["https://127.0.0.1:1"]).members()
