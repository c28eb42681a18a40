"""What other distributions and runtimes do differently. The runtimes' words are as their sources put them together."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from joinctl.engine import events, files
from joinctl.host import crashes, logs, systemd
from joinctl.host.checks import Needs, kubelet, runtime
from joinctl.host.systemd import Systemd
from joinctl.releases import release
from tests.unit.host.test_host_checks import NEEDS, codes, serve  # noqa: F401
from tests.unit.kubelet.test_kubelet_plan import planned

RESOLVED = "/run/systemd/resolve/resolv.conf"


def test_dockers_json_log_gives_the_same_lines_as_a_cri_log():
    lines = ["I0101 10:00:00.0 1 a.go:1] starting", '{"level":"fatal","msg":"no <data>"}', "7"]
    at = "2026-01-01T10:00:00.123456789Z"
    docker = "".join(json.dumps({"log": f"{line}\n", "stream": "stderr", "time": at}) + "\n" for line in lines)
    cri = "".join(f"{at} stderr F {line}\n" for line in lines)
    assert logs.from_container(docker.encode()) == logs.from_container(cri.encode()) == lines
    assert logs.telling(logs.from_container(docker.encode()[9:])) == (lines[1],)  # Only a log's tail is read.


@pytest.mark.parametrize(
    "words",
    [
        'failed to get sandbox image "pause:9"',
        'creating pod sandbox with name "k8s_etcd": initializing source docker://pause:9',
        'failed pulling image "pause:9"',
    ],
    ids=["containerd", "CRI-O", "cri-dockerd"],
)
def test_a_sandbox_image_that_cannot_be_pulled_is_named(words):
    line = f'"Error syncing pod" err="CreatePodSandboxError: {words}: manifest unknown" pod="kube-system/etcd-cp1"'
    assert crashes.not_starting("etcd", "cp1", [line, line]).code == "ImagePull"


@pytest.mark.parametrize(("image", "expected"), [("pause:3.10", []), ("pause:3.9", ["SandboxImage"])])
def test_crio_tells_its_sandbox_image_and_its_driver(serve, image, expected):  # noqa: F811
    config = json.dumps({"sandboxImage": image, "crio": {"CgroupManagerName": "systemd"}})
    address = serve(
        Status=lambda *_: {"info": [{"key": "config", "value": config}]}, RuntimeConfig=lambda *_: {"linux": {}}
    )
    assert codes(runtime.check(replace(NEEDS, cri_socket=address, pause_image="pause:3.10"))) == expected


@pytest.mark.parametrize(("advised", "tells", "warned"), [(True, False, 1), (True, True, 0), (False, False, 0)])
def test_an_old_runtime_is_warned_of_where_the_release_does_so(serve, monkeypatch, advised, tells, warned):  # noqa: F811
    monkeypatch.setattr(Needs, "kubelet", replace(release(NEEDS.version), wants_runtime_config=advised))
    address = serve(Status=lambda *_: {}, **({"RuntimeConfig": lambda *_: {"linux": {}}} if tells else {}))
    found = [(problem.code, problem.warning) for problem in runtime.check(replace(NEEDS, cri_socket=address))]
    assert found == [("ContainerRuntimeVersion", True)] * warned


@pytest.mark.parametrize(("shared", "expected"), [(RESOLVED, None), ("/etc/pods.conf", "/etc/pods.conf")])
def test_another_nodes_systemd_resolved_is_not_taken_over(shared, expected):
    assert (planned(shared={"resolvConf": shared}).effective.get("resolvConf") or None) == expected


def test_without_systemd_only_a_run_that_starts_the_kubelet_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(Systemd, "available", lambda _: False)
    monkeypatch.setattr(systemd, "_BOOTED", tmp_path / "none")
    for starts in (True, False):
        (problem,) = kubelet.service(replace(NEEDS, starts_kubelet=starts))
        assert (problem.code, problem.warning) == ("Service-Kubelet", not starts)
    said = []
    with events.listening(said.append):
        Systemd().stop("kubelet")
        Systemd().restart("kubelet")
    assert [event.problem.code for event in said] == ["Service-Kubelet"]


def test_every_folder_that_gains_a_name_is_synced(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(Path(f"/proc/self/fd/{descriptor}").readlink()))
    file = tmp_path / "a/b/file"
    files.make_directory(file.parent, 0o700)
    files.write(file, b"x", 0o600)
    assert synced == [tmp_path, tmp_path / "a", files.draft_of(file), file.parent]
