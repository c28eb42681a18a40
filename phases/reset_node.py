"""delete-node: removes this machine's Node from the cluster."""

from joinctl import events
from joinctl.cluster.api import Api, Forbidden, path
from joinctl.errors import InputError, PreflightError, Problem, Source
from joinctl.host import facts, files, network
from joinctl.phases.reset_run import ResetRun
from joinctl.waiting import until
from joinctl.wants import Json


def check_deleting(run: ResetRun) -> None:
    """Has the API server try the deletion without storing it."""
    api = _api(run)
    if node := _own_node(run, api):
        try:
            target = path("Node", node["metadata"]["name"])
            until(lambda: api.once("DELETE", target, {"dryRun": ["All"]}), timeout=api.timeout)
        except Forbidden as error:
            fix = "give --kubeconfig credentials that may delete Nodes"
            raise Forbidden(Problem(code="Forbidden", cause=str(error), fix=fix)) from None


def delete_node(run: ResetRun) -> None:
    """Comes before leaving etcd, since the kubeconfig may lead to this machine's own API server."""
    api = _api(run)
    node = _own_node(run, api)
    if node is None:
        events.note(f"the cluster has no Node {_name(run)}")
        return
    name, uid = node["metadata"]["name"], node["metadata"]["uid"]
    run.stop_kubelet()  # It could register again. Its pods go on running.
    run.changes.act(f"delete the Node {name}", lambda: api.delete(path("Node", name), uid=uid))


def _api(run: ResetRun) -> Api:
    if files.read(run.kubeconfig) is None:
        cause = "no such file, and a kubelet's own credentials may not delete its Node"
        fix = "give --kubeconfig with credentials that may, or leave out --delete-node"
        raise InputError(Problem(code="InvalidKubeconfig", cause=cause, fix=fix, source=Source(str(run.kubeconfig))))
    return Api.from_file(run.kubeconfig, timeout=run.timeouts.kubernetes_api_call)


def _name(run: ResetRun) -> str:
    return run.node_name or network.hostname()


def _own_node(run: ResetRun, api: Api) -> Json | None:
    """A name is not enough: a replacement may have taken it, or the kubeconfig may be another cluster's."""
    node = api.get(path("Node", _name(run)))
    if node is None:
        return None
    theirs = node.get("status", {}).get("nodeInfo", {}).get("machineID", "")
    if not facts.reported_from_here(node) and (theirs or not run.node_name):
        cause = f"the Node {_name(run)} does not have this machine's ID, so it may be another machine's"
        fix = f"leave out --delete-node; if that Node should go, run `kubectl delete node {_name(run)}`"
        raise PreflightError(Problem(code="NodeNotOurs", cause=cause, fix=fix))
    return node
