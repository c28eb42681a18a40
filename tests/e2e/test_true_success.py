"""An apply that exits 0 has what was asked running, one that does not is undone, and no way back strands data.

The tests share one control plane with both add-ons. Those of encryption come last, since it stays on.
"""

import json
import time

import pytest
import yaml

from lab.cluster import Cluster
from lab.process import wait_for
from tests.e2e.changing import (
    JOURNAL,
    KEYS,
    MANIFESTS,
    applied,
    config,
    encrypting,
    encryption,
    files,
    findings,
    flag,
    instances,
    is_settled,
    patches,
    restarted,
    running,
    stored,
)
from tests.e2e.unattended import follow, outcome, refusal

SCHEDULER = f"{MANIFESTS}/kube-scheduler.yaml"
ISSUER = "https://kubernetes.default.svc.cluster.local"
POLICY = "/etc/keys/policy.yaml"


@pytest.fixture(scope="module")
def cluster(module_lab):
    made = Cluster.init(module_lab, module_lab.node("cp1"), tool="joinctl", addons=True)
    made.first.run("joinctl", "etcd", "snapshot", "/root/first.db")
    return made


@pytest.fixture
def node(cluster):
    return cluster.first


def undone(cluster, *args):
    """The problem of an apply that fails, and leaves the node and the cluster's settings as they were."""
    node = cluster.first

    def state():
        return files(node), *(stored(cluster, name) for name in ("kubeadm-config", "kubelet-config", "kube-proxy"))

    before, result = state(), outcome(node, "apply", "--yes", *args)
    assert result["error"], "it succeeded"
    print(f"undone after {result['seconds']:.0f} s:", result["error"]["problems"][0])
    assert (result.get("rolledBack"), state(), is_settled(node)) == (True, before, True), result
    return result["error"]["problems"][0]


def in_background(node, *args):
    node.sh("rm -f /root/out /root/said; touch /root/out /root/said")
    node.service("apply", "sh", "-c", 'exec joinctl apply --yes -o json "$@" >/root/out 2>/root/said', "sh", *args)
    return lambda: wait_for("its result", lambda: json.loads(node.read("/root/out") or "null"), timeout=240)


def test_a_second_manifest_of_a_component_is_named(node):
    node.run("systemctl", "stop", "kubelet")  # Or it would take the scheduler away with the copy, for up to 20 s.
    node.run("cp", SCHEDULER, f"{SCHEDULER}.bak")
    asked, upgrade = patches(node, flag("kube-scheduler", "--v=2")), ("upgrade", "node")
    found = [refusal(node, *command, "--yes", asked)[2] for command in (["apply"], upgrade)]
    found.append(findings(node)["DuplicateManifest"])
    node.run("sed", "-i", "s/--leader-elect=true/&\\n    - --v=1/", f"{SCHEDULER}.bak")
    shown = node.run("joinctl", "diff", check=False)
    node.run("rm", f"{SCHEDULER}.bak")
    node.run("systemctl", "start", "kubelet")
    assert [(each["code"], each["source"]) for each in found] == [("DuplicateManifest", f"{SCHEDULER}.bak")] * 3
    assert (shown.returncode, "kube-scheduler.yaml.bak" in shown.stderr) == (2, True)


def test_with_the_kubelet_stopped_nothing_is_reported_as_running(cluster, node):
    node.run("systemctl", "stop", "kubelet")
    asked = config(node, {"scheduler": {"extraArgs": {"leader-elect-resource-lock": "endpoints"}}})
    code, identifier, problem = refusal(node, "apply", "--yes", asked)
    text = node.read(SCHEDULER)
    node.write(SCHEDULER, text.replace("--leader-elect=true", "--leader-elect=false"), mode=0o600)
    unloaded = findings(node)["NotLoaded"]
    node.write(SCHEDULER, text, mode=0o600)
    follow(cluster, node, problem)
    assert (code, identifier, "endpoints" in stored(cluster)) == (2, "KubeletStopped", False)
    assert unloaded["detail"] == ["~ --leader-elect=true -> false"]


def test_an_undo_that_has_put_the_files_back_blocks_nothing(cluster, node):
    before = files(node)
    result = in_background(node, patches(node, flag("kube-scheduler", "--v=2")))
    wait_for("the stand-in", lambda: "joinctl/replacing" in node.read(SCHEDULER), every=0.05)
    node.run("systemctl", "stop", "kubelet")
    found = result()
    follow(cluster, node, found["error"]["problems"][0])
    assert (found["error"]["code"], files(node), node.exists(JOURNAL)) == ("KubeletStopped", before, False)
    assert outcome(node, "certs", "renew", "all", "--if-expiring-within=720h")["ok"]


def test_a_controller_manager_that_fails_only_as_leader_is_undone(cluster, node):
    problem = undone(cluster, config(node, {"controllerManager": {"extraArgs": {"root-ca-file": "/no/such.crt"}}}))
    assert (problem["code"], "/no/such.crt" in str(problem["detail"])) == ("ComponentCrashing", True)


def test_an_api_server_that_locks_the_kubelet_out_is_undone(cluster, node):
    problem = undone(cluster, config(node, {"apiServer": {"extraArgs": {"authorization-mode": "RBAC"}}}))
    assert (problem["code"], "the kubelet may read its Node" in problem["cause"]) == ("StoppedWorking", True)


@pytest.mark.slow
def test_an_api_server_that_refuses_its_own_probes_is_undone(cluster, node):
    problem = undone(cluster, config(node, {"apiServer": {"extraArgs": {"anonymous-auth": "false"}}}))
    assert (problem["code"], "liveness probe" in problem["cause"]) == ("StoppedWorking", True)


@pytest.mark.slow
def test_a_cgroup_driver_that_ends_the_pods_is_not_stored(cluster, node):
    asked = config(node, kubelet={"cgroupDriver": "cgroupfs"})
    assert refusal(node, "apply", "--yes", asked)[:2] == (2, "CgroupDriver")
    undone(cluster, asked, "--ignore-preflight-errors=CgroupDriver")
    cluster.kubectl("create", "configmap", "still-works")


def add_on(cluster, kind, name):
    cluster.kubectl("-n", "kube-system", "rollout", "status", kind, name, "--timeout=120s")
    return cluster.get(kind, name, namespace="kube-system")["spec"]["template"]


@pytest.mark.slow
def test_an_add_on_that_does_not_roll_out_is_undone(cluster, node):
    before = add_on(cluster, "daemonset", "kube-proxy")
    problem = undone(cluster, config(node, proxy={"clientConnection": {"kubeconfig": "/no/such.conf"}}))
    assert (problem["code"], "/no/such.conf" in str(problem["detail"])) == ("ComponentCrashing", True)
    assert add_on(cluster, "daemonset", "kube-proxy") == before


@pytest.mark.slow
def test_add_ons_run_with_their_new_settings_when_apply_ends(cluster, node):
    before, had = add_on(cluster, "deployment", "coredns"), instances(node)
    assert undone(cluster, config(node, {"dns": {"imageTag": "v0.0.1"}}))["code"] == "ImagePull"
    assert add_on(cluster, "deployment", "coredns") == before
    applied(node, config(node, proxy={"configSyncPeriod": "14m"}))
    assert restarted(had, node) == {"kube-proxy"}
    node.run("joinctl", "rollback", "--yes")


@pytest.mark.slow
def test_a_long_pre_stop_hook_does_not_let_the_old_container_pass_for_the_new(cluster, node):
    hook = {"name": "kube-scheduler", "lifecycle": {"preStop": {"sleep": {"seconds": 40}}}}
    slow = {"kube-scheduler.yaml": {"spec": {"terminationGracePeriodSeconds": 45, "containers": [hook]}}}
    applied(node, patches(node, slow))
    problem = undone(cluster, patches(node, slow | flag("kube-scheduler", "--leader-elect-resource-lock=endpoints")))
    assert problem["code"] == "ComponentCrashing"
    applied(node, patches(node, {}))


@pytest.mark.slow
def test_a_stall_does_not_fail_a_good_change(node):
    result = in_background(node, patches(node, flag("kube-scheduler", "--v=2")))
    wait_for("the stand-in", lambda: "joinctl/replacing" in node.read(SCHEDULER), every=0.05)
    node.run("systemctl", "kill", "--signal=STOP", "apply")
    wait_for("the stand-in to run", lambda: "--v=2" in running(node, "kube-scheduler"))
    time.sleep(10)  # After so long a run, an end counts as a crash.
    node.run("systemctl", "kill", "--signal=CONT", "apply")
    assert (result()["error"], "--v=2" in running(node, "kube-scheduler")) == (None, True)
    applied(node, patches(node, {}))


@pytest.mark.slow
def test_a_manifest_that_only_spells_out_a_default_comes_back(node):
    applied(node, patches(node, {"kube-scheduler.yaml": {"spec": {"restartPolicy": "Always"}}}))
    applied(node, patches(node, {}))
    assert is_settled(node)


@pytest.mark.slow
def test_an_api_server_gets_its_time_to_drain(node):
    delay = flag("kube-apiserver", "--shutdown-delay-duration=12s")
    applied(node, patches(node, delay))
    node.service("log", "sh", "-c", "exec tail -f /var/log/pods/kube-system_kube-apiserver*/*/*.log >/root/drained")
    applied(node, patches(node, {}))
    assert "Stopped listening on [::]:6443" in node.read("/root/drained")


@pytest.mark.slow
def test_a_rollback_brings_a_hung_api_server_back_before_what_needs_it(node):
    before, changes = files(node), flag("kube-apiserver", "--v=2") | flag("kube-controller-manager", "--v=2")
    applied(node, patches(node, changes | {"kubeletconfiguration.yaml": {"maxPods": 33}}))
    node.run("kill", "-STOP", instances(node)["kube-apiserver"])
    print(node.run("joinctl", "rollback", "--yes").output)
    assert (files(node), is_settled(node)) == (before, True)


BROKEN_BY_HAND = {
    "crashes": ("NodeRestriction", "NodeRestricton"),
    "refuses-all": ("Node,RBAC", "AlwaysDeny"),
    "never-starts": ("path: /etc/kubernetes/pki\n      type: DirectoryOrCreate", "path: /none\n      type: Directory"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", BROKEN_BY_HAND)
def test_an_api_server_is_mended_after_a_reboot_without_one(cluster, node, case):
    before = node.read(manifest := f"{MANIFESTS}/kube-apiserver.yaml")
    node.run("systemctl", "stop", "kubelet")
    node.write(manifest, before.replace(*BROKEN_BY_HAND[case]), mode=0o600)
    node.run("sync")
    node.stop()
    node.start()
    wait_for("etcd", lambda: "etcd" in instances(node))
    done = node.run("joinctl", "apply", "--yes", "--overwrite")
    print(f"{done.seconds:.0f} s", done.output)
    assert (node.read(manifest), is_settled(node), "restarting the kubelet" in done.output) == (before, True, True)
    cluster.wait_ready(node.name)


def test_an_issuer_that_has_signed_tokens_is_not_dropped(node):
    asked = config(node, {"apiServer": {"extraArgs": {"service-account-issuer": "https://new.example.com"}}})
    code, identifier, problem = refusal(node, "apply", "--yes", asked, "--ignore-preflight-errors=all")
    assert (code, identifier, ISSUER in problem["cause"]) == (2, "TokensInvalidated", True)


@pytest.mark.slow
def test_a_rollback_keeps_an_issuer_that_has_signed_tokens(cluster, node):
    issuers = [{"name": "service-account-issuer", "value": each} for each in ("https://a.example.com", ISSUER)]
    applied(node, config(node, {"apiServer": {"extraArgs": issuers}}))
    token = cluster.kubectl("create", "token", "default").stdout.strip()
    assert [each["code"] for each in outcome(node, "rollback", "--yes")["warnings"]] == ["KeyStays"]
    node.run("curl", "-skf", "-H", f"Authorization: Bearer {token}", f"https://{node.endpoint()}/api")
    assert is_settled(node)
    assert [each["code"] for each in applied(node, "--drop-adopted")["warnings"]] == ["TokensInvalidated"]


def secrets(cluster):
    return {each["metadata"]["name"] for each in cluster.items("secrets")}


def test_the_undo_keeps_a_key_that_has_encrypted_secrets(cluster, node):
    node.write(KEYS, encryption("one", "identity"), mode=0o600)
    typo = {"scheduler": {"extraArgs": {"leader-elect-resource-lock": "endpoints"}}}
    result = in_background(node, config(node, encrypting() | typo))
    wait_for("the key to be in use", lambda: "restart kube-apiserver" in node.read("/root/said"), timeout=180)
    cluster.kubectl("create", "secret", "generic", "meanwhile", "--from-literal=a=b")
    found = result()
    assert (found["error"]["code"], found["kept"]) == ("ComponentCrashing", [f"{MANIFESTS}/kube-apiserver.yaml"])
    assert ([each["code"] for each in found["warnings"]], secrets(cluster)) == (["KeyStays"], {"meanwhile"})
    assert ("endpoints" in node.read(SCHEDULER), KEYS in stored(cluster), is_settled(node)) == (
        False,
        False,
        True,
    )

    code, identifier, problem = refusal(node, "apply", "--yes", "--drop-adopted", "--ignore-preflight-errors=all")
    assert (code, identifier, "1 secrets under the secretbox key one" in problem["cause"]) == (
        2,
        "EncryptionKeyMissing",
        True,
    )
    assert applied(node, config(node, encrypting()))["restarts"] == []
    phase = ("init", "phase", "control-plane", "apiserver", "--config=/root/init.yaml")
    assert refusal(node, *phase)[:2] == (2, "EncryptionKeyMissing")


def test_settings_from_before_the_encryption_do_not_take_the_key_away(cluster, node):
    """The cluster has such settings after an older snapshot is restored."""
    node.run("joinctl", "init", "phase", "upload-config", "kubeadm", "--config=/root/init.yaml")
    commands = (["apply"], ["upgrade", "node"], ["upgrade", "apply", f"v{cluster.lab.version}"])
    found = [refusal(node, *command, "--yes", "--overwrite")[:2] for command in commands]
    applied(node, config(node, encrypting()), "--overwrite")
    assert found == [(2, "EncryptionKeyMissing")] * 3


def test_an_edit_of_the_keys_that_would_strand_data_is_refused(node):
    before = instances(node)
    for content, expected in (
        (encryption("two", "identity"), (2, "EncryptionKeyMissing")),
        (encryption("one'", "identity"), (2, "EncryptionKeyMissing")),  # Another secret under the same name.
        (encryption("one"), (2, "EncryptionKeyMissing")),  # The bootstrap token is stored as it is.
        (encryption("one", "identity").replace("secretbox", "secretbx"), (3, "InvalidFile")),
    ):
        node.write(KEYS, content, mode=0o600)
        assert refusal(node, "apply", "--yes")[:2] == expected
    assert findings(node)["InvalidFile"]["source"] == KEYS
    node.write(KEYS, encryption("one", "identity"), mode=0o600)
    assert (is_settled(node), restarted(before, node)) == (True, set())


def test_a_new_key_is_a_change_and_stays_once_it_has_written(cluster, node):
    node.write(KEYS, encryption("two", "one", "identity"), mode=0o600)
    assert [item["subject"] for item in outcome(node, "diff")["differences"]] == [KEYS]
    assert applied(node)["restarts"] == ["kube-apiserver"]
    cluster.kubectl("create", "secret", "generic", "later", "--from-literal=a=b")
    assert [each["code"] for each in outcome(node, "rollback", "--yes")["warnings"]] == ["KeyStays"]
    assert (secrets(cluster), is_settled(node)) == ({"meanwhile", "later"}, True)


@pytest.mark.slow
def test_a_file_that_crashes_its_component_gets_back_the_content_that_worked(node):
    good = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "None"}]}
    bad = yaml.safe_dump(good | {"omitStages": ["RequestRecieved"]})
    node.write(POLICY, yaml.safe_dump(good))
    applied(node, config(node, encrypting(**{"audit-policy-file": POLICY})))
    node.write(POLICY, bad)
    result = outcome(node, "apply", "--yes", "--node-label=unrelated=change")
    assert (result["error"]["code"], result["rolledBack"]) == ("ComponentCrashing", True)
    assert (node.read(POLICY), node.read(f"/var/lib/kubelet/joinctl-rejected{POLICY}")) == (yaml.safe_dump(good), bad)
    assert (is_settled(node), node.exists(JOURNAL)) == (True, False)


@pytest.mark.slow
def test_doctor_names_secrets_that_cannot_be_read(node):
    keys = node.read(KEYS)
    node.write(KEYS, encryption("identity"), mode=0o600)
    node.run("kill", "-KILL", instances(node)["kube-apiserver"])
    wait_for("the finding", lambda: findings(node).get("EncryptionKeyMissing"), every=2)
    node.write(KEYS, keys, mode=0o600)
    assert applied(node)["restarts"] == ["kube-apiserver"]


@pytest.mark.slow
def test_an_apply_after_an_older_snapshot_is_restored_keeps_the_key(cluster, node):
    node.run("joinctl", "etcd", "restore", "/root/first.db", "--yes")
    assert (KEYS in stored(cluster), refusal(node, "apply", "--yes")[:2]) == (False, (2, "EncryptionKeyMissing"))
