"""Each command that an error tells its reader to run is run as printed, on the simulation, and then mends the error.

tests/unit/test_manual.py gives every such command in the source to the parser.
"""

import re
import shlex

import pytest

from tests.simulation.commands import Command
from tests.simulation.sequences import Fault
from tests.simulation.world import NEW, OLD
from tests.unit.change.test_apply import SCHEDULER

pytestmark = pytest.mark.cluster_wide


def hand_edit(cluster):
    cluster.edit("cp1", SCHEDULER, "--leader-elect=true", "--leader-elect=false")
    return "cp1", "apply"


def killed_change(cluster):
    cluster.attempt(Command("cp1", "patch", "kube-scheduler", 3), Fault("kill", "kube-scheduler.yaml"))
    return "cp1", "certs", "renew", "all"


def nothing_to_roll_back(cluster):
    return "cp1", "rollback"


def no_key_to_rotate(cluster):
    return "cp1", "encryption", "rotate"


def later_version(cluster):
    return "cp1", "apply", cluster.config(kubernetesVersion=NEW)


def far_later_version(cluster):
    return "cp1", "apply", cluster.config(kubernetesVersion="v1.36.1")


def earlier_version(cluster):
    return "cp1", "apply", cluster.config(kubernetesVersion="v1.32.3")


def earlier_patch_release(cluster):
    return "cp1", "apply", cluster.config(kubernetesVersion=f"{OLD.rpartition('.')[0]}.0")


def behind_an_upgrade(cluster):
    cluster.run("cp1", "upgrade", "apply", NEW, "--yes")
    return "cp2", "apply"


def upgrade_without_a_version(cluster):
    return "cp1", "upgrade", "apply"


def typo_in_a_name(cluster):
    return "cp1", "node", "drain", "w9"


@pytest.mark.parametrize(
    ("scene", "code", "commands", "then"),
    [
        (hand_edit, "HandEdit", 1, None),
        (killed_change, "UnfinishedChange", 1, None),
        (no_key_to_rotate, "NotEncrypted", 1, None),
        (later_version, "NotLive", 1, None),
        (behind_an_upgrade, "NotLive", 1, None),
        # These commands only show the way.
        (far_later_version, "NotLive", 1, "NotLive"),
        (nothing_to_roll_back, "NothingToRollBack", 1, "NothingToRollBack"),
        (upgrade_without_a_version, "InvalidVersion", 2, "InvalidVersion"),
        (typo_in_a_name, "UnknownNode", 1, "UnknownNode"),
        # No command would help, and none is named.
        (earlier_version, "NotLive", 0, "NotLive"),
        (earlier_patch_release, "NotLive", 0, "NotLive"),
    ],
)
def test_a_fix_works_as_it_is_printed(simulate, scene, code, commands, then):
    def run(node, *words):
        asks = words[0] in ("apply", "adopt", "rollback", "encryption") or words[:2] == ("upgrade", "apply")
        return cluster.run(node, *words, *["--yes"] * asks)

    cluster = simulate("cp1", "cp2") if scene is behind_an_upgrade else simulate("cp1")
    node, *words = scene(cluster)
    refused = run(node, *words)
    assert refused["code"] == code
    printed = re.findall(r"`joinctl ([^`]+)`", refused["error"]["problems"][0]["fix"])
    assert len(printed) == commands
    for command in printed:
        result = run(node, *shlex.split(command))
        assert result["exit"] == 0, (command, result["said"])
    assert run(node, *words)["code"] == then
