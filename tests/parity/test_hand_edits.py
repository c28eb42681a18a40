"""Hand edits, adopted edits and the cluster's stored settings, through the commands, against a real API server."""

import json

import pytest
import yaml

from tests import callers
from tests.parity import edited_node
from tests.parity.edited_node import AS_KUBEADM, KUBELET, NEW, RECORD, SCHEDULER, SERVER, fields, refused

TOKENS = "--token-auth-file=/etc/kubernetes/pki/tokens.csv"
WITH_TOKENS = {"apiServer": {"extraArgs": callers.arguments(TOKENS[2:])}}
QUOTA = {"etcd": {"local": {"extraArgs": callers.arguments("quota-backend-bytes=4294967296")}}}
MIRROR = "mirror.example.test/k8s"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with edited_node.made(tmp_path_factory.mktemp("box")) as node:
        node.box.write("/etc/kubernetes/pki/tokens.csv", "secret,someone,1\n")
        yield node


@pytest.fixture
def node(made):
    yield made
    made.put_back()


def adopt(node):
    return node.must("adopt", "--yes")


def phase(node, words, config):
    node.must("init", "phase", *words.split(), config, program=AS_KUBEADM)


def verbosity(level):
    return {"scheduler": {"extraArgs": callers.arguments(f"v={level}")}}


def patch_folder(node, name, value):
    node.box.write(f"/etc/patches/{name}", yaml.safe_dump(value))
    return "/etc/patches"


# A node that remembers nothing.


def test_a_setting_that_was_added_or_changed_in_a_config_map_is_no_hand_edit(node):
    node.store("kubeadm-config", QUOTA | verbosity(2))
    node.store("kubelet-config", {"maxPods": 60, "podPidsLimit": 999})
    wanted = {
        ("etcd.yaml", "--quota-backend-bytes"): (None, "4294967296"),
        ("kube-scheduler.yaml", "--v"): ("1", "2"),
        ("config.yaml", "maxPods"): (50, 60),
        ("config.yaml", "podPidsLimit"): (None, 999),
    }
    assert wanted.items() <= fields(node.upgrade()).items()
    assert not any(item["handEdit"] for item in node.run("diff")["differences"])
    node.add_flag(SCHEDULER, "--profiling=false")
    assert [item["subject"] for item in node.run("diff")["differences"] if item["handEdit"]] == [SCHEDULER]
    node.store("kubeadm-config", QUOTA | verbosity(3))
    adopt(node)
    shown = node.run("diff")
    assert fields(shown).items() >= (wanted | {("kube-scheduler.yaml", "--v"): ("1", "3")}).items()
    assert ("kube-scheduler.yaml", "--profiling") not in fields(shown)
    assert not any(item["handEdit"] for item in shown["differences"])


def test_what_may_be_an_edit_or_a_removed_setting_stops_an_upgrade_under_kubeadms_name(node):
    node.add_flag(SERVER, "--audit-log-path=-")
    node.store("kubeadm-config", QUOTA | {"scheduler": None})
    assert refused(node.upgrade(program=AS_KUBEADM)) == {"- --audit-log-path=-", "- --v=1"}
    assert fields(node.upgrade("--overwrite", program=AS_KUBEADM))["kube-scheduler.yaml", "--v"] == ("1", None)


def test_an_edit_of_a_configured_value_is_not_taken_for_outdated_because_an_upgrade_stored_its_version(node):
    node.edit(SCHEDULER, "--v=1", "--v=4")
    node.touch("kubeadm-config", "kubelet-config")
    node.next_second()
    node.must("upgrade", "apply", "phase", "upload-config", "all", NEW, "--yes")
    node.box.path(RECORD).unlink()  # Now it is the second control plane.
    assert refused(node.upgrade()) == {"~ --v=4 -> 1"}


# A node that remembers.


def test_under_kubeadms_name_edits_are_kept_and_one_that_a_setting_contradicts_is_named(node):
    adopt(node)
    node.add_flag(SERVER, "--audit-log-path=-")
    node.edit(f"{KUBELET}/config.yaml", "maxPods: 50", "maxPods: 70")
    node.edit(f"{KUBELET}/kubeadm-flags.env", '="', '="--v=4 ')
    node.store("kubeadm-config", {"scheduler": None})
    changes = fields(node.upgrade(program=AS_KUBEADM))
    assert changes["kube-scheduler.yaml", "--v"] == ("1", None)
    assert not changes.keys() & {
        ("kube-apiserver.yaml", "--audit-log-path"),
        ("config.yaml", "maxPods"),
        ("kubeadm-flags.env", "--v"),
    }
    node.edit(SCHEDULER, "--v=1", "--v=4")
    assert refused(node.upgrade(program=AS_KUBEADM)) == {"- --v=4"}


def test_kubesprays_phases_remove_the_last_patch_and_a_flag_that_was_once_adopted(node):
    node.add_flag(SERVER, TOKENS)
    adopt(node)
    node.touch("kubeadm-config")
    folder = patch_folder(node, "kube-scheduler.yaml", {"metadata": {"annotations": {"patched": "yes"}}})
    config = node.config(WITH_TOKENS, {"patches": {"directory": folder}})
    phase(node, "upload-config kubeadm", config)
    phase(node, "control-plane all", config)
    assert ("patched" in node.box.read(SCHEDULER), TOKENS in node.box.read(SERVER)) == (True, True)

    # A later control plane upgrades after the first has uploaded the new settings.
    node.store("kubeadm-config", {})
    changes = fields(node.upgrade(config := node.config(), program=AS_KUBEADM))
    assert changes["kube-apiserver.yaml", "--token-auth-file"][1] is None
    assert changes["kube-scheduler.yaml", "metadata.annotations.patched"] == ("yes", None)
    phase(node, "control-plane all", config)
    assert ("patched" in node.box.read(SCHEDULER), TOKENS in node.box.read(SERVER)) == (False, False)
    assert fields(node.run("diff")) == {}


@pytest.mark.slow
def test_patches_stay_under_joinctls_name_or_without_a_config_and_a_setting_of_a_phase_alone_is_an_edit(node):
    adopt(node)
    folder = patch_folder(node, "kube-scheduler.yaml", {"metadata": {"annotations": {"patched": "yes"}}})
    phase(node, "control-plane all", node.config(WITH_TOKENS, {"patches": {"directory": folder}}))
    node.must("init", "phase", "control-plane", "scheduler", node.config())
    assert "patched" in node.box.read(SCHEDULER)
    changes = fields(node.upgrade(program=AS_KUBEADM))
    assert not [field for _, field in changes if field.endswith(("patched", "token-auth-file"))]
    assert len(refused(node.upgrade(node.config()))) == 1


@pytest.mark.parametrize("recorded", ["now", pytest.param("while it still listed the edit", marks=pytest.mark.slow)])
def test_what_was_adopted_and_then_configured_goes_when_it_is_deleted(node, recorded):
    node.add_flag(SERVER, TOKENS)
    node.edit(SCHEDULER, "  hostNetwork:", "  terminationGracePeriodSeconds: 7\n  hostNetwork:")
    node.edit(f"{KUBELET}/config.yaml", "maxPods:", "podPidsLimit: 999\nmaxPods:")
    node.edit(f"{KUBELET}/kubeadm-flags.env", '="', '="--v=4 --node-labels=pool=a ')
    node.kubectl("label", "--overwrite", "node", "node1", "pool=a")
    node.touch("kubeadm-config", "kubelet-config")
    adopt(node)
    adopted = json.loads(node.box.read(RECORD))["spec"]["adopted"]
    patch_folder(node, "kubeletconfiguration.yaml", {"podPidsLimit": 999})
    folder = patch_folder(node, "kube-scheduler.yaml", {"spec": {"terminationGracePeriodSeconds": 7}})
    own = {"nodeRegistration": {"kubeletExtraArgs": callers.arguments("v=4 node-labels=pool=a")}}
    moved = node.must("apply", "--yes", node.config(WITH_TOKENS, own), f"--patches={folder}")
    assert moved["restarts"] == []
    if recorded != "now":
        record = json.loads(node.box.read(RECORD))
        node.box.write(RECORD, json.dumps(record | {"spec": record["spec"] | {"adopted": adopted}}))
    node.box.run("sh", "-c", f"rm {folder}/*")
    removed = {
        key for key, (_, new) in fields(node.run("diff", node.config(), f"--patches={folder}")).items() if not new
    }
    assert removed >= {
        ("kube-apiserver.yaml", "--token-auth-file"),
        ("kube-scheduler.yaml", "spec.terminationGracePeriodSeconds"),
        ("config.yaml", "podPidsLimit"),
        ("kubeadm-flags.env", "--v"),
        ("Node node1", "metadata.labels.pool"),
    }


# What the commands need of the cluster and the node.


def test_another_clusters_context_in_admin_conf_is_not_used(node):
    config = yaml.safe_load(node.box.read("/etc/kubernetes/admin.conf"))
    config["clusters"].append({"name": "other", "cluster": {"server": "https://127.0.0.1:9"}})
    config["users"].append({"name": "other", "user": {"token": "other"}})
    config["contexts"].append({"name": "other", "context": {"cluster": "other", "user": "other"}})
    node.box.path("/etc/kubernetes/admin.conf").write_text(yaml.safe_dump(config | {"current-context": "other"}))
    assert fields(node.upgrade())["kubeadm-config", "ClusterConfiguration.kubernetesVersion"][1] == NEW


@pytest.mark.slow
def test_the_add_ons_follow_a_new_repository(node):
    node.store("kubeadm-config", {"imageRepository": MIRROR})
    images = {name: new for (name, field), (_, new) in fields(node.upgrade()).items() if field.endswith(".image")}
    assert images.items() >= {
        ("kube-apiserver.yaml", f"{MIRROR}/kube-apiserver:{NEW}"),
        ("kube-proxy", f"{MIRROR}/kube-proxy:{NEW}"),
        ("coredns", f"{MIRROR}/coredns:v1.12.1"),
    }
    applied = {new for (_, field), (_, new) in fields(node.run("diff")).items() if field.endswith(".image")}
    assert applied >= {f"{MIRROR}/kube-proxy:v1.33.4", f"{MIRROR}/coredns:v1.12.0"}


@pytest.mark.parametrize("name", ["kubeadm-config", pytest.param("kubelet-config", marks=pytest.mark.slow)])
def test_a_missing_config_map_is_named_and_the_fix_brings_it_back(node, name):
    adopt(node)
    node.touch(name)
    node.kubectl("-n=kube-system", "delete", "configmap", name)
    (problem,) = node.upgrade()["error"]["problems"]
    assert (problem["code"], name in problem["cause"]) == ("NoClusterConfig", True)
    assert node.run("apply", "--yes")["error"]["problems"] == [problem]
    assert problem["cause"] in {each["cause"] for each in node.run("doctor")["findings"]}
    node.box.run(*problem["fix"].split("`")[1].split())
    assert fields(node.run("diff")) == {}
