"""What joinctl makes of CRI-O. The texts are those of CRI-O 1.34.3 and kubelet 1.34.3, with the ends cut off."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from joinctl.config.layout import Layout
from joinctl.config.model import ResetConfiguration
from joinctl.doctor import components
from joinctl.engine.changes import Changes
from joinctl.host import crashes, cri
from joinctl.host.checks import runtime
from joinctl.host.systemd import Systemd
from joinctl.machine import Machine
from joinctl.phases.reset.cleanup import Cleanup
from tests.unit.host.test_host_checks import NEEDS, serve  # noqa: F401

SOCKET = "unix:///var/run/crio/crio.sock"
PULLS = {
    "RegistryUnavailable": (
        "image pull failed for 127.0.0.1:1/a:1 because the registry is unavailable: unable to pull image or OCI "
        "artifact: pull image err: initializing source docker://127.0.0.1:1/a:1: pinging container registry",
        "reaches the registry",
    ),
    "SignatureValidationFailed": (
        "image pull failed for 127.0.0.1:5001/a:1 because the signature validation failed: unable to pull image or "
        "OCI artifact: pull image err: Source image rejected: Running image docker://127.0.0.1:5001/a:1 is rejected",
        "policy.json",
    ),
    "ImageInspectError": (
        'Failed to inspect image "": rpc error: code = Unknown desc = short name mode is enforcing, but image name '
        "busybox:1 returns ambiguous list",
        "put the registry in the image's name",
    ),
}


def failing(**status):
    return components.failing([{"metadata": {"name": "a"}, "status": {"containerStatuses": [{"name": "a", **status}]}}])


@pytest.mark.parametrize("reason", PULLS)
def test_a_failed_pull_is_named_from_the_kubelets_log_and_from_the_pods_status(reason):
    message, fix = PULLS[reason]
    line = f'"Error syncing pod, skipping" err="failed to start with {reason}: {message}" pod="kube-system/etcd-cp1"'
    (found,) = failing(state={"waiting": {"reason": reason, "message": message}})
    for problem in (crashes.not_starting("etcd", "cp1", [line, line]), components.problem(found, [])):
        assert (problem.code, fix in problem.fix) == ("ImagePull", True)


def test_cruns_message_is_one_line():
    message = "container create failed: executable file `nope` not found in $PATH: No such file or directory"
    (found,) = failing(state={"waiting": {"reason": "CreateContainerError", "message": f"{message}\n"}})
    assert components.problem(found, []).detail == (message,)


@pytest.mark.parametrize(("reason", "count"), [("ContainerStatusUnknown", 0), ("Error", 1)])
def test_a_container_that_a_reboot_removed_has_not_crashed(reason, count):
    last = {"terminated": {"exitCode": 137, "reason": reason}}
    assert len(failing(state={"running": {}}, lastState=last, restartCount=2)) == count


def test_the_fix_for_another_cgroup_driver_names_crios_setting(serve, monkeypatch):  # noqa: F811
    monkeypatch.setattr(
        runtime, "KubeletUnitFiles", lambda: SimpleNamespace(settings=lambda: {"cgroupDriver": "systemd"})
    )
    info = [{"key": "config", "value": json.dumps({"crio": {}, "sandboxImage": "registry.k8s.io/pause:3.10.1"})}]
    address = serve(Status=lambda *_: {"info": info}, RuntimeConfig=lambda *_: {"linux": {}})
    (problem,) = runtime.new_cgroup_driver(replace(NEEDS, cri_socket=address, cgroup_driver="cgroupfs"))
    assert ('cgroup_manager = "cgroupfs"' in problem.fix, "containerd" in problem.fix) == (True, False)


def test_a_pods_containers_are_killed_before_it_is_stopped(serve):  # noqa: F811
    """StopPodSandbox would give them all of the call's time."""
    calls = []
    pods = [{"id": name, "metadata": {"name": name}} for name in ("ours", "other")]
    address = serve(
        ListPodSandbox=lambda *_: {"items": pods},
        ListContainers=lambda *_: {
            "containers": [{"id": f"in {p['id']}", "sandbox": p["id"], "state": 1} for p in pods]
        },
        StopContainer=lambda asked, _: calls.append((asked.id, asked.timeout)) or {},
        StopPodSandbox=lambda asked, _: calls.append(asked.id) or {},
        RemovePodSandbox=lambda *_: {},
    )
    cri.Runtime(address).remove_pods("ours")
    assert calls == [("in ours", 0), "ours"]


@pytest.mark.parametrize(("program", "expected"), [("crio", SOCKET), ("other", cri.KNOWN_SOCKETS[0])])
def test_with_no_answer_the_socket_is_the_installed_runtimes(tmp_path, monkeypatch, program, expected):
    (tmp_path / program).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(cri, "_refusal", lambda _: "No such file or directory")
    assert cri.detect_socket() == expected


@pytest.mark.parametrize(
    ("config", "given", "expected"),
    [
        (f"containerRuntimeEndpoint: {SOCKET}", "", SOCKET),
        (f"containerRuntimeEndpoint: {SOCKET}", "given", "given"),
        ("[", "", "detected"),
    ],
)
def test_reset_takes_the_kubelets_runtime(tmp_path, monkeypatch, config, given, expected):
    monkeypatch.setattr(cri, "detect_socket", lambda: "detected")
    monkeypatch.setattr(Systemd, "command_line", lambda *_: [])
    (tmp_path / "config.yaml").write_text(config)
    cleanup = Cleanup(ResetConfiguration(cri_socket=given), Machine(Layout(kubelet=tmp_path)), Changes())
    assert cleanup.runtime.socket == expected
