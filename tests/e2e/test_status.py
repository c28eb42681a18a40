"""status on a cluster that goes wrong in one way after another, each time with its next command run."""

import pytest

from lab.cluster import Cluster
from lab.process import wait_for
from lab.services import load_balancer
from tests.e2e.changing import MANIFESTS, applied, findings, flag, patches
from tests.e2e.unattended import outcome

pytestmark = pytest.mark.slow

SERVER = f"{MANIFESTS}/kube-apiserver.yaml"
TOKEN, TOKENS = "s3cr3t-of-one-server", "/etc/kubernetes/pki/tokens.csv"


@pytest.fixture(scope="module")
def cluster(module_lab):
    cp1, cp2, cp3, worker = module_lab.nodes("cp1", "cp2", "cp3", "w1")
    balancer = load_balancer(module_lab, [cp1, cp2, cp3])
    cluster = Cluster.init(module_lab, cp1, tool="joinctl", endpoint=balancer.endpoint())
    cluster.join(cp2, control_plane=True)
    cluster.join(cp3, control_plane=True)
    cluster.join(worker)
    worker.write("/root/admin.conf", cluster.kubeconfig.read_text())
    return cluster


def afar(cluster, *args):
    return outcome(cluster.lab["w1"], "status", "--kubeconfig=/root/admin.conf", *args)


def until_next(cluster, *codes):
    def seen():
        steps = afar(cluster).get("next")
        return [steps] if steps is not None and [step["code"] for step in steps] == [*codes] else None

    return wait_for(f"status to say {codes}", seen, timeout=150, every=2)[0]


def follow(cluster, step):
    assert outcome(cluster.lab[step["node"]], *step["command"].split()[1:], "--yes")["ok"]


def test_init_and_join_leave_nothing_to_do_and_nothing_unknown(cluster):
    assert afar(cluster, "--wait=2m")["well"]
    until_next(cluster)
    print(text := cluster.first.run("joinctl", "status").stdout)
    assert "unknown" not in text
    assert text.endswith("What the control planes enforce: the same\n\nNothing to do.\n")
    assert cluster.lab["w1"].run("joinctl", "status", check=False).returncode == 3


def test_a_token_that_only_one_accepts_after_an_adopted_edit(cluster):
    cp2 = cluster.lab["cp2"]

    def accepting():
        asked = ("--kubeconfig=/dev/null", "--insecure-skip-tls-verify", f"--token={TOKEN}", "get", "--raw=/api")
        planes = map(cluster.lab.__getitem__, ("cp1", "cp2"))
        return [node.name for node in planes if cluster.kubectl(*asked, via=node, check=False).returncode == 0]

    cp2.write(TOKENS, f"{TOKEN},someone,1\n")
    edited = cp2.read(SERVER).replace("    - --allow-priv", f"    - --token-auth-file={TOKENS}\n    - --allow-priv")
    cp2.run("mv", cp2.write("/etc/edited", edited, mode=0o600), SERVER)
    wait_for("cp2 to accept the token", lambda: accepting() == ["cp2"], timeout=120, every=1)
    assert until_next(cluster, "ControlPlanesDiffer", "NotReported")[1]["node"] == "cp2"

    assert outcome(cp2, "adopt", "--yes")["ok"]
    (step,) = until_next(cluster, "ControlPlanesDiffer")
    print(cluster.first.run("joinctl", "status").stdout)
    assert "token-auth-file" in step["what"]
    assert findings(cluster.first)["ControlPlanesDiffer"]["cause"] == step["what"]
    follow(cluster, step)
    until_next(cluster)
    assert accepting() == []


def test_a_killed_change_closes_the_gate_until_it_is_finished(cluster):
    cp3 = cluster.lab["cp3"]
    asked = patches(cp3, flag("kube-apiserver", "--v=2"))
    cp3.run("systemd-run", "--unit=apply", "joinctl", "apply", "--yes", asked)
    wait_for("the change to begin", lambda: "--v=2" in cp3.read(SERVER), every=0.1)
    cp3.run("systemctl", "kill", "--signal=KILL", "apply")
    assert afar(cluster, "--wait=5s")["error"]["exitCode"] == 5
    assert until_next(cluster, "UnfinishedChange", "NotReported")[0]["node"] == "cp3"
    applied(cp3, asked)
    assert afar(cluster, "--wait=3m")["well"]


def test_the_gate_rides_out_an_api_server_that_restarts(cluster):
    cp1 = cluster.first
    own = cp1.write("/root/own.conf", cluster.kubeconfig.read_text().replace(cluster.endpoint, cp1.endpoint()))
    cp1.sh("kill -9 $(pidof kube-apiserver)")
    waited = cp1.run("joinctl", "status", "--kubeconfig", own, "--wait=2m")
    assert "waiting: " in waited.stderr
    follow(cluster, *until_next(cluster, "NotReported"))
    until_next(cluster)


def test_a_control_plane_that_has_just_lost_its_power(cluster):
    cluster.lab["cp3"].stop()
    seen = outcome(cluster.first, "status", "--wait=5s")
    assert {"name": "cp3", "state": "silent", "version": None} in seen["etcd"]["members"]
    assert seen["error"]["exitCode"] == 5
    (step,) = until_next(cluster, "NodeNotReady")
    assert "joinctl node remove cp3" in step["fix"]
    print(cluster.first.run("joinctl", "status").stdout)
