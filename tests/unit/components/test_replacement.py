"""Which container counts as a component's new one, and when the old one is hurried. The runtime is a fake."""

import socket
import threading
import time
from dataclasses import replace

import pytest

from joinctl import documents
from joinctl.components.replacement import STAND_IN, Dependant, Replacement
from joinctl.components.static_pod import GRACE, StaticPod
from joinctl.components.waits import wait_until_serving
from joinctl.host.cri import Container, Exit, Sandbox
from joinctl.host.systemd import Systemd
from joinctl.inputs.component_files import ComponentFiles
from joinctl.machine import Machine
from tests.unit.nodes import layout_in

NAME = "kube-scheduler"


class Node:
    """A runtime, and a scheduler's manifest whose port is open until `listener` is closed."""

    def __init__(self, root, listener):
        self.layout, self.listener = layout_in(root), listener
        self.machine = Machine(self.layout)
        self.listed, self.pods, self.words, self.stops = [], {}, {}, []
        self.policy = root / "scheduler.yaml"
        self.policy.write_text("first")
        self.command = [NAME, f"--secure-port={listener.getsockname()[1]}", f"--config={self.policy}"]
        container = {"name": NAME, "command": self.command, "volumeMounts": [{"name": "own", "mountPath": str(root)}]}
        volumes = [{"name": "own", "hostPath": {"path": str(root)}}]
        self.pod = {"metadata": {"name": NAME}, "spec": {"containers": [container], "volumes": volumes}}
        self.layout.manifests.mkdir()
        self.layout.manifest(NAME).write_text(documents.dump(self.pod))

    def start(self, uid, *, age=0.0, running=True, words=(), **annotations):
        key, created = f"{uid}{len(self.listed)}", time.time() - age
        place = {"name": NAME, "pod": f"{NAME}-cp1", "namespace": "kube-system", "attempt": 0, "sandbox": key}
        self.listed.append(
            Container(id=key, pod_uid=uid, created=created, running=running, exited=not running, **place)
        )
        self.pods[key], self.words[key] = Sandbox(created=created, annotations=annotations), [*self.command, *words]

    def replacement(self):
        return Replacement(self.machine, self, NAME, "cp1")

    def containers(self):
        return list(self.listed)

    def sandboxes(self):
        return self.pods

    def arguments(self, container):
        return self.words[container.id]

    def exit_of(self, container):
        return Exit(finished=container.created + 30, code=0, reason="Completed", message="", log=None)

    def stop(self, container, seconds):
        self.stops.append((seconds, self.listener.fileno() != -1))
        self.listed = [replace(each, running=False, exited=True) if each == container else each for each in self.listed]

    def remove(self, container):
        self.listed.remove(container)

    def remove_pods(self, name):
        self.pods.clear()


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.setattr(Systemd, "available", lambda _: False)
    monkeypatch.setattr(Replacement, "_health_check", lambda _: True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield Node(tmp_path, listener)


def is_proven(replacement):
    return bool(replacement.serving_instance())


def test_only_a_container_of_the_new_manifest_ends_the_wait(node):
    node.start("old", age=99)
    replacement = node.replacement()
    assert not is_proven(replacement)
    node.start("stand-in", **{STAND_IN: "v1:1"})
    assert not is_proven(replacement)
    node.start("from-a-copy", words=["--v=9"])
    assert not is_proven(replacement)
    node.start("new")
    assert is_proven(replacement)


def test_the_end_of_the_stand_in_is_no_crash_and_that_of_the_new_pod_is(node):
    node.start("old", age=99, running=False)
    replacement = node.replacement()
    node.start("stand-in", running=False, **{STAND_IN: "v1:1"})
    assert replacement.failure() is None
    node.start("new", running=False)
    assert "has crashed" in replacement.failure().cause


def test_the_old_container_is_hurried_only_once_it_has_stopped_listening(node):
    node.start("old", age=99)
    replacement = node.replacement()
    assert (is_proven(replacement), node.stops) == (False, [])
    node.listener.close()
    replacement.wait_until_ended(1)
    assert node.stops == [(GRACE, False)]


def test_a_restart_gives_a_draining_server_its_whole_grace_period(node, monkeypatch):
    node.start("old")
    hurried, stop = threading.Event(), node.stop

    def drain(container, seconds):
        stop(container, seconds)
        if seconds == GRACE:
            return hurried.set()
        time.sleep(0.3)
        node.listener.close()
        return hurried.wait(5)

    monkeypatch.setattr(node, "stop", drain)
    StaticPod(node.machine, node, NAME, "cp1").stop()
    assert node.stops == [(30, True), (GRACE, False)]


def test_a_component_that_went_down_with_another_is_spared_its_back_off(node, monkeypatch):
    node.start("own", age=5, running=False)
    monkeypatch.setattr(Dependant, "_health_check", lambda _: not node.pods)
    wait_until_serving([Dependant(node.machine, node, NAME, "cp1")], 5)
    assert node.listed == []


def test_an_edit_of_a_named_file_counts_until_the_component_has_started_with_it(node):
    files = ComponentFiles(node.machine, node, "cp1")
    node.start("own", age=-0.02)
    files.record([NAME])
    time.sleep(0.05)
    node.policy.write_text("first")
    assert files.edits(NAME) == []
    node.policy.write_text("second")
    files.record([NAME])
    assert [(edit.path, edit.earlier) for edit in files.edits(NAME)] == [(node.policy, b"first")]
    node.start("own", age=-1)
    assert files.edits(NAME) == []


def test_without_a_copy_a_file_that_is_younger_than_its_component_is_edited(node):
    node.start("own", age=99)
    assert [(edit.path, edit.earlier) for edit in ComponentFiles(node.machine, node, "cp1").edits(NAME)] == [
        (node.policy, None)
    ]


def test_no_copy_of_a_private_key_is_kept(node):
    node.policy.write_text("-----BEGIN PRIVATE KEY-----")
    node.start("own", age=-1)
    (files := ComponentFiles(node.machine, node, "cp1")).record([NAME])
    assert '"content": null' in files.path.read_text()
