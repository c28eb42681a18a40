"""A change of the cluster's endpoint, stage by stage, and its ways back."""

from pathlib import Path

import pytest

from joinctl.change import stages
from tests.simulation.api import ENDPOINT, FOREIGN, OTHER_ENDPOINT, SILENT, VIRTUAL
from tests.simulation.commands import Command
from tests.simulation.sequences import MOVING, Fault
from tests.simulation.world import NEW

pytestmark = pytest.mark.cluster_wide

ROOT, FIRST = Path(__file__).parents[3], "10.0.0.1"
CONFIG_MAPS = "/api/v1/namespaces/{}/configmaps/{}"
INFO, PROXY = CONFIG_MAPS.format("kube-public", "cluster-info"), CONFIG_MAPS.format("kube-system", "kube-proxy")


@pytest.fixture
def small(simulate):
    """As kubeadm leaves one control plane and a worker, with no endpoint."""
    return simulate("cp1", "w1", endpoint="", remembers=False)


def to(operator, host):
    return operator.config(controlPlaneEndpoint=f"{host}:6443")


def kube_vip(operator):
    (file,) = (ROOT / "patches/kube-vip").iterdir()
    return f"--patches={operator.folder('', {file.name: file.read_text().replace('CHANGE-ME', VIRTUAL)})}"


def apply(operator, node, *words):
    result = operator.run(node, "apply", "--yes", *words)
    assert result["exit"] == 0, result["said"]
    operator.world.advance(1)
    return result


def published(operator):
    """The hosts that cluster-info and kube-proxy's ConfigMap name."""
    texts = (str(operator.world.api.objects[name]["data"]) for name in (INFO, PROXY))
    return {text.partition("server: https://")[2].partition(":")[0] for text in texts}


def everything(operator):
    objects = {name: body.get("data") for name, body in operator.world.api.objects.items() if body.get("data")}
    return objects, [(operator.state(name), operator.servers(name)) for name in operator.world.nodes]


def test_one_command_gives_a_lone_control_plane_a_virtual_ip_and_the_worker_follows(small):
    api = small.world.api
    api.store(api.objects[INFO] | {"data": api.objects[INFO]["data"] | {"jws-kubeconfig-abcdef": "stale"}})
    arguments, before = (to(small, VIRTUAL), kube_vip(small)), everything(small)
    assert small.run("cp1", "diff", *arguments)["exit"] == 6
    assert small.run("cp1", "apply", "--dry-run", *arguments)["exit"] == 0
    assert everything(small) == before

    result = apply(small, "cp1", *arguments)
    assert result["endpointChange"] == {"server": f"https://{VIRTUAL}:6443", "stage": "follow", "nodesLeft": ["w1"]}
    assert (published(small), list(api.objects[INFO]["data"])) == ({VIRTUAL}, ["kubeconfig"])
    assert small.servers("cp1") == {"admin": VIRTUAL, "kubelet": FIRST, "scheduler": FIRST, "kube-proxy": VIRTUAL}
    assert set(small.servers("w1").values()) == {FIRST}

    assert small.run("w1", "diff")["exit"] == 6
    apply(small, "w1")
    assert set(small.servers("w1").values()) == {VIRTUAL}
    assert [small.run(node, "diff")["exit"] for node in ("cp1", "w1")] == [0, 0]


@pytest.mark.parametrize(("host", "code"), [(SILENT, "EndpointUnreachable"), (FOREIGN, "EndpointUntrusted")])
def test_an_address_that_is_not_this_clusters_is_refused(small, host, code):
    before = everything(small)
    result = small.run("cp1", "apply", "--yes", to(small, host))
    assert (result["code"], result["exit"], everything(small)) == (code, 2, before)


def test_no_virtual_ip_is_brought_up_at_another_clusters_address(small):
    result = small.run("cp1", "apply", "--yes", to(small, FOREIGN), kube_vip(small))
    assert (result["code"], result["changed"]) == ("EndpointUntrusted", False)


def test_a_pod_that_does_not_bring_the_address_up_is_taken_back(small):
    before = everything(small)
    result = small.run("cp1", "apply", "--yes", to(small, SILENT), kube_vip(small))
    assert (result["code"], result["rolledBack"], everything(small)) == ("EndpointUnreachable", True, before)
    assert not small.world["cp1"].process("kube-vip")


@pytest.mark.parametrize("ignored", ["", "all"])
def test_a_node_that_cannot_reach_the_new_address_stays_at_the_old_one(small, ignored):
    apply(small, "cp1", to(small, ENDPOINT))
    small.world["w1"].unreachable.add(ENDPOINT)
    result = small.run("w1", "apply", "--yes", f"--ignore-preflight-errors={ignored}")
    assert "EndpointUnreachable" in (result["warned"] if ignored else [result["code"]])
    assert set(small.servers("w1").values()) == {FIRST}


def test_a_kubelet_that_has_its_own_way_to_the_api_server_keeps_it(small):
    small.edit("w1", "/etc/kubernetes/kubelet.conf", FIRST, "127.0.0.1")
    small.world["w1"].disk.put("/root/admin.conf", small.read("cp1", "/etc/kubernetes/admin.conf"))
    apply(small, "cp1", to(small, ENDPOINT))
    apply(small, "w1", "--kubeconfig=/root/admin.conf")
    assert small.servers("w1") == {"kubelet": "127.0.0.1", "kube-proxy": ENDPOINT}


def test_nothing_is_published_until_every_control_plane_has_the_name(cluster):
    left = [cluster.attempt(command)["endpointChange"] for command in MOVING[:2]]
    assert [(each["stage"], each["nodesLeft"]) for each in left] == [("name", ["cp2", "cp3"]), ("name", ["cp3"])]
    assert published(cluster) == {ENDPOINT}
    assert apply(cluster, "w1")["alreadyDone"]
    assert apply(cluster, "cp3")["endpointChange"]["nodesLeft"] == ["cp1", "cp2", "w1"]
    for name in ("cp1", "cp2", "w1"):
        apply(cluster, name)
    for name, node in cluster.world.nodes.items():
        assert set(cluster.servers(name).values()) - {node.address} == {OTHER_ENDPOINT}
        assert cluster.run(name, "diff")["exit"] == 0
    assert cluster.works(cluster.world["w1"], ENDPOINT), "users' kubeconfigs still name the earlier one"


def test_a_silent_control_plane_holds_the_change_up_only_while_the_old_address_works(simulate):
    cluster = simulate(endpoint=f"{FIRST}:6443")
    cluster.world["cp3"].power_off()
    apply(cluster, "cp2", to(cluster, ENDPOINT))
    assert apply(cluster, "cp1")["endpointChange"]["nodesLeft"] == ["cp3"]

    cluster = simulate(endpoint=f"{FIRST}:6443")
    cluster.world["cp1"].power_off()
    cluster.world.advance(1)
    apply(cluster, "cp2", to(cluster, ENDPOINT))
    apply(cluster, "cp3")
    cluster.world["w1"].disk.put("/root/admin.conf", cluster.read("cp3", "/etc/kubernetes/admin.conf"))
    apply(cluster, "w1", "--kubeconfig=/root/admin.conf")
    assert (published(cluster), set(cluster.servers("w1").values())) == ({ENDPOINT}, {ENDPOINT})


def test_it_is_rolled_back_in_the_opposite_order(small):
    for node in ("cp1", "w1"):
        assert small.run(node, "adopt", "--yes")["exit"] == 0
    objects, nodes = everything(small)
    apply(small, "cp1", to(small, VIRTUAL), kube_vip(small))
    apply(small, "w1")
    refused = small.run("cp1", "rollback", "--yes")
    assert (refused["code"], refused["changed"]) == ("EndpointInUse", False)
    assert [small.play(Command(node, "rollback")) for node in ("w1", "cp1")] == [[None], [None]]
    assert everything(small)[0] == objects
    assert [small.servers(node) for node in ("cp1", "w1")] == [servers for _, servers in nodes]
    assert not small.world["cp1"].process("kube-vip")
    assert [small.run(node, "diff")["exit"] for node in ("cp1", "w1")] == [0, 0]


def test_no_rollback_takes_the_name_of_the_endpoint_from_a_certificate(cluster):
    for command in MOVING:
        cluster.play(command)
    assert cluster.play(Command("cp2", "rollback")) == ["EndpointInUse"]
    assert [cluster.play(Command(node, "rollback")) for node in ("w1", "cp3", "cp2", "cp1")] == [[None]] * 4
    assert (published(cluster), cluster.stored()["controlPlaneEndpoint"]) == ({ENDPOINT}, f"{ENDPOINT}:6443")


def test_no_rollback_goes_to_an_address_that_has_died(small):
    apply(small, "cp1", to(small, ENDPOINT))
    apply(small, "w1")
    small.world["w1"].unreachable.add(FIRST)
    assert small.run("w1", "rollback", "--yes")["code"] == "EndpointUnreachable"
    assert small.servers("w1")["kubelet"] == ENDPOINT


def test_the_endpoint_cannot_be_removed_and_neither_can_the_pod_that_serves_it(small):
    apply(small, "cp1", to(small, VIRTUAL), kube_vip(small))
    assert small.run("cp1", "apply", "--yes", small.config(controlPlaneEndpoint=None))["code"] == "NotLive"
    result = small.run("cp1", "apply", "--yes", f"--patches={small.folder('', {})}")
    assert (result["code"], result["rolledBack"]) == ("StoppedWorking", True)
    assert small.works(small.world["w1"], VIRTUAL)


def test_an_endpoint_that_was_only_uploaded_stops_no_upgrade_and_a_bare_apply_finishes_it(simulate):
    cluster = simulate("cp1", "w1")
    stored = cluster.world.api.objects[CONFIG_MAPS.format("kube-system", "kubeadm-config")]
    text = stored["data"]["ClusterConfiguration"].replace(ENDPOINT, OTHER_ENDPOINT)
    cluster.world.api.store(stored | {"data": {"ClusterConfiguration": text}})
    assert [cluster.play(Command(node, "upgrade")) for node in ("cp1", "w1")] == [[None], [None]]
    assert cluster.stored()["kubernetesVersion"] == NEW
    assert [cluster.play(Command(node, "follow")) for node in ("cp1", "w1")] == [[None], [None]]
    assert (published(cluster), set(cluster.servers("w1").values())) == ({OTHER_ENDPOINT}, {OTHER_ENDPOINT})


@pytest.mark.parametrize(
    "step",
    [
        *("kube-vip.yaml", "kubeadm-config", "configmaps/kube-proxy", "configmaps/joinctl", "cluster-info"),
        *("admin.conf", "remove kube-vip", "DELETE", "joinctl-node.json", "nodes/cp1"),
    ],
)
def test_after_a_kill_the_same_command_finishes(small, step):
    command, words = Command("cp1", "endpoint", value=VIRTUAL), ["apply", "--yes", to(small, VIRTUAL), kube_vip(small)]
    assert small.attempt(command, Fault("kill", step), words)["code"] == "Killed"
    small.heal()
    assert small.attempt(command, words=words)["exit"] == 0
    assert small.play(Command("w1", "follow"), Fault("kill", "restart the kubelet")) == ["Killed", None]
    assert set(small.servers("w1").values()) == {VIRTUAL} == {small.servers("cp1")["kube-proxy"]}
    assert [small.run(node, "diff")["exit"] for node in ("cp1", "w1")] == [0, 0]


def test_the_manual_has_the_table_of_stages():
    manual = (ROOT / "docs/reference/changes.md").read_text()
    for stage in stages.ENDPOINT:
        assert f"| `{stage.name}` | {stage.where} | {stage.does}. | {stage.proof}. |" in manual
