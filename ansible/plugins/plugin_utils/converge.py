"""cluster.yml: the next steps from what the cluster is to what the inventory and its file say."""

import shlex

from . import upgrade
from .cluster import Cluster, Step, numbers
from .refusal import Refusal

# With these, a file may just be early: it names what only the wanted release has.
_TOO_EARLY = {"UnknownFlag", "UnknownFeatureGate", "LockedFeatureGate"}
_FINISH = {"renew": ["certs", "renew", "all"], "adopt": ["adopt", "--yes"], "upgrade": ["upgrade", "node"]}


def steps(cluster: Cluster) -> list[Step]:
    """Those of the first job that has any. The hosts are then looked at again, unless those are the `last`.

    New machines come last, so that they join a cluster that has its endpoint and its version.
    """
    check_hosts(cluster)
    jobs = (
        _init,
        finish,
        _check_members,
        _rejoin,
        adopt,
        rotation,
        upgrade.go_on,
        _apply,
        upgrade.begin,
        _encrypt,
        _join,
    )
    return next(filter(None, (job(cluster) for job in jobs)), [])


def check_hosts(cluster: Cluster) -> None:
    for host, node in cluster.hosts.items():
        wanted = "control-plane" if host in cluster.control_planes else "worker"
        if host in cluster.members and node["role"] != wanted:
            fix = "move it to the other group; or take it out with remove.yml, and it then joins in its new role"
            raise Refusal.of(f"{host} is a {node['role']} node, and the inventory lists it as a {wanted} node", fix)
        if (job := node.get("unfinished") or "") in ("reset", "move") or job.startswith("etcd"):
            raise Refusal.of(f"`{job}` was cut short on {host}", "`joinctl doctor` there says how to finish it")


def first_host(cluster: Cluster) -> str | None:
    """The host that is to run init. None unless every control plane is known to be new, since one may be a cluster."""
    if any(host in cluster.members or host not in cluster.hosts for host in cluster.control_planes):
        return None
    begun = [host for host in cluster.control_planes if cluster.hosts[host].get("unfinished") == "init"]
    if used := [host for host, node in cluster.hosts.items() if node.get("role") and host not in begun[:1]]:
        cause = f"no control plane is set up, and yet {', '.join(used)} belongs to a cluster"
        fix = "list that cluster's control planes, or restore one from an archive; for a new one, `joinctl reset` there"
        raise Refusal.of(cause, fix)
    return (begun or cluster.control_planes)[0]


def _init(cluster: Cluster) -> list[Step]:
    if not (first := first_host(cluster)):
        return []
    version, others = cluster.goal["version"], [host for host in cluster.hosts if host != first]
    found = [*_kubelets(cluster, [first, *others], version), cluster.step("init", [first], "make the cluster")]
    return [step | {"lead": first, "last": True} for step in (*found, *_joins(cluster, others))]


def finish(cluster: Cluster) -> list[Step]:
    """A change that was cut short may have left no API server. A bare apply undoes one that the next round redoes."""
    found = []
    for host, node in cluster.members.items():
        if node["upgradingTo"]:
            found.append(cluster.command([host], ["upgrade", "apply", node["upgradingTo"], "--yes"]))
        elif node["unfinished"]:
            found.append(cluster.command([host], _FINISH.get(node["unfinished"], ["apply", "--yes"])))
    return [*found, cluster.gate()] if found else []


def _check_members(cluster: Cluster) -> list[Step]:
    for host in cluster.members:
        check_same_cluster(cluster, host)
        if host not in cluster.rows:
            cause = f"{host} is set up as the node {cluster.members[host]['name']}, and the cluster has no such Node"
            fix = "take it out of the inventory; or have remove.yml reset it, and it then joins anew"
            raise Refusal.of(cause, fix)
    if not cluster.status["version"]:
        raise Refusal.of("the cluster's configuration cannot be read", "`joinctl status` says how to store it again")
    if len({node["settings"] for node in cluster.hosts.values()}) > 1:
        fix = "give all hosts one file; only its JoinConfiguration may differ"
        raise Refusal.of("the hosts' joinctl_config files differ in the cluster's settings", fix)
    upgrade.next_version(cluster)
    return []


def check_same_cluster(cluster: Cluster, host: str) -> None:
    if {*cluster.hosts[host]["caCertHashes"]}.isdisjoint(cluster.status["own"]["caCertHashes"]):
        cause = f"{host} belongs to another cluster than {cluster.lead}, or has missed the rotation of its CA"
        fix = "correct the inventory; or run `joinctl doctor` there, or `joinctl reset` for it to join anew"
        raise Refusal.of(cause, fix)


def _rejoin(cluster: Cluster) -> list[Step]:
    """A join that was cut short may have left an etcd learner, which holds up every other change."""
    return _joins(cluster, [host for host, node in cluster.hosts.items() if node.get("unfinished") == "join"])


def adopt(cluster: Cluster) -> list[Step]:
    hosts = [host for host, node in cluster.members.items() if not node["remembers"]]
    return [cluster.command(hosts, ["adopt", "--yes"])] if hosts else []


def rotation(cluster: Cluster, *, to_the_end: bool = False) -> list[Step]:
    """It stops where both keys are trusted. To drop one is the operator's decision."""
    state = cluster.status["rotation"]
    if not state or (state["done"] and not to_the_end):
        return []
    batches = cluster.in_turn(cluster.hosts_of(state["pending"], f"the stage {state['stage']} of the rotation"))
    applies = [cluster.command(batch, ["apply", "--yes"], gate=True) for batch in batches]
    return [*applies, cluster.on_lead([*shlex.split(state["next"])[1:], "--yes"], gate=True)]


def _apply(cluster: Cluster) -> list[Step]:
    """Before an upgrade, which the old settings may rule out; but after it if only the new release knows the new."""
    refusals = {host: node["refusal"] for host, node in cluster.members.items() if node["refusal"]}
    if refusals and upgrade.next_version(cluster) and all({*each["codes"]} <= _TOO_EARLY for each in refusals.values()):
        return []
    for host, refusal in refusals.items():
        raise Refusal(f"on {host}:\n{refusal['text']}")
    found = []
    for batch in cluster.in_turn(differing(cluster)):
        nodes = {host: cluster.members[host] for host in batch}
        taints = [
            [node["name"], *node["taints"]] for node in nodes.values() if node["taints"] and node["role"] == "worker"
        ]
        found.append(cluster.step("apply", batch, "apply the changes", taints=taints))
    return found


def differing(cluster: Cluster) -> list[str]:
    """Also the nodes that have a change of the cluster's already, and are yet to say so."""
    late = {host for host, row in cluster.rows.items() if row["behind"]["settings"]}
    return [host for host, node in cluster.members.items() if node["pending"] or host in late]


def _encrypt(cluster: Cluster) -> list[Step]:
    is_due = cluster.goal["encrypt"] and not cluster.status["own"]["encrypts"]
    return [cluster.gate(), cluster.on_lead(["encryption", "enable", "--yes"], gate=True)] if is_due else []


def _join(cluster: Cluster) -> list[Step]:
    new = [host for host in cluster.hosts if cluster.is_new(host)]
    found = (*_kubelets(cluster, new, cluster.status["version"]), *_joins(cluster, new))
    return [step | {"last": True} for step in found]


def lacks_kubelet(cluster: Cluster, host: str, version: str) -> bool:
    """A later patch release will do."""
    has = numbers(cluster.hosts[host].get("kubelet"))
    return has[:2] != numbers(version)[:2] or has < numbers(version)


def _kubelets(cluster: Cluster, hosts: list[str], version: str) -> list[Step]:
    lacking = [host for host in hosts if lacks_kubelet(cluster, host, version)]
    return [cluster.step("package", lacking, f"install kubelet {version}", version=version)] if lacking else []


def _joins(cluster: Cluster, hosts: list[str]) -> list[Step]:
    """All at once: control planes take turns at etcd by themselves."""
    certificates = any(host in cluster.control_planes for host in hosts)
    return [cluster.step("join", hosts, "join", certificates=certificates)] if hosts else []
