"""What a first start does for speed: it holds two manifests back, and gives the kubelet its serving certificate."""

from pathlib import Path

import pytest

from joinctl.components.kubelet import Kubelet
from joinctl.config.control_plane import MANAGER, PODS, SCHEDULER
from joinctl.engine.changes import Changes
from joinctl.engine.wants import Absent, File
from joinctl.phases.common.start_order import StartOrder
from joinctl.pki import keys
from tests.simulation import world
from tests.simulation.machine import SimulatedMachine
from tests.simulation.node import KUBELET_CONFIG

CERTIFICATE, KEY = (Path(f"/var/lib/kubelet/pki/kubelet.{ending}") for ending in ("crt", "key"))


@pytest.fixture
def machine():
    return SimulatedMachine(world.new("cp1")["cp1"])


def held_back(machine, changes, *, lacking=PODS, has_roles=False):
    order = StartOrder(machine, changes, has_roles=has_roles)
    for name in lacking:
        machine.disk.make(Absent(path=machine.layout.manifest(name)))
    for name in PODS:
        order.holds_back(name, [File(path=machine.layout.manifest(name), content=b"new")])
    return order


def written(machine):
    return {name for name in PODS if machine.disk.read(machine.layout.manifest(name)) == b"new"}


@pytest.mark.parametrize(("has_roles", "gap"), [(False, True), (True, False)])
def test_only_in_a_new_cluster_does_the_controller_manager_come_after_the_scheduler(machine, has_roles, gap):
    order = held_back(machine, Changes(machine.disk), has_roles=has_roles)
    assert not written(machine)
    order.release()
    assert written(machine) == {MANAGER, SCHEDULER}
    manager, scheduler = (machine.disk.times(machine.layout.manifest(name)).written for name in (MANAGER, SCHEDULER))
    assert (manager - scheduler > 0.3) == gap


def test_a_run_that_fails_leaves_no_manifest_unwritten(machine):
    held_back(machine, changes := Changes(machine.disk))
    changes.undo()
    assert written(machine) == {MANAGER, SCHEDULER}


def test_a_manifest_that_exists_is_replaced_before_the_kubelet_starts(machine):
    assert [*held_back(machine, Changes(machine.disk), lacking=[SCHEDULER]).held] == [SCHEDULER]


@pytest.mark.parametrize("found", [(), (CERTIFICATE,), (KEY,)])
def test_a_kubelet_without_a_whole_pair_gets_one_while_it_is_stopped(machine, found):
    for path in found:
        machine.disk.put(path, "half")
    Kubelet(machine).provide_serving_certificate("cp1")
    certificate, _ = keys.load_certificates(machine.disk.read(CERTIFICATE))
    assert keys.belong_together(keys.load_key(machine.disk.read(KEY)), certificate)
    assert machine.node.state == "dead"


@pytest.mark.parametrize(
    ("setting", "pair"), [("serverTLSBootstrap: true", None), ("tlsCertFile: /etc/own.crt", None), ("{}", b"own")]
)
def test_one_that_has_or_will_get_another_is_left_alone(machine, setting, pair):
    machine.disk.put(KUBELET_CONFIG, setting)
    for path in (CERTIFICATE, KEY) if pair else ():
        machine.disk.put(path, pair)
    Kubelet(machine).provide_serving_certificate("cp1")
    assert (machine.disk.read(CERTIFICATE), machine.disk.read(KEY), machine.node.state) == (pair, pair, "running")
