"""Upgrades with no dead end: at etcd's next series, after a restore, and with an endpoint that was only stored."""

import re
import time

import pytest

from joinctl.releases.etcd import STOPS
from lab import binaries
from lab.cluster import Cluster
from lab.late_etcd import STOP
from lab.process import wait_for
from lab.services import load_balancer
from tests.e2e.changing import MANIFESTS, config, findings, is_settled
from tests.e2e.unattended import kill, outcome
from tests.e2e.writer import check_writes, start_writer

pytestmark = pytest.mark.slow

OLD, NEW = "1.33.4", "1.34.3"
APPLY, NODE = ("upgrade", "apply", f"v{NEW}", "--yes"), ("upgrade", "node")


def etcd_tag(node):
    return re.search(r"image: \S+etcd:(\S+)", node.read(f"{MANIFESTS}/etcd.yaml"))[1]


def done(node, *args):
    result = outcome(node, *args)
    assert result["ok"], result["error"]
    print(f"{node.name}: {' '.join(args)} took {result['seconds']:.0f} s")
    return result


def rounds_after(node, *args):
    return [(each["etcd"], each["nodes"]) for each in done(node, *args)["upgrade"]["rounds"]]


def test_three_control_planes_take_two_rounds_and_one_of_them_joins_in_between(open_lab):
    lab = open_lab(OLD)
    cp1, cp2, cp3 = nodes = lab.nodes("cp1", "cp2", "cp3")
    balancer = load_balancer(lab, nodes)
    cluster = Cluster.init(lab, cp1, tool="joinctl", endpoint=balancer.endpoint(), cluster={"etcd": None})
    cluster.join(cp2, control_plane=True)
    for node in nodes:
        node.install(NEW, programs=[])
    cluster.wait_ready(cp1, cp2)

    assert rounds_after(cp1, *APPLY) == [(STOP.tag, ["cp2"]), ("3.6.5-0", ["cp1", "cp2"])]
    assert (done(cp1, *NODE)["alreadyDone"], is_settled(cp1)) == (True, True)
    assert rounds_after(cp2, *NODE) == [("3.6.5-0", ["cp1", "cp2"])]
    cluster.join(cp3, control_plane=True)
    assert [(etcd_tag(node), is_settled(node)) for node in nodes] == [(STOP.tag, True)] * 3
    wait_for("doctor's advice", lambda: "etcd is on its way" in str(outcome(cp1, "doctor")["findings"]), timeout=90)

    start_writer(cluster, balancer, cluster.endpoint)
    started = time.time()
    assert rounds_after(cp1, *NODE) == [("3.6.5-0", ["cp2", "cp3"])]
    done(cp2, *NODE)
    done(cp3, *NODE)
    assert [(etcd_tag(node), is_settled(node)) for node in nodes] == [("3.6.5-0", True)] * 3
    assert check_writes(cluster, balancer, started) <= 5
    wait_for("the last word", lambda: not rounds_after(cp1, *NODE), timeout=90)
    for later in (has for has in binaries.given_etcds() if has.series == (3, 7)):
        go_on_to(cluster, balancer, nodes, f"3.7.{later.patch}-0")


def go_on_to(cluster, balancer, nodes, tag):
    """For a given etcd 3.7, which no Kubernetes of the lab's brings."""
    first, started = nodes[0], time.time()
    often = [{"name": "snapshot-count", "value": "100"}]  # Or 3.7 would meet what 3.5 wrote to this young log.
    asked = config(first, {"kubernetesVersion": f"v{NEW}", "etcd": {"local": {"imageTag": tag, "extraArgs": often}}})
    done(first, "init", "phase", "upload-config", "kubeadm", asked)
    assert rounds_after(first, *APPLY) == [(STOPS[1].tag, ["cp2", "cp3"]), (tag, ["cp1", "cp2", "cp3"])]
    for node in (*nodes[1:], *nodes):
        done(node, *NODE)
    assert [(etcd_tag(node), is_settled(node)) for node in nodes] == [(tag, True)] * 3
    assert {member["version"][:3] for member in outcome(first, "etcd", "members")["members"]} == {"3.7"}
    assert check_writes(cluster, balancer, started) <= 5


def test_a_lone_one_is_killed_at_its_stop_and_after_a_restore_goes_on_as_advised(open_lab):
    lab = open_lab(OLD)
    node = lab.node("cp1")
    cluster = Cluster.init(lab, node, cluster={"etcd": None})
    node.install(NEW, programs=[])
    done(node, "adopt", "--yes")
    kill(node, "the new etcd does not serve yet", *APPLY)
    assert etcd_tag(node) == STOP.tag
    assert (rounds_after(node, *APPLY), etcd_tag(node), is_settled(node)) == ([], "3.6.5-0", True)

    for choice, version in enumerate((NEW, OLD)):
        advice = done(node, "etcd", "restore", "/etc/kubernetes/tmp/joinctl-upgrade-etcd-3.5.db", "--yes")["next"]
        assert outcome(node, "apply", "--yes")["error"]["problems"][0]["fix"] in advice
        done(node, *advice.split("`")[1::2][choice].split()[1:], "--yes")
        assert (f'"v{version}"' in cluster.kubectl("get", "--raw=/version").stdout, is_settled(node)) == (True, True)


def test_an_endpoint_that_upload_config_stored_stops_no_upgrade_and_apply_finishes_it(open_lab):
    lab = open_lab(OLD)
    cp1, w1 = nodes = lab.nodes("cp1", "w1")
    endpoint = load_balancer(lab, [cp1]).endpoint()
    cluster = Cluster.init(lab, cp1, tool="joinctl", cluster={"etcd": None})
    cluster.join(w1)
    done(cp1, "init", "phase", "upload-config", "kubeadm", config(cp1, {"controlPlaneEndpoint": endpoint}))
    for node, command in ((cp1, APPLY), (w1, NODE)):
        node.install(NEW, programs=[])
        done(node, *command)
    assert "joinctl apply" in findings(cp1)["EndpointUnfinished"]["fix"]

    for node in nodes:
        done(node, "apply", "--yes")
    assert (endpoint in w1.read("/etc/kubernetes/kubelet.conf"), *map(is_settled, nodes)) == (True, True, True)
    assert "EndpointUnfinished" not in findings(cp1)
