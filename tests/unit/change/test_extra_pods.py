"""Static pods that a patch folder carries whole."""

import pytest
import yaml

from joinctl.patching import PatchSet
from lab.config import merged
from tests.simulation.commands import Command
from tests.simulation.sequences import Fault
from tests.simulation.world import NEW

MANIFEST = "/etc/kubernetes/manifests/agent.yaml"


def pod(*flags, **changes):
    mount = {"name": "admin", "mountPath": "/admin.conf"}
    container = {"name": "main", "image": "agent:1", "command": ["agent", *flags], "volumeMounts": [mount]}
    spec = {
        "containers": [container],
        "volumes": [{"name": "admin", "hostPath": {"path": "/etc/kubernetes/admin.conf"}}],
    }
    whole = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "agent"}, "spec": spec}
    return yaml.safe_dump(merged(whole, changes))


def given(operator, *texts, name="staticpod-agent{}.yaml"):
    return f"--patches={operator.folder('', {name.format(number or ''): text for number, text in enumerate(texts)})}"


def test_one_is_added_remembered_changed_rolled_back_and_removed(alone):
    node = alone.world["cp1"]
    assert alone.run("cp1", "apply", "--yes", given(alone, pod("--v=1")))["restarts"] == ["agent"]
    assert (alone.running("cp1", "agent"), alone.run("cp1", "diff")["exit"]) == (["agent", "--v=1"], 0)
    (changed,) = alone.run("cp1", "apply", "--yes", given(alone, pod("--v=2")))["differences"][0]["fields"]
    assert (changed["field"], changed["new"], changed["line"]) == ("--v", "2", 9)
    assert alone.running("cp1", "agent") == ["agent", "--v=2"]
    assert (alone.play(Command("cp1", "rollback")), alone.running("cp1", "agent")) == ([None], ["agent", "--v=1"])

    node.disk.delete(MANIFEST)
    alone.world.advance(5)
    assert alone.run("cp1", "apply", "--yes")["code"] == "HandEdit"
    assert alone.run("cp1", "apply", "--yes", "--overwrite")["restarts"] == ["agent"]
    assert alone.run("cp1", "apply", "--yes", given(alone))["exit"] == 0
    assert (node.process("agent"), node.disk.exists(MANIFEST), alone.run("cp1", "diff")["exit"]) == (None, False, 0)


def test_one_that_crashes_is_taken_back(alone):
    alone.run("cp1", "apply", "--yes", given(alone, pod()))
    result = alone.run("cp1", "apply", "--yes", given(alone, pod("--fatal")))
    assert (result["code"], result["rolledBack"], alone.running("cp1", "agent")) == (
        "ComponentCrashing",
        True,
        ["agent"],
    )


@pytest.mark.parametrize("texts", [[pod("--v=1")], []])
def test_a_hand_edit_is_neither_replaced_nor_removed_unasked(alone, texts):
    alone.run("cp1", "apply", "--yes", given(alone, pod("--v=1")))
    alone.edit("cp1", MANIFEST, "--v=1", "--v=9")
    assert alone.run("cp1", "apply", "--yes", given(alone, *texts))["code"] == "HandEdit"
    assert alone.run("cp1", "apply", "--yes", given(alone, alone.read("cp1", MANIFEST).decode()))["exit"] == 0
    assert (alone.running("cp1", "agent"), alone.run("cp1", "diff")["exit"]) == (["agent", "--v=9"], 0)


def test_one_that_a_killed_run_added_goes_with_the_next_bare_apply(alone):
    words = ["apply", "--yes", given(alone, pod())]
    assert alone.attempt(Command("cp1", "follow"), Fault("kill", "joinctl-node.json"), words)["code"] == "Killed"
    assert alone.world["cp1"].process("agent")
    assert (alone.play(Command("cp1", "follow")), alone.world["cp1"].process("agent")) == ([None], None)


def test_a_removal_that_was_left_out_is_still_due(alone):
    alone.run("cp1", "apply", "--yes", given(alone, pod()))
    assert alone.run("cp1", "apply", "--yes", given(alone), "--skip-phases=static-pods")["exit"] == 0
    assert [each["subject"] for each in alone.run("cp1", "diff")["differences"]] == [MANIFEST]


def test_it_outlives_a_renewal_and_an_upgrade_and_gets_their_certificates(alone):
    alone.run("cp1", "apply", "--yes", given(alone, pod()))
    for what in ("renew", "upgrade"):
        before = alone.world["cp1"].process("agent")
        assert alone.play(Command("cp1", what)) == [None]
        assert alone.world["cp1"].process("agent").created > before.created
    assert alone.run("cp1", "diff")["exit"] == 0


def test_an_upgrade_brings_the_pod_of_its_patches(alone):
    alone.run("cp1", "apply", "--yes", given(alone, pod("--v=1")))
    assert alone.run("cp1", "upgrade", "apply", NEW, "--yes", given(alone, pod("--fatal")))["rolledBack"]
    assert alone.running("cp1", "agent") == ["agent", "--v=1"]
    assert alone.run("cp1", "upgrade", "apply", NEW, "--yes", given(alone, pod("--v=2")))["exit"] == 0
    assert (alone.running("cp1", "agent"), alone.run("cp1", "diff")["exit"]) == (["agent", "--v=2"], 0)


@pytest.mark.parametrize("names", [["agent"], []])
def test_it_is_restarted_like_the_others(alone, names):
    alone.run("cp1", "apply", "--yes", given(alone, pod()))
    before, result = alone.world["cp1"].process("agent"), alone.run("cp1", "restart", *names, "--yes")
    assert (result["exit"], result["restarts"][-1]) == (0, "agent")
    assert alone.world["cp1"].process("agent").created > before.created


def test_a_worker_passes_over_the_control_planes_pods(cluster):
    folder = given(cluster, pod(), name="controlplanepod-agent{}.yaml")
    assert [cluster.run(node, "apply", "--yes", folder)["restarts"] for node in ("cp1", "w1")] == [["agent"], []]


def test_a_second_manifest_of_it_is_refused(alone):
    alone.put("cp1", "/etc/kubernetes/manifests/mine.yaml", pod(metadata={"namespace": "kube-system"}))
    assert alone.run("cp1", "apply", "--yes", given(alone, pod()))["code"] == "DuplicateManifest"


@pytest.mark.parametrize(
    ("texts", "said"),
    [
        ([pod(kind="DaemonSet")], "is no Pod"),
        (["- op: add"], "is no Pod"),
        ([pod(metadata={"name": "etcd"})], "like a part of the node"),
        ([pod(metadata={"name": "../../x"})], "cannot be named"),
        ([pod(metadata=None)], "cannot be named"),
        ([pod(), pod()], "like the pod in"),
        ([pod(metadata={"namespace": "default"})], "is not in kube-system"),
        ([pod(spec={"restartPolicy": "Never"})], "may end"),
        ([pod(spec=None)], "lacks a container"),
        ([pod(spec={"volumes": None})], "mounts the volume admin, which it lacks"),
        ([pod(spec={"hostNetwork": "maybe"})], "hostNetwork"),
    ],
)
def test_a_pod_that_would_not_run_is_refused_with_its_line(alone, texts, said):
    result = alone.run("cp1", "apply", "--yes", given(alone, *texts))
    assert (result["exit"], result["changed"]) == (3, False)
    assert said in result["said"]
    assert "staticpod-agent" in result["said"]


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("static-pod-agent.yaml", "staticpod-agent.yaml"),
        ("staticpod-a.yml", "staticpod-a.yaml"),
        ("kube-vip.yaml", "staticpod"),
    ],
)
def test_a_misnamed_file_is_told_its_name(name, fix):
    (problem,) = PatchSet.of({name: pod()}).problems
    assert problem.fix.endswith(fix)
