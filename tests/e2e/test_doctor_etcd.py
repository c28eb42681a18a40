"""What doctor finds in etcd, each time with its printed fix run. Each test builds on what the one before it left."""

import json
import re
import shlex

import pytest

from lab.cluster import Cluster
from lab.lab import together
from lab.process import wait_for
from tests.e2e.unattended import outcome, voters

pytestmark = pytest.mark.slow

PKI = "/etc/kubernetes/pki/etcd"
TLS = f"--cacert {PKI}/ca.crt --cert {PKI}/healthcheck-client.crt --key {PKI}/healthcheck-client.key"
QUOTA = {"etcd": {"local": {"extraArgs": [{"name": "quota-backend-bytes", "value": str(24 << 20)}]}}}


@pytest.fixture(scope="module")
def cluster(module_lab):
    first, *others = module_lab.nodes("cp1", "cp2", "cp3")
    cluster = Cluster.init(module_lab, first, tool="joinctl", cluster=QUOTA)
    for node in others:
        cluster.join(node, control_plane=True)
    return cluster


def found(node):
    return [each for each in outcome(node, "doctor")["findings"] if each["check"] == "etcd"]


def finding(node, code, severity="error"):
    def matching():
        return next((each for each in found(node) if (each["code"], each["severity"]) == (code, severity)), None)

    problem = wait_for(f"doctor on {node.name} to find {code}", matching, timeout=60, every=1)
    print(node.name, problem["cause"], *problem["detail"], problem["fix"], sep="\n  ")
    return problem


def commands(problem):
    return [shlex.split(each) for each in re.findall("`([^`]+)`", problem["fix"])]


def test_a_corrupt_member(cluster):
    node, corrupt = cluster.first, cluster.lab["cp3"]
    (member,) = (each["ID"] for each in cluster.etcd_members() if each["name"] == "cp3")
    alarm = json.dumps({"action": "ACTIVATE", "alarm": "CORRUPT", "memberID": member})
    node.sh(f"curl -sf {TLS} -d '{alarm}' https://127.0.0.1:2379/v3/maintenance/alarm")
    problem = finding(node, "EtcdAlarm")
    assert "CORRUPT on cp3" in problem["cause"]
    leave, clear = commands(problem)
    corrupt.run(*leave)
    node.run(*clear)
    cluster.join(corrupt, control_plane=True)
    assert found(node) == []


def test_a_split_brain_after_a_restore(cluster):
    cp1, cp2, cp3 = (cluster.lab[name] for name in ("cp1", "cp2", "cp3"))
    cp1.run("joinctl", "etcd", "snapshot", "/root/snapshot.db")
    together(lambda node: node.stop(), (cp2, cp3))
    cp1.run("joinctl", "etcd", "restore", "--yes", "/root/snapshot.db")
    cp2.start()  # Alone, it serves no client.
    assert finding(cp1, "EtcdOldMember")["cause"].startswith("cp2 ")
    assert finding(cp2, "EtcdOldMember")["cause"].startswith("cp2 ")
    cp3.start()
    assert len(finding(cp2, "EtcdSplitBrain")["detail"]) == 2
    save, leave = commands(finding(cp1, "EtcdSplitBrain"))
    cp2.run(*save)
    cp2.run(*leave)
    cp3.run(*leave)
    cluster.join(cp2, control_plane=True)
    gone = finding(cp1, "EtcdOldMember", "warning")
    cluster.kubectl(*commands(gone)[0][1:])
    wait_for("doctor to be content", lambda: found(cp1) == found(cp2) == [], every=1)


def test_an_old_member_after_a_recovery(cluster):
    cp1, cp2 = cluster.first, cluster.lab["cp2"]
    cp2.stop()
    cp1.run(*commands(finding(cp1, "EtcdMemberDead"))[0], "--yes")
    cp2.start()
    assert finding(cp1, "EtcdOldMember")["cause"].startswith("cp2 ")
    cp2.run(*commands(finding(cp2, "EtcdOldMember"))[0])
    cluster.join(cp2, control_plane=True)
    assert (found(cp1), found(cp2), voters(cluster)) == ([], [], ["cp1", "cp2"])


def fill(node, puts):
    """One key, so a compaction frees it all. Larger values would make the file leap past the quota."""
    put = f"head -c 100000 /dev/zero | etcdctl {TLS} put filler"
    return node.sh(f"for _ in $(seq {puts}); do {put}; done", check=False).returncode == 0


def test_a_database_near_its_quota_and_a_full_one(cluster):
    """It comes last: a member that joins later would replay these writes, and fill up too."""
    node = cluster.first
    assert found(node) == []
    wait_for("the database to grow", lambda: fill(node, 4) and size(node) > 20 << 20, every=0)
    node.run(*commands(finding(node, "EtcdNearQuota", "warning"))[0])
    assert found(node) == []
    assert not fill(node, 400)
    node.run(*commands(finding(node, "EtcdAlarm"))[0])
    cluster.kubectl("create", "configmap", "after-the-alarm")
    assert found(node) == []


def size(node):
    return json.loads(node.sh(f"etcdctl {TLS} endpoint status -w json").stdout)[0]["Status"]["dbSize"]
