"""A move to another address gives the files that a plan for that address gives."""

from dataclasses import replace

import pytest

from joinctl.change import address, fixed, pending
from joinctl.change.address import Move
from joinctl.config.model import APIEndpoint
from joinctl.engine.changes import Changes
from joinctl.engine.disk import Disk
from joinctl.errors import PreflightError
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine
from joinctl.node import compare
from joinctl.node.facts import MachineIdentity
from joinctl.node.plan import EtcdMembers, plan
from joinctl.objects.components import checksum
from joinctl.pki import checks, keys
from tests.unit.nodes import install, planned, read

OLD, NEW = "192.0.2.1", "192.0.2.10"
PARTS = ("certs/ca", "certs/apiserver", "certs/etcd-ca", "certs/etcd-server", "certs/etcd-peer", "kubeconfig/admin")
PATCH = {"kube-scheduler+json.yaml": f"[{{op: add, path: /spec/containers/0/command/-, value: --master={OLD}}}]"}


@pytest.mark.parametrize(
    ("old", "text", "moved"),
    [
        ("10.0.0.1", "a=https://10.0.0.1:2380,b=https://10.0.0.11:2380", "a=https://N:2380,b=https://10.0.0.11:2380"),
        (
            "10.0.0.1",
            "10.0.0.1,110.0.0.1,10.0.0.1/8,10.0.0.1.nip.io,10.0.0.1",
            "N,110.0.0.1,10.0.0.1/8,10.0.0.1.nip.io,N",
        ),
        (
            "fd00::a",
            "[FD00::A]:6443 fd00::a1 fd00::a:1 1:fd00::a fd00::a/64",
            "[N]:6443 fd00::a1 fd00::a:1 1:fd00::a fd00::a/64",
        ),
    ],
)
def test_only_the_whole_address_is_replaced(old, text, moved):
    new = "fd00::b" if ":" in old else "10.9.9.9"
    assert Move((old,), new).text(text) == moved.replace("N", new)


@pytest.fixture
def node(tmp_path):
    found = install(
        planned(tmp_path, f"controlPlaneEndpoint: {OLD}", PATCH, endpoint=APIEndpoint(advertise_address=OLD)), *PARTS
    )
    Disk().make(compare.remember(found, read_installed(Machine(found.host.layout))).file(found.host.layout.remembered))
    return found


def move(found, *, only=None):
    layout = found.host.layout
    installed = read_installed(Machine(layout))
    asked = Move((OLD,), NEW)
    wants = [want for item in address.items(asked, installed, layout, read) for want in item.wants]
    Changes().apply(*[address.record(asked, installed.remembered.others, found, read), *wants][:only])


def differences(found):
    remembered = read_installed(Machine(found.host.layout)).remembered
    now = plan(remembered.spec, remembered.settings, found.host, EtcdMembers())
    assert now.cp.shared_url == f"https://{NEW}:6443"
    return pending.on_disk(now, now, remembered.written, Disk().look, ())


@pytest.mark.parametrize("killed_after", [0, 1, 5])
def test_a_move_that_is_run_again_leaves_no_difference(node, tmp_path, killed_after):
    move(node, only=killed_after)
    move(node)
    assert differences(node) == []
    assert read_installed(Machine(node.host.layout)).kubeconfigs["admin"].server == f"https://{NEW}:6443"
    (certificate,) = keys.certificates_in(read(tmp_path / "pki/etcd/peer.crt"))
    assert checks.names_in(certificate) == {"node", "localhost", "127.0.0.1", "::1", NEW}
    assert keys.belong_together(keys.load_key(read(tmp_path / "pki/etcd/peer.key")), certificate)
    remembered = read_installed(Machine(node.host.layout)).remembered
    assert remembered.written == compare.written(plan(remembered.spec, remembered.settings, node.host, EtcdMembers()))
    assert address.asked(NEW, read_installed(Machine(node.host.layout))) is None


def test_a_hand_edit_stays_and_is_still_known_as_one(node):
    manifest = node.host.layout.manifest("kube-apiserver")
    manifest.write_text(manifest.read_text().replace("--allow-privileged=true", "--allow-privileged=false"))
    move(node)
    (item,) = differences(node)
    assert (item.edited, [each.field for each, _ in item.differences]) == (True, ["--allow-privileged"])


def test_without_the_key_of_its_ca_nothing_is_planned(node, tmp_path):
    (tmp_path / "pki/ca.key").unlink()
    with pytest.raises(PreflightError) as refusal:
        move(node)
    assert refusal.value.code == "ExternalCAIncomplete"


def test_what_is_no_move(node):
    installed = read_installed(Machine(node.host.layout))
    assert [address.asked(given, installed) for given in (OLD, "0.0.0.0", "host", "")] == [None] * 4
    assert address.asked(OLD, replace(installed, moving=(OLD, NEW))) == Move((NEW,), OLD)


def test_an_address_among_other_changes_is_refused_with_the_command(node, tmp_path):
    other = planned(tmp_path, f"controlPlaneEndpoint: {OLD}", endpoint=APIEndpoint(advertise_address=NEW))
    (problem,) = fixed.problems(other, node, read_installed(Machine(node.host.layout)), None)
    assert (problem.code, f"--apiserver-advertise-address {NEW}`" in problem.fix) == ("NotLive", True)


def test_a_config_map_keeps_its_checksum_right():
    data, moved = {"kubeconfig": f"server: https://{OLD}:6443"}, {"kubeconfig": f"server: https://{NEW}:6443"}
    summed = Move((OLD,), NEW).config_map({"metadata": {"annotations": checksum(data)}, "data": data})
    assert summed == {"metadata": {"annotations": checksum(moved)}, "data": moved}


def test_the_suggested_address_is_one_on_the_same_network_or_else_the_default_routes():
    machine = MachineIdentity(
        addresses=frozenset({"127.0.0.1", "10.0.1.9", "203.0.113.5"}), default_addresses=("203.0.113.5",)
    )
    assert [machine.successor_of(each) for each in ("10.0.1.2", "10.7.0.2")] == ["10.0.1.9", "203.0.113.5"]
