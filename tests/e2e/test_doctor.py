"""Each of doctor's findings, provoked on a cluster that kubeadm made."""

import json
from contextlib import contextmanager

import pytest

from lab import images
from lab.cluster import CONTROL_PLANE, Cluster
from lab.process import wait_for

MASTER = "node-role.kubernetes.io/master"
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
CONTAINERS = [{"name": "main", "image": images.WORKLOAD}]
ELECTED = {"kube-scheduler", "kube-controller-manager"}
SCHEDULER = "/etc/kubernetes/manifests/kube-scheduler.yaml"
SNAPSHOT = "find /etc/kubernetes /var/lib/kubelet/*.* -printf '%p %T@ %s\\n'; systemctl show kubelet -p MainPID"


@pytest.fixture(scope="module")
def cluster(module_lab):
    cp1, worker = module_lab.nodes("cp1", "worker1")
    cluster = Cluster.init(module_lab, cp1)
    cluster.join(worker, tool="kubeadm")
    cluster.wait_ready(cp1, worker)
    wait_for("the static pods' mirrors", lambda: len(cluster.items("pods", "-n", "kube-system")) == 4, every=0.5)
    wait_for("both leaders", lambda: len(ELECTED & {each["metadata"]["name"] for each in leases(cluster)}) == 2)
    return cluster


def leases(cluster):
    return cluster.items("leases", "-n", "kube-system")


def doctor(node, *args, before=()):
    result = node.run(*before, "joinctl", "doctor", "-o", "json", *args, check=False)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert (result.returncode, result.stderr) == (0 if report["ok"] else 2, "")
    return report


def findings(report, code):
    return [finding for finding in report["findings"] if finding["code"] == code]


def statuses(report):
    return {check["name"]: check["status"] for check in report["checks"]}


def eventually(node, code, last_line, *args):
    def explained():
        return [each for each in findings(doctor(node, *args), code) if last_line in "".join(each["detail"][-1:])]

    return wait_for(f"doctor to find {code} with {last_line!r}", explained, timeout=90, every=1)


@contextmanager
def edited(node, path, old, new):
    original = node.read(path)
    assert old in original
    node.run("mv", node.write("/etc/edited", original.replace(old, new)), path)
    try:
        yield
    finally:
        node.run("mv", node.write("/etc/edited", original), path)


def daemon_set(name, **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": CONTAINERS, **spec}}
    body = {"selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name}, "spec": body}


def test_a_sound_cluster_passes_every_check_and_is_left_alone(cluster):
    before = cluster.first.sh(SNAPSHOT).stdout
    report = doctor(cluster.first, "--strict")
    assert report["findings"] == []
    assert set(statuses(report).values()) == {"ok"}
    assert f"ok       {', '.join(statuses(report))}\n" == cluster.first.run("joinctl", "doctor").stdout
    assert cluster.first.sh(SNAPSHOT).stdout == before


def test_a_worker_says_what_it_could_not_check(cluster):
    report = doctor(cluster.lab.machines["worker1"])
    found = statuses(report)
    assert report["findings"] == []
    assert [found[name] for name in ("kubelet", "certificates", "shared-config", "nodes")] == ["ok"] * 4
    assert [found[name] for name in ("etcd", "daemonsets")] == ["skipped"] * 2
    assert len({check["skipped"] for check in report["checks"] if check["skipped"]}) == 2


def test_a_worker_lists_its_own_certificates_and_as_kubeadm_a_control_planes(cluster):
    worker = cluster.lab["worker1"]
    worker.sh('ln -sf "$(command -v joinctl)" /root/kubeadm')
    own, linked = (
        [line.split()[:2] for line in worker.run(program, "certs", "check-expiration").stdout.splitlines() if line]
        for program in ("joinctl", "/root/kubeadm")
    )
    assert [row[0] for row in own] == ["CERTIFICATE", "kubelet.conf", "CERTIFICATE", "ca"]
    assert [row[0] for row in linked].count("!MISSING!") == 13


def test_per_node_values_in_the_shared_config_map(cluster):
    def store(text):
        patch = json.dumps({"data": {"kubelet": text}})
        cluster.kubectl("-n", "kube-system", "patch", "configmap", "kubelet-config", "-p", patch)

    original = cluster.get("configmap", "kubelet-config", namespace="kube-system")["data"]["kubelet"]
    store(f"{original}providerID: hcloud://1\nregisterWithTaints: [{{key: {CONTROL_PLANE}, effect: NoSchedule}}]\n")
    report = doctor(cluster.first)
    store(original)
    provider, taint = findings(report, "SharedNodeValue")
    assert "hcloud://1" in provider["cause"]
    assert CONTROL_PLANE in taint["cause"]
    assert not report["ok"]


def test_a_control_plane_without_its_marks_and_the_pod_that_then_gets_in(cluster):
    cluster.kubectl("label", "node", "cp1", f"{CONTROL_PLANE}-")
    cluster.kubectl("taint", "node", "cp1", f"{CONTROL_PLANE}-")
    spec = {"containers": CONTAINERS, "nodeSelector": {"kubernetes.io/hostname": "cp1"}}
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "stray"}, "spec": spec})
    wait_for("the pod to be bound", lambda: cluster.get("pod", "stray")["spec"].get("nodeName"))
    for expected in (["ControlPlaneUnlabelled", "ControlPlaneUntainted"], ["PodOnControlPlane"]):
        found = doctor(cluster.first)["findings"]
        assert [finding["code"] for finding in found] == expected
        for finding in found:
            cluster.kubectl(*finding["fix"].partition("kubectl ")[2].split())
    assert doctor(cluster.first)["findings"] == []


def test_daemon_sets_that_run_nowhere_each_with_its_reason(cluster):
    anywhere = [{"operator": "Exists"}]
    only_control_plane = [{"key": CONTROL_PLANE, "operator": "Exists"}]
    role = {CONTROL_PLANE: ""}
    sets = {
        "old-key": ({"nodeSelector": {MASTER: ""}, "tolerations": anywhere}, f"only the newer key {CONTROL_PLANE}"),
        "value": ({"nodeSelector": {CONTROL_PLANE: "true"}, "tolerations": anywhere}, '"true", and the node has ""'),
        "cloud": ({"nodeSelector": role, "tolerations": only_control_plane}, f"tolerate the taint {UNINITIALIZED}"),
        "account": ({"serviceAccountName": "none"}, 'serviceaccount "none" not found'),
        "image": ({"containers": [{"name": "main", "image": "none", "imagePullPolicy": "Never"}]}, "ErrImageNeverPull"),
        "windows": ({"nodeSelector": {"kubernetes.io/os": "windows"}}, 'the node has "linux"'),
    }
    cluster.kubectl("taint", "node", "cp1", f"{UNINITIALIZED}=true:NoSchedule")
    items = [daemon_set("fine"), *(daemon_set(name, **spec) for name, (spec, _) in sets.items())]
    cluster.apply({"apiVersion": "v1", "kind": "List", "items": items})
    try:
        cluster.kubectl("rollout", "status", "daemonset", "fine", "--timeout=60s")
        wait_for("the image to be missed", lambda: "ErrImageNeverPull" in cluster.kubectl("get", "pods").stdout)
        report = doctor(cluster.first)
        assert {pod["metadata"]["labels"]["app"] for pod in cluster.items("pods")} == {"fine", "image"}
    finally:
        cluster.kubectl("delete", "daemonsets", "--all", "--wait=false")
        cluster.kubectl("taint", "node", "cp1", f"{UNINITIALIZED}-")
    found = {each["cause"].split()[2].removeprefix("default/"): each for each in findings(report, "DaemonSetNowhere")}
    assert found.keys() == sets.keys()
    for name, (_, reason) in sets.items():
        assert reason in found[name]["cause"]
        assert found[name]["severity"] == ("warning" if name == "windows" else "error")
    assert "cp1" in findings(report, "NodeUninitialized")[0]["cause"]


def test_certificates_near_and_past_their_end(cluster):
    near = doctor(cluster.first, before=("faketime", "+350 days"))
    sources = {finding["source"] for finding in findings(near, "CertificateExpiring")}
    assert {"/etc/kubernetes/pki/apiserver.crt", "/etc/kubernetes/pki/etcd/peer.crt"} < sources
    assert {"/etc/kubernetes/admin.conf", "/etc/kubernetes/kubelet.conf"} < sources
    assert "/etc/kubernetes/pki/ca.crt" not in sources
    assert findings(near, "ClockSkew")
    past = doctor(cluster.first, before=("faketime", "+400 days"))
    assert {finding["source"] for finding in findings(past, "CertificateExpired")} == sources
    assert not past["ok"]


def test_a_crashing_kubelet(cluster):
    worker = cluster.lab.machines["worker1"]
    worker.write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--no-such-flag\n")
    worker.run("systemctl", "restart", "kubelet")
    try:
        eventually(worker, "KubeletCrashing", "unknown flag: --no-such-flag")
        worker.write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--nor-this\n")
        worker.run("systemctl", "restart", "kubelet")
        (found,) = eventually(worker, "KubeletCrashing", "unknown flag: --nor-this")
        assert "no-such-flag" not in "".join(found["detail"])
    finally:
        worker.sh("rm /etc/default/kubelet; systemctl restart kubelet")


def test_no_scheduler_is_seen_on_its_node_and_from_afar(cluster):
    worker = cluster.lab.machines["worker1"]
    admin = worker.write("/root/admin.conf", cluster.kubeconfig.read_text())
    cluster.first.run("rm", SCHEDULER)
    try:
        (missing,) = findings(doctor(cluster.first), "ManifestMissing")
        (found,) = wait_for(
            "no leader", lambda: findings(doctor(worker, "--kubeconfig", admin), "NoLeader"), timeout=60
        )
    finally:
        cluster.first.run("joinctl", "init", "phase", "control-plane", "scheduler", "--config", "/root/init.yaml")
    assert (missing["source"], missing["fix"].split("`")[1]) == (
        SCHEDULER,
        "joinctl init phase control-plane scheduler",
    )
    assert "no kube-scheduler" in found["cause"]
    wait_for("a scheduler again", lambda: statuses(doctor(cluster.first))["leaders"] == "ok", timeout=60)


@pytest.mark.slow
def test_mirror_pods_that_only_look_well(cluster):
    """With the kubelet stopped and the controller manager frozen, nobody corrects their status."""
    worker, first = cluster.lab.machines["worker1"], cluster.first
    admin = worker.write("/root/admin.conf", cluster.kubeconfig.read_text())
    pid = first.run("pidof", "kube-controller-manager").stdout.strip()
    first.sh(f"systemctl stop kubelet; kill -STOP {pid}")
    try:
        wait_for("silence", lambda: findings(doctor(worker, "--kubeconfig", admin), "NodeSilent"), timeout=90)
        (found,) = findings(doctor(worker, "--kubeconfig", admin), "NoLeader")
        assert (
            cluster.get("pod", "kube-controller-manager-cp1", namespace="kube-system")["status"]["phase"] == "Running"
        )
        assert "kube-controller-manager" in found["cause"]
    finally:
        first.sh(f"kill -CONT {pid}; systemctl start kubelet")
    wait_for("a controller manager again", lambda: doctor(first)["ok"], timeout=90)


@pytest.mark.slow
def test_a_crashing_component_seen_on_its_node_and_from_afar(cluster):
    worker = cluster.lab.machines["worker1"]
    admin = worker.write("/root/admin.conf", cluster.kubeconfig.read_text())
    with edited(cluster.first, SCHEDULER, "--leader-elect=", "--leader-erect="):
        for node, args in ((worker, ("--kubeconfig", admin)), (cluster.first, ())):
            (found,) = eventually(node, "ComponentCrashing", "--leader-erect", *args)
            assert "kube-scheduler" in found["cause"]
            assert found["detail"] == ["Error: unknown flag: --leader-erect"]


@pytest.mark.slow
def test_dead_etcd_members_are_named_even_without_a_quorum(cluster):
    """This ends the cluster, so it comes last."""
    cp2 = cluster.lab.node("cp2")
    cluster.join(cp2, control_plane=True)
    assert statuses(doctor(cluster.first))["etcd"] == "ok"
    cp2.stop()
    report = doctor(cluster.first)
    (dead,) = findings(report, "EtcdMemberDead")
    assert "cp2" in dead["cause"]
    assert "without a quorum" in dead["fix"]
    listed = cluster.first.run("joinctl", "etcd", "members", "-o", "json", check=False)
    assert (listed.returncode, json.loads(listed.stdout)["ok"]) == (2, False)
    assert "[EtcdNoQuorum]" in listed.stderr
    assert (statuses(report)["api-server"], statuses(report)["nodes"]) == ("error", "skipped")
