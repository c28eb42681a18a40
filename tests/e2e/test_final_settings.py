"""The rules on final settings for which a component needs a runtime or a cluster before it refuses."""

import json

import pytest

from lab.cluster import Cluster
from lab.process import wait_for
from tests.final_settings import KUBELET_LATER
from tests.unit.validation.test_final_settings import HEADERS

pytestmark = pytest.mark.slow
STANDALONE = "--anonymous-auth --authentication-token-webhook=false --authorization-mode=AlwaysAllow"


def test_the_kubelet_refuses_what_joinctl_does(module_lab):
    node = module_lab.node("w1", kubeadm=True)
    command = ["timeout", "20", "kubelet", "--config=/root/k.yaml", *STANDALONE.split()]
    for body, words in [*KUBELET_LATER, ("", "bad --node-ip")]:
        node.write("/root/k.yaml", f"{HEADERS['kubelet']}cgroupDriver: systemd\nfailSwapOn: false\n{body}")
        result = node.run(*command, *([] if body else ["--node-ip=10.0.0.1,10.0.0.2"]), check=False)
        assert (result.returncode, words in result.output) == (1, True), (body, result.output[-500:])


@pytest.fixture(scope="module")
def first(module_lab):
    node = module_lab.node("cp1")
    init = {"nodeRegistration": {"kubeletExtraArgs": [{"name": "provider-id", "value": "x:///'vm-1' --max-pods=33"}]}}
    Cluster.init(module_lab, node, tool="kubeadm", init=init)
    return node


def test_kubeadm_leaves_it_to_systemd_to_unquote_and_split(first):
    words = first.run("sh", "-c", "cat /proc/$(systemctl show -P MainPID kubelet)/cmdline").stdout.split("\0")
    assert {"--provider-id=x:///vm-1", "--max-pods=33"} <= set(words)


def test_the_kubelet_passes_over_the_pods_that_joinctl_refuses(first):
    volume, mount = {"name": "a", "emptyDir": {}}, {"name": "a", "mountPath": "/a"}
    cases = {
        "Not found": ([], {"volumeMounts": [mount]}),
        "must be unique": ([volume], {"volumeMounts": [mount, mount]}),
        "Duplicate value": ([volume, volume], {}),
        "must be less than or equal to cpu limit": ([], {"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}}),
    }
    for index, (volumes, more) in enumerate(cases.values()):
        spec = {"volumes": volumes, "containers": [{"name": "a", "image": "a", **more}]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"p{index}"}, "spec": spec}
        first.write(f"/etc/kubernetes/manifests/p{index}.yaml", json.dumps(pod))

    def all_refused():
        lines = first.run("journalctl", "-u", "kubelet").stdout.splitlines()
        return all(any(f"p{n}.yaml" in line and words in line for line in lines) for n, words in enumerate(cases))

    wait_for("the kubelet to refuse each manifest", all_refused)


@pytest.mark.parametrize(
    ("subnet", "masks"),
    [("10.8.0.0/16,fd08::/56", [""]), ("10.8.0.0/16", ["-ipv6"]), ("10.8.0.0/16", ["", "-ipv4"])],
)
def test_the_controller_manager_refuses_the_masks_that_joinctl_does(first, subnet, masks):
    words = ["--kubeconfig=/etc/kubernetes/admin.conf", "--leader-elect=false", "--secure-port=0"]
    words += ["--controllers=nodeipam", "--allocate-node-cidrs", f"--cluster-cidr={subnet}"]
    words += [f"--node-cidr-mask-size{suffix}=25" for suffix in masks]
    program = first.run("sh", "-c", "ls -d /proc/$(pidof kube-controller-manager)/exe").stdout.strip()
    result = first.run("timeout", "20", program, *words, check=False)
    assert (result.returncode, "is not allowed" in result.output) == (1, True), result.output
