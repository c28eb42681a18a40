import random

import pytest

from joinctl.config.model import Arg, ClusterConfiguration, NodeRegistration, Taint
from joinctl.errors import Source, errors_in
from joinctl.kubelet import flags
from joinctl.kubelet import node as nodes
from joinctl.kubelet.flags import Flag
from joinctl.kubelet.request import KubeletHost, KubeletRequest
from joinctl.kubelet.unit import KubeletUnit
from joinctl.node.kubelet_plan import plan
from joinctl.objects import kubelet_config
from joinctl.patching import PatchSet
from joinctl.units import words
from joinctl.versions import Version

ROLE = "node-role.kubernetes.io/control-plane"
ENV_FILE = Source("/etc/default/kubelet", 1)


def planned(*, version="v1.34.3", taints=None, extra=(), unit=(), patches=None, drop_ins=(), shared=None, **request):
    cluster = ClusterConfiguration(kubernetes_version=version)
    host = KubeletHost(
        hostname="n1",
        version=Version.parse(version),
        unit=KubeletUnit(
            words=tuple((word, ENV_FILE) for word in unit),
            config_drop_ins=tuple((config, Source("/d/1.conf")) for config in drop_ins),
        ),
    )
    args = tuple(Arg(*arg) for arg in extra)
    return plan(
        KubeletRequest(
            host=host,
            cluster=cluster,
            registration=NodeRegistration(
                name="n1", cri_socket="unix:///c.sock", taints=taints, kubelet_extra_args=args
            ),
            shared=kubelet_config.shared(cluster, None).value | (shared or {}),
            patches=PatchSet.of(patches or {}),
            **{"control_plane": True, **request},
        )
    )


def taints(result):
    return [str(taint) for taint in nodes.taints_of(result.node)]


def codes(result):
    return [problem.code for problem in result.problems]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, [f"{ROLE}:NoSchedule"]),
        ({"taints": ()}, []),
        ({"taints": (Taint(key="a", effect="NoExecute"),)}, ["a:NoExecute"]),
        ({"marked": False}, []),
        ({"control_plane": False}, []),
    ],
)
def test_the_default_taint(given, expected):
    assert taints(planned(**given)) == expected


def test_taints_from_every_place_are_added_and_reach_both_files():
    result = planned(
        own={"registerWithTaints": [{"key": "own", "effect": "NoSchedule"}]},
        extra=[("register-with-taints", "extra=1:NoSchedule")],
        flags=(Flag("register-with-taints", "extra=2:NoSchedule", Source("--node-taint")),),
        patches={
            "kubeletconfiguration.yaml": "registerWithTaints: [{key: patch, effect: NoSchedule}]",
            "node.yaml": "spec: {taints: [{key: node, effect: NoSchedule}]}",
        },
    )
    assert sorted(taints(result)) == [f"{key}:NoSchedule" for key in ("extra=2", ROLE, "node", "own", "patch")]
    assert result.config["registerWithTaints"] == result.instance["registerWithTaints"] == result.node["spec"]["taints"]
    assert "register-with-taints" not in [flag.name for flag in result.flags]
    assert not errors_in(result.problems)


def test_the_unit_and_its_drop_ins_are_not_lost():
    result = planned(
        unit=[
            "--node-labels",
            "a=1,b=",
            "--node_labels=c=3",
            "--cloud-provider=external",
            "--node-ip=10.0.0.5",
            "--config-dir=/d",
        ],
        drop_ins=[{"providerID": "x://1", "registerWithTaints": [{"key": "d", "effect": "NoSchedule"}]}],
    )
    assert nodes.labels_of(result.node).items() >= {"a": "1", "b": "", "c": "3", ROLE: ""}.items()
    assert taints(result) == [
        f"{ROLE}:NoSchedule",
        "d:NoSchedule",
        "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule",
    ]
    assert result.node["metadata"]["annotations"]["alpha.kubernetes.io/provided-node-ip"] == "10.0.0.5"
    assert (result.node["spec"]["providerID"], len(result.config["registerWithTaints"])) == ("x://1", 2)
    assert (f"{ROLE}:NoSchedule" in map(str, result.overridden_taints), codes(result)) == (True, ["TaintsOverridden"])


def test_a_restricted_label_reaches_a_control_plane_but_never_its_kubelet():
    asked = (Flag("node-labels", "node-role.kubernetes.io/master,rack=7", Source("--node-label")),)
    result = planned(flags=asked)
    assert nodes.labels_of(result.node)["node-role.kubernetes.io/master"] == ""
    assert (flags.last(result.flags, "node-labels"), codes(result)) == ("rack=7", [])
    (refusal,) = planned(flags=asked, control_plane=False).problems
    assert ("kubectl label" in refusal.fix, refusal.source, refusal.warning) == (True, Source("--node-label"), False)
    (refusal,) = planned(unit=["--node-labels=node-role.kubernetes.io/master="]).problems
    assert refusal.source == ENV_FILE


@pytest.mark.parametrize(
    "other",
    [
        {"extra": [("provider-id", "x://2")]},
        {"unit": ["--provider-id", "x://2"]},
        {"own": {"providerID": "x://2"}},
        {"patches": {"kubeletconfiguration.yaml": "providerID: x://2"}},
        {"patches": {"node.yaml": "spec: {providerID: x://2}"}},
    ],
)
def test_two_provider_ids_conflict_and_two_equal_ones_do_not(other):
    assert codes(planned(flags=(Flag("provider-id", "x://1"),), **other)) == ["ProviderIDConflict"]
    agreed = planned(flags=(Flag("provider-id", "x://2"),), **other)
    assert (codes(agreed), agreed.instance["providerID"], agreed.node["spec"]["providerID"]) == ([], "x://2", "x://2")


def test_a_worker_does_not_take_what_the_first_node_leaked():
    leaked = [{"key": ROLE, "effect": "NoSchedule"}, {"key": "all-nodes", "effect": "NoSchedule"}]
    result = planned(control_plane=False, shared={"providerID": "x://first", "registerWithTaints": leaked})
    assert (taints(result), "providerID" in result.config, codes(result)) == (
        ["all-nodes:NoSchedule"],
        False,
        ["SharedNodeValue"] * 2,
    )


@pytest.mark.parametrize(
    ("version", "names", "annotated"),
    [
        ("v1.33.4", {"container-runtime-endpoint", "pod-infra-container-image"}, True),
        ("v1.34.3", {"pod-infra-container-image"}, False),
        ("v1.36.0", set(), False),
    ],
)
def test_flags_follow_the_version_and_unknown_fields_stay(version, names, annotated):
    result = planned(version=version, shared={"fromTheFuture": {"a": 1}})
    assert {flag.name for flag in result.flags} == names
    assert (nodes.CRI_ANNOTATION in result.node["metadata"]["annotations"]) is annotated
    assert (result.config["fromTheFuture"], result.instance["containerRuntimeEndpoint"]) == ({"a": 1}, "unix:///c.sock")
    assert codes(result) == []


def test_any_value_survives_the_env_file():
    chance = random.Random(1)
    for _ in range(300):
        given = [Flag(name, "".join(chance.choices("a \t\n'\"\\$`#;=%{}é", k=chance.randrange(8)))) for name in "ab"]
        (value,) = (entry[1] for entry in words.assignments(flags.env_file(given).decode()))
        assert words.split(value) == [flag.word for flag in given]


def test_completing_a_node_keeps_what_others_gave_it():
    theirs = {"key": "theirs", "effect": "NoExecute", "timeAdded": "2024-01-01T00:00:00Z"}
    node = {
        "metadata": {"labels": {"a": "old", "b": "1"}},
        "spec": {"taints": [theirs, {"key": "t", "effect": "NoSchedule"}]},
    }
    patch = nodes.lacking(
        node, {"metadata": {"labels": {"a": "new", "b": "1"}}}, taints=[Taint(key="t", value="v", effect="NoSchedule")]
    )
    assert patch == {
        "metadata": {"labels": {"a": "new"}},
        "spec": {"taints": [theirs, {"key": "t", "value": "v", "effect": "NoSchedule"}]},
    }
