"""What cannot be changed on a running node, and why."""

from collections.abc import Iterator

from joinctl.change import sources
from joinctl.config.kinds import CLUSTER
from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.kubelet import node as nodes
from joinctl.manifests import reading
from joinctl.node import compare
from joinctl.node.conflicts import move_command
from joinctl.node.installed import Installed
from joinctl.node.plan import NodePlan
from joinctl.node.settings import lasting
from joinctl.releases import skew
from joinctl.versions import Version

_API = "kube-apiserver"
_REJOIN = "reset this node and join it again"
_NEW_CLUSTER = "it takes a new cluster"
_WHY = {
    "clusterName": f"every kubeconfig and the cloud's resources carry it; {_NEW_CLUSTER}",
    "serviceSubnet": f"every Service has an address from it; {_NEW_CLUSTER}",
    "podSubnet": f"every Node has a share of it, which never changes; {_NEW_CLUSTER}",
    "dnsDomain": f"every pod and every service account token names it; {_NEW_CLUSTER}",
    "certificatesDir": "it holds the cluster's CA, which everything in the cluster trusts",
    "kubernetesVersion": "that is an upgrade, which has rules of its own",
    "the API server's service range": f"every Service has an address from it; {_NEW_CLUSTER}",
    "the role": _REJOIN,
    "etcd": "the data would have to move between etcd clusters",
    "etcd's data directory": f"the member would start without its data; {_REJOIN}",
    "etcd's peer URL": f"the other members know it by that; {_REJOIN}",
    "the node's name": f"the Node and its certificates have it; {_REJOIN}",
    "the API server's port": f"the other nodes or their load balancer know it by that; {_REJOIN}",
    "the container runtime": f"the pods run in the old one; {_REJOIN}",
    "the provider ID": f"a Node's can be set only once; {_REJOIN}",
}


def problems(
    plan: NodePlan, last: NodePlan, installed: Installed, node: Json | None, *, upgrading: bool = False
) -> Iterator[Problem]:
    if last.spec.control_plane and (old := last.cp.address) != (new := plan.cp.address):
        cause = f"the API server's address cannot change from {old} to {new} together with anything else"
        yield Problem(code="NotLive", cause=cause, fix=f"give {old}, as it is now; or first run `{move_command(new)}`")
        return
    if (stored := last.cp.cluster.version) > (given := plan.cp.cluster.version) and not upgrading:
        cause = f"the cluster is at {stored}, and this would set its kubernetesVersion back to {given}"
        fix = f"{'run `joinctl upgrade node`, and ' * _is_upgrade(installed.version, stored)}give {stored}"
        yield Problem(code="NotLive", cause=cause, fix=fix, source=sources.shared(plan, CLUSTER, "kubernetesVersion"))
        return
    if not upgrading and (own := installed.version) and skew.goes_back(own, stored) and given in (own, stored):
        cause = f"this control plane runs {own}, and the cluster's configuration says {stored}"
        yield Problem(code="NotLive", cause=cause, fix=either_way(own, stored))
        return
    has, asked = _of(last), _of(plan)
    has["the node's name"] = installed.name or last.name
    has["kubernetesVersion"] = str(installed.version or plan.cp.cluster.version).replace("_", "+")
    if installed.etcd and "etcd" in plan.pods:
        has |= {"etcd's data directory": str(installed.etcd.data_dir), "etcd's peer URL": installed.etcd.peer_url}
    ranges = [
        reading.flag(pods.get(_API, {}), _API, "service-cluster-ip-range") for pods in (installed.pods, plan.pods)
    ]
    if all(ranges) and has.get("serviceSubnet") == asked.get(
        "serviceSubnet"
    ):  # By a patch, or by an edit of the ConfigMap.
        has["the API server's service range"], asked["the API server's service range"] = ranges
    if node and nodes.provider_id_of(node) and nodes.provider_id_of(plan.kubelet.node):
        has["the provider ID"], asked["the provider ID"] = map(nodes.provider_id_of, (node, plan.kubelet.node))
    if upgrading:
        del has["kubernetesVersion"]
    for name in (name for name in _WHY if name in has.keys() & asked.keys() and has[name] != asked[name]):
        cause = f"{name} cannot change from {has[name] or 'unset'} to {asked[name] or 'unset'} on a running node"
        fix = f"give {has[name] or 'none'}, as it is now"
        if name == "kubernetesVersion" and asked[name] == str(last.cp.cluster.version):  # The cluster has it already.
            fix = "run `joinctl upgrade node`"
        elif name == "kubernetesVersion" and _is_upgrade(installed.version, given):
            fix += f"; or run `joinctl upgrade apply {given}`"
        elif name == "kubernetesVersion" and installed.version and skew.newer_series(given, installed.version):
            fix += "; or upgrade one minor release at a time, for which `joinctl upgrade plan` names the first"
        yield Problem(code="NotLive", cause=f"{cause}: {_WHY[name]}", fix=fix)


def _is_upgrade(own: Version | None, target: Version) -> bool:
    """Whether an upgrade would take this node there. A worker has no version of its own."""
    return not own or (skew.goes_back(target, own) and skew.same_or_next(own, target))


def either_way(own: Version, stored: Version) -> str:
    """For a control plane that is ahead of its cluster, as after a restore of a snapshot from before an upgrade."""
    return (
        f"run `joinctl upgrade apply {own}` to take the cluster there; or, with a kubelet no newer than {stored}, run "
        "`joinctl upgrade node --ignore-preflight-errors=Downgrade` to take this control plane back"
    )


def _of(plan: NodePlan) -> dict[str, str]:
    cluster = plan.cp.cluster
    found = {
        "the node's name": plan.name,
        "the container runtime": plan.registration.cri_socket.replace("/var/run", "/run"),
    }
    found["the role"] = "control plane" if plan.spec.control_plane else "worker"
    if plan.spec.control_plane:
        found |= lasting(cluster) | {
            "certificatesDir": cluster.certificates_dir,
            "kubernetesVersion": str(cluster.version),
        }
        found |= {"the API server's port": str(plan.cp.port), "etcd": "local" if cluster.etcd.stacked else "external"}
    if "etcd" in plan.pods:
        member = compare.member_of(plan)
        found |= {"etcd's data directory": str(member.data_dir), "etcd's peer URL": member.peer_url}
    return found
