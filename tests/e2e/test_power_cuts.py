"""A worker on cgroup v2, in a virtual machine that loses power in mid-join. One more run has to finish the job.

Unlike kill -9, a power cut also loses what was written and not synced, by joinctl or by the kubelet.
"""

import pytest

from lab import vm
from lab.cluster import Cluster
from tests.e2e.unattended import POOL, assert_finished, join_args

pytestmark = pytest.mark.slow

MOMENTS = (
    "[preflight] done",
    "write /var/lib/kubelet/config.yaml",
    "[kubelet-config] done",
    "write /etc/kubernetes/pki/ca.crt",
    "request a client certificate",
    "create Node",
    "link /var/lib/kubelet/pki/kubelet-client-current.pem",
    "write /etc/kubernetes/kubelet.conf",
    "restart the kubelet",
    "[register] done",
)


def test_a_join_survives_power_cuts(open_lab):
    vm.prepare()
    lab = open_lab()
    cluster = Cluster.init(lab, lab.node("cp1"), tool="joinctl")
    node = vm.boot(lab, "worker")
    assert node.run("stat", "--file-system", "--format=%T", "/sys/fs/cgroup").stdout == "cgroup2fs\n"
    args, warnings = join_args(cluster, *POOL), []

    for moment in MOMENTS:
        node.stop_at(moment, "joinctl", *args)
        assert "has joined" not in node.console, f"the cut at {moment!r} came too late"
        node.start()
        empty = node.run("find", "/etc/kubernetes", "/var/lib/kubelet", "-type", "f", "-empty", check=False).stdout
        assert moment != "[register] done" or "kubelet.crt" not in empty
        second = node.run("joinctl", *args)
        warnings += [line for line in second.stderr.splitlines() if "warning" in line]
        assert_finished(cluster, node, control_plane=False)
        print(f"cut at {moment!r}; left empty: {empty.split()}; finished in {second.seconds:.0f} s")
        if moment != MOMENTS[-1]:
            node.run("joinctl", "reset", "--force")
            node.run("sync")
            cluster.kubectl("delete", "node", node.name)

    cluster.let_scheduler_try(node)
    assert not warnings
