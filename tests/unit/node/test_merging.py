import copy
import random

import pytest

from joinctl.node.merging import differences, meaning, merged


def pod(*flags, volumes=(), **spec):
    container = {"name": "c", "command": ["c", *flags]}
    return {"spec": {"containers": [container], "volumes": [{"name": name} for name in volumes], **spec}}


def test_only_the_order_of_a_repeated_flag_counts():
    assert meaning(pod("--a=1", "--b=2", volumes="xy")) == meaning(pod("--b=2", "--a=1", volumes="yx"))
    assert meaning(pod("--a=1", "--a=2")) != meaning(pod("--a=2", "--a=1"))
    assert meaning(pod("--a", "1", "--b", "2")) != meaning(pod("--a", "2", "--b", "1"))


def test_differences_are_named_as_an_operator_would():
    found = differences(pod("--a=1", "--b=2", volumes="x"), pod("--c=3", "--a=9", volumes="xy", priority=1))
    assert [(each.field, each.old, each.new, each.path[-1]) for each in found] == [
        ("--a", "1", "9", 2),
        ("--b", "2", None, "command"),
        ("--c", None, "3", 1),
        ("spec.volumes[y]", None, {"name": "y"}, 1),
        ("spec.priority", None, 1, "priority"),
    ]


def node(labels, *taints):
    spec = {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints]} if taints else {}
    return {"metadata": {"labels": labels}, "spec": spec}


@pytest.mark.parametrize(
    ("old", "new", "live", "expected"),
    [
        (node({"a": "1"}, "t"), node({}), node({"a": "1", "z": "9"}, "t", "theirs"), node({"z": "9"}, "theirs")),
        (node({}, "t"), node({}, "t", "u"), node({}), node({}, "u")),
        (node({}, "t"), node({}), node({}, "t"), node({})),
    ],
)
def test_only_what_was_ours_is_removed_and_a_removed_taint_stays_off(old, new, live, expected):
    assert merged(old, new, live) == expected


def test_yielding_leaves_what_has_changed_since():
    old, new = pod("--a=1", "--b=1"), pod("--a=2", "--b=2")
    assert merged(old, new, pod("--a=7", "--b=1"), yielding=True) == pod("--a=7", "--b=2")


@pytest.mark.parametrize("seed", range(50))
def test_a_change_and_its_reverse_give_back_the_object(seed):
    chance = random.Random(seed)

    def some():
        flags = [f"--{name}={chance.randrange(2)}" for name in chance.choices("abcd", k=4)]
        return pod(
            *flags, volumes=chance.sample("wxyz", chance.randint(1, 3)), **dict.fromkeys(chance.sample("pq", 1), 1)
        )

    old, new = some(), some()
    live = copy.deepcopy(old) | {"status": {"theirs": 1}}
    changed = merged(old, new, live)
    assert meaning(changed) == meaning(new | {"status": {"theirs": 1}})
    assert meaning(merged(new, old, changed)) == meaning(live)
