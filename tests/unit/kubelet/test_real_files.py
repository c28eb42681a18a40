"""A node's plan by the files that its kubelet really reads, from units and env files on disk."""

from dataclasses import replace

import pytest
import yaml

from joinctl.config.load import load
from joinctl.engine.wants import File
from joinctl.errors import errors_in
from joinctl.host import systemd
from joinctl.host.kubelet_unit import KubeletUnitFiles
from joinctl.host.systemd import Systemd
from joinctl.kubelet import flags
from joinctl.node.facts import HostFacts
from joinctl.node.plan import EtcdMembers, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.patching import PatchSet
from tests.unit.nodes import CLUSTER, layout_in

USUAL = "--config={kubelet}/config.yaml $KUBELET_KUBEADM_ARGS"
OWN = "--config={root}/own.yaml"


@pytest.fixture
def planned(tmp_path, monkeypatch):
    monkeypatch.setattr(systemd, "UNIT_PATH", (tmp_path,))
    monkeypatch.setattr(Systemd, "available", lambda _: False)
    layout = layout_in(tmp_path)

    def make(arguments, patch=None, extra=(), files=None, adopted=None):
        start = f"/bin/kubelet --kubeconfig=/k {arguments.format(root=tmp_path, kubelet=layout.kubelet)}"
        unit = f"[Service]\nEnvironmentFile={layout.kubelet_flags}\nExecStart={start}\n"
        for name, text in {"kubelet.service": unit, "own.yaml": "maxPods: 1\nmaxPods: 110", **(files or {})}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        given = [dict(zip(("name", "value"), each.split("=", 1), strict=True)) for each in extra]
        init = {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "InitConfiguration"}
        init["nodeRegistration"] = {"kubeletExtraArgs": given}
        config = load(f"{CLUSTER.format(root=tmp_path)}---\n{yaml.safe_dump(init)}".encode(), "c.yaml")
        patches = PatchSet.of({"kubeletconfiguration.yaml": yaml.safe_dump(patch)} if patch else {})
        spec = replace(NodeSpec.of(config, "init", (), patches), adopted=adopted or {})
        found = KubeletUnitFiles(layout).read(flags.extra(spec.registration.kubelet_extra_args))
        host = HostFacts(layout=layout, unit=found)
        return plan(spec, ClusterSettings.of(config, config.cluster), host, EtcdMembers())

    return make


def in_vain(found):
    own = (each for each in found.kubelet.overrides if each.own)
    return [(".".join(each.path), each.source.name.rpartition("/")[2]) for each in own]


def supplement(found):
    wants = found.kubelet.supplement.files(found.host.layout)
    return {want.path.name: want.content.decode() for want in wants if isinstance(want, File)}


@pytest.mark.parametrize(
    ("flag", "patch", "field"),
    [
        ("--max-pods=50", {"maxPods": 42}, "maxPods"),
        ("--max_pods 42", {"maxPods": 42}, None),
        ("--kube-api-qps=9", {"kubeAPIQPS": 7}, "kubeAPIQPS"),
        (
            "--anonymous-auth=0",
            {"authentication": {"anonymous": {"enabled": True}}},
            "authentication.anonymous.enabled",
        ),
        ("--fail-swap-on=False", {"failSwapOn": False}, None),
        ("--sync-frequency=120s", {"syncFrequency": "2m0s"}, None),
        ("--cluster-dns=10.96.0.10 --cluster-dns=::1", {"clusterDNS": ["10.96.0.10", "::1"]}, None),
        ("--kube-reserved=cpu=1", {"kubeReserved": {"cpu": "1", "memory": "1Gi"}}, "kubeReserved.memory"),
        ("--feature-gates=KubeletTracing=true", {"featureGates": {"MemoryQoS": True}}, None),
        ("--feature-gates=MemoryQoS=false", {"featureGates": {"MemoryQoS": True}}, "featureGates.MemoryQoS"),
    ],
)
def test_a_flag_overrides_a_field_only_with_another_value(planned, flag, patch, field):
    assert in_vain(planned(f"{USUAL} {flag}", patch)) == ([(field, "kubelet.service")] if field else [])


def test_of_two_flags_the_later_one_counts(planned):
    assert in_vain(planned(f"{USUAL} --v=2", extra=["v=4"])) == [("--v", "kubelet.service")]
    assert in_vain(planned(f"--v=2 {USUAL}", extra=["v=4"])) == []
    gates = planned(f"{USUAL} --feature-gates=KubeletTracing=true", extra=["feature-gates=MemoryQoS=true"])
    assert in_vain(gates) == []


def test_a_config_dir_overrides_and_leaves_no_room_for_ours(planned):
    files = {"d/10.conf": "maxPods: 50"}
    assert in_vain(planned(f"{USUAL} --config-dir={{root}}/d", {"maxPods": 42}, files=files)) == [
        ("maxPods", "10.conf")
    ]
    unread = planned(f"{OWN} --config-dir={{root}}/d", {"podPidsLimit": 99}, files=files)
    assert in_vain(unread) == [("podPidsLimit", "own.yaml")]


def test_the_usual_layout_needs_no_supplement_even_through_a_link(planned, tmp_path):
    (tmp_path / "link.yaml").symlink_to(tmp_path / "kubelet/config.yaml")
    for arguments in (USUAL, "--config={root}/link.yaml $KUBELET_KUBEADM_ARGS"):
        assert supplement(planned(arguments, {"maxPods": 42}, ["v=4"])) == {}


def test_the_supplement_holds_only_what_the_kubelet_would_lack(planned):
    found = planned(f"{OWN} --v=2 --cloud-provider=external", {"maxPods": 42}, ["v=4", "cloud-provider=external"])
    held = supplement(found)
    names = [flag.name for flag in flags.in_env_file(held["joinctl-flags.env"].encode())]
    assert names == ["config-dir", "register-with-taints", "v"]
    assert yaml.safe_load(held["node.conf"]).keys() == {"apiVersion", "kind", "maxPods"}
    assert (in_vain(found), errors_in(found.all_problems())) == ([], [])


def test_an_adopted_edit_of_a_file_that_the_kubelet_never_read_stays_unread(planned):
    was = planned(OWN).patched["kubeletconfiguration"].value
    found = planned(OWN, adopted={"kubeletconfiguration": (was, was | {"maxPods": 7})})
    assert (found.kubelet.config["maxPods"], found.kubelet.effective["maxPods"]) == (7, 110)
    assert "node.conf" not in supplement(found)


def test_the_kubelets_own_file_is_checked_and_a_missing_one_is_named(planned):
    wrong = planned(OWN, {"providerID": "x://1"}, files={"own.yaml": "providerID: x://2"})
    assert [each.code for each in errors_in(wrong.all_problems())] == ["ProviderIDConflict"]
    (missing,) = planned("--config={root}/gone.yaml").all_problems()
    assert (missing.code, "gone.yaml" in missing.cause) == ("Service-Kubelet", True)
