"""What no change and no undo may strand, and what `rollback` refuses, on the simulation."""

import re

import pytest

from tests.simulation import caching, sequences
from tests.simulation.commands import Command, encryption, keys_file
from tests.simulation.node import FATAL, NEVER_READY
from tests.simulation.sequences import Fault

SERVER = "/etc/kubernetes/manifests/kube-apiserver.yaml"
ISSUER = "https://kubernetes.default.svc.cluster.local"


def encrypt(cluster, node, *keys):
    return cluster.play(Command(node, "encrypt", "kube-apiserver", keys))[-1]


def flags(**values):
    return [{"name": name.replace("_", "-"), "value": each} for name, listed in values.items() for each in listed]


@pytest.mark.cluster_wide
def test_a_key_writes_only_once_every_control_plane_can_read_it(cluster):
    assert encrypt(cluster, "cp1", "k1", "identity") == "EncryptionDiffers"
    assert [encrypt(cluster, node, "identity", "k1") for node in ("cp1", "cp2", "cp3")] == [None] * 3
    assert encrypt(cluster, "cp1", "k1", "identity") is None
    assert [encrypt(cluster, "cp2", *keys) for keys in ((), ("identity", "k2"))] == ["EncryptionKeyMissing"] * 2


def test_rollback_keeps_a_key_that_has_written(alone):
    encrypt(alone, "cp1", "k1", "identity")
    result = alone.run("cp1", "rollback", "--yes")
    assert (result["exit"], result["warned"], result["kept"]) == (0, ["KeyStays"], [SERVER])
    assert (alone.run("cp1", "apply", "--yes")["restarts"], alone.broken) == ([], [])


def test_the_undo_of_a_later_failure_keeps_it_too(alone):
    alone.put("cp1", path := keys_file(("k1", "identity")), encryption("k1", "identity"))
    fatal = flags(leader_elect_resource_lock=[FATAL["kube-scheduler"].partition("=")[2]])
    config = alone.config(
        apiServer={"extraArgs": flags(encryption_provider_config=[path])}, scheduler={"extraArgs": fatal}
    )
    result = alone.run("cp1", "apply", "--yes", config)
    assert (result["code"], result["kept"], alone.broken) == ("ComponentCrashing", [SERVER], [])


def test_a_new_issuer_comes_only_beside_the_old_and_outlasts_a_rollback(alone):
    def issuers(*names):
        return alone.run(
            "cp1", "apply", "--yes", alone.config(apiServer={"extraArgs": flags(service_account_issuer=names)})
        )["code"]

    assert (issuers("https://new.example"), issuers("https://new.example", ISSUER)) == ("TokensInvalidated", None)
    assert alone.run("cp1", "rollback", "--yes")["warned"] == ["KeyStays"]
    assert alone.world["cp1"].process("kube-apiserver").values("service-account-issuer") == [
        ISSUER,
        "https://new.example",
    ]


def test_an_issuer_that_another_control_plane_would_refuse_does_not_sign(cluster):
    config = cluster.config(apiServer={"extraArgs": flags(service_account_issuer=["https://new.example", ISSUER])})
    assert "cp2 would refuse" in cluster.run("cp1", "apply", "--yes", config)["said"]


def test_rollback_stops_at_a_later_hand_edit(alone):
    alone.play(Command("cp1", "patch", "kube-apiserver", 2))
    alone.edit("cp1", SERVER, "--v=2", "--v=3")
    assert [alone.run("cp1", "rollback", "--yes", *more)["code"] for more in ([], ["--overwrite"])] == [
        "HandEdit",
        None,
    ]


def test_rollback_takes_only_its_own_field_out_of_a_shared_config_map(cluster):
    cluster.run("cp1", "apply", "--yes", cluster.config(scheduler={"extraArgs": flags(v=["3"])}))
    cluster.play(Command("cp2", "setting", value=7))
    assert cluster.play(Command("cp1", "rollback")) == [None]
    assert (cluster.stored().get("scheduler") or {}, len(cluster.stored()["controllerManager"]["extraArgs"])) == ({}, 1)


def test_rollback_stops_at_a_field_that_another_has_changed_again(cluster):
    for node, level in (("cp1", "3"), ("cp2", "4")):
        cluster.run(node, "apply", "--yes")
        cluster.run(node, "apply", "--yes", cluster.config(scheduler={"extraArgs": flags(v=[level])}))
    assert cluster.run("cp1", "rollback", "--yes")["code"] == "ChangedMeanwhile"


def test_rollback_with_no_api_server_leaves_the_objects_for_its_next_run(cluster):
    cluster.play(Command("w1", "label", value=1))
    for node in cluster.world.control_planes:
        node.unreachable.add("kube-apiserver")
    assert cluster.run("w1", "rollback", "--yes")["warned"] == ["NotApplied"]
    cluster.world["cp1"].unreachable.clear()
    assert cluster.run("w1", "rollback", "--yes")["changes"] == ["put back Node w1"]


@pytest.mark.parametrize(("kubelet", "code"), [("v1.33.4", None), ("v1.34.3", "UnknownFeatureGate")])
def test_rollback_brings_back_nothing_that_the_installed_kubelet_refuses(cluster, kubelet, code):
    for gates in ("{ElasticIndexedJob: true}", "{}"):
        cluster.run(
            "w1",
            "apply",
            "--yes",
            f"--patches={cluster.folder('w1', {'kubeletconfiguration.yaml': f'featureGates: {gates}'})}",
        )
    cluster.world["w1"].kubelet_version = kubelet
    assert cluster.run("w1", "rollback", "--yes")["code"] == code


@pytest.mark.parametrize("step", range(1, 9))
@pytest.mark.cluster_wide
def test_a_key_that_is_going_is_not_counted_on_by_a_control_plane_that_takes_the_lease(tmp_path, step):
    stages = (("identity", "k1"), ("k1", "identity"), ("k1", "k2", "identity"))
    rival = Command("cp3", "encrypt", "kube-apiserver", ("k2", "k1", "identity"))
    with caching.cached():
        codes = sequences.after((stages, True), tmp_path).play(
            Command("cp2", "rollback"), Fault("lost-lease", step, rival)
        )
    assert codes[-1] is None


def test_a_key_that_a_killed_apply_has_dropped_is_not_counted_on(tmp_path):
    with caching.cached():
        cluster = sequences.after(((("identity", "k1"),), True), tmp_path)
        killed = cluster.attempt(Command("cp2", "encrypt", "kube-apiserver", ()), Fault("kill", "wait"))
        cluster.heal()
        writing = cluster.attempt(Command("cp1", "encrypt", "kube-apiserver", ("k1", "identity")))
    assert (killed["code"], writing["code"], cluster.broken) == ("Killed", "EncryptionDiffers", [])


def test_what_is_down_goes_back_before_what_needs_it(alone):
    asked = {"extraArgs": flags(v=["2"])}
    kubelet = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "maxPods": 33}
    before = alone.state("cp1")
    alone.run("cp1", "apply", "--yes", alone.config(kubelet, apiServer=asked, scheduler=asked))
    alone.world["cp1"].process("kube-apiserver").code = 1
    result = alone.run("cp1", "rollback", "--yes")
    order = re.findall(r"\] restart (?:the )?(\S+)", result["said"])
    assert (result["exit"], order) == (0, ["kube-apiserver", "kubelet", "kube-scheduler"])
    assert alone.state("cp1") == before


@pytest.mark.parametrize("command", ["apply", "rollback"])
@pytest.mark.parametrize("word", [FATAL["kube-apiserver"], NEVER_READY], ids=["crashes", "never-ready"])
def test_a_kubelet_that_started_without_an_api_server_is_made_to_take_the_mended_one(alone, command, word):
    node = alone.world["cp1"]
    alone.play(Command("cp1", "patch", "kube-apiserver", 2))
    alone.edit("cp1", SERVER, "--v=2", word)
    node.start_kubelet()
    alone.world.advance(5)
    result = alone.run("cp1", command, "--yes", "--overwrite")
    assert (result["exit"], "restarting the kubelet" in result["said"]) == (0, True), result["said"]
    assert node.listening("kube-apiserver").values("v") == (["2"] if command == "apply" else [])
