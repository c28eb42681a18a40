"""doctor's conclusions in cases that the lab does not reach."""

import pytest

from joinctl.cluster import etcd_findings
from joinctl.cluster.etcd_members import Member
from joinctl.doctor import components, daemonsets, nodes
from joinctl.doctor.report import Skipped, outcome
from joinctl.errors import Problem

MASTER, ROLE = "node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"


def node(name, labels=None, taints=(), **spec):
    taints = [dict(zip(("key", "effect"), taint.split(":"), strict=True)) for taint in taints]
    status = {"conditions": [{"type": "Ready", "status": "True"}]}
    return {"metadata": {"name": name, "labels": labels or {}}, "spec": {"taints": taints, **spec}, "status": status}


def unplaced(spec, *machines):
    return daemonsets.unplaced(
        {"metadata": {"name": "d", "namespace": "n"}, "spec": {"template": {"spec": spec}}}, machines
    )


def affinity(*terms):
    required = {"nodeSelectorTerms": list(terms)}
    return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}}


def term(key, operator, *values, kind="matchExpressions"):
    return {kind: [{"key": key, "operator": operator, "values": list(values)}]}


def test_the_classic_cloud_controller_gets_both_reasons_for_the_node_that_was_meant():
    workers = [node(f"w{number}") for number in range(5000)]
    meant = node("cp", {MASTER: "true"}, [f"{UNINITIALIZED}:NoSchedule"])
    problem = unplaced({"nodeSelector": {MASTER: ""}}, *workers, meant)
    assert f'on cp, its nodeSelector wants {MASTER}: "", and the node has "true"' in problem.cause
    assert f"does not tolerate the taint {UNINITIALIZED}" in problem.cause
    assert not problem.warning
    assert [line.partition(", its")[0] for line in problem.detail] == ["on w0, w1, w2 and 4997 more"]


@pytest.mark.parametrize(
    ("spec", "taint", "fits"),
    [
        ({}, "a:PreferNoSchedule", True),
        ({}, "node.kubernetes.io/not-ready:NoExecute", True),
        ({}, "node.kubernetes.io/not-ready:NoSchedule", False),
        ({}, "node.kubernetes.io/network-unavailable:NoSchedule", False),
        ({"hostNetwork": True}, "node.kubernetes.io/network-unavailable:NoSchedule", True),
        ({"tolerations": [{"key": "a"}]}, "a:NoExecute", True),
        ({"tolerations": [{"key": "a", "value": "true"}]}, "a:NoSchedule", False),
        ({"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]}, "a:NoSchedule", False),
        (affinity(term("x", "Exists"), term("size", "Gt", "3")), None, True),
        (affinity(term("size", "Lt", "3"), term("size", "DoesNotExist")), None, False),
        (affinity(term("x", "NotIn", "1")), None, True),
        (affinity(term("metadata.name", "In", "b", kind="matchFields")), None, False),
        (affinity({}), None, False),
        ({"nodeName": "b"}, None, False),
    ],
)
def test_the_schedulers_rules(spec, taint, fits):
    assert (unplaced(spec, node("a", {"size": "4"}, [taint] if taint else [])) is None) == fits


def test_only_a_taint_that_may_be_meant_for_all_is_a_mere_warning():
    taints = [{"key": ROLE, "effect": "NoSchedule"}, {"key": "network.test/starting", "effect": "NoExecute"}]
    config = {"registerWithTaints": taints, "address": "10.0.0.1", "healthzBindAddress": "127.0.0.1"}
    assert [problem.warning for problem in nodes.shared_values(config)] == [False, True, False]


def test_nodes_that_share_a_provider_id():
    (problem,) = nodes.states([node("a", providerID="x://1"), node("b", providerID="x://1"), node("c"), node("d")])
    assert (problem.code, problem.cause) == ("DuplicateProviderID", "a, b share x://1")


def test_a_dead_member_and_a_learner_come_with_the_command_that_removes_them():
    listed = [*(Member(id=number, name=f"cp{number}") for number in (1, 2, 3)), Member(id=255, learner=True)]
    dead, learner = etcd_findings.findings(listed, listed[2:], stacked=True)
    assert (dead.code, learner.code) == ("EtcdMemberDead", "EtcdLearner")
    assert "2 of 3" in dead.cause
    assert "`joinctl etcd remove cp3`" in dead.fix
    assert "`joinctl etcd remove ff`" in learner.fix


def test_one_workload_crashing_everywhere_is_one_finding_and_old_restarts_are_none():
    def pod(name, state, *, ready=False):
        last = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
        status = {"name": "proxy", "state": state, "lastState": last, "restartCount": 9, "ready": ready}
        metadata = {"name": name, "ownerReferences": [{"kind": "DaemonSet", "name": "proxy"}]}
        return {"metadata": metadata, "status": {"containerStatuses": [status]}}

    looping = {"waiting": {"reason": "CrashLoopBackOff"}}
    (found,) = components.failing([pod("a", looping), pod("b", {"running": {}}), pod("c", {"running": {}}, ready=True)])
    assert components.problem(found, []).cause == "proxy in a, b keeps crashing, last for lack of memory"


def test_a_check_that_is_cut_short_keeps_its_findings_and_never_passes():
    def check(*problems):
        yield from problems
        raise Skipped("no access")

    assert outcome("a", check).status == "skipped"
    assert outcome("a", lambda: check(Problem(code="A", cause="b"))).status == "error"
