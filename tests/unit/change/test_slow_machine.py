"""Changes on a machine where everything takes twenty times as long, on the simulation."""

import pytest
import yaml

from joinctl.engine import pace
from joinctl.host import deadlines
from tests.simulation.commands import Command
from tests.simulation.node import ENDS_LATE


@pytest.fixture
def slow(alone, monkeypatch):
    alone.world.slowness = 20
    monkeypatch.setattr(pace, "slowness", lambda: 20)
    return alone


@pytest.mark.parametrize("component", ["etcd", "kube-apiserver", "kubelet"])
def test_a_slow_success_is_a_success(slow, component):
    result = slow.attempt(Command("cp1", "patch", component, 7))
    assert (result["exit"], slow.broken) == (0, [])


def test_a_kubelet_that_ends_long_after_it_was_healthy_is_put_back(slow, monkeypatch):
    monkeypatch.setattr(pace, "slowness", lambda: 1)  # Its container manager is evidence enough.
    state, result = slow.state("cp1"), slow.attempt(Command("cp1", "break", "kubelet"))
    assert (result["code"], result["rolledBack"], slow.state("cp1")) == ("KubeletCrashing", True, state)


def test_a_pod_that_ends_long_after_it_was_healthy_is_put_back(slow):
    patch = yaml.safe_dump([{"op": "add", "path": "/spec/containers/0/command/-", "value": ENDS_LATE}])
    state, folder = slow.state("cp1"), slow.folder("cp1", {"kube-scheduler+json.yaml": patch})
    result = slow.run("cp1", "apply", "--yes", "--ignore-preflight-errors=UnknownFlag", f"--patches={folder}")
    assert (result["code"], result["rolledBack"], slow.state("cp1")) == ("ComponentCrashing", True, state)


def test_the_timeouts_that_a_node_was_set_up_with_count_for_later_commands(alone):
    init = {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "InitConfiguration", "timeouts": {"etcdAPICall": "20m"}}
    assert alone.run("cp1", "apply", "--yes", alone.config(init))["exit"] == 0
    deadlines.etcd.configured = 0
    alone.run("cp1", "diff")
    assert deadlines.etcd(1) == 10
