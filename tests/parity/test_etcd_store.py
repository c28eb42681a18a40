"""The database reader, the client and the external check, against a real etcd on loopback."""

import random
import subprocess

import pytest

from joinctl.config import model
from joinctl.config.kubeconfig import Access
from joinctl.engine.waiting import until
from joinctl.etcd.client import Etcd, Refused, check_external
from joinctl.etcd.store import stored_members
from joinctl.node.etcd_members import at
from lab import binaries
from lab.process import wait_for
from tests.parity.loopback import free_ports


def free_urls(count):
    return [f"http://127.0.0.1:{port}" for port in free_ports(count)]


def peers(members):
    return {member.id: member.peer_urls for member in members or []}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its folder, and a client whose first endpoint is dead."""
    folder, (client, peer, dead) = tmp_path_factory.mktemp("etcd"), free_urls(3)
    flags = {"name": "one", "data-dir": folder, "initial-cluster": f"one={peer}"}
    flags |= dict.fromkeys(("listen-client-urls", "advertise-client-urls"), client)
    flags |= dict.fromkeys(("listen-peer-urls", "initial-advertise-peer-urls"), peer)
    command = [binaries.etcd() / "etcd", *(f"--{name}={value}" for name, value in flags.items())]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            etcd = Etcd(Access(server=""), [dead, client])
            until(etcd.members, timeout=60)
            yield folder, etcd
        finally:
            process.kill()


def test_the_database_lists_what_etcd_lists_as_a_learner_comes_and_goes(server):
    folder, etcd = server
    first, second = free_urls(2)
    listed = etcd.add_learner(first)
    learner = at(listed, first)
    wait_for("the database to show the learner", lambda: peers(stored_members(folder)) == peers(listed), timeout=20)
    assert etcd.silent(listed) == [learner]
    with pytest.raises(Refused, match="too many learner"):
        etcd.add_learner(second)
    with pytest.raises(Refused, match="in sync"):
        etcd.promote(learner)
    etcd.remove(learner)
    with pytest.raises(Refused, match="not found"):
        etcd.remove(learner)
    (alone,) = etcd.members()
    wait_for("the database to forget the learner", lambda: peers(stored_members(folder)) == peers([alone]), timeout=20)


def test_a_damaged_database_never_raises(server, tmp_path):
    wait_for("the database", lambda: stored_members(server[0]))
    whole = (server[0] / "member/snap/db").read_bytes()[: 1 << 16]
    copy = tmp_path / "member/snap/db"
    copy.parent.mkdir(parents=True)
    generator, unreadable = random.Random(7), 0
    for _ in range(500):
        data = bytearray(whole)
        for _ in range(8):
            data[generator.randrange(0, len(data), 4096) + generator.randrange(128)] = generator.randrange(256)
        copy.write_bytes(data[: generator.choice([len(data), generator.randrange(len(data))])])
        unreadable += stored_members(tmp_path) is None
    assert 0 < unreadable < 500


def test_the_external_check_reads_the_version_and_names_missing_files(server):
    def codes(**fields):
        cluster = model.ClusterConfiguration(etcd=model.EtcdSettings(external=model.ExternalEtcd(**fields)))
        return [problem.code for problem in check_external(cluster, lambda path: None)]

    (url,) = server[1].endpoints
    assert codes(endpoints=(url,)) == []
    assert codes(endpoints=(url, f"{url}/not-etcd")) == ["ExternalEtcdVersion"]
    assert codes(endpoints=(url,), ca_file="/a", key_file="/b") == ["ExternalEtcdClientCertificates"] * 2
