"""The next steps of each playbook, and the end of a run that gets nowhere."""

import hashlib
import json
from collections.abc import Sequence

from . import converge, preview
from .cluster import Cluster, Step
from .refusal import Refusal

_KEYS = ("ca", "etcd-ca", "front-proxy-ca", "sa", "encryption")
_TRIES = 3  # The cluster can take a round to show what the last one did.


def plan(cluster: Cluster, rounds: Sequence[str], *, check: bool) -> tuple[list[Step], list[str]]:
    """The steps, and `rounds` with a digest of this one. The playbook ends with none, or with a `last` step."""
    jobs = {
        "cluster": preview.steps if check else converge.steps,
        "rotate": lambda cluster: _rotate(cluster, has_begun="rotating" in rounds, check=check),
        "backup": _backup,
        "remove": _remove,
    }
    steps = jobs[cluster.goal["name"]](cluster)
    seen = [steps, cluster.hosts, [each["what"] for each in vars(cluster).get("status", {}).get("next", ())]]
    digest = hashlib.sha256(json.dumps(seen, sort_keys=True).encode()).hexdigest()
    if steps and rounds.count(digest) + 1 >= _TRIES:
        due = "; ".join(f"{step['title']} on {', '.join(step['hosts'])}" for step in steps if step["job"] != "gate")
        fix = "`joinctl status` on a control plane, and this playbook with --check --diff, show what is left"
        raise Refusal.of(f"this has been done twice, and is still due: {due}", fix)
    if not steps or steps[-1]["last"]:  # Ansible keeps the result for any playbook that follows.
        return steps, []
    return steps, [*rounds, digest, *["rotating"] * any(step.get("begins") for step in steps)]


def _rotate(cluster: Cluster, *, has_begun: bool, check: bool) -> list[Step]:
    """The command that begins a rotation is given once, since after the end it would begin another."""
    key, finish, abort = (cluster.goal[name] for name in ("key", "finish", "abort"))
    if key not in _KEYS:
        raise Refusal.of(f"joinctl_key is {key or 'not set'}", f"give one of {', '.join(_KEYS)}")
    converge.check_hosts(cluster)
    if not check and (steps := converge.finish(cluster)):
        return steps
    for host in cluster.members:
        converge.check_same_cluster(cluster, host)
    if not check and (steps := converge.adopt(cluster)):
        return steps
    if has_begun:
        return converge.rotation(cluster, to_the_end=finish)
    is_new = not (cluster.status["rotation"] or finish or abort)
    if is_new:  # Half of a rotation is worse than none.
        rows = (row for row in cluster.status["nodes"] if row["role"] == "control-plane" or key == "ca")
        cluster.hosts_of([row["name"] for row in rows], "a rotation")
    words = ["encryption", "rotate"] if key == "encryption" else ["certs", "rotate", key]
    words += ["--abort"] if abort else ["--finish"] * (finish and key != "encryption")
    gate = [cluster.gate()] * (is_new and not check)
    return [*gate, cluster.on_lead([*words, "--yes"], gate=not check) | {"begins": True, "last": check}]


def _backup(cluster: Cluster) -> list[Step]:
    if cluster.lead not in cluster.members:
        raise Refusal.of("no control plane of this run answers and is set up", "check the inventory and any --limit")
    return [cluster.step("backup", [cluster.lead], "take a backup", last=True)]


def _remove(cluster: Cluster) -> list[Step]:
    """A machine that answers is asked for its Node's name, and is reset once it is out."""
    if not (host := cluster.goal["node"]):
        raise Refusal.of("joinctl_remove is not set", "name the host or the Node, as in -e joinctl_remove=w1")
    if not cluster.hosts:
        raise Refusal.of("no host of this run answers", "check the inventory and any --limit")
    node = cluster.hosts.get(host, {})
    if node.get("role") and node["caCertHashes"]:
        converge.check_same_cluster(cluster, host)
    reset = [cluster.command([host], ["reset", "--force"])] if node.get("role") or node.get("unfinished") else []
    words = ["node", "remove", node.get("name") or host, "--yes", f"--timeout={cluster.goal['drain_timeout']}"]
    return [step | {"last": True} for step in (cluster.on_lead(words), *reset)]
