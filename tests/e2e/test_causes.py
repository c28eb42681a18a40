"""Each failure that joinctl promises to name, provoked for real."""

import json
import time
from contextlib import contextmanager

import pytest

from lab import binaries
from lab.cluster import Cluster
from lab.config import init_config
from lab.lab import together
from lab.process import wait_for

CONTAINERD = "/etc/containerd/config.toml"
# But for the checkpoints and the serving certificate, which a kubelet with no cluster writes by itself.
FILES = "find /etc/kubernetes /var/lib/{kubelet,etcd} -type f 2>/dev/null | grep -Ev '_state$|/kubelet.(crt|key)$' || :"
# A quarter of kubeadm's wait. A cause that took longer to name would come out as a timeout instead.
QUARTER = {"controlPlaneComponentHealthCheck": "60s", "kubeletHealthCheck": "60s"}
NO_REGISTRY = "127.0.0.1:9"


@pytest.fixture(scope="module")
def cluster(module_lab):
    return Cluster.init(module_lab, module_lab.node("cp1"), tool="joinctl")


@pytest.fixture
def node(module_lab, request):
    node = module_lab.node(f"node{request.session.items.index(request.node)}")
    # The standalone kubelet is still starting, and would write into a folder that a test fills or lists.
    wait_for("the kubelet's last checkpoint", lambda: node.exists("/var/lib/kubelet/memory_manager_state"))
    yield node
    module_lab.remove(node)


def failure(node, *command, code, exit_code, env=None):
    """Runs a command that must fail for this one cause, and gives the problem."""
    result = node.run(*command, "-o", "json", env=env, check=False)
    assert result.returncode == exit_code, result.output
    (problem,) = (each for each in json.loads(result.stdout)["error"]["problems"] if each["severity"] == "error")
    assert problem["code"] == code, result.output
    assert problem["fix"]
    assert f"[{code}]" in result.stderr
    print(f"{node.name}: {code} was named after {result.seconds:.1f} s")
    return problem | {"stderr": result.stderr}


def refused(node, *command, **expected):
    problem = failure(node, *command, **expected)
    assert node.sh(FILES).stdout == ""
    return problem


def join(cluster, *extra, control_plane=False):
    return "joinctl", "join", *cluster.join_args(control_plane=control_plane), *extra


def join_with(cluster, node, changes, **role):
    return "joinctl", "join", "--config", node.write("/root/join.yaml", cluster.join_config(changes, **role))


def init(lab, node, *extra, registration=None, **config):
    text = init_config(lab, node, init={"timeouts": QUARTER, "nodeRegistration": registration or {}}, **config)
    return "joinctl", "init", "--config", node.write("/root/init.yaml", text), *extra


def patches(node, name, text):
    node.write(f"/root/patches/{name}", text)
    return "--patches=/root/patches"


def reconfigure_containerd(node, old, new):
    node.write(CONTAINERD, node.read(CONTAINERD).replace(old, new))
    node.run("systemctl", "restart", "containerd")


@contextmanager
def without(cluster, kind, name, namespace="default"):
    saved = cluster.get(kind, name, namespace=namespace)
    cluster.kubectl("delete", kind, name, "-n", namespace)
    try:
        yield
    finally:
        cluster.apply(saved | {"metadata": {"name": name, "namespace": namespace}})


# Refused before anything changes


def test_a_runtime_that_is_stopped_has_cri_disabled_or_has_another_cgroup_driver(cluster, node):
    reconfigure_containerd(node, "SystemdCgroup = true", "SystemdCgroup = false")
    assert "SystemdCgroup = true" in refused(node, *join(cluster), code="CgroupDriver", exit_code=2)["fix"]
    reconfigure_containerd(node, "version = 2", 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]')
    assert "disabled_plugins" in refused(node, *join(cluster), code="CRIDisabled", exit_code=2)["fix"]
    node.run("systemctl", "stop", "containerd")
    assert "containerd.sock" in refused(node, *join(cluster), code="CRI", exit_code=2)["cause"]


@pytest.mark.slow
def test_all_failures_come_at_once_under_kubeadms_names_and_can_be_ignored(cluster, node):
    node.sh("echo 0 >/proc/sys/net/ipv4/ip_forward; mkdir -p /var/lib/etcd/old")
    node.write("/etc/kubernetes/manifests/kube-scheduler.yaml", "")
    node.service("squatter", "python3", "-m", "http.server", "10259")
    wait_for("the port to be taken", lambda: node.sh(": </dev/tcp/127.0.0.1/10259"))
    config = init(cluster.lab, node)[2:]
    theirs = node.run("kubeadm", "init", "phase", "preflight", *config, check=False).output
    names = {part.partition("]")[0] for part in theirs.split("[ERROR ")[1:]}
    ours = node.run("joinctl", "init", "phase", "preflight", *config, "-o", "json", check=False)
    assert len(names) == 4
    assert {problem["code"] for problem in json.loads(ours.stdout)["error"]["problems"]} == names
    node.run("joinctl", "init", "phase", "preflight", *config, f"--ignore-preflight-errors={','.join(names).lower()}")


def test_a_full_disk(cluster, node):
    node.sh("mkdir -p /var/lib/kubelet; mount -t tmpfs -o size=4m full /var/lib/kubelet")
    assert "No space left" in node.sh("head -c 5M /dev/zero >/var/lib/kubelet/filler", check=False).stderr
    assert "/var/lib/kubelet" in failure(node, *join(cluster), code="DiskFull", exit_code=2)["cause"]


def test_a_kubelet_newer_than_the_control_plane(module_lab, node):
    older = binaries.VERSIONS[-2]
    command = init(
        module_lab, node, cluster={"kubernetesVersion": f"v{older}"}, registration={"imagePullPolicy": "Never"}
    )
    assert older in refused(node, *command, code="KubeletSkew", exit_code=2)["cause"]


def test_an_image_that_cannot_be_pulled(cluster, node):
    patch = f"spec: {{containers: [{{name: kube-scheduler, image: '{NO_REGISTRY}/scheduler:1'}}]}}"
    command = join(cluster, patches(node, "kube-scheduler.yaml", patch), control_plane=True)
    assert "connection refused" in refused(node, *command, code="ImagePull", exit_code=2)["detail"][0]


@pytest.mark.parametrize(
    ("shift", "direction"), [("+2h", "ahead of"), pytest.param("-2h", "behind", marks=pytest.mark.slow)]
)
def test_clock_skew_with_its_offset(cluster, node, shift, direction):
    cause = refused(node, "faketime", "-f", shift, *join(cluster), code="ClockSkew", exit_code=2)["cause"]
    assert direction in cause
    assert any(f"{seconds} s" in cause for seconds in range(7180, 7221))


def test_a_proxy_that_swallows_cluster_traffic_with_the_no_proxy_needed(cluster, node):
    proxy = {"HTTPS_PROXY": "http://127.0.0.1:9"}
    command = join_with(cluster, node, {"timeouts": {"discovery": "1s"}})
    problem = refused(node, *command, env=proxy, code="ProxyInTheWay", exit_code=5)
    assert f"{cluster.first.address} to NO_PROXY" in problem["fix"]

    preflight = ("joinctl", "join", "phase", "preflight", *cluster.join_args(control_plane=True))
    warned = node.run(*preflight, env=proxy | {"NO_PROXY": cluster.first.address}).stderr
    assert "[HTTPProxy]" in warned
    assert "[HTTPProxyCIDR]" in warned
    advised = warned.partition("NO_PROXY=")[2].split()[0]
    assert "HTTPProxy" not in node.run(*preflight, env=proxy | {"NO_PROXY": advised}).stderr

    node.write("/etc/default/kubelet", "HTTPS_PROXY=http://127.0.0.1:9\n")
    assert "/etc/default/kubelet:1: the kubelet's traffic" in node.run(*preflight).stderr


def test_expired_certificates_as_against_a_wrong_key(cluster, node):
    command = join(cluster, control_plane=True)
    wrong = refused(node, *command[:-1], "f" * 64, code="WrongCertificateKey", exit_code=4)
    with without(cluster, "secret", "kubeadm-certs", "kube-system"):
        expired = refused(node, *command, code="CertificatesExpired", exit_code=4)
    assert "upload-certs" in expired["fix"]
    assert "two hours" in expired["cause"]
    assert "two hours" not in wrong["cause"]


def test_a_certificate_request_that_nobody_approves(cluster, node):
    command = join_with(cluster, node, {"timeouts": {"tlsBootstrap": "3s"}})
    with without(cluster, "clusterrolebinding", "kubeadm:node-autoapprove-bootstrap"):
        problem = failure(node, *command, code="CSRNotApproved", exit_code=5)
    pending = [request["metadata"]["name"] for request in cluster.items("csr") if not request["status"]]
    assert any(f"kubectl certificate approve {name}" in problem["cause"] for name in pending)
    assert node.name not in cluster.kubectl("get", "nodes").stdout


# Named during a wait. These take tens of seconds each and little CPU, so they run side by side.


def unknown_token(cluster, node):
    command = [word.replace(cluster.token, "gone00.0123456789abcdef") for word in join(cluster)]
    problem = refused(node, *command, code="UnknownToken", exit_code=4)
    assert "waiting: the cluster does not know token gone00" in problem["stderr"]


def expired_token(cluster, node):
    token = cluster.first.run("kubeadm", "token", "create", "--ttl=2s").stdout.strip()
    time.sleep(3)
    command = [word.replace(cluster.token, token) for word in join(cluster)]
    assert "expired" in refused(node, *command, code="UnknownToken", exit_code=4)["cause"]


def crashing_kubelet(cluster, node):
    node.write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--client-ca-file=/etc/no-such-ca.crt\n")
    problem = failure(node, *join_with(cluster, node, {"timeouts": QUARTER}), code="KubeletCrashing", exit_code=1)
    assert "/etc/no-such-ca.crt" in problem["detail"][-1]


def crashing_api_server(cluster, node):
    arguments = {"apiServer": {"extraArgs": [{"name": "service-node-port-range", "value": "high"}]}}
    problem = failure(node, *init(cluster.lab, node, cluster=arguments), code="ComponentCrashing", exit_code=1)
    assert problem["cause"].startswith("kube-apiserver")
    assert "service-node-port-range" in problem["detail"][-1]


def image_that_the_kubelet_cannot_pull(cluster, node):
    etcd = {"etcd": {"local": {"imageRepository": NO_REGISTRY}}}
    command = init(cluster.lab, node, cluster=etcd, registration={"imagePullPolicy": "Never"})
    problem = failure(node, *command, code="ImagePull", exit_code=1)
    assert "etcd" in problem["cause"]
    assert "connection refused" in problem["detail"][0]


def disk_that_etcd_fills(cluster, node):
    node.sh("mkdir -p /var/lib/etcd; mount -t tmpfs -o size=16m small /var/lib/etcd")
    assert "etcd" in failure(node, *init(cluster.lab, node), code="DiskFull", exit_code=1)["cause"]


def missing_sandbox_image(cluster, node):
    reconfigure_containerd(node, 'sandbox_image = "registry.k8s.io', f'sandbox_image = "{NO_REGISTRY}')
    problem = failure(node, *init(cluster.lab, node), code="ImagePull", exit_code=1)
    assert f"{NO_REGISTRY}/pause" in problem["detail"][0]


def container_that_cannot_be_made(cluster, node):
    patch = "spec: {containers: [{name: kube-apiserver, securityContext: {runAsNonRoot: true}}]}"
    command = init(cluster.lab, node, patches(node, "kube-apiserver.yaml", patch))
    assert "runAsNonRoot" in failure(node, *command, code="ComponentNotStarting", exit_code=1)["detail"][-1]


def kubelet_that_crashes_once_and_is_then_slow(cluster, node):
    script = '#!/bin/sh\nmkdir /run/crashed && exit 1\nsleep 15\nexec /usr/bin/kubelet "$@"\n'
    node.write("/opt/kubelet", script, mode=0o755)
    node.install_kubeadm()
    drop_in = node.read("/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf")
    node.run("systemctl", "stop", "kubelet")
    node.write("/etc/systemd/system/kubelet.service.d/10-kubeadm.conf", drop_in.replace("/usr/bin/", "/opt/"))
    cluster.join(node)
    assert node.run("systemctl", "show", "kubelet", "--value", "-p", "NRestarts").stdout == "1\n"


@pytest.mark.parametrize(
    "cases",
    [
        pytest.param(
            (unknown_token, crashing_kubelet, crashing_api_server, kubelet_that_crashes_once_and_is_then_slow),
            id="crashes",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            (expired_token, image_that_the_kubelet_cannot_pull, disk_that_etcd_fills),
            id="images-and-disks",
            marks=pytest.mark.slow,
        ),
        pytest.param((missing_sandbox_image, container_that_cannot_be_made), id="sandboxes", marks=pytest.mark.slow),
    ],
)
def test_a_wait_ends_early_with_its_cause_but_only_for_a_lasting_fault(cluster, cases):
    nodes = cluster.lab.nodes(*(case.__name__.replace("_", "-") for case in cases))
    together(lambda pair: pair[0](cluster, pair[1]), zip(cases, nodes, strict=True))
    for node in nodes:
        cluster.lab.remove(node)
