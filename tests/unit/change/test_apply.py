"""`apply`, `diff` and `adopt`, on the simulation."""

import pytest
import yaml

from tests.certificates import issue
from tests.simulation.api import BAD_IMAGE
from tests.simulation.commands import FLAGS, LABEL, RECORD, Command
from tests.simulation.sequences import JOURNAL, Fault

SCHEDULER, SERVER = (f"/etc/kubernetes/manifests/kube-{name}.yaml" for name in ("scheduler", "apiserver"))
VERBOSE = {"scheduler": {"extraArgs": [{"name": "v", "value": "3"}]}}
KUBELET = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
PROXY = {"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration"}


def instances(node):
    return {name: node.process(name).id for name in node.sandboxes} | {"kubelet": node.started}


def restarted(before, node):
    return [name for name, instance in instances(node).items() if instance != before[name]]


def test_a_node_that_is_as_asked_is_left_alone(cluster):
    for name in ("cp1", "cp2", "w1"):
        result = cluster.run(name, "apply")
        assert (result["exit"], result["alreadyDone"], result["changes"], cluster.run(name, "diff")["exit"]) == (
            0,
            True,
            [],
            0,
        )


@pytest.mark.parametrize("component", [*FLAGS, "kubelet"])
def test_a_patch_restarts_its_component_alone_and_rollback_takes_it_back(cluster, component):
    node, state = cluster.world["cp2"], cluster.state("cp2")
    before, command = instances(node), Command("cp2", "patch", component, 7)
    shown = cluster.run("cp2", "diff", cluster.words(command)[-1])
    dry = cluster.run("cp2", *cluster.words(command), "--dry-run")
    assert (shown["exit"], shown["restarts"], dry["wouldChange"], cluster.state("cp2")) == (6, [component], True, state)
    assert (cluster.play(command), restarted(before, node)) == ([None], [component])
    assert (cluster.play(Command("cp2", "rollback")), cluster.state("cp2")) == ([None], state)
    assert cluster.play(Command("cp2", "rollback")) == ["NothingToRollBack"]


@pytest.mark.parametrize("component", [*FLAGS, "kubelet"])
def test_a_change_that_crashes_is_undone(alone, component):
    before, result = alone.state("cp1"), alone.attempt(Command("cp1", "break", component))
    assert (result["code"].endswith("Crashing"), result["rolledBack"], alone.state("cp1")) == (True, True, before)


def test_without_a_terminal_nothing_is_changed_unasked(alone):
    result = alone.run("cp1", "apply", alone.config(**VERBOSE))
    assert (result["code"], result["changed"]) == ("NotConfirmed", False)


def test_a_setting_is_stored_once_it_works_and_the_others_follow(cluster):
    result = cluster.run("cp1", "apply", "--yes", cluster.config(**VERBOSE))
    assert [each["name"] for each in result["phases"]] == [
        "preflight",
        "lease",
        "control-plane/scheduler",
        "node",
        "addon",
        "upload-config",
    ]
    assert (cluster.stored()["scheduler"], cluster.run("cp2", "diff")["exit"]) == (VERBOSE["scheduler"], 6)
    assert (cluster.run("cp2", "apply", "--yes")["exit"], "--v=3" in cluster.running("cp2", "kube-scheduler")) == (
        0,
        True,
    )


def test_a_file_that_lacks_another_nodes_change_is_refused(cluster):
    stale = cluster.config(**VERBOSE)
    cluster.play(Command("cp2", "setting", value=7))
    assert cluster.run("cp1", "apply", "--yes", stale)["code"] == "NodeBehind"
    assert cluster.run("cp1", "apply", "--yes", "--overwrite", stale)["exit"] == 0


def test_an_apply_that_waited_for_the_lease_plans_again(cluster):
    cluster.attempt(Command("cp3", "patch", "kube-scheduler", 1), Fault("kill", "kube-scheduler.yaml"))

    class Rival:
        def step(self, node, what):
            cluster.world.watchers.remove(self)
            cluster.world.advance(70)
            cluster.attempt(Command("cp3", "setting", value=9))

    cluster.world.watchers.append(Rival())
    result = cluster.attempt(Command("cp1", "patch", "kube-scheduler", 2))
    assert ("changed meanwhile" in result["said"], result["restarts"]) == (
        True,
        ["kube-controller-manager", "kube-scheduler"],
    )


def test_the_clusters_kubelet_settings_reach_a_worker(cluster):
    assert cluster.run("cp1", "apply", "--yes", cluster.config(KUBELET | {"maxPods": 77}))["exit"] == 0
    assert (cluster.run("w1", "apply", "--yes")["restarts"], cluster.world["w1"].config["maxPods"]) == (["kubelet"], 77)


def test_a_label_reaches_the_node_and_restarts_nothing(cluster):
    before = instances(cluster.world["w1"])
    assert (cluster.play(Command("w1", "label", value=1)), restarted(before, cluster.world["w1"])) == ([None], [])
    cluster.play(Command("w1", "rollback"))
    assert LABEL not in cluster.world.api.objects["/api/v1/nodes/w1"]["metadata"]["labels"]


def test_a_new_name_in_the_certificate_restarts_nothing(alone):
    result = alone.run("cp1", "apply", "--yes", alone.config(apiServer={"certSANs": ["api.example.com"]}))
    assert (
        result["exit"],
        result["restarts"],
        "write /etc/kubernetes/pki/apiserver.crt (0644)" in result["changes"],
    ) == (0, [], True)


def test_an_add_on_that_does_not_roll_out_is_taken_back(alone):
    result = alone.run("cp1", "apply", "--yes", alone.config(dns={"imageRepository": BAD_IMAGE}))
    assert (result["code"], result["rolledBack"], BAD_IMAGE in str(alone.world.api.objects)) == (
        "ImagePull",
        True,
        False,
    )


def test_a_new_kube_proxy_configuration_restarts_its_pods(alone):
    assert alone.run("cp1", "apply", "--yes", alone.config(PROXY | {"mode": "ipvs"}))["exit"] == 0
    assert "restartedAt" in str(alone.world.api.objects["/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"])


@pytest.mark.parametrize(
    "change", [{"clusterName": "other"}, {"kubernetesVersion": "v1.34.3"}, {"kubernetesVersion": "v1.33.1"}]
)
def test_what_cannot_change_on_a_running_node_is_refused(alone, change):
    result = alone.run("cp1", "apply", "--yes", alone.config(**change))
    assert (result["exit"], result["code"], result["changed"]) == (3, "NotLive", False)


def test_every_mistake_in_the_input_is_named_at_once(alone):
    patches = alone.folder("cp1", {"kube-scheduler+json.yaml": "- {op: remove, path: /no/such}"})
    result = alone.run("cp1", "apply", "--yes", alone.config(noSuchField=1, clusterName=[]), f"--patches={patches}")
    assert {each["code"] for each in result["error"]["problems"]} >= {"WrongType", "PatchFailed"}


def test_a_phase_that_is_skipped_stays_a_difference(alone):
    assert alone.run("cp1", *alone.words(Command("cp1", "patch", "etcd", 9)), "--skip-phases=etcd")["exit"] == 0
    shown = alone.run("cp1", "diff")
    assert (shown["restarts"], shown["differences"][0]["handEdit"]) == (["etcd"], False)


def test_a_hand_edit_stops_apply_until_it_is_adopted(alone, tmp_path):
    alone.edit("cp1", SCHEDULER, "- --leader-elect=true", "- --leader-elect=true\n    - --v=4")
    assert alone.run("cp1", "apply", "--yes")["code"] == "HandEdit"
    before = instances(alone.world["cp1"])
    assert (
        alone.run("cp1", "adopt", "--yes", "--write-patches=/root/edits")["exit"],
        restarted(before, alone.world["cp1"]),
    ) == (0, [])
    assert b"--v=4" in alone.world["cp1"].disk.read("/root/edits/kube-scheduler_adopted+json.yaml")
    assert (alone.run("cp1", "diff")["exit"], alone.run("cp1", "adopt")["alreadyDone"]) == (0, True)
    assert alone.run("cp1", "apply", "--yes", "--drop-adopted")["exit"] == 0
    assert "--v=4" not in alone.running("cp1", "kube-scheduler")


def test_a_node_that_kubeadm_made_follows_a_setting_and_keeps_its_edit(simulate):
    cluster = simulate("cp1", "cp2", remembers=False)
    cluster.edit("cp2", SERVER, "- --allow-privileged=true", "- --allow-privileged=true\n    - --v=4")
    assert cluster.run("cp1", "apply", "--yes", cluster.config(**VERBOSE))["exit"] == 0
    assert [(each["subject"], each["handEdit"]) for each in cluster.run("cp2", "diff")["differences"]] == [
        (SERVER, True),
        (SCHEDULER, False),
    ]
    assert (cluster.run("cp2", "adopt", "--yes")["exit"], cluster.run("cp2", "apply", "--yes")["restarts"]) == (
        0,
        ["kube-scheduler"],
    )
    cluster.run("cp1", "rollback", "--yes")
    assert not cluster.world["cp1"].disk.exists(RECORD)


@pytest.mark.parametrize(
    ("fault", "code"), [("backup", "DuplicateManifest"), ("kubelet", "KubeletStopped"), ("etcd", "EtcdQuorumAtRisk")]
)
def test_a_restart_that_could_not_work_is_refused(cluster, fault, code):
    node, manifest = cluster.world["cp1"], "/etc/kubernetes/manifests/etcd.yaml"
    if fault == "backup":
        node.disk.put(f"{manifest}.bak", node.disk.read(manifest))
    node.state = "dead" if fault == "kubelet" else node.state
    cluster.world["cp3"].unreachable |= {fault}
    cluster.world.advance(1)
    before = instances(node)
    assert (cluster.attempt(Command("cp1", "patch", "etcd", 9))["code"], restarted(before, node)) == (code, [])


def test_a_control_plane_with_no_api_server_is_mended(alone):
    alone.edit("cp1", SERVER, "NodeRestriction", "NodeRestricton")
    result = alone.run("cp1", "apply", "--yes", "--overwrite", f"--node-label={LABEL}=a")
    assert (result["exit"], result["warned"]) == (0, ["Unreachable", "NoLease"])
    assert alone.world.api.objects["/api/v1/nodes/cp1"]["metadata"]["labels"][LABEL] == "a"


def test_an_edit_of_a_file_that_a_flag_names_restarts_its_component(alone):
    path, disk = "/etc/kubernetes/pki/audit.yaml", alone.world["cp1"].disk
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata"}]}
    disk.put(path, yaml.safe_dump(policy))
    alone.run(
        "cp1", "apply", "--yes", alone.config(apiServer={"extraArgs": [{"name": "audit-policy-file", "value": path}]})
    )
    disk.put(path, "rules: [")
    assert alone.run("cp1", "apply", "--yes")["exit"] == 3
    disk.put(path, yaml.safe_dump(policy | {"rules": [{"level": "None"}]}))
    assert (alone.run("cp1", "apply", "--yes")["restarts"], alone.run("cp1", "rollback", "--yes")["exit"]) == (
        ["kube-apiserver"],
        0,
    )
    assert (b"Metadata" in disk.read(path), b"None" in disk.read(f"/var/lib/kubelet/joinctl-rejected{path}")) == (
        True,
        True,
    )


def test_one_that_was_killed_blocks_other_jobs_until_it_is_finished(alone):
    alone.attempt(command := Command("cp1", "patch", "kube-scheduler", 2), Fault("kill", "wait"))
    for words in (["certs", "renew", "all"], ["upgrade", "apply", "v1.34.3", "--yes"], ["adopt", "--yes"]):
        assert alone.run("cp1", *words)["code"] == "UnfinishedChange"
    assert (alone.play(command), alone.world["cp1"].disk.exists(JOURNAL)) == ([None], False)


@pytest.mark.parametrize("step", range(1, 8))
def test_a_killed_apply_of_a_node_that_remembers_nothing_is_not_taken_for_a_hand_edit(simulate, step):
    cluster = simulate("cp1", "w1", remembers=False)
    assert cluster.play(Command("w1", "label", value=2), Fault("kill", step)) == ["Killed", None]


def test_a_wrong_ca_is_named_and_not_taken_for_a_server_that_is_down(simulate):
    cluster = simulate("cp1", "w1")
    cluster.world["cp1"].disk.put("/etc/kubernetes/pki/apiserver.crt", issue("another").pem)
    assert [cluster.run("w1", "upgrade", "node")[key] for key in ("exit", "code")] == [4, "ServerUntrusted"]
    assert cluster.run("w1", "apply", "--yes")["warned"] == ["ServerUntrusted"]


def test_a_label_that_cannot_reach_the_node_is_no_success_and_the_next_apply_brings_it(simulate):
    cluster = simulate("cp1", "w1")
    cluster.world["cp1"].unreachable.add("kube-apiserver")
    result = cluster.attempt(label := Command("w1", "label", value=2))
    assert (result["exit"], result["code"]) == (5, "Unreachable")
    cluster.heal()
    assert cluster.run("w1", "apply", "--yes")["exit"] == 0
    assert cluster.world.api.objects["/api/v1/nodes/w1"]["metadata"]["labels"][LABEL] == f"p{label.value}"


def test_a_second_adopt_has_nothing_to_do(alone):
    flag = "    - --leader-elect=true\n"
    alone.edit("cp1", "/etc/kubernetes/manifests/kube-controller-manager.yaml", flag, f"{flag}    - --v=1\n")
    assert [alone.run("cp1", "adopt", "--yes")["alreadyDone"] for _ in range(2)] == [False, True]
