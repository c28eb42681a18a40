"""The lab's images, as a pod finds them. What they have beyond the registry's could hide a fault of joinctl's."""

import pytest

from lab import images
from lab.cluster import Cluster
from lab.late_etcd import STOP
from lab.process import wait_for

pytestmark = pytest.mark.slow

ETCD, WITH_SHELL = {"etcd", "etcdctl"}, {"sh", "cp"}
# The programs on each image's PATH, and the user that it runs as.
EXPECTED = {
    f"etcd:{images.ETCD_TAG}": (ETCD | WITH_SHELL, "0"),
    "etcd:3.6.4-0": (ETCD | WITH_SHELL, "0"),
    f"etcd:{STOP.tag}": (ETCD | {"etcdutl"}, "0"),
    "etcd:3.6.5-0": (ETCD | {"etcdutl"}, "0"),
    "kube-apiserver:v1.34.3": ({"kube-apiserver"}, "0"),
    "kube-controller-manager:v1.34.3": ({"kube-controller-manager"}, "0"),
    "kube-scheduler:v1.34.3": ({"kube-scheduler"}, "0"),
    "coredns/coredns:v1.12.1": (set(), "65532"),
    "pause:3.10.1": (set(), "65535"),
}
_LOOK = "id -u; for folder in $(echo $PATH | tr : ' '); do ls $folder; done 2>/dev/null; true"


def test_each_has_the_programs_and_the_user_of_the_real_one_and_coredns_binds_its_port(lab):
    node, ctr = lab.node("cp1"), ("ctr", "-n", "k8s.io")
    node.run(*ctr, "images", "import", "-", input=images.etcd_image("3.6.4-0").archive("registry.k8s.io/etcd:3.6.4-0"))

    def run(image, *command):
        probe = "--mount=type=bind,src=/usr/bin/busybox,dst=/probe/busybox,options=bind:ro"
        return node.run(
            *ctr, "run", "--rm", "--cgroup=", probe, f"registry.k8s.io/{image}", "look", *command, check=False
        )

    def look(image):
        user, *programs = run(image, "/probe/busybox", "sh", "-c", _LOOK).stdout.split()
        return set(programs), user

    assert {image: look(image) for image in EXPECTED} == EXPECTED
    restore = ("snapshot", "restore", "--bump-revision=1", "--help")
    able = [(tag, tool) for tag in (images.ETCD_TAG, "3.6.4-0", "3.6.5-0") for tool in ("etcdctl", "etcdutl")]
    able = [(tag, tool) for tag, tool in able if run(f"etcd:{tag}", tool, *restore).returncode == 0]
    assert able == [(images.ETCD_TAG, "etcdctl"), ("3.6.5-0", "etcdutl")]
    assert "v1.34.3" in run("kube-scheduler:v1.34.3", "/go-runner", "kube-scheduler", "--version").stdout

    cluster = Cluster.init(lab, node, tool="joinctl", addons=True, cluster={"etcd": None})
    cluster.kubectl("rollout", "status", "-n", "kube-system", "deployment/coredns", "--timeout=100s")
    assert set(wait_for("CoreDNS", lambda: node.run("ps", "-C", "coredns", "-o", "uid=")).stdout.split()) == {"65532"}
