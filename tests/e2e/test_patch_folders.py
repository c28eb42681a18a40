"""Each folder in patches/, given to a real node, has the effect that it promises."""

import json
from pathlib import Path

import pytest

from lab.cluster import CONTROL_PLANE, Cluster, taints
from lab.process import wait_for

FOLDERS = Path(__file__).parents[2] / "patches"
USED_ON = {
    "cp1": ["hardened"],
    "cp2": ["audit-logging", "dedicated-control-plane", "scrapeable-metrics"],
    "worker": ["reserved-resources", "node-pool"],
}


def with_patches(node):
    for folder in USED_ON[node.name]:
        for file in (FOLDERS / folder).iterdir():
            node.write(f"/root/patches/{folder}/{file.name}", file.read_text())
    return {"patches": {"directory": "/root/patches"}}


@pytest.fixture(scope="module")
def nodes(module_lab):
    return dict(zip(USED_ON, module_lab.nodes(*USED_ON), strict=True))


@pytest.fixture(scope="module")
def cluster(module_lab, nodes):
    cluster = Cluster.init(module_lab, nodes["cp1"], tool="joinctl", init=with_patches(nodes["cp1"]))
    cluster.join(nodes["cp2"], control_plane=True, config=with_patches(nodes["cp2"]))
    cluster.join(nodes["worker"], config=with_patches(nodes["worker"]))
    cluster.wait_ready("cp1", "cp2")
    return cluster


def test_every_folder_is_used():
    """kube-vip has tests of its own."""
    shipped = {path.name for path in FOLDERS.iterdir() if path.is_dir()}
    assert shipped - {"kube-vip"} == {folder for folders in USED_ON.values() for folder in folders}


@pytest.mark.slow
def test_a_hardened_control_plane_has_no_profiler_and_no_weak_cipher(cluster, nodes):
    def answers(node):
        weak = ("curl", "-sk", "--http1.1", "--tls-max", "1.2", "--ciphers", "ECDHE-RSA-AES128-SHA")
        found = [node.run(*weak, f"https://{node.endpoint(port)}", check=False) for port in (6443, 10250)]
        return [
            each.returncode == 0
            for each in (*found, cluster.kubectl("get", "--raw=/debug/pprof/", via=node, check=False))
        ]

    assert (answers(nodes["cp1"]), answers(nodes["cp2"])) == ([False] * 3, [True] * 3)
    modes = nodes["cp1"].sh("stat -c %a /var/lib/kubelet/{*.yaml,*.env} /etc/systemd/system/kubelet.service.d/*")
    assert set(modes.stdout.split()) == {"600"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cp1", "cp2"])
def test_audit_logging_records_a_request_but_not_its_body(cluster, nodes, name):
    cluster.kubectl("create", "secret", "generic", f"at-{name}", "--from-literal=hidden-key=x", via=nodes[name])

    def recorded():
        lines = nodes[name].read("/var/log/kubernetes/audit/audit.log").splitlines()
        return [line for line in lines if f'"name":"at-{name}"' in line and line.endswith("}")]

    line = wait_for("the audit record", recorded)[0]
    event = json.loads(line)
    assert (event["verb"], event["user"]["username"], event["level"]) == ("create", "kubernetes-admin", "Metadata")
    assert "hidden-key" not in line


@pytest.mark.slow
def test_a_dedicated_control_plane_keeps_off_pods_that_tolerate_control_planes(cluster):
    with cluster.watch() as watch:
        assert {f"{CONTROL_PLANE}:NoSchedule", "CriticalAddonsOnly=true:NoSchedule"} <= set(
            taints(watch.first_version("cp2"))
        )
    wait_for("the default service account", lambda: cluster.get("serviceaccount", "default"))
    for name in ("cp1", "cp2"):
        spec = {
            "nodeSelector": {"kubernetes.io/hostname": name},
            "tolerations": [{"key": CONTROL_PLANE, "operator": "Exists"}],
            "containers": [{"name": "main", "image": "absent", "imagePullPolicy": "Never"}],
        }
        cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    wait_for("the pod on the plain control plane", lambda: cluster.get("pod", "cp1")["spec"].get("nodeName"))
    conditions = wait_for("the scheduler's verdict", lambda: cluster.get("pod", "cp2")["status"].get("conditions"))
    assert [condition.get("reason") for condition in conditions] == ["Unschedulable"]


@pytest.mark.slow
def test_metrics_can_be_scraped_from_another_node(cluster, nodes):
    cluster.kubectl("create", "serviceaccount", "scraper")
    binding = ("--clusterrole=system:monitoring", "--serviceaccount=default:scraper")
    cluster.kubectl("create", "clusterrolebinding", "scraper", *binding)
    token = cluster.kubectl("create", "token", "scraper").stdout.strip()

    def scrape(name, scheme, port, *options):
        url = f"{scheme}://{nodes[name].endpoint(port)}/metrics"
        return nodes["worker"].run("curl", "-skf", "--max-time", "5", *options, url, check=False).stdout

    for scheme, port in (("http", 2381), ("https", 10257), ("https", 10259)):
        request = (scheme, port, "-H", f"Authorization: Bearer {token}")
        wait_for(f"metrics on port {port}", lambda request=request: "go_goroutines" in scrape("cp2", *request))
        assert scrape("cp1", *request) == ""
    assert scrape("cp2", "https", 10257) == scrape("cp2", "https", 10259) == ""


@pytest.mark.slow
def test_reserved_resources_are_not_allocatable(cluster):
    wait_for("the worker's resources", lambda: cluster.get("node", "worker")["status"].get("allocatable"))
    status = cluster.get("node", "worker")["status"]
    capacity, allocatable = status["capacity"], status["allocatable"]
    assert allocatable["cpu"] == f"{int(capacity['cpu']) * 1000 - 200}m"
    assert kibibytes(capacity["memory"]) - kibibytes(allocatable["memory"]) == (256 + 512 + 256) * 1024


def kibibytes(quantity):
    return int(quantity[:-2]) * {"Ki": 1, "Mi": 1024, "Gi": 1024**2}[quantity[-2:]]


@pytest.mark.slow
def test_a_pool_node_is_born_in_its_pool(cluster):
    with cluster.watch() as watch:
        first = watch.first_version("worker")
    assert "example.com/pool=batch:NoSchedule" in taints(first)
    assert first["metadata"]["labels"]["example.com/pool"] == "batch"
    assert first["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/scale-down-disabled"] == "true"
