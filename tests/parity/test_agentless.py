"""`init --disable-agent` on the real binaries, as an ordinary user. The tests share one control plane, `first`."""

import json
import os

import pytest
import yaml

from lab import binaries
from lab.process import wait_for
from lab.sandbox import Sandbox
from tests.parity.ordinary_user import COMPONENTS, HOME, User

ROOM = {"cpu": "4", "memory": "8Gi", "pods": "110"}
PATCHES = {
    "kube-apiserver+json.yaml": "- {op: add, path: /spec/containers/0/command/-, value: --audit-log-path=/logs/audit}",
    "kube-apiserver.yaml": f"""\
spec:
  containers:
    - name: kube-apiserver
      resources: {{limits: {{memory: 1Gi}}}}
      env: [{{name: GOGC, value: "90"}}]
      volumeMounts: [{{name: audit, mountPath: /logs}}]
  volumes: [{{name: audit, hostPath: {{path: {HOME}/first/audit, type: DirectoryOrCreate}}}}]
""",
    "node.yaml": "metadata: {labels: {a: b}}",
}
FIRST = ("first", "--patches=patches", "--apiserver-extra-args=max-requests-inflight=321", "-o", "json")


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("agentless")) as box:
        yield User(box)


@pytest.fixture(scope="module")
def first(user):
    """Its output is read to the end, so this would hang if the supervisor kept init's stdout."""
    for name, text in PATCHES.items():
        user.write(f"patches/{name}", text)
    user.write("first/notes.txt", "mine")
    return json.loads(user.init(*FIRST).stdout)


def codes(result):
    return [problem["code"] for problem in json.loads(result.stdout)["error"]["problems"]]


def uid(user, data_dir):
    return user.get(data_dir, "namespace", "kube-system")["metadata"]["uid"]


def test_four_unprivileged_processes_listen_on_loopback_only(user, first):
    running = user.components("first")
    assert set(running) == set(COMPONENTS)
    assert first["controlPlane"]["versions"]["kube-apiserver"] == f"v{binaries.NEWEST}"
    for pid in running.values():
        assert "CapEff:\t0000000000000000" in user.box.run("cat", f"/proc/{pid}/status").stdout
    rows = [line.split() for line in user.box.run("cat", "/proc/net/tcp", "/proc/net/tcp6").stdout.splitlines()]
    assert [row[1].partition(":")[0] for row in rows if row[3] == "0A"] == ["0100007F"] * 6


def test_a_control_plane_with_plain_secrets_is_not_given_a_key_alone(user, first):
    assert codes(user.init(*FIRST, "--encrypt-secrets", check=False)) == ["InvalidFlag"]


def test_a_pod_waits_until_a_node_is_created(user, first):
    spec = {"containers": [{"name": "main", "image": "none"}], "tolerations": [{"operator": "Exists"}]}
    user.create("first", {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "waiting"}, "spec": spec})
    wait_for("the scheduler's verdict", lambda: user.get("first", "pod", "waiting")["status"].get("conditions"))
    status = user.get("first", "pod", "waiting")["status"]
    assert (status["phase"], status["conditions"][0]["reason"]) == ("Pending", "Unschedulable")
    assert user.get("first", "nodes")["items"] == []

    node = {"metadata": {"name": "virtual"}, "status": {"capacity": ROOM, "allocatable": ROOM}}
    user.create("first", {"apiVersion": "v1", "kind": "Node", **node})
    assert wait_for("a binding", lambda: user.get("first", "pod", "waiting")["spec"].get("nodeName")) == "virtual"


def test_arguments_and_patches_apply_and_the_rest_is_named(user, first):
    pid = user.components("first")["kube-apiserver"]
    words = user.box.run("cat", f"/proc/{pid}/cmdline").stdout.split("\0")[1:-1]
    manifest = yaml.safe_load(user.path("first/manifests/kube-apiserver.yaml").read_text())
    assert words == [*manifest["spec"]["containers"][0]["command"][1:-1], f"--audit-log-path={HOME}/first/audit/audit"]
    assert "--max-requests-inflight=321" in words
    plan = json.loads(user.path("first/.joinctl/processes.json").read_text())
    assert plan["processes"][1]["environment"] == {"GOGC": "90"}
    notes = [json.dumps(warning) for warning in first["warnings"] if warning["code"] == "PatchNotApplicable"]
    assert len(notes) == 2
    assert "patches/node.yaml" in notes[0]
    assert "the container's resources cannot apply" in notes[1]


def test_a_second_run_changes_nothing_and_another_cluster_is_refused(user, first):
    before = user.components("first")
    again = json.loads(user.init(*FIRST).stdout)
    assert (again["changed"], again["alreadyDone"], again["endpoint"]) == (False, True, first["endpoint"])
    refused = user.init(*FIRST, "--service-cidr=10.7.0.0/16", check=False)
    assert (refused.returncode, codes(refused)) == (2, ["OtherCluster"])
    assert user.components("first") == before


def test_a_second_run_does_not_take_an_encryption_key_away(user):
    user.init("sealed", "--encrypt-secrets")
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"a": "in-the-clear"}}
    user.create("sealed", secret)
    log = b"".join(path.read_bytes() for path in user.path("sealed").rglob("*.wal"))
    assert (b"k8s:enc:secretbox:" in log, b"in-the-clear" in log) == (True, False)
    refused = user.init("sealed", "-o", "json", check=False)
    user.joinctl("reset", "--data-dir=sealed", "--force")
    assert (refused.returncode, codes(refused)) == (2, ["EncryptionKeyMissing"])


def test_a_component_that_dies_is_started_again(user, first):
    old = user.components("first")["kube-controller-manager"]
    user.kill(old, "KILL")
    assert wait_for("a new one", lambda: user.components("first").get("kube-controller-manager", old) != old)


@pytest.mark.slow
def test_a_foreground_one_runs_beside_it_stops_in_order_and_comes_back(user, first, tmp_path):
    output = tmp_path / "output"
    with output.open("wb") as log:
        process = user.start("init", "--disable-agent", "--data-dir=second", "--bin-dir=bin", "--foreground", log=log)
    wait_for("logs", lambda: "[kube-scheduler] " in output.read_text() or process.poll() is not None, timeout=180)
    assert process.poll() is None, output.read_text()
    second = uid(user, "second")
    assert second != uid(user, "first")

    (pid,) = user.command_lines("--foreground")
    user.kill(pid, "TERM")
    assert process.wait(120) == 0
    stopped = [line.split()[-1] for line in output.read_text().splitlines() if "Z stopped " in line]
    assert (stopped, user.components("second")) == (list(reversed(COMPONENTS)), {})

    # Neither the ports nor the binaries have to be named again. A new name gets into the certificate.
    back = user.joinctl("init", "--disable-agent", "--data-dir=second", "--apiserver-cert-extra-sans=api.example")
    assert "is up again" in back.stdout
    assert uid(user, "second") == second
    user.kubectl("second", "get", "--raw=/readyz", "--tls-server-name=api.example")

    others = user.components("first")
    user.joinctl("reset", "--force", "--data-dir=second")
    assert (user.components("second"), user.path("second").exists()) == ({}, False)
    assert user.components("first") == others


def test_resetting_a_copy_leaves_the_original_alone(user, first):
    """The copy's pid file names a live process, just as one whose ID has been reused would."""
    before = user.components("first")
    user.box.run("sh", "-c", f"cd {HOME}; cp -a first copy", check=False)  # etcd's files come and go meanwhile.
    assert user.path("copy/.joinctl/supervisor.pid").read_text().strip()
    user.joinctl("reset", "--force", "--data-dir=copy")
    assert not user.path("copy/admin.conf").exists()
    assert user.components("first") == before
    assert uid(user, "first")


def test_reset_never_deletes_through_a_mount(user, first):
    point = f"{HOME}/first/etcd/member/backups"
    user.write("disk/backup", "mine")
    user.box.run("sh", "-ec", f"mkdir {point}; mount -n --bind {HOME}/disk {point}")
    try:
        refused = user.joinctl("reset", "--force", "--data-dir=first", "-o", "json", check=False)
    finally:
        user.box.run("umount", "-n", point)
    assert user.path("disk/backup").read_text() == "mine"
    assert codes(refused) == ["StillMounted"]
    assert set(user.components("first")) == set(COMPONENTS)


def test_reset_removes_only_what_init_made(user, first):
    user.write("first/pki/own.crt", "mine")
    user.joinctl("reset", "--force", "--data-dir=first")
    assert user.command_lines(f"{HOME}/first") == {}
    left = {str(path.relative_to(user.path("first"))) for path in user.path("first").rglob("*")}
    assert left - {"audit", "audit/audit"} == {"notes.txt", "pki", "pki/own.crt"}


@pytest.mark.parametrize(
    ("words", "status", "expected"),
    [
        (["--data-dir=new/deep"], 2, ["ProgramMissing"] * 4),
        (["--bin-dir=bin"], 2, ["IsPrivilegedUser"]),
        (["--bin-dir=bin", "--data-dir=new", "--scheduler-extra-args=no-such=1"], 3, ["UnknownFlag"]),
        (["--bin-dir=bin", "--data-dir=new", "--apiserver-bind-port=443"], 2, ["Port-443"]),
    ],
)
def test_a_refusal_leaves_nothing(user, words, status, expected):
    result = user.joinctl("init", "--disable-agent", *words, "-o", "json", check=False)
    assert (result.returncode, codes(result)) == (status, expected)
    assert not user.path("new").exists()


@pytest.mark.slow
def test_a_crash_is_named_and_leaves_no_process(user):
    failed = user.init("crash", "--scheduler-extra-args=config=/missing", "-o", "json", check=False)
    assert (failed.returncode, codes(failed)) == (1, ["ComponentCrashing"])
    assert "open /missing: no such file" in failed.stderr
    assert user.command_lines(f"{HOME}/crash") == {}
    assert "The control plane is up," in user.init("crash").stdout
    user.joinctl("reset", "--force", "--data-dir=crash")


@pytest.mark.slow
def test_it_survives_its_supervisor_and_moves_to_another_address(user):
    user.init("moving")
    before = uid(user, "moving")
    user.kill(user.path("moving/.joinctl/supervisor.pid").read_text(), "KILL")
    wait_for("the components to end with it", lambda: not user.components("moving"))
    moved = user.init("moving", f"--apiserver-advertise-address={user.box.address}", "--apiserver-bind-port=7443")
    assert f"joinctl join {user.box.address}:7443 " in moved.stdout
    assert uid(user, "moving") == before
    published = user.get("moving", "configmap", "cluster-info", "-n", "kube-public")["data"]["kubeconfig"]
    assert f"https://{user.box.address}:7443" in published
    if os.geteuid() == 0:
        refused = user.box.run("joinctl", "reset", "--force", f"--data-dir={HOME}/moving", check=False)
        assert (refused.returncode, "belongs to user" in refused.stderr) == (2, True)
    user.joinctl("reset", "phase", "stop-processes", "--data-dir=moving")
    assert (user.components("moving"), user.path("moving/etcd/member").is_dir()) == ({}, True)


@pytest.mark.slow
@pytest.mark.parametrize("version", binaries.VERSIONS[:-1])
def test_the_version_comes_from_the_binaries(tmp_path, version):
    with Sandbox(tmp_path, version=version) as box:
        user = User(box)
        user.init("old")
        stored = user.get("old", "configmap", "kubeadm-config", "-n", "kube-system")["data"]["ClusterConfiguration"]
        assert yaml.safe_load(stored)["kubernetesVersion"] == f"v{version}"
