"""The steps that the collection's playbooks take, on a model of a cluster."""

import random

import pytest
from ansible_collections.joinctl.kubernetes.plugins.plugin_utils.refusal import Refusal
from ansible_collections.joinctl.kubernetes.plugins.plugin_utils.upgrade import REASON

from tests.unit.collection.model import RELEASES, Machine, Model

NAMES = ("cp1", "cp2", "cp3", "w1", "w2", "w3", "w4")
OLD, NEXT, LAST = RELEASES[1:]
GATE = "cp1: wait until all is well"
ROTATION = {"done": False, "stage": "trust", "pending": ["cp2", "w1"], "next": "joinctl certs rotate ca"}


@pytest.fixture
def model():
    built = Model(*NAMES)
    assert built.run()
    built.done.clear()
    return built


def test_a_new_cluster_gets_its_kubelets_one_init_and_all_joins_at_once():
    model = Model("cp1", "cp2", "w1", "w2")
    model.machines["w1"].kubelet, model.machines["w2"].kubelet, model.machines["cp2"].kubelet = None, NEXT, "v1.32.9"
    assert model.titles() == [f"w1 w2: install kubelet {OLD}", "cp1: make the cluster", "cp2 w1 w2: join"]
    assert (model.run(), model.titles(), model.titles(check=True)) == (True, [], [])


def test_an_upgrade_takes_control_planes_then_kubelets_in_batches_for_each_minor(model):
    model.machines["w9"] = Machine(kubelet=LAST)
    assert model.run(LAST, via=["1.33.7"])
    steps = [
        (" ".join(step["hosts"]), step["job"], step.get("version")) for step in model.done if step["job"] != "gate"
    ]
    order = [
        *((name, "upgrade") for name in NAMES[:3]),
        *((name, "kubelet") for name in (*NAMES[:3], "w1 w2", "w3 w4")),
    ]
    assert steps == [*((*each, version) for version in ("v1.33.7", LAST) for each in order), ("w9", "join", None)]


@pytest.mark.parametrize("seed", range(60))
def test_runs_that_are_killed_anywhere_end_as_asked_and_keep_an_admins_cordon(seed):
    """The model itself fails on a second init, a skipped minor, and a kubelet that is newer than an API server."""
    model, chance = Model(*NAMES), random.Random(seed)
    for version in (OLD, LAST):
        for _ in range(200):
            if model.run(version, stop=chance.randint(2, 12)):
                break
            drained = [name for name, each in model.machines.items() if each.drained == REASON]
            assert len(drained) <= (1 if {*drained} & {*model.planes} else 2)
        model.machines["w2"].drained = model.machines["w2"].drained or "disk"
        model.settings += version == OLD
    assert {(each.running, each.settings) for each in model.machines.values()} == {(LAST, 1)}
    assert {name: each.drained for name, each in model.machines.items() if each.drained} == {"w2": "disk"}


def test_etcds_second_round_comes_before_the_kubelets(model):
    model.next = [{"code": "UpgradeUnfinished", "what": "", "command": "joinctl upgrade node", "node": "cp2"}]
    model.machines["w1"].running = RELEASES[0]
    assert model.titles() == [GATE, *(f"{name}: upgrade to {OLD}" for name in NAMES[:3])]


def test_a_change_that_was_cut_short_is_finished_without_asking_the_cluster(model):
    model.version = None
    model.machines["cp2"].look = {"unfinished": "upgrade", "upgradingTo": NEXT}
    model.machines["w1"].look = {"unfinished": "restart"}
    assert model.titles(NEXT) == [f"cp2: joinctl upgrade apply {NEXT} --yes", "w1: joinctl apply --yes", GATE]


def test_settings_come_before_an_upgrade_unless_only_the_new_release_knows_them(model):
    model.settings += 1
    assert model.titles(NEXT)[:2] == ["cp1: apply the changes", "cp2: apply the changes"]
    model.machines["cp1"].look = {"refusal": {"codes": ["UnknownFlag"], "text": "no such flag"}}
    assert model.titles(NEXT)[1] == f"cp1: upgrade to {NEXT}"
    with pytest.raises(Refusal, match="on cp1:\nno such flag"):
        model.plan(OLD)


@pytest.mark.parametrize(
    ("look", "options", "message"),
    [
        ({"role": "control-plane"}, {}, "w1 is a control-plane node, and the inventory lists it as a worker"),
        ({"caCertHashes": ["sha256:2"]}, {}, "w1 belongs to another cluster"),
        ({"caCertHashes": ["sha256:2"]}, {"name": "remove", "node": "w1"}, "w1 belongs to another cluster"),
        ({"caCertHashes": ["sha256:2"]}, {"name": "rotate", "key": "ca"}, "w1 belongs to another cluster"),
        ({"name": "gone"}, {}, "the cluster has no such Node"),
        ({"unfinished": "reset"}, {}, "`reset` was cut short on w1"),
        ({"settings": "other"}, {}, "differ in the cluster's settings"),
        ({"pending": "x"}, {"batch": 0}, "joinctl_worker_batch is 0"),
        ({}, {"version": RELEASES[0]}, f"write {OLD} there"),
        ({}, {"version": "v2.0.0"}, "of which no release is named"),
        ({}, {"version": LAST, "via": [1.33]}, "list one with all three numbers"),
        ({}, {"version": NEXT, "limit": ["cp1", "w1"]}, "an upgrade needs cp2, cp3"),
        ({}, {"name": "rotate", "key": "ca", "limit": NAMES[:-1]}, "a rotation needs w4"),
        ({}, {"name": "rotate"}, "joinctl_key is not set"),
        ({}, {"name": "remove"}, "joinctl_remove is not set"),
    ],
)
def test_what_does_not_add_up_is_refused_also_in_check_mode(model, look, options, message):
    model.machines["w1"].look = look
    for check in (False, True):
        with pytest.raises(Refusal, match=message):
            model.plan(check=check, **options)


def test_no_second_cluster_is_made_beside_one_that_is_out_of_sight(model):
    model.planes.insert(0, "cp0")
    model.machines["cp0"] = Machine()
    assert model.titles(limit=["cp0"]) == model.titles() == ["cp0: join"]
    model.planes[1:] = []
    with pytest.raises(Refusal, match="no control plane is set up, and yet w1 belongs to a cluster"):
        model.plan(limit=["cp0", "w1"])


def test_a_change_that_does_not_stick_ends_the_run(model):
    model.machines["w3"].look = {"pending": "again"}
    with pytest.raises(Refusal, match="done twice, and is still due: apply the changes on w3"):
        model.run()
    assert len(model.done) == 2


def test_a_rotation_is_carried_to_where_both_keys_are_trusted_and_finished_only_when_asked(model):
    model.rotation = ROTATION
    stage = ["cp2: joinctl apply --yes", "w1: joinctl apply --yes", "cp1: joinctl certs rotate ca --yes"]
    assert model.titles() == stage
    model.rotation = ROTATION | {"done": True, "pending": [], "next": "joinctl certs rotate ca --finish"}
    assert model.titles() == model.titles(name="rotate", key="ca", rounds=["rotating"]) == []
    assert model.titles(name="rotate", key="ca", finish=True) == ["cp1: joinctl certs rotate ca --finish --yes"]


def test_a_rotation_that_has_ended_is_not_begun_again(model):
    steps, rounds = model.plan(name="rotate", key="encryption")
    assert steps[-1]["words"] == ["encryption", "rotate", "--yes"]
    assert model.plan(name="rotate", key="encryption", rounds=rounds) == ([], [])


def test_a_machine_is_reset_only_after_its_removal_and_only_if_it_answers(model):
    model.machines["w1"].look = {"name": "w1.example"}
    removal = "cp1: joinctl node remove {} --yes --timeout=5m"
    assert model.titles(name="remove", node="w1") == [removal.format("w1.example"), "w1: joinctl reset --force"]
    assert model.titles(name="remove", node="w4", limit=NAMES[:-1]) == [removal.format("w4")]


def test_check_mode_has_one_step_for_the_hosts_that_would_change(model):
    model.machines["w9"], model.machines["w2"].look = Machine(), {"pending": "x"}
    assert model.titles(check=True) == ["w2 w9: show what would change"]
    (step,), _ = model.plan(LAST, check=True)
    assert {(each["version"], each["first"]) for each in step["each"].values()} == {
        (NEXT, True),
        (NEXT, False),
        (LAST, False),
    }
