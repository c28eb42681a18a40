"""An upgrade's steps, by the versions that run now. So a run that was cut short needs no memory."""

from .cluster import Cluster, Step, numbers
from .refusal import Refusal

REASON = "ansible-upgrade"  # Of a cordon. One that an admin has set has another or none, and stays.


def next_version(cluster: Cluster) -> str | None:
    """The release to go to from the cluster's, unless that is the wanted one."""
    has, wanted = cluster.status["version"], cluster.goal["version"]
    if numbers(wanted) < numbers(has):
        cause = f"{cluster.goal['config']} says {wanted}, and the cluster has been upgraded to {has}"
        raise Refusal.of(cause, f"write {has} there; no playbook takes a cluster back")
    series = (numbers(has)[0], numbers(has)[1] + 1)
    if numbers(wanted)[:2] <= series:
        return None if wanted == has else str(wanted)
    known = (*map(str, cluster.goal["via"]), *cluster.status["releases"])
    found = next((each for each in known if numbers(each)[:2] == series), None)
    if not (found and len(numbers(found)) == 3 and numbers(wanted)[0] == series[0]):
        cause = f"the way from {has} to {wanted} leads through v{series[0]}.{series[1]}, of which no release is named"
        raise Refusal.of(cause, "list one with all three numbers in joinctl_upgrade_via, or correct the version")
    return f"v{found.removeprefix('v')}"


def begin(cluster: Cluster) -> list[Step]:
    if not (version := next_version(cluster)):
        return []
    return [cluster.gate(), *_control_planes(cluster, version, first=_all_control_planes(cluster)[0])]


def go_on(cluster: Cluster) -> list[Step]:
    """No kubelet may be newer than an API server, so all control planes come before any kubelet."""
    version = cluster.status["version"]
    planes = {host: numbers(node["version"]) for host, node in cluster.members.items() if node["version"]}
    ahead = max(planes, key=planes.__getitem__, default="")
    if ahead and numbers(version) < planes[ahead] <= numbers(cluster.goal["version"]):
        return _control_planes(cluster, cluster.members[ahead]["version"], first=ahead)
    late = [host for host in planes if planes[host] < numbers(version)]
    if late or _is_left_to_control_planes(cluster):
        return [cluster.gate(), *_control_planes(cluster, version, only=late)]
    return _kubelets(cluster, version)


def _is_left_to_control_planes(cluster: Cluster) -> bool:
    """Such as etcd's second round, or one that this run does not have."""
    names = {row["name"] for row in cluster.status["nodes"] if row["role"] == "control-plane"}
    return any(
        step["code"] == "UpgradeUnfinished" and step["command"] == "joinctl upgrade node" and step["node"] in names
        for step in cluster.status["next"]
    )


def _all_control_planes(cluster: Cluster) -> list[str]:
    names = [row["name"] for row in cluster.status["nodes"] if row["role"] == "control-plane"]
    return cluster.hosts_of(names, "an upgrade")


def _control_planes(cluster: Cluster, version: str, *, first: str = "", only: list[str] | None = None) -> list[Step]:
    hosts = sorted(_all_control_planes(cluster), key=lambda host: host != first)
    return [
        cluster.step("upgrade", [host], f"upgrade to {version}", version=version, first=host == first)
        for host in only or hosts
    ]


def behind(cluster: Cluster, version: str) -> list[str]:
    """The hosts whose kubelet is yet to be replaced, or to be uncordoned after that."""
    return [
        host
        for host, row in cluster.rows.items()
        if row["drainedFor"] == REASON or () < numbers(row["versions"]["kubelet"]) < numbers(version)
    ]


def _kubelets(cluster: Cluster, version: str) -> list[Step]:
    """Nodes that an earlier run left drained come first and need no gate: they may be what is not well."""
    due = behind(cluster, version)
    drained = [host for host in due if cluster.rows[host]["drainedFor"] == REASON]
    steps = [
        cluster.step(
            "kubelet",
            batch,
            f"replace the kubelet by {version}",
            version=version,
            first=False,
            names=[cluster.members[host]["name"] for host in batch],
            reason=REASON,
        )
        for batch in cluster.in_turn(drained or due)
    ]
    return [cluster.gate(), *steps] if steps and not drained else steps
