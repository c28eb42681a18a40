"""What every way of reissuing a certificate keeps: its validity by the right clock, its chain, and other contexts."""

import dataclasses
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from joinctl import documents
from joinctl.config import kubeconfig
from joinctl.config.control_plane import ControlPlane
from joinctl.config.model import ClusterConfiguration
from joinctl.errors import PreflightError
from joinctl.pki import certificates, checks, contexts, keys, kubeconfigs, renewal, signing
from tests.certificates import CLIENT, SERVER, issue

PKI, ADMIN = Path("/etc/kubernetes/pki"), Path("/etc/kubernetes/admin.conf")
CLUSTER = ClusterConfiguration(kubernetes_version="v1.34.3", encryption_algorithm="ECDSA-P256")
CP = ControlPlane(cluster=CLUSTER, name="cp1", address="10.0.0.1")
LONG, YEAR = (-3000, 3000), (-100, 265)
ROOT = issue("root", days=LONG)
CA, OTHER_CA = issue("kubernetes", ROOT, days=LONG), issue("kubernetes", days=LONG)
# As a renewal or an upgrade does it; as an apply that adds a name; as a move; as a second init at another address.
WAYS = {
    "renew": lambda read: renewal.renewed(renewal.held("apiserver", CP, read), CP, read),
    "new name": lambda read: certificates.reissued("apiserver", CP, read),
    "move": lambda read: [renewal.readdressed(renewal.held("apiserver", CP, read), CP, read, without=())],
    "renew a kubeconfig": lambda read: renewal.renewed(renewal.held("admin.conf", CP, read), CP, read),
    "new server": lambda read: kubeconfigs.ensure("admin", CP, read, reissue=True),
}
each_way = pytest.mark.parametrize("way", WAYS)


def config_for(user, ca, name, chain=b""):
    access = kubeconfig.Access(server=f"https://{name}", ca=ca.pem, certificate=user.pem + chain, key=user.key_pem)
    return kubeconfig.document(access, cluster=name, user=f"user-of-{name}")


def node(days=YEAR, chain=b""):
    server, admin = issue("server", CA, SERVER, days=days), issue("kubernetes-admin", CA, CLIENT, days=days)
    disk = {
        "ca.crt": CA.pem,
        "ca.key": CA.key_pem,
        "apiserver.crt": server.pem + chain,
        "apiserver.key": server.key_pem,
    }
    return {PKI / name: data for name, data in disk.items()} | {
        ADMIN: documents.dump(config_for(admin, CA, "own", chain)).encode()
    }


def reissue(way, disk):
    """The new certificate, and what follows it."""
    file = WAYS[way](disk.get)[-1]
    return keys.load_certificates(
        contexts.access(file.content, ADMIN, disk.get).certificate if file.path == ADMIN else file.content
    )


def shift_clock(monkeypatch, days):
    class Shifted(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(days=days)

    for module in (signing, checks, renewal):
        monkeypatch.setattr(module, "datetime", Shifted)


@each_way
@pytest.mark.parametrize("days", [730, 1, -730])
def test_it_is_valid_by_a_wrong_clock_and_by_the_right_one(monkeypatch, way, days):
    disk, now = node(), datetime.now(timezone.utc)
    shift_clock(monkeypatch, days)
    new = reissue(way, disk)[0]
    assert not checks.is_out_of_date(new)
    assert new.not_valid_before_utc < now < now + timedelta(days=260) < new.not_valid_after_utc


@each_way
def test_one_that_expired_long_ago_gets_one_year(way):
    new = reissue(way, node(days=(-1500, -700)))[0]
    assert (new.not_valid_after_utc - datetime.now(timezone.utc)).days == 364


def test_a_shorter_validity_period_takes_effect():
    disk, cp = node(), dataclasses.replace(CP, cluster=dataclasses.replace(CLUSTER, certificate_validity_period=86400))
    pem, _ = renewal.successor(renewal.held("apiserver", cp, disk.get), cp, disk.get)
    assert keys.load_certificates(pem)[0].not_valid_after_utc <= datetime.now(timezone.utc) + timedelta(days=1)


@each_way
@pytest.mark.parametrize("chain", [[], [CA], [CA, ROOT]])
def test_its_chain_stays(way, chain):
    disk = node(chain=b"".join(each.pem for each in chain))
    assert reissue(way, disk)[1:] == [each.certificate for each in chain]


@pytest.mark.parametrize("way", ["renew", "new name", "move", "renew a kubeconfig"])
def test_the_chain_follows_a_new_ca(way):
    new = issue("next", ROOT, days=LONG)
    disk = node(chain=CA.pem) | {PKI / "ca.crt": new.pem + ROOT.pem, PKI / "ca.key": new.key_pem}
    assert reissue(way, disk)[1:] == [new.certificate]


def test_a_ca_that_has_expired_in_the_chain_gives_way_to_its_renewed_self():
    disk = node(chain=issue("kubernetes", ROOT, key=CA.key, days=(-9, -1)).pem)
    assert reissue("renew", disk)[1:] == [CA.certificate]


def with_context(disk, other):
    own = documents.load(disk[ADMIN], "")
    merged = other | {kind: other[kind] + own[kind] for kind in ("clusters", "contexts", "users")}
    return disk | {ADMIN: documents.dump(merged).encode()}


@pytest.mark.parametrize("way", ["renew a kubeconfig", "new server"])
@pytest.mark.parametrize(("user", "ca"), [("kubernetes-admin", OTHER_CA), ("ann", CA)])
def test_another_current_context_stays_and_the_admins_is_renewed(way, user, ca):
    other = config_for(issue(user, ca, CLIENT), ca, "other")
    disk = with_context(node(), other)
    old, new = (documents.load(each, "") for each in (disk[ADMIN], WAYS[way](disk.get)[0].content))
    assert new | {kind: new[kind][:1] for kind in ("clusters", "contexts", "users")} == other
    assert new["users"][1] != old["users"][1]
    assert keys.common_name(reissue(way, disk)[0]) == "kubernetes-admin"


def test_a_kubeconfig_with_only_other_clusters_contexts_is_refused():
    first, second = (config_for(issue("ann", OTHER_CA, CLIENT), OTHER_CA, name) for name in ("one", "two"))
    disk = with_context(node() | {ADMIN: documents.dump(first).encode()}, second)
    with pytest.raises(PreflightError, match="user-of-two@two, user-of-one@one"):
        WAYS["renew a kubeconfig"](disk.get)


def test_the_kubelets_kubeconfig_keeps_its_other_contexts():
    other, path = config_for(issue("ann", OTHER_CA, CLIENT), OTHER_CA, "other"), ADMIN.with_name("kubelet.conf")
    disk = with_context(node(), other)
    users = documents.load(renewal.with_rotating(path, Path("/now.pem"), (disk | {path: disk[ADMIN]}).get).content, "")
    own = {"name": "user-of-own", "user": {"client-certificate": "/now.pem", "client-key": "/now.pem"}}
    assert users["users"] == [*other["users"], own]
