"""`config print cluster`, and what `adopt` offers for that file, on the simulation."""

import json

import pytest
import yaml

from tests.simulation.api import Api
from tests.simulation.commands import RECORD
from tests.unit.change.test_apply import KUBELET, PROXY, SCHEDULER, SERVER, VERBOSE, instances, restarted

pytestmark = pytest.mark.cluster_wide

PLANES = ("cp1", "cp2", "cp3")
FILE, ETCD = "/root/cluster.yaml", "/etc/kubernetes/manifests/etcd.yaml"
LOGS = {"name": "logs", "hostPath": "/var/log/audit", "mountPath": "/var/log/audit", "pathType": "DirectoryOrCreate"}


@pytest.fixture(autouse=True)
def mirror_pods_by_name(monkeypatch):
    def read(api, server, place, *more, otherwise=Api._read):
        if "/namespaces/kube-system/pods/" not in place:
            return otherwise(api, server, place, *more)
        pods = {f"{pod['metadata']['name']}-{pod.get('spec', {}).get('nodeName')}": pod for pod in api._pods()}
        return (200, pods[name]) if (name := place.rpartition("/")[2]) in pods else (404, {})

    monkeypatch.setattr(Api, "_read", read)


def printed(cluster, node="cp1"):
    return cluster.world.run(node, "config", "print", "cluster")["text"]


def given(cluster, text):
    return f"--config={cluster.folder('', {'cluster.yaml': text})}/cluster.yaml"


def differences(cluster, text):
    return {name: cluster.run(name, "diff", given(cluster, text))["differences"] for name in cluster.world.nodes}


def edit(cluster, node, manifest, *words, volume=None):
    disk = cluster.world[node].disk
    pod = yaml.safe_load(disk.read(manifest))
    own = pod["spec"]["containers"][0]
    names = {word.partition("=")[0] for word in words}
    own["command"] = [*(word for word in own["command"] if word.partition("=")[0] not in names), *words]
    if volume:
        own["volumeMounts"].append({"name": volume["name"], "mountPath": volume["mountPath"]})
        source = {"path": volume["hostPath"], "type": volume["pathType"]}
        pod["spec"]["volumes"].append({"name": volume["name"], "hostPath": source})
    disk.put(manifest, yaml.safe_dump(pod))
    cluster.world.advance(15)


def adopted(cluster, node):
    return sorted(json.loads(cluster.read(node, RECORD))["spec"]["adopted"])


def offered(cluster, node="cp1"):
    shared = cluster.run(node, "adopt", "--yes")["sharedEdits"]
    return [each["field"] for each in shared["fields"]] if shared else []


@pytest.mark.parametrize("remembers", [True, False])
def test_the_printed_file_is_tidy_the_same_everywhere_and_no_difference_anywhere(simulate, remembers):
    cluster = simulate(remembers=remembers)
    text = printed(cluster)
    assert [each["kind"] for each in yaml.safe_load_all(text)] == ["ClusterConfiguration", "KubeletConfiguration"]
    assert (printed(cluster, "cp3"), "{}" in text, ": 0s" in text) == (text, False, False)
    assert not any(differences(cluster, text).values())


def test_what_was_applied_is_printed_with_the_zeros_that_mean_something(cluster):
    others = (KUBELET | {"maxPods": 50, "failSwapOn": False}, PROXY | {"conntrack": {"maxPerCore": 0}})
    assert cluster.run("cp2", "apply", "--yes", cluster.config(*others, **VERBOSE))["exit"] == 0
    assert [cluster.run(name, "apply", "--yes")["exit"] for name in cluster.world.nodes] == [0] * 4
    settings, kubelet, proxy = yaml.safe_load_all(text := printed(cluster))
    assert (settings["scheduler"], kubelet["failSwapOn"]) == (VERBOSE["scheduler"], False)
    assert proxy["conntrack"] == {"maxPerCore": 0}
    assert not any(differences(cluster, text).values())


def test_a_worker_prints_no_part_of_the_settings(cluster):
    cluster.world["w1"].disk.delete("/etc/kubernetes/admin.conf")
    result = cluster.world.run("w1", "config", "print", "cluster")
    assert (result["exit"], result["text"], "give --kubeconfig" in result["said"]) == (3, "", True)


def test_shared_edits_become_settings_and_nothing_restarts(simulate):
    cluster = simulate(remembers=False)
    for name in PLANES:
        plugins = "--enable-admission-plugins=NodeRestriction,AlwaysPullImages"
        edit(cluster, name, SERVER, "--audit-log-path=/var/log/audit/log", plugins, volume=LOGS)
        edit(cluster, name, ETCD, "--snapshot-count=5000")
    edit(cluster, "cp1", SCHEDULER, "--v=4")
    before = {name: instances(cluster.world[name]) for name in PLANES}
    assert "joinctl adopt --write-config cluster.yaml" in cluster.world.run("cp2", "adopt", "--yes")["text"]
    result = cluster.run("cp1", "adopt", "--yes", f"--write-config={FILE}", "--write-patches=/root/own")
    assert (result["sharedEdits"]["commands"], result["sharedEdits"]["restarts"]) == (
        [f"joinctl apply --config {FILE}"],
        [],
    )
    assert [*cluster.world["cp1"].disk.children["/root/own"]] == ["/root/own/kube-scheduler_adopted+json.yaml"]

    text = cluster.read("cp1", FILE).decode()
    assert cluster.run("cp1", "apply", "--yes", given(cluster, text))["exit"] == 0
    assert [cluster.run(name, "apply", "--yes")["exit"] for name in PLANES[1:]] == [0, 0]
    assert [restarted(before[name], cluster.world[name]) for name in PLANES] == [[], [], []]
    assert [adopted(cluster, name) for name in PLANES] == [["kube-scheduler"], [], []]
    assert (cluster.stored()["apiServer"]["extraVolumes"], printed(cluster), offered(cluster)) == ([LOGS], text, [])
    assert not any(differences(cluster, text).values())


def test_an_edit_is_not_offered_if_another_control_plane_differs_or_lacks_its_volume(cluster):
    for number, name in enumerate(PLANES):
        edit(cluster, name, SCHEDULER, f"--v={number // 2}", "--profiling=false")
        edit(cluster, name, SERVER, "--audit-log-path=/var/log/audit/log", volume=LOGS | {"hostPath": f"/{name}"})
    assert offered(cluster) == ["scheduler.extraArgs[profiling]"]
    cluster.world["cp3"].power_off()
    assert offered(cluster) == []


def test_a_lone_control_plane_keeps_its_address_to_itself_and_hears_of_a_restart(alone):
    edit(alone, "cp1", SERVER, "--bind-address=10.0.0.1")
    edit(alone, "cp1", SCHEDULER, "--bind-address=0.0.0.0")
    shared = alone.run("cp1", "adopt", "--yes", f"--write-config={FILE}")["sharedEdits"]
    assert [each["field"] for each in shared["fields"]] == ["scheduler.extraArgs[bind-address]"]
    applied = alone.run("cp1", "apply", "--yes", given(alone, alone.read("cp1", FILE).decode()))
    assert applied["restarts"] == shared["restarts"] == ["kube-scheduler"]


def test_a_volume_without_a_type_is_offered_with_its_restart(alone):
    edit(alone, "cp1", SCHEDULER, volume=LOGS | {"pathType": None})
    shared = alone.run("cp1", "adopt", "--yes")["sharedEdits"]
    assert ([each["new"]["name"] for each in shared["fields"]], shared["restarts"]) == (["logs"], ["kube-scheduler"])


def test_no_file_is_written_that_would_lose_something(cluster):
    def code(node):
        return cluster.run(node, "adopt", "--yes", f"--write-config={FILE}")["code"]

    cluster.put("cp1", FILE, "kind: InitConfiguration")
    cluster.run("cp1", "apply", "--yes", cluster.config(**VERBOSE))
    assert [code(name) for name in ("cp1", "cp2", "w1")] == ["InvalidFlag", "NodeBehind", "NotAControlPlane"]
    cluster.run("cp2", "apply", "--yes")
    assert [code("cp2"), code("cp2"), cluster.read("cp2", FILE).decode()] == [None, None, printed(cluster)]
    edit(cluster, "cp2", SCHEDULER, "--profiling=false")
    for name in ("cp1", "cp3"):
        cluster.world[name].power_off()
    cluster.world.advance(1)
    assert (code("cp2"), offered(cluster, "cp2")) == ("Unreachable", [])


def test_written_patches_outlive_another_flag_a_second_adoption_and_an_upgrade(alone):
    def make_patches(folder):
        assert alone.run("cp1", "adopt", "--yes", f"--write-patches={folder}")["warned"] == []
        names = alone.world["cp1"].disk.children[folder]
        files = {name.rpartition("/")[2]: alone.read("cp1", name).decode() for name in names}
        assert alone.run("cp1", "apply", "--yes", "--drop-adopted", f"--patches={alone.folder('', files)}")["exit"] == 0
        return sorted(files)

    edit(alone, "cp1", SCHEDULER, "--leader-elect=false", volume=LOGS)
    assert make_patches("/root/a") == ["kube-scheduler_adopted+json.yaml", "kube-scheduler_adopted+strategic.yaml"]
    edit(alone, "cp1", SCHEDULER, "--profiling=false")
    assert make_patches("/root/b")[2:] == ["kube-scheduler_adopted2+json.yaml"]
    more = {"extraArgs": [{"name": "contention-profiling", "value": "false"}]}
    assert alone.run("cp1", "apply", "--yes", alone.config(scheduler=more))["exit"] == 0
    assert alone.run("cp1", "upgrade", "apply", "v1.34.3", "--yes")["exit"] == 0
    process = alone.world["cp1"].process("kube-scheduler")
    values = [process.value(name) for name in ("leader-elect", "profiling", "contention-profiling")]
    assert (process.version, values, adopted(alone, "cp1")) == ("v1.34.3", ["false"] * 3, [])
    assert {"name": "logs", "mountPath": "/var/log/audit"} in process.spec["volumeMounts"]
