"""What a new machine takes over from the control plane that made an archive."""

from dataclasses import replace

import pytest

from joinctl.config.load import Configuration
from joinctl.config.model import APIEndpoint, Arg, ClusterConfiguration, NodeRegistration
from joinctl.kubelet.flags import Flag
from joinctl.node import successor
from joinctl.node.adopted import KUBELET_FLAGS
from joinctl.node.facts import HostFacts, MachineIdentity
from joinctl.node.plan import EtcdMembers, plan
from joinctl.node.remembered import Remembered
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec

OLD, NEW = "10.0.0.1", "10.0.0.10"
GONE = NodeSpec(
    workflow="init",
    control_plane=True,
    registration=NodeRegistration(name="old", kubelet_extra_args=(Arg("node-ip", OLD), Arg("max-pods", "50"))),
    endpoint=APIEndpoint(advertise_address=OLD, bind_port=7443),
    kubelet={"providerID": "aws:///old", "healthzBindAddress": OLD},
    flags=(Flag("provider-id", "aws:///old", None), Flag("node-labels", "example.com/tier=gold", None)),
    adopted={
        KUBELET_FLAGS: ({"command": ["kubelet"]}, {"command": ["kubelet", "--hostname-override=old", "--v=3"]}),
        "kubeletconfiguration": ({}, {"address": OLD, "podPidsLimit": 99}),
    },
)


def planned(**cluster):
    settings = ClusterSettings.of(Configuration(), ClusterConfiguration(kubernetes_version="v1.34.3", **cluster))
    return plan(successor.inheritable(GONE), settings, HostFacts(hostname="new", address=NEW), EtcdMembers())


def test_nothing_of_the_old_machine_reaches_the_plan_and_all_else_does():
    new = planned()
    kubelet = repr(([flag.word for flag in new.kubelet.flags], new.kubelet.config, new.kubelet.node))
    assert (new.name, new.cp.address, new.cp.port) == ("new", NEW, 7443)
    assert [word for word in (f"{OLD}'", "=old", "///old") if word in kubelet] == []
    assert [word for word in ("max-pods=50", "--v=3", "podPidsLimit", "gold") if word not in kubelet] == []


@pytest.mark.parametrize(
    ("endpoint", "argument", "addresses", "codes"),
    [
        ("api.example.com:6443", NEW, {NEW}, []),
        ("api.example.com:6443", OLD, {NEW}, ["OldAddress"]),
        (f"{OLD}:6443", NEW, {NEW}, ["EndpointLost"]),
        ("", NEW, {NEW}, ["EndpointLost"]),
        ("", OLD, {NEW, OLD}, []),
    ],
)
def test_what_still_leads_to_the_old_address_is_named(endpoint, argument, addresses, codes):
    server = replace(ClusterConfiguration().api_server, extra_args=(Arg("bind-address", argument),))
    new = planned(control_plane_endpoint=endpoint, api_server=server)
    gone = Remembered(spec=GONE, pins=frozenset(), machine_id="", settings=new.settings)
    assert [
        each.code for each in successor.problems(new, gone, MachineIdentity(addresses=frozenset(addresses)))
    ] == codes


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('A="--node-ip=10.0.0.1 --v=2"\nB="--hostname-override old"\n', 'A=" --v=2"\nB=""\n'),
        ("A=--provider-id='aws:///a/i-1' --healthz-bind-address=::1\n", "A= --healthz-bind-address=::1\n"),
        ("kind: KubeletConfiguration\nproviderID: a://b\nmaxPods: 7\n", "kind: KubeletConfiguration\nmaxPods: 7\n"),
        ("# Ours.\nkind: KubeletConfiguration\naddress: 0.0.0.0\n",) * 2,
    ],
)
def test_a_kubelet_file_loses_only_what_was_the_old_machines(content, expected):
    assert successor.kubelet_file(content.encode()).decode() == expected
