"""Renewals that restart nothing, on a real etcd and API server whose machine is dressed as a node."""

import json
import sys

import pytest

from joinctl.pki import checks, keys
from lab import binaries
from lab.sandbox import Sandbox
from tests.certificates import KUBECONFIGS, LEAVES, PKI, redate

pytestmark = pytest.mark.slow

JOURNAL, LAST_CHANGE = (f"/var/lib/kubelet/joinctl-{name}.json" for name in ("journal", "rollback"))
# Ends the process, as kill -9 would, when the file of the first argument is about to be replaced.
KILLED = """
import os, sys
from joinctl.cli import app
sys.addaudithook(lambda event, given: event == "os.rename" and str(given[1]) == sys.argv[1] and os._exit(137))
app.run(sys.argv[2:])
"""


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("renewal")) as box:
        box.path("/bin/etcd").symlink_to(binaries.etcd() / "etcd")
        box.run("joinctl", "init", "--disable-agent", f"--apiserver-advertise-address={box.address}")
        box.run("kubeadm", "init", "phase", "kubeconfig", "kubelet", f"--kubernetes-version={binaries.NEWEST}")
        box.run("cp", "-r", "/var/lib/joinctl/manifests", "/etc/kubernetes/")
        box.write("/var/lib/kubelet/config.yaml", "containerRuntimeEndpoint: unix:///run/none.sock\n")
        yield box


def joinctl(box, *words, check=True):
    return json.loads(box.run("joinctl", *words, "-o", "json", check=check).stdout)


def pair(box, stem="apiserver"):
    certificate, key = (box.path(f"{PKI}/{stem}.{kind}").read_bytes() for kind in ("crt", "key"))
    assert keys.belong_together(keys.load_key(key), keys.load_certificates(certificate)[0])
    return keys.load_certificates(certificate)[0]


@pytest.mark.parametrize("stem", ["apiserver", "etcd/peer"])
def test_a_renewal_takes_its_turn_and_can_be_rolled_back(box, stem):
    old = pair(box, stem)
    result = joinctl(box, "certs", "renew", stem.replace("/", "-"))
    assert (result["warnings"], result["phases"][0]["name"], len(result["changes"])) == ([], "lease", 2)
    assert pair(box, stem) != old
    joinctl(box, "rollback", "--yes")
    assert pair(box, stem) == old


@pytest.mark.parametrize("then", ["certs renew apiserver", "certs renew admin.conf", "rollback --yes"])
def test_a_kill_between_the_key_and_the_certificate(box, then):
    command = (sys.executable, "-c", KILLED, f"{PKI}/apiserver.crt", "certs", "renew", "apiserver")
    assert box.run(*command, env={"PYTHONPATH": ":".join(sys.path)}, check=False).returncode == 137
    with pytest.raises(AssertionError):
        pair(box)
    joinctl(box, *then.split())
    assert pair(box)
    assert not box.path(JOURNAL).exists()


def test_a_renewal_does_not_take_over_an_apply_that_was_cut_short(box):
    steps = [{"component": "etcd", "paths": [], "restart": False, "dependants": [], "pod": "", "done": False}]
    box.write(JOURNAL, json.dumps({"formatVersion": 1, "files": [], "notes": {"steps": steps}}))
    assert joinctl(box, "certs", "renew", "all", check=False)["error"]["code"] == "UnfinishedChange"
    joinctl(box, "rollback", "--yes")
    joinctl(box, "certs", "renew", "admin.conf")


def test_rollback_leaves_a_certificate_whose_key_has_been_replaced(box):
    """An apply that adds a name keeps the key, so its journal holds the certificate alone."""
    joinctl(box, "certs", "renew", "apiserver")
    journal = json.loads(box.read(LAST_CHANGE))
    journal["files"] = [entry for entry in journal["files"] if entry["path"].endswith(".crt")]
    box.write(LAST_CHANGE, json.dumps(journal))
    box.run("kubeadm", "certs", "renew", "apiserver")
    renewed = pair(box)
    assert "is for another key" in box.run("joinctl", "rollback", "--yes", "--overwrite").stderr
    assert pair(box) == renewed


def test_a_dry_run_changes_nothing(box):
    before = box.run("sha256sum", *LEAVES).stdout
    result = joinctl(box, "certs", "renew", "apiserver", "--dry-run")
    assert (result["wouldChange"], box.run("sha256sum", *LEAVES).stdout) == (True, before)
    assert not box.path(JOURNAL).exists()


def test_this_cluster_is_asked_although_anothers_context_is_current(box):
    config = ("kubectl", f"--kubeconfig={KUBECONFIGS[0]}", "config")
    box.run(*config, "set-cluster", "staging", "--server=https://127.0.0.1:1")
    box.run(*config, "set-context", "staging", "--cluster=staging")
    box.run(*config, "use-context", "staging")
    result = joinctl(box, "certs", "renew", "admin.conf")
    current = box.run(*config, "current-context").stdout
    box.run(*config, "use-context", "kubernetes-admin@kubernetes")
    assert (result["changed"], result["warnings"], current) == (True, [], "staging\n")


def test_another_folder_never_signs_this_nodes_kubeconfigs(box):
    refused = joinctl(box, "certs", "renew", "all", "--no-restart", "--cert-dir=/etc/other", check=False)
    assert (refused["error"]["exitCode"], refused["changed"]) == (3, False)


def test_running_servers_whose_certificates_have_expired_are_repaired(box):
    expired = [*LEAVES[:7], *KUBECONFIGS[:2]]
    redate(box, sys.executable, -1, *expired)
    alone = joinctl(box, "certs", "renew", "etcd-healthcheck-client")
    assert "wait-control-plane" not in [each["name"] for each in alone["phases"]]
    result = joinctl(box, "certs", "renew", "all", "--if-expiring-within=1d")
    assert [each["name"] for each in result["phases"]][:3] == ["expired", "wait-control-plane", "lease"]
    box.run("kubectl", f"--kubeconfig={KUBECONFIGS[0]}", "create", "namespace", "after")
    joinctl(box, "rollback", "--yes")
    assert not checks.has_expired(pair(box))
