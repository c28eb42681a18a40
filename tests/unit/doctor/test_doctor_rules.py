"""doctor's conclusions in cases that the lab does not reach."""

from dataclasses import replace

import pytest

from joinctl.doctor import components, daemonsets, etcd_findings, leaders, nodes, upgrades
from joinctl.doctor.report import Skipped, outcome
from joinctl.errors import Problem
from joinctl.etcd.survey import Sighting, clusters
from joinctl.host import logs
from joinctl.node.etcd_members import Member, Status
from joinctl.versions import Version

MASTER, ROLE = "node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
WELL = Status(leader=1, version="3.5.16", database_bytes=1)
THEN, THEN_SECONDS = "1970-01-02T00:00:00.000000Z", 86400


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
    dead, learner = etcd_findings.findings(dict(zip(listed, [WELL, WELL, None, None], strict=True)), stacked=True)
    assert (dead.code, learner.code) == ("EtcdMemberDead", "EtcdLearner")
    assert "2 of 3" in dead.cause
    assert "`joinctl etcd remove cp3`" in dead.fix
    assert "`joinctl etcd remove ff`" in learner.fix


def test_members_that_answer_without_a_leader_or_with_an_alarm():
    statuses = {Member(id=1): replace(WELL, leader=0), Member(id=2): replace(WELL, alarms=frozenset({"NOSPACE"}))}
    assert [each.code for each in etcd_findings.findings(statuses, stacked=True)] == ["EtcdLeaderless", "EtcdAlarm"]


@pytest.mark.parametrize(("size", "codes"), [(79, []), (80, ["EtcdNearQuota"])])
def test_a_database_near_its_quota(size, codes):
    statuses = {Member(id=1): replace(WELL, database_bytes=size, quota_bytes=100), Member(id=2): WELL}
    assert [each.code for each in etcd_findings.findings(statuses, stacked=True)] == codes


def test_the_member_that_is_corrupt_is_named():
    status = replace(WELL, alarms=frozenset({"CORRUPT"}), errors=("memberID:2 alarm:CORRUPT ",))
    (alarm,) = etcd_findings.findings({Member(id=n, name=f"cp{n}"): status for n in (1, 2, 3)}, stacked=True)
    assert "`joinctl reset --force` on cp2," in alarm.fix


@pytest.mark.parametrize(
    ("answers", "count"),
    [
        ([(7, 1, [1, 2]), (7, 2, [1, 2])], 1),
        ([(7, 1, [1, 2]), (7, 2, [1, 2, 3]), (7, 3, [])], 1),  # A learner came between two answers.
        ([(7, 1, [1]), (8, 1, [1])], 2),
        ([(7, 1, [1]), (7, 2, [1, 2, 3]), (7, 3, [1, 2, 3])], 2),  # A recovery keeps the cluster's ID.
    ],
)
def test_clusters_are_told_apart_by_their_members_too(answers, count):
    sightings = [
        Sighting(
            url="",
            status=replace(WELL, cluster_id=cluster, member_id=own),
            members=tuple(Member(id=n) for n in ids),
            has_quorum=bool(ids),
        )
        for cluster, own, ids in answers
    ]
    assert len(clusters(sightings)) == count


@pytest.mark.parametrize(
    ("stored", "servers", "schedulers", "kubelets", "fix"),
    [
        (3, "33", "33", "333", None),
        (3, "34", "33", "333", "next is cp2: run `joinctl upgrade apply v1.34.0` there"),
        (4, "33", "33", "333", "next is cp1: run `joinctl upgrade apply v1.34.0` there"),
        (4, "43", "43", "333", "next is cp2: run `joinctl upgrade node` there"),
        (4, "44", "34", "333", "next is cp1: run `joinctl upgrade node` there"),
        (4, "44", "44", "433", "next is cp2: drain it, install kubelet v1.34.0"),
        (4, "44", "44", "443", "next is a-worker: drain it, run `joinctl upgrade node` there, install"),
        (4, "44", "44", "444", None),
    ],
)
def test_a_half_upgraded_cluster_names_the_next_node(stored, servers, schedulers, kubelets, fix):
    minors = {"kube-apiserver": servers, "kube-scheduler": schedulers, "kubelet": kubelets}
    running = {
        component: {name: f"v1.3{minor}.0" for name, minor in zip(("cp1", "cp2", "a-worker"), each, strict=False)}
        for component, each in minors.items()
    }
    found = [problem.fix[: len(fix or "")] for problem in upgrades.unfinished(running, Version(1, 30 + stored))]
    assert found == ([fix] if fix else [])


def static_pod(component, *flags, ready="True"):
    metadata = {"labels": {"tier": "control-plane", "component": component}, "creationTimestamp": THEN}
    spec = {"nodeName": "cp", "containers": [{"command": [component, *flags]}]}
    return {"metadata": metadata, "spec": spec, "status": {"conditions": [{"type": "Ready", "status": ready}]}}


@pytest.mark.parametrize(
    ("holder", "age", "held"), [("a", 15, True), ("a", 16, False), ("", 0, False), ("a", -99, False)]
)
def test_a_lease_is_held_while_it_is_fresh(holder, age, held):
    lease = {"spec": {"holderIdentity": holder, "renewTime": THEN, "leaseDurationSeconds": 15}}
    assert leaders.is_held(lease, THEN_SECONDS + age) is held
    silent = leaders.silent(node("cp"), lease, THEN_SECONDS + age)
    assert [each.code for each in silent] == ([] if held else ["NodeSilent"])


@pytest.mark.parametrize(
    ("flag", "lease", "usual"),
    [
        ("--v=2", None, True),
        ("--leader-elect=false", {"a": 1}, False),
        ("--config=a", None, False),
        ("--config=a", {"a": 1}, True),
    ],
)
def test_a_scheduler_may_be_told_to_take_no_lease(flag, lease, usual):
    assert leaders.has_usual_lease("kube-scheduler", lease, [static_pod("kube-scheduler", flag)]) is usual
    assert leaders.has_usual_lease("kube-scheduler", lease, [])


def test_a_control_plane_that_lacks_a_ready_component_after_the_time_to_start_one():
    machine = node("cp")
    machine["metadata"]["creationTimestamp"] = THEN
    pods = [static_pod("kube-apiserver"), static_pod("kube-controller-manager", ready="False")]

    def lacks(age, stacked):
        found = leaders.absent(machine, pods, THEN_SECONDS + age, stacked=stacked)
        return [each.cause.partition("has no ")[2] for each in found]

    assert lacks(60, stacked=True) == []
    assert lacks(600, stacked=False) == ["ready kube-controller-manager pod", "kube-scheduler pod"]
    assert lacks(600, stacked=True)[0] == "etcd pod"


def test_one_workload_crashing_everywhere_is_one_finding_and_old_restarts_are_none():
    def pod(name, state, *, ready=False):
        last = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
        status = {"name": "proxy", "state": state, "lastState": last, "restartCount": 9, "ready": ready}
        metadata = {"name": name, "ownerReferences": [{"kind": "DaemonSet", "name": "proxy"}]}
        return {"metadata": metadata, "status": {"containerStatuses": [status]}}

    looping = {"waiting": {"reason": "CrashLoopBackOff"}}
    (found,) = components.failing([pod("a", looping), pod("b", {"running": {}}), pod("c", {"running": {}}, ready=True)])
    assert components.problem(found, []).cause == "proxy in a, b keeps crashing, last for lack of memory"


@pytest.mark.parametrize(
    "last", ['controllermanager.go:343] "leaderelection lost"', 'server.go:319] "Leaderelection lost"']
)
def test_a_leader_that_has_lost_its_api_server_only_warns_and_is_not_misconfigured(last):
    detail = ("leaderelection.go:448] error retrieving resource lock: connection refused", last)
    found = outcome("static-pods", lambda: [logs.crash("kube-scheduler", "it has crashed", detail)])
    assert (found.status, "extraArgs" in found.problems[0].fix) == ("warning", False)
    own = outcome("static-pods", lambda: [logs.crash("kube-scheduler", "it has crashed", (last, "unknown flag: --x"))])
    assert (own.status, "extraArgs" in own.problems[0].fix) == ("error", True)


def test_an_api_server_without_etcd_points_to_etcd():
    last = "instance.go:232] Error creating leases: error creating storage factory: context deadline exceeded"
    assert logs.crash("kube-apiserver", "it has crashed", (last,)).fix.startswith("it has found no etcd")


def test_a_check_that_is_cut_short_keeps_its_findings_and_never_passes():
    def check(*problems):
        yield from problems
        raise Skipped("no access")

    assert outcome("a", check).status == "skipped"
    assert outcome("a", lambda: check(Problem(code="A", cause="b"))).status == "error"
