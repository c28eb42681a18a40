"""The patches that `adopt --write-patches` writes."""

import copy
import re
from dataclasses import replace

import pytest

from joinctl.change import edit_patches, upgrading
from joinctl.manifests import reading
from joinctl.manifests.program import Program
from joinctl.node import merging
from joinctl.node.plan import EtcdMembers, plan, targets
from joinctl.patching import PatchSet
from joinctl.versions import Version
from tests.unit.nodes import planned

SERVER = "kube-apiserver"
LATER = """\
apiServer:
  extraArgs: [{name: aggregator-reject-forwarding-redirect, value: "true"}]
  extraVolumes: [{name: a-first, hostPath: /a, mountPath: /a}]
"""


def with_flag(container, name, *values):
    container["command"] = [word for word in container["command"] if not word.startswith(f"--{name}=")]
    container["command"] += [f"--{name}={value}" for value in values]


def edit_server(pod):
    own = reading.container(pod, SERVER)
    with_flag(own, "allow-privileged", "false")
    with_flag(own, "enable-admission-plugins", "AlwaysPullImages,NodeRestriction")
    with_flag(own, "service-account-issuer", "https://kubernetes.default.svc.cluster.local", "https://second")
    own["command"] += ["--v", "3"]
    own["volumeMounts"] = [
        {"name": "audit", "mountPath": "/audit"},
        *(each for each in own["volumeMounts"] if each["name"] != "ca-certs"),
    ]
    own["livenessProbe"]["failureThreshold"] = 20
    del own["readinessProbe"]
    volumes = [each for each in pod["spec"]["volumes"] if each["name"] != "ca-certs"]
    pod["spec"]["volumes"] = [{"name": "audit", "hostPath": {"path": "/audit"}}, *volumes]
    pod["spec"]["containers"].insert(0, {"name": "sidecar", "image": "busybox", "resources": {}})


def written(base, target, edit):
    edit(edited := copy.deepcopy(before := targets(base)[target]))
    made = edit_patches.of(replace(base, spec=replace(base.spec, adopted={target: (before, edited)})), [target])
    return {name: text for name, text in made.files.items() if text}, [each.cause for each in made.left_out]


def meaning(pod):
    """As the program reads its flags."""
    program, rest = Program.of(SERVER, pod), copy.deepcopy(pod)
    del reading.container(rest, SERVER)["command"]
    values = {each.name: program.value(each.name) for each in program.flags}
    values |= {name: program.items(name) for name in edit_patches.ACCUMULATING}
    return values | {"enable-admission-plugins": {*values["enable-admission-plugins"]}}, merging.meaning(rest)


@pytest.mark.parametrize(("more", "version"), [("", "1.33.4"), (LATER, "1.33.4"), (LATER, "1.34.3"), (LATER, "1.35.0")])
def test_they_mean_the_same_after_another_flag_a_volume_and_an_upgrade(tmp_path, more, version):
    def at(found, version, files=None):
        spec = replace(found.spec, patches=PatchSet.of(files or {}))
        return plan(spec, upgrading.at(found.settings, Version.parse(version)), found.host, EtcdMembers())

    files, left_out = written(at(planned(tmp_path), "1.33.4"), SERVER, edit_server)
    assert (left_out, set(re.findall(r"\w+/\d+", "".join(files.values())))) == ([], {"containers/0"})
    edit_server(expected := copy.deepcopy(at(planned(tmp_path, more), version).pods[SERVER]))
    patched = at(planned(tmp_path, more), version, files)
    assert (meaning(patched.pods[SERVER]), patched.problems[SERVER]) == (meaning(expected), ())
    assert patched.pods[SERVER]["spec"]["containers"][0]["name"] == SERVER


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda own: with_flag(own, "allow-privileged"), "the removal of --allow-privileged"),
        (lambda own: with_flag(own, "authorization-mode", "Webhook,Node,RBAC"), "the new --authorization-mode"),
        (lambda own: with_flag(own, "enable-admission-plugins", "PodSecurity"), "the new --enable-admission-plugins"),
        (lambda own: with_flag(own, "service-account-issuer", "https://other"), "the new --service-account-issuer"),
        (lambda own: own["command"].insert(0, "strace"), "the command of kube-apiserver"),
        (lambda own: own.update(image="mine/server:v1.34.3"), "the image of kube-apiserver"),
    ],
)
def test_what_they_cannot_say_is_named_and_not_half_written(tmp_path, edit, named):
    files, (cause,) = written(planned(tmp_path), SERVER, lambda pod: edit(reading.container(pod, SERVER)))
    assert (files, named in cause) == ({}, True)


def test_the_kubelets_fields_and_the_nodes_labels_are_merged_and_its_flags_are_named(tmp_path):
    base = planned(tmp_path)
    files = written(base, "kubeletconfiguration", lambda own: own.update(maxPods=50) or own.pop("healthzPort"))[0]
    files |= written(base, "node", lambda own: own["metadata"]["labels"].pop("kubernetes.io/os"))[0]
    kubelet = planned(tmp_path, patches=files).kubelet
    assert (kubelet.config["maxPods"], "healthzPort" in kubelet.config) == (50, False)
    assert base.kubelet.node["metadata"]["labels"].keys() - kubelet.node["metadata"]["labels"] == {"kubernetes.io/os"}
    assert "kubelet's --v" in written(base, "kubelet-flags", lambda own: own["command"].append("--v=4"))[1][0]
