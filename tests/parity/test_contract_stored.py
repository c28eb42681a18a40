"""What a release stored on a control plane and in its cluster, under a real etcd and API server.

A sandbox has no container runtime, so what restarts a component is in tests/e2e/test_contract.py.
"""

import json
import tarfile

import pytest

from lab.config import CERTIFICATE_KEY, TOKEN
from lab.process import wait_for
from lab.sandbox import Sandbox
from tests.certificates import PKI
from tests.unit.contract import releases, stored
from tests.unit.contract.stored import kubectl


@pytest.fixture(scope="module", params=stored.RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def served(tmp_path_factory, release):
    with Sandbox(tmp_path_factory.mktemp("stored"), hostname=stored.NAME, version=stored.VERSION) as box:
        releases.furnish(box, releases.recorded(release, "answers")["files"])
        stored.serve(box, release)
        yield box


@pytest.fixture
def box(served, release):
    stored.lay(served, release, "applied")
    return served


def joinctl(box, *words):
    return json.loads(box.run("joinctl", *words, "-o", "json", check=False).stdout)


def fields(result):
    assert "differences" in result, result
    return {(each["field"], item["handEdit"]) for item in result["differences"] for each in item["fields"]}


def test_commands_give_the_same_exit_codes_identifiers_and_fields(box, release):
    for line, promised in releases.recorded(release, "answers")["node"].items():
        result = box.run("sh", "-c", line, check=False)
        assert releases.missing(promised, releases.answer(result.returncode, result.stdout)) == [], result


def test_its_node_record_explains_the_whole_node(box):
    """Without the record's patch, adopted flag, proxy variable, taint, labels or provider ID, something differs."""
    assert fields(joinctl(box, "diff")) == set()
    box.run("sed", "-i", "s/podPidsLimit: 4096/podPidsLimit: 1/", f"{stored.OWN}/config.yaml")
    assert fields(joinctl(box, "diff")) == {("podPidsLimit", True)}
    assert fields(joinctl(box, "diff", "--drop-adopted")) == {("podPidsLimit", True), ("--v", False)}


def test_its_rollback_file_has_every_file_and_object_of_the_apply(box):
    assert {field for field, _ in fields(joinctl(box, "rollback", "--dry-run"))} == {
        *("maxPods", "--node-labels", "--v", "kubelet.maxPods"),
        *("ClusterConfiguration.scheduler.extraArgs[v]", "metadata.labels.example.com/tier"),
    }
    box.run("sed", "-i", "s/maxPods: 77/maxPods: 1/", f"{stored.OWN}/config.yaml")
    assert joinctl(box, "rollback", "--yes")["error"]["code"] == "HandEdit"


def test_its_open_journal_is_taken_up(box, release):
    stored.lay(box, release, "killed-apply")
    assert fields(joinctl(box, "diff")) == fields(joinctl(box, "rollback", "--dry-run")) == {("--profiling", False)}
    assert joinctl(box, "certs", "renew", "admin.conf")["error"]["code"] == "UnfinishedChange"


def test_its_renewal_is_rolled_back_once_its_lease_is_free(box, release):
    pair = [f"{PKI}/front-proxy-client.{kind}" for kind in ("crt", "key")]
    old, lease = list(map(box.read, pair)), json.loads((stored.folder(release) / "lease.json").read_text())
    stored.lay(box, release, "renewed")
    lease["spec"]["holderIdentity"] = "cp2"
    del lease["metadata"]["resourceVersion"]
    kubectl(box, "replace", "-f-", input=json.dumps(lease))
    with box.path("/run/log").open("wb") as log:
        rollback = box.start("joinctl", "rollback", "--yes", log=log)
    wait_for("the rollback to wait", lambda: "cp2" in box.read("/run/log"))
    assert set(old).isdisjoint(map(box.read, pair))
    kubectl(box, "patch", "lease/joinctl", "-nkube-system", "-p", '{"spec": {"holderIdentity": ""}}')
    assert (rollback.wait(60), list(map(box.read, pair))) == (0, old), box.read("/run/log")


def test_its_annotations_tell_whether_the_node_is_behind(box):
    def is_behind():
        return "NodeBehind" in [each["code"] for each in joinctl(box, "doctor")["findings"]]

    change = ("patch", "cm/kubelet-config", "-nkube-system", "-p")
    assert not is_behind()
    kubectl(box, *change, '{"data": {"later": "a"}}')
    assert is_behind()
    kubectl(box, *change, '{"data": {"later": null}}')


def test_a_control_plane_gets_the_files_that_it_uploaded(box):
    key = box.read(f"{PKI}/sa.key")
    box.run("sh", "-c", f"rm -r /etc/shared /etc/kubernetes/* {stored.OWN}/*")
    how = (f"{box.address}:6443", f"--token={TOKEN}", "--discovery-token-unsafe-skip-ca-verification")
    phase = ("phase", "control-plane-prepare", "download-certs", "--control-plane")
    box.run("joinctl", "join", *phase, *how, f"--certificate-key={CERTIFICATE_KEY}")
    assert {path: box.read(path) for path in stored.NAMED_FILES} == stored.NAMED_FILES
    assert box.read(f"{PKI}/sa.key") == key


def test_its_archive_opens_and_a_new_one_has_all_that_it_had(box):
    assert "revision" in joinctl(box, "etcd", "restore", stored.ARCHIVE)["lost"][0]
    box.run("joinctl", "etcd", "snapshot", "/var/lib/again.tar", "--with-pki")
    with tarfile.open(box.path(stored.ARCHIVE)) as old, tarfile.open(box.path("/var/lib/again.tar")) as new:
        assert set(old.getnames()) <= set(new.getnames())


def test_its_unfinished_restore_keeps_other_commands_away(box, release):
    stored.lay(box, release, "killed-restore")
    try:
        assert joinctl(box, "apply", "--yes")["error"]["code"] == "UnfinishedRun"
    finally:
        box.run("rm", "-r", "/etc/kubernetes/manifests/.etcd.yaml.held", "/var/lib/etcd/.joinctl-work")
