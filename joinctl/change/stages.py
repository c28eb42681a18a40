"""The stages of a change that spans nodes. One table serves the commands' phases, `status` and the manual.

No stored value says that a stage is done: how far the cluster has got is worked out from its objects each time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.objects import endpoint, revisions, rotation, versions
from joinctl.objects.endpoint import Published

_SHOWN = 5


@dataclass(frozen=True)
class Stage:
    name: str
    where: str
    does: str
    proof: str  # Without which the next stage does not begin.


NAME, PUBLISH, FOLLOW = ENDPOINT = (
    Stage(
        "name",
        "every control plane",
        "Add the endpoint's name to the API server's certificate, and try the address",
        "Each API server presents the name, and the address lets this node in",
    ),
    Stage(
        "publish",
        "the last of them",
        "Put the endpoint into cluster-info and kube-proxy's ConfigMap, and tell the nodes",
        "Each node tries the address itself",
    ),
    Stage(
        "follow",
        "every node",
        "Point this node's kubeconfigs, kubelet and kube-proxy at the endpoint",
        f"The Node has the annotation `{endpoint.ANNOTATION}`, or has joined since",
    ),
)

_PLANES = "every control plane"
READ, WRITE, REWRITE = (
    Stage("read", _PLANES, "Give the API server the new key to read with", "All report the same keys"),
    Stage("write", _PLANES, "Have the API server write with the new key", "All report the same keys"),
    Stage(
        "rewrite",
        "the one that runs the command",
        "Rewrite every object, and drop etcd's old revisions",
        "A count in etcd finds nothing under another key",
    ),
)
TRUST, SIGN, KUBELETS, DROP, RENEW = (
    Stage(
        "trust",
        f"{_PLANES}; for `ca`, every node",
        "Trust the new key beside the old",
        "Every server accepts a credential of the new key",
    ),
    Stage("sign", _PLANES, "Sign with the new key, and issue the certificates anew", "Each component works with them"),
    Stage("kubelets", "every node; only for `ca`", "Give the kubelet new certificates", "The kubelet works with them"),
    Stage("drop", f"{_PLANES}; for `ca`, every node", "Drop the old key", "Every server refuses a credential of it"),
    Stage("renew", f"{_PLANES}; for `ca`, every node", "Take the CA's new certificate", "Each component works with it"),
)


def of_key(subject: str, *, is_renewal: bool = False) -> tuple[Stage, ...]:
    if subject == rotation.ENCRYPTION:
        return READ, WRITE, REWRITE, DROP
    return (RENEW,) if is_renewal else (TRUST, SIGN, *[KUBELETS] * (subject == "ca"), DROP)


def place(stage: Stage, table: Sequence[Stage]) -> str:
    return f"stage {table.index(stage) + 1} of {len(table)}, {stage.name}"


def apply_on(nodes: Sequence[str]) -> str:
    more = f" and {len(nodes) - _SHOWN} more" if len(nodes) > _SHOWN else ""
    return f"run `joinctl apply` on {', '.join(nodes[:_SHOWN]) or 'each control plane'}{more}"


@dataclass(frozen=True)
class Progress:
    """A change of the endpoint that is under way. A bare `apply` takes each of the `nodes` through the `stage`."""

    endpoint: str
    stage: Stage
    nodes: tuple[str, ...]

    def problem(self) -> Problem:
        at = place(self.stage, ENDPOINT)
        cause = f"the change of the endpoint to {self.endpoint} is at {at}, so some still call the earlier address"
        return Problem(code="EndpointUnfinished", cause=cause, fix=apply_on(self.nodes), warning=True)


def of_endpoint(
    asked: str, settings: Json, cluster_info: Json | None, published: Published | None, nodes: Sequence[Json]
) -> Progress | None:
    """`asked` is the controlPlaneEndpoint in the ConfigMap `settings`."""
    if asked and (server := endpoint.server_in(cluster_info)) and not endpoint.is_at(server, asked):
        planes = [node for node in nodes if versions.ROLE in (node["metadata"].get("labels") or {})]
        if late := [node for node in planes if revisions.is_behind(node, settings)]:
            return Progress(asked, NAME, _names(late))
        return Progress(asked, PUBLISH, _names(planes))
    return following(published, nodes)


def following(published: Published | None, nodes: Sequence[Json]) -> Progress | None:
    late = [node for node in nodes if published and not published.is_followed_by(node)]
    return Progress(published.server.removeprefix("https://"), FOLLOW, _names(late)) if published and late else None


def _names(nodes: Sequence[Json]) -> tuple[str, ...]:
    """Control planes first."""
    ranked = ((versions.ROLE not in (each["metadata"].get("labels") or {}), each["metadata"]["name"]) for each in nodes)
    return tuple(name for _, name in sorted(ranked))
