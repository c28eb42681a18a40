"""A machine that a release left half done is finished by the current code."""

import json

import pytest

from lab.cluster import Cluster
from tests.e2e.unattended import KILLED, RECORD, assert_finished, interrupt, join_args, voters
from tests.unit.contract import releases


@pytest.mark.parametrize("release", releases.RELEASES)
def test_a_control_plane_join_that_it_began_is_finished(release, lab, tmp_path):
    """The release runs on the libraries that the node has."""
    cp1, node = lab.nodes("cp1", "cp2", kubeadm=True)
    cluster = Cluster.init(lab, cp1, tool="joinctl")
    node.write("/root/release.tar", (releases.export(release, tmp_path) / "all.tar").read_bytes())
    node.sh("mkdir /root/release && tar -C /root/release -xf /root/release.tar")
    released = '#!/bin/sh\ncd /root/release && exec /opt/joinctl/bin/python -m joinctl "$@"\n'
    node.write("/usr/local/sbin/joinctl", released, mode=0o755)
    assert node.sh("command -v joinctl").stdout.strip() == "/usr/local/sbin/joinctl"

    args = join_args(cluster, control_plane=True)
    assert interrupt(node, "manifests/etcd.yaml", *args).returncode == KILLED
    assert json.loads(node.read(RECORD))["etcd"] == "learner"
    (learner,) = (member["ID"] for member in cluster.etcd_members() if member.get("isLearner"))

    node.run("rm", "/usr/local/sbin/joinctl")
    node.run("joinctl", *args)
    assert_finished(cluster, node, control_plane=True)
    assert voters(cluster) == ["cp1", "cp2"]
    assert learner in [member["ID"] for member in cluster.etcd_members()]
