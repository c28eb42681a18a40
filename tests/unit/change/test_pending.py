"""What diff shows, and what adopt makes of hand edits."""

import json
from dataclasses import replace

import pytest

from joinctl import documents
from joinctl.change import adoption, fixed, pending, showing
from joinctl.engine.disk import Disk
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine
from joinctl.node import compare, merging
from joinctl.pki import checks, keys
from tests.unit.nodes import install, planned, read

AUDIT = "apiServer:\n  extraArgs:\n  - {name: audit-log-maxage, value: '7'}\n"


def items(new, last):
    return pending.on_disk(new, last, compare.written(last), Disk().look, ())


def edit(path, change):
    value = documents.load(path.read_bytes(), "")
    change(value)
    path.write_text("# by hand\n" + json.dumps(value))


def test_each_change_has_its_line_and_only_its_component_restarts(tmp_path):
    last = install(planned(tmp_path))
    assert items(last, last) == []
    patch = "spec:\n  containers:\n  - name: kube-scheduler\n    resources: {requests: {cpu: 300m}}\n"
    assert showing.as_text(items(planned(tmp_path, AUDIT, {"kube-scheduler.yaml": patch}), last)).splitlines() == [
        f"{tmp_path}/manifests/kube-apiserver.yaml",
        "  + --audit-log-maxage=7   # cluster.yaml:8",
        f"{tmp_path}/manifests/kube-scheduler.yaml",
        "  ~ resources.requests.cpu: 100m -> 300m   # patches/kube-scheduler.yaml:4",
        "This restarts kube-apiserver, kube-scheduler.",
    ]


def test_of_a_list_only_the_entries_that_change_are_shown():
    def shown(old, new):
        return showing.lines(merging.differences({"apiServer": old}, {"apiServer": new}))

    args = [{"name": "service-account-issuer", "value": each} for each in "ab"]  # Repeated, so not known by name.
    level, secret = ({"name": name, "value": "3"} for name in ("v", "oidc-client-secret"))
    assert shown({"extraArgs": [*args, secret]}, {"extraArgs": [*args, secret | {"value": "4"}, level]}) == (
        "- apiServer.extraArgs[oidc-client-secret]: ***",
        "+ apiServer.extraArgs[oidc-client-secret]: ***",
        "+ apiServer.extraArgs[v]: 3",
    )
    assert shown({"extraArgs": [level]}, {"extraArgs": [level | {"value": "4"}]}) == (
        "~ apiServer.extraArgs[v]: 3 -> 4",
    )
    assert shown({"certSANs": ["a", "b"]}, {"certSANs": ["a", "b", "c"]}) == ("+ apiServer.certSANs[]: c",)
    assert shown({"certSANs": ["a", "b"]}, {"certSANs": ["b", "a", "c"]}) == (
        '~ apiServer.certSANs: ["a", "b"] -> ["b", "a", "c"]',
    )


def test_only_subjects_that_change_alike_share_their_lines():
    renewed = [merging.Difference("certificate", None, "renewed")]
    shown = [pending.Pending.of(name, found) for name, found in (("a", []), ("b", []), ("c", renewed), ("d", renewed))]
    assert showing.as_text(shown).splitlines()[:-1] == ["a", "b", "c,", "d", "  + certificate: renewed"]


def test_an_image_that_keeps_its_repository_shows_the_new_tag_alone():
    def shown(new):
        return showing.lines([merging.Difference("image", "mirror:5000/etcd:3.5", new)])

    assert shown("mirror:5000/etcd:3.6") == ("~ image: mirror:5000/etcd:3.5 -> 3.6",)
    assert shown("other/etcd:3.5") == ("~ image: mirror:5000/etcd:3.5 -> other/etcd:3.5",)


def test_a_taint_or_a_label_does_not_restart_the_kubelet(tmp_path):
    last = install(planned(tmp_path))
    patch = "metadata: {labels: {a: b}}\nspec: {taints: [{key: t, effect: NoSchedule}]}\n"
    assert {item.restarts for item in items(planned(tmp_path, patches={"node.yaml": patch}), last)} == {False}
    assert {
        item.restarts for item in items(planned(tmp_path, patches={"kubeletconfiguration.yaml": "maxPods: 9"}), last)
    } == {True}


def test_a_name_that_joinctl_did_not_ask_for_stays_in_the_certificate(tmp_path):
    install(planned(tmp_path, "apiServer: {certSANs: [ours, theirs]}"), "certs/ca", "certs/apiserver")
    last = planned(tmp_path, "apiServer: {certSANs: [ours]}")
    (item,) = items(planned(tmp_path, "apiServer: {certSANs: [new]}"), last)
    assert showing.lines(found for found, _ in item.differences) == ("+ name: new", "- name: ours")
    (want,) = item.wants
    assert checks.names_in(keys.load_certificates(want.content)[0]) & {"ours", "theirs", "new"} == {"theirs", "new"}
    assert not item.restarts


def test_no_secret_is_shown(tmp_path):
    secrets = """apiServer:
  extraArgs: [{name: oidc-client-secret, value: hunter2}, {name: oidc-issuer-url, value: "https://me:hunter2@h/"}]
  extraEnvs: [{name: AWS_SECRET_ACCESS_KEY, value: hunter2}, {name: REGION, value: north}]
"""
    found = items(planned(tmp_path, secrets), install(planned(tmp_path)))
    shown = showing.as_text(found) + json.dumps(showing.as_json(found))
    assert ("hunter2" in shown, "north" in shown) == (False, True)


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ("networking: {serviceSubnet: 10.0.0.0/16}", "serviceSubnet"),
        ("apiServer: {extraArgs: [{name: service-cluster-ip-range, value: 10.0.0.0/16}]}", "service range"),
        ("---\n{apiVersion: kubeadm.k8s.io/v1beta4, kind: InitConfiguration, nodeRegistration: {name: b}}", "name"),
    ],
)
def test_what_cannot_change_is_refused_with_the_reason(tmp_path, more, named):
    last = install(planned(tmp_path))
    (problem,) = fixed.problems(planned(tmp_path, more), last, read_installed(Machine(last.host.layout)), None)
    assert (problem.code, named in problem.cause) == ("NotLive", True)


@pytest.fixture
def edited(tmp_path):
    def server(pod):
        container = pod["spec"]["containers"][0]
        container["command"].insert(3, "--audit-log-path=/var/log/audit/log")
        container["command"].remove("--allow-privileged=true")
        container["command"][container["command"].index("--enable-admission-plugins=NodeRestriction")] += (
            ",AlwaysPullImages"
        )
        container["volumeMounts"].insert(0, {"name": "audit", "mountPath": "/var/log/audit", "readOnly": False})
        container["resources"]["requests"]["cpu"] = 0.5
        pod["spec"]["volumes"].insert(0, {"name": "audit", "hostPath": {"path": "/var/log/audit"}})
        pod["spec"]["containers"].insert(0, {"name": "sidecar", "image": "busybox"})

    found = install(planned(tmp_path))
    layout = found.host.layout
    edit(layout.manifest("kube-apiserver"), server)
    edit(layout.manifest("kube-scheduler"), lambda pod: pod["spec"]["containers"][0]["command"].extend(["--v", "3"]))
    edit(layout.manifest("etcd"), lambda pod: None)
    edit(layout.kubelet_config, lambda config: config.update(maxPods=50) or config.pop("healthzPort"))
    layout.kubelet_flags.write_text(layout.kubelet_flags.read_text().replace('="', '="--v=4 '))
    return found


def test_hand_edits_are_told_from_wanted_changes(edited, tmp_path):
    found = items(planned(tmp_path, "controllerManager: {extraArgs: [{name: v, value: '2'}]}"), edited)
    assert {item.subject.rpartition("/")[2]: item.edited for item in found} == {
        "kube-apiserver.yaml": True,
        "kube-scheduler.yaml": True,
        "kube-controller-manager.yaml": False,
        "config.yaml": True,
        "kubeadm-flags.env": True,
    }


def test_after_adopting_nothing_differs_and_later_changes_keep_the_edits(edited, tmp_path):
    adopted = adoption.edits(edited, read, None)
    same = planned(tmp_path, adopted=adopted)
    assert items(same, same) == []
    assert same.all_problems() == []
    later = planned(tmp_path, AUDIT, {"kubeletconfiguration.yaml": "podPidsLimit: 999"}, adopted=adopted)
    lines = [*showing.lines(found for item in items(later, same) for found, _ in item.differences)]
    assert lines == ["+ --audit-log-maxage=7", "+ podPidsLimit: 999"]


def test_a_later_request_for_the_same_field_wins_over_an_adopted_edit(edited, tmp_path):
    adopted = adoption.edits(edited, read, None)
    assert (
        planned(tmp_path, patches={"kubeletconfiguration.yaml": "maxPods: 7"}, adopted=adopted).kubelet.config[
            "maxPods"
        ]
        == 7
    )


def test_the_adopted_patches_work_from_a_folder_with_or_without_the_adoption(edited, tmp_path):
    same = planned(tmp_path, adopted=adoption.edits(edited, read, None))
    files = {file.path: file.data for file in same.adopted.files}
    assert b"--audit-log-path=/var/log/audit/log" in files["kube-apiserver_adopted+json.yaml"]
    for adopted in ({}, same.spec.adopted):
        again = planned(tmp_path, patches=files, adopted=adopted)
        assert (again.pods, again.kubelet.config) == (same.pods, same.kubelet.config)
    assert replace(same.spec, adopted={}) == edited.spec
