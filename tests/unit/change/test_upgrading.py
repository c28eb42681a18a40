"""An upgrade's rules: skew, etcd's versions, hand edits, and the objects that it changes."""

import copy
from dataclasses import replace
from pathlib import Path

import pytest

from joinctl import documents
from joinctl.change import hand_edits, pending, upgraded_objects, upgrading
from joinctl.change.irreversible import has_moved
from joinctl.config.load import load
from joinctl.config.model import UpgradeApply
from joinctl.engine.disk import Disk
from joinctl.engine.wants import parsed
from joinctl.node.etcd_members import Status
from joinctl.node.installed import Installed
from joinctl.node.merging import meaning
from joinctl.node.plan import COREDNS, PROXY, EtcdMembers, plan
from joinctl.objects import coredns, kube_proxy, uploads, versions
from joinctl.objects.core import describe
from joinctl.validation import config, upgrade
from joinctl.versions import Version
from tests.unit.nodes import install, planned, read

V = Version.parse


def at(found, version, kubelet=None):
    host = replace(found.host, kubelet_version=V(kubelet or version))
    return plan(found.spec, upgrading.at(found.settings, V(version)), host, EtcdMembers())


@pytest.mark.parametrize(
    ("target", "planes", "kubelet", "asked", "errors"),
    [
        ("v1.34.3", ["v1.33.4"], "v1.31.0", {}, 0),
        ("v1.34.3", ["v1.34.3", "v1.33.4", ""], "v1.33.4", {}, 0),
        ("v1.35.0", ["v1.34.3", "v1.33.4"], "v1.33.4", {"force_upgrade": True}, 1),
        ("v1.32.0", ["v1.34.3"], "v1.32.0", {"force_upgrade": True}, 1),
        ("v1.34.3", ["v1.33.4"], "v1.30.9", {}, 1),
        ("v1.34.3", ["v1.33.4"], "v1.30.9", {"force_upgrade": True}, 0),
        ("v1.34.0-rc.1", ["v1.33.4"], "v1.33.4", {}, 1),
        ("v1.34.0-rc.1", ["v1.33.4"], "v1.33.4", {"allow_rc_upgrades": True}, 0),
        ("v1.34.0-beta.1", ["v1.33.4"], "v1.33.4", {"allow_rc_upgrades": True}, 1),
        ("v1.34.0-beta.1", ["v1.33.4"], "v1.33.4", {"allow_experimental_upgrades": True}, 0),
        ("v1.35.0-beta.1", ["v1.33.4"], "v1.33.4", {"force_upgrade": True}, 0),
        ("v1.34.3-eks-1", ["v1.33.4"], "v1.33.4", {}, 0),
        ("v1.38.0", ["v1.37.0"], "v1.37.0", {}, 1),
    ],
)
def test_skew(target, planes, kubelet, asked, errors):
    running = {"kube-apiserver": {f"cp{n}": tag for n, tag in enumerate(planes)}, "kubelet": {"w": kubelet}}
    found = upgrade.check_skew(V(target), running, UpgradeApply(**asked))
    assert sum(not problem.warning for problem in found) == errors


@pytest.mark.parametrize(
    ("target", "members", "refused"),
    [
        ("3.6.5", ["3.5.26", "3.5.24"], True),
        ("3.6.5", ["3.5.26", "3.6.5"], False),
        ("3.5.24", ["3.5.16"], False),
        ("3.7.0", ["3.6.8"], True),
        ("3.7.0", ["3.6.11"], False),
    ],
)
def test_etcds_preconditions(target, members, refused):
    assert bool(list(upgrade.check_etcd(V(target), {f"cp{n}": V(each) for n, each in enumerate(members)}))) == refused


@pytest.mark.parametrize(
    ("members", "has_served", "moved"),
    [
        ([("3.6.5", "3.5.0"), ("3.5.26", "")], True, False),
        ([("3.6.5", "3.6.0")], True, True),
        ([("3.6.5", "3.5.0"), ("3.6.5", "3.5.0")], True, True),
        ([("3.6.5", "3.5.0"), ("3.6.5", "3.5.0"), None], False, False),
        ([("3.6.5", "3.5.0"), ("3.6.5", "3.5.0"), None], True, False),
        ([("3.6.5", "3.6.0"), ("3.6.5", "3.5.0"), None], False, True),
        ([("3.5.26", ""), None, None], True, False),
        ([None, None, None], True, True),
        ([], True, True),
        ([], False, False),
    ],
)
def test_etcd_does_not_go_back_once_no_member_holds_it_to_the_old_series(members, has_served, moved):
    statuses = [
        each and Status(leader=1, database_bytes=1, version=each[0], storage_version=each[1]) for each in members
    ]
    assert has_moved(V("3.5.26"), statuses, has_served=has_served) == moved


@pytest.mark.parametrize(
    ("tag", "asked", "kept"), [("3.5.21-0", True, False), ("3.6.9-0", True, True), ("3.5.21-0", False, True)]
)
def test_a_newer_etcd_stays(tmp_path, tag, asked, kept):
    image = f"registry.k8s.io/etcd:{tag}"
    installed = Installed(pods={"etcd": {"spec": {"containers": [{"name": "etcd", "image": image}]}}})
    assert upgrading.etcd_members(installed, planned(tmp_path).settings, upgrade=asked).image == image * kept


def test_a_control_plane_without_a_mirror_pod_counts_as_behind():
    nodes = [{"metadata": {"name": name, "labels": {versions.ROLE: ""}}} for name in "abc"]
    pods = [
        {
            "metadata": {"labels": {"component": "kube-apiserver"}},
            "spec": {"nodeName": name, "containers": [{"name": "kube-apiserver", "image": f"r:5000/api:{tag}"}]},
        }
        for name, tag in (("a", "v1.34.3_vendor"), ("b", "v1.33.4"))
    ]
    assert versions.behind(versions.running(nodes, pods), V("v1.34.3")) == ["b", "c"]


def test_the_pause_flag_goes_with_the_cluster_before_the_kubelet_that_refuses_it_comes(tmp_path):
    def names(found):
        return {flag.name for flag in found.kubelet.flags}

    assert "pod-infra-container-image" in names(at(planned(tmp_path), "v1.34.3"))
    assert "pod-infra-container-image" not in names(at(planned(tmp_path), "v1.35.6", kubelet="v1.34.3"))


def lost(old, new):
    items = pending.on_disk(new, old, {}, Disk().look, ())
    files = (item for item in items if item.subject.endswith((".yaml", ".env")))
    return [each.field for item in files for each in hand_edits.lost(Path(item.subject), new, old, read)]


def test_only_an_edit_that_the_new_file_would_undo_is_lost(tmp_path):
    old = install(at(planned(tmp_path), "v1.33.4"))
    assert lost(old, planned(tmp_path)) == []
    manifest = tmp_path / "manifests/kube-scheduler.yaml"
    pod = parsed(manifest.read_bytes())
    pod["spec"]["containers"][0]["command"].append("--v=3")
    manifest.write_text(documents.dump(pod))
    assert lost(old, planned(tmp_path)) == ["--v"]
    assert lost(old, planned(tmp_path, "scheduler: {extraArgs: [{name: v, value: '3'}]}")) == []


def stored(found):
    bodies = [*coredns.objects(found.cp.cluster), *kube_proxy.objects(found.cp, None)]
    return {describe(body): copy.deepcopy(body) for body in (*bodies, *uploads.kubeadm_config(found.cp.cluster))}


def carried_out(deltas, objects):
    return objects | {describe(delta.new): delta.onto(objects[describe(delta.new)]) for delta in deltas}


@pytest.mark.parametrize(("was", "to"), [("v1.31.4", "v1.32.3"), ("v1.33.4", "v1.34.3"), ("v1.36.2", "v1.37.0")])
def test_untouched_objects_end_as_the_release_would_make_them_and_a_second_run_changes_none(tmp_path, was, to):
    new = at(planned(tmp_path), to)

    def deltas(objects):
        def find(body):
            return objects.get(describe(body))

        add_ons = (
            each for target in (COREDNS, PROXY) for each in upgraded_objects.add_on(target, new, find, Installed())
        )
        return [*upgraded_objects.cluster_configuration(new, find), *add_ons]

    before = stored(at(planned(tmp_path), was))
    after, corefile = carried_out(deltas(before), before), "ConfigMap kube-system/coredns"
    del after["ConfigMap kube-system/kubeadm-config"]["metadata"]["annotations"]
    assert meaning(after) == meaning(stored(new) | {corefile: before[corefile]})
    assert deltas(after) == []


@pytest.mark.parametrize(
    ("image", "becomes"),
    [
        ("registry.k8s.io/coredns/coredns:v1.11.1", "registry.k8s.io/coredns/coredns:v1.12.1"),
        ("registry.k8s.io/coredns/coredns:v1.14.0", None),
        ("mirror.example/coredns:v1.11.1", None),
    ],
)
def test_coredns_keeps_what_the_operator_gave_it(tmp_path, image, becomes):
    objects, name = stored(at(planned(tmp_path), "v1.33.4")), "Deployment kube-system/coredns"
    objects[name]["spec"]["replicas"] = 5
    objects[name]["spec"]["template"]["spec"]["containers"][0] |= {
        "image": image,
        "resources": {"limits": {"memory": "1Gi"}},
    }
    found = upgraded_objects.add_on(COREDNS, planned(tmp_path), lambda body: objects.get(describe(body)), Installed())
    spec = carried_out(found, objects)[name]["spec"]
    container = spec["template"]["spec"]["containers"][0]
    assert (spec["replicas"], container["resources"]) == (5, {"limits": {"memory": "1Gi"}})
    assert container["image"] == (becomes or image)


@pytest.mark.parametrize(
    ("had", "server", "more", "becomes"),
    [
        ("registry.k8s.io", "new.test", "imageRepository: new.test", ("new.test", "new.test")),
        ("old.test:5000/k8s", "old.test:5000/k8s", "imageRepository: new.test", ("new.test", "new.test")),
        ("old.test", "old.test", "", ("registry.k8s.io/coredns", "registry.k8s.io")),
        ("own.test", "old.test", "imageRepository: new.test", ("own.test", "own.test")),
        ("own.test", "old.test", "dns: {imageRepository: new.test}", ("new.test", "own.test")),
    ],
)
def test_add_ons_leave_a_repository_that_was_the_clusters(tmp_path, had, server, more, becomes):
    objects, new = stored(at(planned(tmp_path, f"imageRepository: {had}"), "v1.33.4")), planned(tmp_path, more)
    installed = Installed(pods=planned(tmp_path, f"imageRepository: {server}").pods)

    def find(body):
        return objects.get(describe(body))

    def images(deltas):
        found = carried_out(deltas, objects)
        bodies = (found["Deployment kube-system/coredns"], found["DaemonSet kube-system/kube-proxy"])
        return [body["spec"]["template"]["spec"]["containers"][0]["image"] for body in bodies]

    upgraded = images(each for name in (COREDNS, PROXY) for each in upgraded_objects.add_on(name, new, find, installed))
    assert tuple(image.rpartition("/")[0] for image in upgraded) == becomes
    applied = images(upgraded_objects.moved_add_ons(new, find, installed))
    assert applied == [f"{becomes[0]}/coredns:v1.12.0", f"{becomes[1]}/kube-proxy:v1.33.4"]


def test_an_add_on_that_is_not_installed_stays_away(tmp_path):
    assert list(upgraded_objects.add_on(PROXY, planned(tmp_path), lambda _: None, Installed())) == []


def test_a_mistake_in_an_upgrade_configuration_has_its_line_and_stops_no_other_command():
    text = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: UpgradeConfiguration\napply:\n  etcdUpgade: false\n"
    found = load(f"{text}node:\n  imagePullPolicy: never\n  etcdUpgrade: false\n".encode(), "u.yaml")
    problems = config.check_upgrade(found)
    assert [(each.code, each.source.line) for each in problems] == [("UnknownField", 4), ("InvalidValue", 6)]
    assert ("etcdUpgrade" in problems[0].fix, found.problems, found.upgrade.node.etcd_upgrade) == (True, (), False)
