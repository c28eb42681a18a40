"""A cluster's life on containerd 2, with default timeouts. `scripts/vm` runs it on a slow host with cgroup v2."""

import json

import pytest

from joinctl.components import replacement
from lab import binaries, containerd2
from lab.cluster import CONTROL_PLANE, Cluster, taints
from lab.config import init_config
from lab.process import wait_for
from tests.e2e.changing import files, flag, instances, is_settled, patches, restarted, running

pytestmark = pytest.mark.slow
OLD, NEW = binaries.VERSIONS[-2:]
CERTIFICATE = "/etc/kubernetes/pki/apiserver.crt"


def step(node, *words, code=None):
    ran = node.run("joinctl", *words, "--output=json", check=False)
    print(f"{node.name}: {ran.command} took {ran.seconds:.0f} s\n{ran.stderr}", flush=True)
    result = json.loads(ran.stdout)
    assert (ran.returncode != 0, (result.get("error") or {}).get("code")) == (bool(code), code)
    return result


def test_init_join_undone_apply_upgrade_renewal_and_restore(open_lab):
    lab = open_lab(OLD)
    first, second = (containerd2.add(lab, name) for name in ("cp1", "cp2"))
    lab.start(first, second)

    step(first, "init", "--config", first.write("/root/init.yaml", init_config(lab, first)), "--upload-certs")
    cluster = Cluster(lab, first)
    with cluster.watch() as watch:
        step(second, "join", *cluster.join_args(control_plane=True))
        assert f"{CONTROL_PLANE}:NoSchedule" in taints(watch.first_version(second.name))
    cluster.wait_ready(first, second)
    assert cluster.get("node", "cp2")["status"]["nodeInfo"]["containerRuntimeVersion"].startswith("containerd://2.")
    assert [member.get("isLearner") for member in cluster.etcd_members()] == [None, None]

    uid = cluster.get("pod", "etcd-cp1", namespace="kube-system")["metadata"]["annotations"][
        "kubernetes.io/config.hash"
    ]
    patterns = " ".join(pattern.format(uid) for pattern in replacement._POD_CGROUPS)
    assert first.sh(f"cd /sys/fs/cgroup; shopt -s nullglob; echo {patterns}").stdout.strip(), "apply would not find it"

    before, bad = files(second), patches(second, flag("kube-scheduler", "--leader-elect-lease-duration=1s"))
    assert step(second, "apply", "--yes", bad, code="ComponentCrashing")["rolledBack"]
    bad = patches(second, {"kubeletconfiguration.yaml": {"reservedSystemCPUs": "900-901"}})
    assert step(second, "apply", "--yes", bad, code="KubeletCrashing")["rolledBack"]
    assert (files(second), is_settled(second), running(second, "kube-scheduler") != []) == (before, True, True)

    step(second, "reset", "--force")  # A restore would refuse to leave it running.
    cluster.kubectl("delete", "node", second.name, "--ignore-not-found")
    lab.remove(second)

    first.install(NEW, programs=())
    step(first, "upgrade", "apply", f"v{NEW}", "--yes")
    assert f'"v{NEW}"' in cluster.kubectl("get", "--raw", "/version").stdout

    old, processes = first.read(CERTIFICATE), instances(first)
    step(first, "certs", "renew", "all")
    assert first.read(CERTIFICATE) != old
    assert restarted(processes, first) >= {"kube-controller-manager", "kube-scheduler"}

    cluster.kubectl("create", "configmap", "kept")
    step(first, "etcd", "snapshot", "/root/etcd.db")
    cluster.kubectl("create", "configmap", "later")
    step(first, "etcd", "restore", "/root/etcd.db", "--yes")
    assert {"kept", "later"} & {each["metadata"]["name"] for each in cluster.items("configmaps")} == {"kept"}
    cluster.wait_ready(first)
    wait_for("a node with nothing left to do", lambda: is_settled(first))
