"""etcd's way to its next series, in an upgrade and in an apply, on the simulation."""

import itertools
from types import SimpleNamespace

import pytest
import yaml

from joinctl.doctor.upgrades import unfinished
from joinctl.node.etcd_image import for_joiner
from joinctl.objects import versions
from joinctl.versions import Version
from tests.simulation import node as nodes
from tests.simulation.commands import Command
from tests.simulation.machine import SimulatedMachine
from tests.simulation.sequences import JOURNAL, Fault
from tests.simulation.world import NEW, OLD

pytestmark = pytest.mark.cluster_wide

PLANES = ["cp1", "cp2", "cp3"]
APPLY, NODE = ("upgrade", "apply", NEW, "--yes"), ("upgrade", "node")
ETCD = "/etc/kubernetes/manifests/etcd.yaml"
SNAPSHOT, LAST = (f"/etc/kubernetes/tmp/joinctl-upgrade-etcd-3.5{name}.db" for name in ("", "-last"))
WAY = ["3.5.21", "3.5.33", "3.6.5"]


@pytest.fixture
def three(simulate):
    return simulate(*PLANES, etcd_tag="")


@pytest.fixture
def one(simulate):
    return simulate("cp1", etcd_tag="")


def done(cluster, node, *words):
    result = cluster.run(node, *words)
    assert result["exit"] == 0, result["said"]
    return result


def etcds(cluster):
    return [node.process("etcd").version for node in cluster.world.control_planes]


def rounds(result):
    return [(each["etcd"], each["nodes"]) for each in result.get("upgrade", result)["rounds"]]


def first_round(cluster):
    return [done(cluster, node, *(APPLY if node == "cp1" else NODE)) for node in PLANES]


def follow(cluster, result):
    """Does what each run prints, one node at a time, until none has anything left. Gives the nodes in their order."""
    visited = []
    while result["upgrade"]["rounds"]:
        _, command, where = result["upgrade"]["next"][0].split("`")
        visited.append(where.split()[1].strip(",."))
        result = done(cluster, visited[-1], *command.split()[1:])
        assert len(visited) < 12
    return visited


def tagged(cluster, tag):
    return cluster.config(etcd={"local": {"imageTag": tag}})


def store(cluster, **changes):
    """As `kubectl edit` does."""
    stored = cluster.world.api.objects["/api/v1/namespaces/kube-system/configmaps/kubeadm-config"]
    cluster.world.api.store(stored | {"data": {"ClusterConfiguration": yaml.safe_dump(cluster.stored() | changes)}})


def advice(cluster, tag=""):
    api = cluster.world.api
    mirrors = [pod for pod in api._pods() if "spec" in pod]
    running = versions.running((each for each in api.objects.values() if each["kind"] == "Node"), mirrors)
    (found,) = unfinished(running, Version.parse(cluster.stored()["kubernetesVersion"]), tag)
    return found.fix


def fatal_patch(cluster, component):
    patch = f"- {{op: add, path: /spec/containers/0/command/-, value: {nodes.FATAL[component]}}}"
    return f"--patches={cluster.folder('cp1', {f'{component}+json.yaml': patch})}"


@pytest.mark.parametrize("remembers", [True, False])
@pytest.mark.parametrize(("old", "new", "way"), [(OLD, NEW, WAY), ("v1.36.2", "v1.37.0", ["3.6.8", "3.6.14", "3.7.0"])])
def test_a_lone_control_plane_takes_one_run(simulate, remembers, old, new, way):
    one = simulate("cp1", version=old, remembers=remembers, etcd_tag="")
    result = done(one, "cp1", "upgrade", "apply", new, "--yes")
    assert (one.world.etcd.has_run["cp1"], rounds(result), one.run("cp1", "diff")["exit"]) == (way, [], 0)
    assert result["upgrade"]["snapshot"].endswith(f"etcd-{way[0][:3]}.db")


@pytest.mark.parametrize("remembers", [True, False])
def test_several_take_two_rounds_and_each_run_says_what_is_left(simulate, remembers):
    three = simulate(remembers=remembers, etcd_tag="")
    first = done(three, "cp1", *APPLY)
    assert rounds(first) == [("3.5.33-0", ["cp2", "cp3"]), ("3.6.5-0", PLANES)]
    assert first["upgrade"]["next"][:2] == [
        "Run `joinctl upgrade node` on cp2, cp3, which takes etcd to 3.5.33-0.",
        "After that, run `joinctl upgrade node` on cp1, cp2, cp3, which takes etcd to 3.6.5-0.",
    ]
    early = done(three, "cp1", *NODE)
    assert (early["alreadyDone"], rounds(early)) == (True, rounds(first))
    assert follow(three, first) == ["cp2", "cp3", *PLANES]
    assert (three.world.etcd.has_run, three.world.etcd.storage_version) == (dict.fromkeys(PLANES, WAY), "3.6.0")
    assert not any("3.5.21" in each for each in three.world.etcd.crossings)
    assert [three.run(node, "diff")["exit"] for node in PLANES] == [0] * 3


def test_between_the_rounds_only_an_upgrade_moves_etcd(three):
    first_round(three)
    assert [done(three, node, "apply", "--yes")["alreadyDone"] for node in PLANES] == [True] * 3
    assert advice(three) == "next is cp1: run `joinctl upgrade node` there"
    assert "kubelet" in advice(three, "3.5.33-0")
    plan = three.run("cp2", "upgrade", "plan")
    assert (plan["ok"], rounds(plan)) == (True, [("3.6.5-0", ["cp1", "cp3"])])
    done(three, "cp1", "apply", "--yes", three.config(imageRepository="mirror.example"))
    assert three.world["cp1"].process("etcd").spec["image"] == "mirror.example/etcd:3.5.33-0"
    done(three, "cp1", *NODE)
    assert (etcds(three), advice(three)) == (
        ["3.6.5", "3.5.33", "3.5.33"],
        "next is cp2: run `joinctl upgrade node` there",
    )


def test_the_second_round_leaves_the_snapshot_from_before_the_upgrade(three):
    assert first_round(three)[0]["upgrade"]["snapshot"] == SNAPSHOT
    three.world["cp1"].disk.put(SNAPSHOT, "from before")
    assert (done(three, "cp1", *NODE)["upgrade"]["snapshot"], three.read("cp1", SNAPSHOT)) == (LAST, b"from before")


@pytest.mark.parametrize("ignored", [(), ("--ignore-preflight-errors=EtcdUnhealthy",), ("--skip-phases=preflight",)])
def test_none_goes_on_while_a_member_is_silent(three, ignored):
    first_round(three)
    three.world["cp3"].unreachable.add("etcd")
    result = three.run("cp1", *NODE, *ignored)
    assert (result["code"], "cp3" in result["said"]) == ("EtcdVersion" if ignored else "EtcdUnhealthy", True)
    assert three.world.etcd.crossings == []


def test_a_lone_member_that_is_older_than_its_tag_says_goes_back(one, monkeypatch):
    told = nodes.Process.version.fget
    monkeypatch.setattr(nodes.Process, "version", property(lambda each: told(each).replace("3.5.33", "3.5.22")))
    result = one.run("cp1", *APPLY)
    assert (result["code"], one.world.etcd.has_run["cp1"]) == ("EtcdVersion", ["3.5.21", "3.5.22", "3.5.21"])


def test_an_upgrade_that_kubeadm_began_is_finished(three):
    """kubeadm takes the first member to 3.6 unchecked, and leaves no record on the node."""
    done(three, "cp1", *APPLY, "--ignore-preflight-errors=EtcdVersion")
    three.world["cp1"].disk.delete("/var/lib/kubelet/joinctl-node.json")
    assert follow(three, done(three, "cp2", *NODE)) == ["cp3", "cp2", "cp3"]
    assert three.world.etcd.has_run == {"cp1": ["3.5.21", "3.6.5"], "cp2": WAY, "cp3": WAY}


def test_a_second_round_that_kubeadm_has_made_is_no_difference(three):
    first_round(three)
    record = three.read("cp1", "/var/lib/kubelet/joinctl-node.json")
    done(three, "cp1", *NODE)
    three.world["cp1"].disk.put("/var/lib/kubelet/joinctl-node.json", record)
    assert three.run("cp1", "diff")["exit"] == 0


@pytest.mark.parametrize(
    ("kind", "stride"),
    [("kill", 5), *(pytest.param(kind, 1, marks=pytest.mark.slow) for kind in ("kill", "power-cut"))],
)
@pytest.mark.parametrize("stage", ["alone", "first", "second"])
def test_after_a_kill_at_any_step_the_same_command_finishes(simulate, kind, stride, stage):
    for step in itertools.count(1, stride):
        cluster = simulate(*PLANES[: 1 if stage == "alone" else 2], etcd_tag="")
        for node in ("cp1", "cp2")[: {"alone": 0, "first": 1, "second": 2}[stage]]:
            done(cluster, node, *cluster.words(Command(node, "upgrade")))
        name = "cp1" if stage == "alone" else "cp2"
        codes = cluster.play(Command(name, "upgrade"), Fault(kind, step))
        ran = cluster.world.etcd.has_run[name]
        assert (codes[-1], ran == WAY or (stage, ran) == ("first", WAY[:2])) == (None, True), (step, ran)
        assert not any("3.5.21" in each for each in cluster.world.etcd.crossings)
        # Past etcd, the steps are those of any upgrade.
        if len(codes) == 1 or "kube-scheduler.yaml" in cluster.results[-2][1]["said"].partition("restart etcd")[2]:
            break
    assert step > 8


def test_one_that_was_killed_at_its_stop_can_be_rolled_back(one):
    before = one.read("cp1", ETCD)
    one.attempt(Command("cp1", "upgrade"), Fault("kill", "kube-apiserver.yaml"))
    one.heal()
    assert etcds(one) == ["3.5.33"]
    done(one, "cp1", "rollback", "--yes")
    assert (one.read("cp1", ETCD), etcds(one), one.read("cp1", JOURNAL)) == (before, ["3.5.21"], None)


@pytest.mark.parametrize("fatal", WAY[1:])
def test_an_etcd_that_crashes_at_its_stop_or_after_it_goes_all_the_way_back(one, fatal):
    def tick():
        if (process := one.world["cp1"].process("etcd")) and process.version == fatal:
            one.world["cp1"].end("etcd", 1)

    one.world.watchers.append(SimpleNamespace(tick=tick))
    result = one.run("cp1", *APPLY)
    assert (result["code"], result["rolledBack"], "kept" in result) == ("ComponentCrashing", True, False)
    assert (etcds(one), one.run("cp1", "diff")["exit"]) == (["3.5.21"], 0)


def test_an_etcd_that_had_to_stay_is_taken_back_by_no_later_change(one):
    assert one.run("cp1", *APPLY, fatal_patch(one, "kube-scheduler"))["kept"] == [ETCD]
    done(one, "cp1", "apply", "--yes")
    done(one, "cp1", *APPLY)
    assert one.world.etcd.has_run["cp1"] == WAY


def test_a_failed_first_round_takes_etcd_back(three):
    assert three.run("cp1", *APPLY, fatal_patch(three, "kube-scheduler"))["rolledBack"]
    assert (three.world.etcd.has_run["cp1"], three.run("cp1", "diff")["exit"]) == (["3.5.21", "3.5.33", "3.5.21"], 0)


def test_etcd_may_be_left_out_and_follow_later(three):
    assert follow(three, done(three, "cp1", *APPLY, "--etcd-upgrade=false")) == ["cp2", "cp3"]
    assert (etcds(three), "kubelet" in advice(three)) == (["3.5.21"] * 3, True)
    assert follow(three, done(three, "cp1", *NODE)) == ["cp2", "cp3", *PLANES]


def test_members_that_are_late_enough_take_one_round(cluster):
    store(cluster, etcd={"local": {}})
    assert follow(cluster, done(cluster, "cp1", *APPLY)) == ["cp2", "cp3"]
    assert cluster.world.etcd.has_run["cp2"] == ["3.5.26", "3.6.5"]


@pytest.mark.parametrize(("tag", "way"), [("3.5.21-0", WAY[:1]), ("3.6.7-0", [*WAY[:2], "3.6.7"])])
def test_a_pinned_tag_is_where_etcd_ends(one, tag, way):
    store(one, etcd={"local": {"imageTag": tag}})
    assert (rounds(done(one, "cp1", *APPLY)), one.world.etcd.has_run["cp1"]) == ([], way)


def test_the_stop_comes_from_etcds_own_repository(three):
    store(three, etcd={"local": {"imageRepository": "mirror.example:5000/k8s"}})
    done(three, "cp1", *APPLY)
    assert three.world["cp1"].process("etcd").spec["image"] == "mirror.example:5000/k8s/etcd:3.5.33-0"


def test_no_series_is_skipped(simulate):
    one = simulate("cp1", version="v1.36.2", etcd_tag="3.5.21-0")
    store(one, etcd={"local": {}})
    assert follow(one, done(one, "cp1", "upgrade", "apply", "v1.37.0", "--yes")) == ["cp1"]
    assert one.world.etcd.has_run["cp1"] == ["3.5.21", "3.5.33", "3.6.14", "3.7.0"]


def test_previews_show_the_stop(one, three):
    before, dry = one.state("cp1"), done(one, "cp1", *APPLY, "--dry-run")
    assert dry["differences"][0]["fields"][0]["new"] == "registry.k8s.io/etcd:3.5.33-0"
    assert (dry["said"].count("would restart etcd"), one.state("cp1")) == (2, before)
    assert "etcd:3.5.33-0 first" in one.world.run("cp1", "upgrade", "diff", NEW)["said"]
    assert "+    image: registry.k8s.io/etcd:3.5.33-0" in three.world.run("cp1", "upgrade", "diff", NEW)["text"]
    assert "on cp1, cp2, cp3, which takes etcd to 3.6.5-0" in three.world.run("cp1", "upgrade", "plan")["text"]
    plan = three.run("cp1", "upgrade", "plan")
    assert (plan["ok"], plan["availableUpgrades"][0]["components"][-1]["newVersion"]) == (True, "3.6.5-0")


@pytest.mark.parametrize(
    ("running", "chosen"),
    [
        (["3.5.21-0", "3.5.33-0"], "3.5.33-0"),
        (["3.6.5-0", "3.5.33-0"], "3.5.33-0"),
        (["3.6.5-0", "3.5.21-0"], "3.5.21-0"),
        (["own", "other"], "own"),
    ],
)
def test_a_joiner_gets_the_latest_release_of_the_oldest_series(running, chosen):
    assert for_joiner(f"etcd:{tag}" for tag in running) == f"etcd:{chosen}"


def test_apply_checks_a_new_series_and_its_fix_works(three):
    refused = three.run("cp1", "apply", "--yes", tagged(three, "3.6.5-0"))
    assert (refused["code"], refused["changed"], etcds(three)) == ("EtcdVersion", False, ["3.5.21"] * 3)
    stop = refused["error"]["problems"][0]["fix"].partition("imageTag to ")[2].split()[0]
    for tag, snapshot in ((stop, None), ("3.6.5-0", LAST)):
        results = [done(three, node, "apply", "--yes", *[tagged(three, tag)] * (node == "cp1")) for node in PLANES]
        assert [result.get("snapshot") for result in results] == [snapshot] * 3
    assert (three.world.etcd.has_run, bool(three.read("cp1", LAST))) == (dict.fromkeys(PLANES, WAY), True)


def test_the_fix_works_for_a_tag_that_was_set_in_the_config_map(one):
    for tag, code in (("3.6.5-0", "EtcdVersion"), ("3.5.33-0", None), ("3.6.5-0", None)):
        store(one, etcd={"local": {"imageTag": tag}})
        assert one.run("cp1", "apply", "--yes")["code"] == code
    assert (one.run("cp1", "rollback", "--yes")["kept"], one.run("cp1", "diff")["code"]) == ([ETCD], None)
    assert one.world.etcd.has_run["cp1"] == WAY


def test_a_log_that_3_7_would_crash_on_is_refused_until_it_is_gone(simulate, monkeypatch):
    one = simulate("cp1", version=NEW, etcd_tag="3.5.33-0")
    with monkeypatch.context() as patch:
        patch.setattr(SimulatedMachine, "etcd_replays_v2", lambda *_: True)
        done(one, "cp1", "apply", "--yes", tagged(one, "3.6.14-0"))
        refused = one.run("cp1", "apply", "--yes", tagged(one, "3.7.0-0"))
    assert (refused["code"], refused["changed"], "snapshot-count" in refused["said"]) == ("EtcdVersion", False, True)
    done(one, "cp1", "apply", "--yes", tagged(one, "3.7.0-0"))
    assert one.world.etcd.has_run["cp1"] == ["3.5.33", "3.6.14", "3.7.0"]


def test_apply_checks_a_series_that_a_patch_or_a_removed_tag_brings(simulate):
    one = simulate("cp1", version=NEW, etcd_tag="3.5.21-0")
    assert one.run("cp1", "apply", "--yes", tagged(one, None))["code"] == "EtcdVersion"
    patch = "spec: {containers: [{name: etcd, image: 'registry.k8s.io/etcd:3.6.5-0'}]}"
    assert (
        one.run("cp1", "apply", "--yes", f"--patches={one.folder('', {'etcd.yaml': patch})}")["code"] == "EtcdVersion"
    )


@pytest.mark.parametrize("flags", [(), ("--ignore-preflight-errors=Downgrade",), ("--skip-phases=preflight",)])
def test_apply_never_takes_etcd_back_from_the_series_that_it_stores(simulate, flags):
    one = simulate("cp1", version=NEW, etcd_tag="")
    result = one.run("cp1", "apply", "--yes", tagged(one, "3.5.33-0"), *flags)
    assert (result["code"], result["changed"]) == ("Downgrade", False)


def test_apply_takes_a_member_back_that_others_hold_back_only_if_told_to(three):
    first_round(three)
    done(three, "cp1", *NODE)
    back = ("apply", "--yes", tagged(three, "3.5.33-0"))
    assert three.run("cp1", *back)["code"] == "Downgrade"
    done(three, "cp1", *back, "--ignore-preflight-errors=Downgrade")
    assert etcds(three) == ["3.5.33"] * 3


def test_a_tag_that_is_removed_leaves_a_newer_etcd(alone):
    done(alone, "cp1", "apply", "--yes", tagged(alone, None))
    assert (etcds(alone), alone.run("cp1", "diff")["exit"]) == (["3.5.26"], 0)
