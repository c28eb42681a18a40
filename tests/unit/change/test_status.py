"""`joinctl status`, and the reports that it reads, on the simulation."""

import json
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from joinctl.change import node_reports
from joinctl.doctor.in_cluster import ClusterExamination
from joinctl.doctor.report import outcome
from joinctl.inputs.installed import read_installed
from joinctl.objects import revisions
from tests.simulation.api import OTHER_ENDPOINT
from tests.simulation.commands import Command
from tests.simulation.machine import SimulatedMachine
from tests.simulation.sequences import Fault
from tests.simulation.world import NEW

pytestmark = pytest.mark.cluster_wide

ADMIN, SERVER = "/etc/kubernetes/admin.conf", "/etc/kubernetes/manifests/kube-apiserver.yaml"
TOKENS, PLANES, DAY = "/etc/kubernetes/pki/tokens.csv", ("cp1", "cp2", "cp3"), 86400


@pytest.fixture
def reported(cluster):
    for name in cluster.world.nodes:
        assert cluster.run(name, "apply", "--yes")["exit"] == 0
    return cluster


def afar(cluster):
    """The words for status on a machine that has only a copy of admin.conf."""
    cluster.put("w1", "/root/admin.conf", cluster.read("cp1", ADMIN))
    return "w1", "status", "--kubeconfig=/root/admin.conf"


def status(cluster, *words):
    return cluster.run("cp1", "status", *words)


def row(seen, name):
    return next(each for each in seen["nodes"] if each["name"] == name)


def to_do(seen):
    return [(step["code"], step["node"], step["command"]) for step in seen["next"]]


def follow(cluster, seen):
    _, node, command = to_do(seen)[0]
    words = command.split()[1:]
    result = cluster.run(node, *words, *["--yes"] * (words[0] != "certs" and words != ["upgrade", "node"]))
    assert result["exit"] == 0, result["said"]
    cluster.heal()


def node(cluster, name):
    return cluster.world.api.objects[f"/api/v1/nodes/{name}"]


def annotate(cluster, name, text):
    stored = node(cluster, name)
    cluster.world.api.store(
        stored | {"metadata": stored["metadata"] | {"annotations": {node_reports.ANNOTATION: text}}}
    )


def rewrite(cluster, name, **fields):
    annotate(cluster, name, replace(node_reports.on_node(node(cluster, name)), **fields).annotation)


def add_flag(cluster, name, word):
    cluster.edit(name, SERVER, "    - --allow-priv", f"    - {word}\n    - --allow-priv")


def doctor(cluster):
    machine = SimulatedMachine(cluster.world["cp1"])
    examination = ClusterExamination(machine, read_installed(machine), Path(ADMIN))
    assert list(examination.connect()) == []
    return outcome("enforcement", examination.enforced)


def test_a_sound_cluster_has_nothing_to_do_and_is_left_alone(reported):
    before = reported.world.api.revision, reported.state("cp1")
    text = reported.world.run("cp1", "status")["text"]
    assert "unknown" not in text
    assert "etcd, as it says itself: cp1 3.5.26 (leader), cp2 3.5.26 (follower)" in text
    assert text.endswith("enforce: the same\n\nNothing to do.\n")
    seen = reported.run(*afar(reported), "--wait=0")
    assert (seen["exit"], seen["formatVersion"], seen["well"], seen["etcd"]["source"]) == (0, 1, True, "pods")
    assert row(seen, "cp1")["certificate"] == row(status(reported), "cp1")["certificate"] is not None
    assert doctor(reported).status == "ok"
    assert (reported.world.api.revision, reported.state("cp1")) == before


def test_a_report_marks_no_node_as_tracked_and_is_not_written_again_the_same_day(reported):
    shared = [each for each in reported.world.api.objects.values() if each["metadata"]["name"] in revisions.SHARED]
    assert not revisions.is_tracked(before := node(reported, "cp2"), shared)
    assert reported.run("cp2", "apply", "--yes")["changed"] is False
    assert node(reported, "cp2") == before
    rewrite(reported, "cp2", at=int(time.time()) - DAY)
    assert reported.run("cp2", "apply", "--dry-run")["exit"] == 0
    assert node_reports.on_node(node(reported, "cp2")).at < time.time() - DAY / 2
    assert reported.run("cp2", "certs", "renew", "all", "--if-expiring-within=720h")["exit"] == 0
    assert node_reports.on_node(node(reported, "cp2")).at > time.time() - DAY / 2


def test_kubeadms_nodes_are_unknown_until_the_next_commands_have_run(simulate):
    cluster = simulate(remembers=False)
    seen = status(cluster, "--wait=0")
    assert [row(seen, "cp2")[key] for key in ("certificate", "unfinished", "report")] == [None] * 3
    assert (seen["exit"], seen["enforcement"]["unknown"]) == (0, ["cp2", "cp3"])
    assert doctor(cluster).status == "skipped"
    for name in ("cp2", "cp3", "w1"):
        assert to_do(seen) == [("NotReported", name, "joinctl adopt")]
        follow(cluster, seen)
        seen = status(cluster)
    assert seen["next"] == []


def test_nodes_that_are_behind_are_next_in_turn_and_do_not_close_the_gate(reported):
    assert reported.play(Command("cp2", "setting", value=7)) == [None]
    for name in ("cp1", "cp3"):
        seen = status(reported, "--wait=0")
        assert (seen["exit"], to_do(seen)) == (0, [("NodeBehind", name, "joinctl apply")])
        assert [row(seen, each)["behind"]["settings"] for each in (name, "cp2", "w1")] == [True, False, False]
        follow(reported, seen)
    assert status(reported)["next"] == []


def test_after_an_edit_of_the_config_map_itself_it_is_unknown_who_is_behind(reported):
    stored = reported.world.api.objects["/api/v1/namespaces/kube-system/configmaps/kubelet-config"]
    written = [{"fieldsV1": {"f:data": {}}, "time": "2999-01-01T00:00:00Z"}]
    reported.world.api.store(stored | {"metadata": stored["metadata"] | {"managedFields": written}})
    assert row(status(reported), "w1")["behind"] == {"settings": None, "version": False, "endpoint": False}


def test_without_the_clusters_configuration_what_it_would_say_is_unknown(reported):
    del reported.world.api.objects["/api/v1/namespaces/kube-system/configmaps/kubeadm-config"]
    seen = status(reported)
    assert (seen["version"], seen["endpoint"], seen["next"][0]["code"]) == (None, None, "NoClusterConfig")
    assert row(seen, "cp2")["behind"] == {"settings": None, "version": None, "endpoint": False}
    assert reported.world.run("cp1", "status")["text"].startswith("Kubernetes unknown, 4 nodes, endpoint unknown")


def test_an_upgrade_is_led_from_node_to_node(reported):
    assert reported.play(Command("cp1", "upgrade")) == [None]
    for name in ("cp2", "cp3"):
        seen = status(reported, "--wait=1m")
        assert (seen["exit"], to_do(seen)[0]) == (0, ("UpgradeUnfinished", name, "joinctl upgrade node"))
        assert row(seen, name)["behind"]["version"]
        follow(reported, seen)
    assert row(status(reported), "cp3")["versions"]["kube-apiserver"] == NEW


@pytest.mark.parametrize(
    ("command", "step", "finishing"),
    [
        (Command("cp2", "patch", "kube-scheduler", 3), "kube-scheduler.yaml", "joinctl apply"),
        (Command("w1", "patch", "kubelet", 3), "restart the kubelet", "joinctl apply"),
        (Command("cp2", "renew"), "scheduler.conf", "joinctl certs renew all"),
        (Command("cp1", "upgrade"), "kube-scheduler.yaml", f"joinctl upgrade apply {NEW}"),
    ],
)
def test_a_killed_change_closes_the_gate_until_its_next_command_has_run(reported, command, step, finishing):
    assert reported.attempt(command, Fault("power-cut", step))["code"] == "Killed"
    reported.heal()
    reported.world.advance(70)  # The dead process's Lease runs out.
    seen = reported.run("cp3", "status", "--wait=10s")
    assert (seen["exit"], seen["code"], seen["well"]) == (5, "UnfinishedChange", False)
    assert to_do(seen)[0] == ("UnfinishedChange", command.node, finishing)
    follow(reported, seen)
    seen = reported.run("cp3", "status", "--wait=1m")
    assert (seen["exit"], row(seen, command.node)["unfinished"]) == (0, False)


def test_a_change_that_is_undone_or_rolled_back_leaves_nothing_unfinished(reported):
    assert reported.play(Command("cp2", "break", "kube-apiserver")) == ["ComponentCrashing"]
    assert status(reported)["next"] == []
    assert reported.play(Command("cp2", "patch", "kube-apiserver", 3)) == [None]
    reported.attempt(Command("cp2", "rollback"), Fault("power-cut", "kube-apiserver.yaml"))
    reported.heal()
    reported.world.advance(70)
    seen = status(reported)
    assert to_do(seen)[0] == ("UnfinishedChange", "cp2", "joinctl rollback")
    follow(reported, seen)
    assert status(reported)["next"] == []


def test_the_gate_is_closed_while_a_control_plane_changes(reported):
    seen = []

    def step(name, what):
        if name == "cp2" and what.endswith("kube-scheduler.yaml") and not seen:
            seen.append(status(reported, "--wait=0"))

    reported.world.watchers.append(SimpleNamespace(step=step))
    assert reported.play(Command("cp2", "patch", "kube-scheduler", 3)) == [None]
    assert (seen[0]["exit"], seen[0]["code"], row(seen[0], "cp2")["unfinished"]) == (5, "LeaseHeld", "apply")


def test_a_change_succeeds_although_it_cannot_report(reported):
    for name in PLANES:
        reported.world[name].unreachable.add("kube-apiserver")
    result = reported.run("w1", *reported.words(Command("w1", "patch", "kubelet", 3)))
    assert result["exit"] == 0
    assert "`joinctl status` elsewhere will not know" in result["said"]


def test_the_gate_rides_out_a_restart_of_the_only_api_server(alone):
    alone.world["cp1"].end("kube-apiserver", 2)
    assert (status(alone)["exit"], status(alone)["code"]) == (5, "Unreachable")
    assert status(alone, "--wait=1m")["well"]


def test_a_server_that_goes_on_refusing_is_no_timeout(cluster):
    seen = cluster.run("w1", "status", "--kubeconfig=/etc/kubernetes/kubelet.conf", "--wait=5s")
    assert (seen["exit"], seen["code"]) == (4, "Forbidden")


def test_bad_input_is_refused_at_once(cluster, monkeypatch):
    monkeypatch.delenv("KUBECONFIG", raising=False)
    cluster.put("w1", "/root/junk", "[")
    began = cluster.world.now
    for words in (
        ["--wait=5"],
        ["--wait="],
        ["--wait=1h"],
        *(["--wait=1h", f"--kubeconfig=/root/{x}"] for x in ("no", "junk")),
    ):
        assert cluster.run("w1", "status", *words)["exit"] == 3, words
    assert cluster.world.now - began < 1


def test_a_dead_machine_closes_the_gate_and_the_last_screen_is_shown(reported):
    reported.world["cp3"].power_off()
    reported.world.advance(1)
    said = reported.world.run("cp1", "status", "--wait=20s")
    assert said["exit"] == 5
    assert "the kubelet of cp3 is silent; gave up after 20 s [NodeNotReady]" in said["said"]
    assert "cp3 (silent)" in said["text"]
    assert "`joinctl node remove cp3`" in said["text"]
    assert said["text"].endswith("Next, on cp3: joinctl doctor\n")
    seen = reported.run(*afar(reported))
    assert (seen["exit"], row(seen, "cp3")["ready"], seen["etcd"]["members"][2]["state"]) == (0, None, "unknown")


@pytest.mark.parametrize(
    ("component", "codes"),
    [("etcd", ["ComponentAbsent", "EtcdMemberDead"]), ("kube-scheduler", ["ComponentAbsent"])],
)
def test_a_component_that_is_down_closes_the_gate(reported, component, codes):
    reported.world["cp2"].unreachable.add(component)
    reported.world.advance(1)
    assert [step["code"] for step in status(reported)["next"] if step["blocks"]] == codes
    assert reported.run(*afar(reported), "--wait=3s")["exit"] == 5


def test_a_new_pod_that_serves_opens_the_gate_only_on_its_own_machine(reported, monkeypatch):
    listed, shown = type(reported.world.api)._pods, {}

    def unprobed(api):
        for pod in listed(api):
            is_new = (pod["metadata"]["name"], pod.get("spec", {}).get("nodeName")) == ("kube-scheduler", "cp2")
            yield pod | {"status": pod["status"] | {"conditions": []} | shown} if is_new else pod

    monkeypatch.setattr(type(reported.world.api), "_pods", unprobed)
    assert [reported.run(name, "status")["well"] for name in ("cp1", "cp2")] == [False, True]
    reported.world["cp2"].unreachable.add("kube-scheduler")
    assert not reported.run("cp2", "status")["well"]
    reported.world["cp2"].unreachable.clear()
    shown["containerStatuses"] = [{"containerID": "containerd://an-earlier-one"}]
    assert not reported.run("cp2", "status")["well"]


def test_a_node_that_only_looks_ready_is_unknown(reported):
    reported.world["cp2"].state = "dead"
    assert row(status(reported), "cp2")["ready"] is None


def test_an_adopted_edit_that_accepts_other_tokens_is_named_and_its_fix_works(reported):
    reported.put("cp2", TOKENS, "letmein,someone,1\n")
    add_flag(reported, "cp2", f"--token-auth-file={TOKENS}")
    assert to_do(status(reported))[0] == ("ControlPlanesDiffer", "cp2", "joinctl diff --drop-adopted")
    assert "token-auth-file" in reported.world.run("cp2", "diff", "--drop-adopted")["text"]
    assert reported.run("cp2", "adopt", "--yes")["exit"] == 0
    seen = status(reported, "--wait=0")
    assert (seen["exit"], to_do(seen)) == (0, [("ControlPlanesDiffer", "cp2", "joinctl apply --drop-adopted")])
    assert seen["next"][0]["what"].endswith(
        "token-auth-file of kube-apiserver, which is not set on cp1, cp3; a file on cp2"
    )
    assert [each.cause for each in doctor(reported).problems] == [seen["next"][0]["what"]]
    follow(reported, seen)
    assert status(reported)["next"] == []


def test_a_secret_in_a_flag_that_differs_stays_masked(reported):
    add_flag(reported, "cp2", "--oidc-client-secret=hunter2hunter2")
    add_flag(reported, "cp2", "--oidc-issuer-url=https://me:hunter3hunter3@example.com")
    shown = json.dumps(status(reported)) + reported.world.run("cp1", "status")["text"] + str(doctor(reported))
    assert "oidc-client-secret" in shown
    assert "hunter" not in shown


def test_the_same_flag_with_another_file_is_named_and_a_stale_report_is_not_trusted(reported):
    def load(name, text):
        reported.world[name].disk.put(TOKENS, text)
        adding = f"[{{op: add, path: /spec/containers/0/command/-, value: --token-auth-file={TOKENS}}}]"
        folder = reported.folder(name, {"kube-apiserver+json.yaml": adding})
        assert reported.run(name, "apply", "--yes", f"--patches={folder}")["exit"] == 0

    for name in PLANES:
        load(name, f"letmein{'3' * (name == 'cp3')},someone,1\n")
    seen = status(reported)
    assert to_do(seen) == [("ControlPlanesDiffer", "cp3", "joinctl apply")]
    assert "token-auth-file" in seen["next"][0]["what"]
    load("cp3", "letmein,someone,1\n")
    assert status(reported)["enforcement"] == {"differs": False, "unknown": []}

    reported.world["cp3"].disk.put(TOKENS, "other,someone,1\n")
    assert reported.run("cp3", "status")["enforcement"]["unknown"] == ["cp3"]
    reported.world["cp3"].end("kube-apiserver")
    reported.heal()
    seen = status(reported)
    assert (row(seen, "cp3")["report"]["stale"], seen["enforcement"]["unknown"]) == (True, ["cp3"])
    follow(reported, seen)
    assert status(reported)["enforcement"] == {"differs": True, "unknown": []}


def test_another_signing_key_is_one_difference_and_not_one_for_each_file(reported):
    files = dict.fromkeys(node_reports.on_node(node(reported, "cp3")).files, "other")
    rewrite(reported, "cp3", key="other", files=files)
    (step,) = status(reported)["next"]
    assert "differ in sa.key" in step["what"]


def test_a_certificate_that_ends_soon_is_next_and_its_renewal_reports(reported):
    rewrite(reported, "cp2", certificate="apiserver.crt", end=int(time.time()) + 9 * DAY // 2)
    seen = status(reported, "--wait=0")
    assert (seen["exit"], to_do(seen)) == (0, [("CertificateExpiring", "cp2", "joinctl certs renew all")])
    assert seen["next"][0]["what"].startswith("by its last report, apiserver.crt on cp2 expires in 4 days")
    follow(reported, seen)
    assert status(reported)["next"] == []


@pytest.mark.parametrize(("age", "name"), [(60, "kubelet.conf"), (80, "ca.crt"), (500, "ca.crt")])
def test_a_kubelets_certificate_is_unknown_once_it_may_have_been_rotated(reported, age, name):
    start = int(time.time()) - age * DAY
    rewrite(reported, "w1", certificate="ca.crt", end=start + 3650 * DAY, rotating=(start, start + 100 * DAY))
    seen = status(reported)
    assert [row(seen, "w1")["certificate"][key] for key in ("name", "kubeletUnknown")] == [name, name == "ca.crt"]
    assert ("kubelet's unknown" in reported.world.run("cp1", "status")["text"]) == (name == "ca.crt")
    assert seen["next"] == []


@pytest.mark.parametrize(
    "text",
    [
        *('v2:{"at":1}', "v1:{", "v1:[]", 'v1:{"at":"1"}', 'v1:{"at":1,"files":[]}', 'v1:{"at":1,"rotating":[1]}'),
        'v1:{"at":1,"unfinished":"upgrade","target":"v1.34.3; reboot"}',
        'v1:{"at":1,"end":1,"certificate":"`reboot`"}',
    ],
)
def test_a_report_that_cannot_be_trusted_counts_as_none(cluster, text):
    annotate(cluster, "w1", text)
    assert row(status(cluster), "w1")["report"] is None


def test_many_workers_fit_one_screen_with_the_odd_ones_first(reported):
    worker = node(reported, "w1")
    for number in range(300):
        ready = {"type": "Ready", "status": "False" if number == 250 else "True"}
        state = {"conditions": [ready], "nodeInfo": {"kubeletVersion": f"v1.33.{number if number < 20 else 4}"}}
        reported.world.api.store(worker | {"metadata": worker["metadata"] | {"name": f"x{number}"}, "status": state})
    lines = reported.world.run("cp1", "status")["text"].splitlines()
    assert len(lines) <= 24
    assert lines[6].split()[:3] == ["x250", "worker", "no"]
    assert lines[7].startswith("w1 and 280 more")
    assert "various" in lines[11]
    assert len(status(reported)["nodes"]) == 304


def test_its_advice_takes_every_node_to_a_new_endpoint(reported):
    given, visited = reported.config(controlPlaneEndpoint=f"{OTHER_ENDPOINT}:6443"), []
    assert reported.run("cp1", "apply", "--yes", given)["exit"] == 0
    while (seen := status(reported, "--wait=2m"))["next"]:
        code, name, _ = to_do(seen)[0]
        assert (code, row(seen, name)["behind"]["endpoint"], len(visited) < 8) == ("EndpointUnfinished", True, True)
        visited.append(name)
        follow(reported, seen)
    assert visited == ["cp2", "cp3", "cp1", "cp2", "w1"]
    assert {reported.servers(name)["kube-proxy"] for name in reported.world.nodes} == {OTHER_ENDPOINT}
