"""What each release promised and needs a machine to try; see tests/unit/contract.

Stored files that hold keys, certificates or etcd's data are made here by the release itself, so none of them expires.
"""

import json

import pytest
import yaml

from lab.sandbox import Sandbox
from tests.unit.contract import releases
from tests.unit.contract.record import TOKEN

every_release = pytest.mark.parametrize("release", releases.RELEASES)
later_ones_slow = pytest.mark.parametrize("release", releases.first_and_slow())
PLANE = ("init", "--disable-agent", "--data-dir=/var/lib/plane", f"--token={TOKEN}", "-o", "json")
STATE = "/var/lib/plane/.joinctl/control-plane.json"
RECORD = "/var/lib/kubelet/joinctl-unfinished.json"


@pytest.fixture
def box(tmp_path, release):
    with Sandbox(tmp_path / "box") as box:
        releases.furnish(box, releases.recorded(release, "answers")["files"])
        yield box


def as_released(box, release, *words, **options):
    releases.furnish(box, source=releases.export(release, box.root.parent / "source"))
    try:
        return box.run("joinctl", *words, **options)
    finally:
        releases.furnish(box)


def add_field(box, path):
    box.write(path, json.dumps({**json.loads(box.read(path)), "fromTheFuture": [1]}), mode=0o600)


def kubectl(box, *words):
    return box.run("kubectl", "--kubeconfig=/var/lib/plane/admin.conf", *words).stdout


def boot(box, user_data):
    """Does cloud-init's part."""
    if user_data.suffix == ".sh":
        return box.run("sh", input=user_data.read_text())
    config = yaml.safe_load(user_data.read_text())
    for file in config["write_files"]:
        box.write(file["path"], file["content"], mode=int(file["permissions"], 8))
    return box.run("sh", "-c", "\n".join(config["runcmd"]))


@every_release
def test_commands_give_the_same_exit_codes_identifiers_and_fields(release, box):
    for line, promised in releases.recorded(release, "answers")["machine"].items():
        result = box.run("sh", "-c", line, check=False)
        assert releases.missing(promised, releases.answer(result.returncode, result.stdout)) == [], result


@every_release
def test_every_phase_name_is_known(release, box):
    for workflow, names in releases.recorded(release, "surface")["phases"].items():
        skipped = ",".join([*names, "stranger"])
        words = workflow.replace("upgrade apply", "upgrade apply v1.34.3").split()
        result = box.run("joinctl", *words, "--dry-run", f"--skip-phases={skipped}", "-ojson", check=False)
        (problem,) = json.loads(result.stdout)["error"]["problems"]
        assert (problem["code"], "stranger" in problem["cause"]) == ("UnknownPhase", True)


@pytest.mark.parametrize("suffix", ["yaml", "sh"])
@later_ones_slow
def test_its_user_data_sets_up_a_first_node(release, box, suffix):
    boot(box, releases.FOLDER / release / f"user-data-init.{suffix}")
    assert "patched: here" in box.read("/etc/kubernetes/manifests/kube-scheduler.yaml")
    assert "--cluster-cidr=10.244.0.0/16" in box.read("/etc/kubernetes/manifests/kube-controller-manager.yaml")
    assert "maxPods: 77" in box.read("/var/lib/kubelet/config.yaml")
    assert not box.path("/etc/joinctl/secrets").exists()


@later_ones_slow
def test_its_record_of_an_unfinished_run_is_taken_up(release, box):
    """With no kubelet here, both runs end at the same wait."""
    timeouts = "timeouts: {controlPlaneComponentHealthCheck: 1s, kubeletHealthCheck: 1s, kubernetesAPICall: 1s}"
    box.write("/etc/init.yaml", f"apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n{timeouts}\n")
    words = (
        "init",
        "--config=/etc/init.yaml",
        "--cri-socket=/run/none.sock",
        "--ignore-preflight-errors=all",
        "-ojson",
    )
    assert as_released(box, release, *words, check=False).returncode == 5
    add_field(box, RECORD)
    authority = box.read("/etc/kubernetes/pki/ca.crt")
    again = box.run("joinctl", *words, "--node-label=a=b", check=False)
    assert again.returncode == 5, again
    assert "FileAvailable" not in again.stdout, "its own files were taken for another's"
    assert box.read("/etc/kubernetes/pki/ca.crt") == authority
    assert json.loads(box.read(RECORD))["fromTheFuture"] == [1]


@every_release
@pytest.mark.slow
def test_its_data_folder_comes_back_and_its_user_data_joins(release, box):
    first = json.loads(as_released(box, release, *PLANE).stdout)
    kubectl(box, "create", "configmap", "kept", "--from-literal=a=b")
    add_field(box, STATE)
    before = box.read(STATE)

    # The changed argument has the current code stop the release's supervisor, start its own, and store that.
    again = json.loads(box.run("joinctl", *PLANE, "--scheduler-extra-args=v=1").stdout)
    assert (again["endpoint"], again["caCertHashes"]) == (first["endpoint"], first["caCertHashes"])
    assert kubectl(box, "get", "configmap", "kept", "-o", "jsonpath={.data.a}") == "b"
    assert json.loads(box.read(STATE)) != json.loads(before)
    assert json.loads(box.read(STATE))["fromTheFuture"] == [1]

    boot(box, releases.FOLDER / release / "user-data-join.yaml")
    assert "a" in kubectl(box, "get", "node", "early", "-o", "jsonpath={.spec.taints[*].key}").split()
    assert "maxPods: 77" in box.read("/var/lib/kubelet/config.yaml")

    box.run("joinctl", "reset", "--force", "--data-dir=/var/lib/plane")
    assert not box.path("/var/lib/plane").exists()
