"""delete-node: removes this machine's Node from the cluster."""

from dataclasses import dataclass
from pathlib import Path

from joinctl.cluster.api import Api, Forbidden, path
from joinctl.engine import events, files
from joinctl.engine.changes import Changes
from joinctl.engine.waiting import until
from joinctl.engine.wants import Json
from joinctl.errors import InputError, PreflightError, Problem, Source
from joinctl.machine import Machine
from joinctl.node.installed import Installed
from joinctl.phases.reset.cleanup import stop_kubelet


@dataclass(frozen=True)
class OwnNode:
    installed: Installed
    kubeconfig: Path
    timeout: float

    @property
    def name(self) -> str:
        return self.installed.name or self.installed.identity.hostname

    def api(self) -> Api:
        if files.read(self.kubeconfig) is None:
            cause = "no such file, and a kubelet's own credentials may not delete its Node"
            fix = "give --kubeconfig with credentials that may, or leave out --delete-node"
            source = Source(str(self.kubeconfig))
            raise InputError(Problem(code="InvalidKubeconfig", cause=cause, fix=fix, source=source))
        return Api.from_file(self.kubeconfig, timeout=self.timeout)

    def is_another_machines(self, node: Json) -> bool:
        """A name is not enough: a replacement may have taken it, or this disk may be a copy of that machine's."""
        installed = self.installed
        if not node.get("status", {}).get("nodeInfo", {}).get("machineID"):
            return not installed.name
        return not installed.identity.is_behind(node) or installed.looks_cloned

    def get(self, api: Api) -> Json | None:
        node = api.get(path("Node", self.name))
        if node and self.is_another_machines(node):
            cause = f"the Node {self.name} does not have this machine's ID and address, so it may be another machine's"
            fix = f"leave out --delete-node; if that Node should go, run `kubectl delete node {self.name}`"
            raise PreflightError(Problem(code="NodeNotOurs", cause=cause, fix=fix))
        return node


def check_deleting(own: OwnNode) -> None:
    """Has the API server try the deletion without storing it."""
    api = own.api()
    if own.get(api):
        try:
            until(lambda: api.once("DELETE", path("Node", own.name), {"dryRun": ["All"]}), timeout=api.timeout)
        except Forbidden as error:
            fix = "give --kubeconfig credentials that may delete Nodes"
            raise Forbidden(Problem(code="Forbidden", cause=str(error), fix=fix)) from None


def delete_node(own: OwnNode, machine: Machine, changes: Changes) -> None:
    """Comes before leaving etcd, since the kubeconfig may lead to this machine's own API server."""
    api = own.api()
    if (node := own.get(api)) is None:
        events.note(f"the cluster has no Node {own.name}")
        return
    stop_kubelet(machine, changes)  # It could register again. Its pods go on running.
    changes.act(f"delete the Node {own.name}", lambda: api.delete(path("Node", own.name), uid=node["metadata"]["uid"]))
