"""cluster.yml in check mode: one step, in which each host shows what the whole run would do to it."""

from . import converge, upgrade
from .cluster import Cluster, Json, Step, numbers


def steps(cluster: Cluster) -> list[Step]:
    absent = [host for host, node in cluster.hosts.items() if node.get("absent")]
    if absent:
        note = "joinctl is not here yet, so nothing can be shown. `--tags install` puts it here, and does no more."
        return _step(cluster, {host: {"notes": [note]} for host in absent})
    coming = converge.steps(cluster)
    if first := converge.first_host(cluster):
        return _step(cluster, {host: _new(cluster, host, first=host == first) for host in cluster.hosts})
    each = {
        host: _new(cluster, host) if cluster.is_new(host) else _member(cluster, host, coming) for host in cluster.hosts
    }
    return _step(cluster, {host: told for host, told in each.items() if told})


def _step(cluster: Cluster, each: dict[str, Json]) -> list[Step]:
    return [cluster.step("preview", list(each), "show what would change", each=each, last=True)] if each else []


def _new(cluster: Cluster, host: str, *, first: bool = False) -> Json:
    version, role = cluster.goal["version"], "control plane" if host in cluster.control_planes else "worker"
    kubelet = converge.lacks_kubelet(cluster, host, version)
    notes = [f"Would install kubelet {version}."] * kubelet
    notes.append("Would make the cluster." if first else f"Would join as a {role}.")
    return {"notes": notes, "version": version, "first": first, "kubelet": kubelet, "lenient": False}


def _member(cluster: Cluster, host: str, coming: list[Step]) -> Json | None:
    """Of several minor releases only the first can be shown, since the next starts from its files."""
    node, has, wanted = cluster.members[host], cluster.status["version"], cluster.goal["version"]
    is_late = host in upgrade.behind(cluster, has) or () < numbers(node["version"]) < numbers(has)
    is_late |= any(step["job"] == "upgrade" and step["version"] == has and host in step["hosts"] for step in coming)
    version = has if is_late else upgrade.next_version(cluster)
    notes = [f"Would run `{step['title']}`." for step in coming if host in step["hosts"] and step["job"] == "command"]
    if host == cluster.lead and cluster.goal["encrypt"] and not node["encrypts"]:
        notes.append("Would run `joinctl encryption enable --yes`.")
    if host != cluster.lead and (endpoint := cluster.hosts.get(cluster.lead, {}).get("endpoint")):
        notes.append(f"Would point its kubeconfigs, kubelet and kube-proxy at {endpoint}, once that is published.")
    if version:
        onward = f", and go on to {wanted} in the same way" * (version != wanted)
        notes.append(f"Would upgrade to {version}, drain the node and replace its kubelet{onward}.")
    if not (notes or node["refusal"] or not node["remembers"] or host in converge.differing(cluster)):
        return None
    is_lenient = version and (is_late or any(each["pending"] or each["refusal"] for each in cluster.members.values()))
    first = host == cluster.lead and not is_late
    return {
        "notes": [*dict.fromkeys(notes)],
        "version": version,
        "first": first,
        "lenient": bool(is_lenient or node["unfinished"]),
    }
