"""`register`: the Node is created whole, and only then does its kubelet get credentials and start."""

import json
from dataclasses import replace
from pathlib import Path

from joinctl import documents, events, kubeconfig
from joinctl.cluster import node_certificate
from joinctl.cluster.api import Api, Conflict, path
from joinctl.config.model import Taint
from joinctl.errors import JoinctlError, PreflightError, Problem
from joinctl.host import facts, systemd
from joinctl.host.changes import diff
from joinctl.kubeconfig import Access
from joinctl.kubelet import node as nodes
from joinctl.phases import kubelet_service, leftover
from joinctl.phases.join_run import JoinRun
from joinctl.phases.node_run import NodeRun
from joinctl.waiting import NotYet, until
from joinctl.wants import Absent, File, Json


def register(run: JoinRun) -> None:
    run.need(run.layout.kubelet_config, "kubelet-config")
    ca = Path(run.configuration.join.ca_cert_path)
    if run.changes.read(ca) is None:
        run.changes.apply(File(path=ca, content=run.api.access.ca, mode=0o644, opaque=True))
    issued = _issue_certificate(run)
    run.node_api = run.admin if run.control_plane else run.connect(issued) if issued else run.api
    _create_or_take_over(run, run.node_api)

    if issued:
        run.record.set("kubelet", "issued")
        run.changes.apply(*kubelet_service.credentials(run, _as_kubelet(run, issued)))
    elif _uses_local_server(run):
        _point_at_local_server(run)
    run.changes.apply(Absent(path=run.layout.kubeconfig("bootstrap-kubelet")))
    kubelet_service.restart(run)
    kubelet_service.wait_healthy(run)


def confirm(run: JoinRun) -> None:
    run.need(run.layout.kubeconfig("kubelet"), "register")
    run.changes.then(lambda: confirm_reported(run, run.node_api))
    if run.whole and run.node_uid:
        role = "a control plane" if run.control_plane else "a worker"
        run.text_result = f"{run.node.name} has joined the cluster as {role}."


def confirm_reported(run: NodeRun, api: Api) -> None:
    """A cloud controller may delete a Node that is not Ready, and the kubelet would then register a lesser one."""
    node = kubelet_service.wait_reported(run, api)
    if run.node_uid not in (None, node["metadata"]["uid"]):
        cause = f"Node {run.node.name} was deleted meanwhile, and registered again by its kubelet"
        fix = "check that the cloud controller knows this machine's provider ID, then run the same command again"
        raise JoinctlError(Problem(code="NodeReplaced", cause=cause, fix=fix))
    if run.node_uid:
        verify(run, node, taints=())  # By now a controller may have taken its own taint off.


def create(run: NodeRun, api: Api) -> Json | None:
    """The new Node; or None in a dry run, or if one exists after all."""

    def post() -> Json | None:
        resources = facts.resources() | {"pods": "110"}  # The kubelet's default; it soon posts its own.
        try:
            return api.create(nodes.with_first_status(run.kubelet.node, resources))
        except Conflict:
            return None

    return run.changes.act(f"create Node {run.node.name}", post, detail=diff("", documents.dump(run.kubelet.node)))


def complete(run: NodeRun, api: Api, wanted: Json, taints: tuple[Taint, ...]) -> Json:
    """Adds to the Node what it lacks. Taints are one list, so the patch holds only if nobody changed them meanwhile."""
    target = path("Node", run.node.name)

    def attempt() -> Json:
        node = api.get(target)
        if node is None:
            fix = f"`joinctl {run.workflow} phase register` creates it"
            raise NotYet(f"there is no Node {run.node.name}", code="NodeNotReporting", fix=fix)
        patch = nodes.lacking(node, wanted, taints=taints)
        if not patch:
            return node
        guarded = patch | {
            "metadata": patch.get("metadata", {}) | {"resourceVersion": node["metadata"]["resourceVersion"]}
        }
        try:
            return (
                run.changes.act(
                    f"patch Node {run.node.name}", lambda: api.patch(target, guarded), detail=json.dumps(patch)
                )
                or node
            )
        except Conflict as conflict:
            raise NotYet(str(conflict), code=conflict.code) from None

    return until(attempt, timeout=api.timeout)


def verify(run: NodeRun, node: Json, *, taints: tuple[Taint, ...]) -> None:
    """An admission webhook may have changed what was stored."""
    if lacking := nodes.lacking(node, run.kubelet.node, taints=taints):
        cause = f"Node {run.node.name} is not what was asked for; it lacks {json.dumps(lacking)}"
        raise JoinctlError(
            Problem(code="NodeDiffers", cause=cause, fix="look for a webhook or controller that changes Nodes")
        )
    run.node_uid = node["metadata"]["uid"]
    run.result["node"] |= {
        "uid": run.node_uid,
        "providerID": nodes.provider_id_of(node),
        "labels": nodes.labels_of(run.kubelet.node),
        "taints": run.kubelet.node["spec"].get("taints", []),
    }


def _issue_certificate(run: JoinRun) -> Access | None:
    """None if kubelet.conf serves already, as on a rerun or with an external CA."""
    identity = run.kubelet_identity()
    if identity and identity[0] == run.node.name:
        return None
    what = f"request a client certificate for system:node:{run.node.name}"
    pair = run.changes.act(
        what, lambda: node_certificate.request(run.api, run.node.name, timeout=run.timeouts.tls_bootstrap)
    )
    if pair is None:
        return run.api.access
    return replace(run.api.access, certificate=pair[0], key=pair[1], token="", plugin={})


def _create_or_take_over(run: JoinRun, api: Api) -> None:
    target = path("Node", run.node.name)
    node, taints = api.get(target), nodes.taints_of(run.kubelet.node)
    if node is None:
        run.record.set("node", "created")
    if run.control_plane and run.record.get("node") == "created":
        run.on_failure(lambda: _take_back(run, api))
    created = create(run, api) if node is None else None
    if created is None and (node := node or run.changes.then(lambda: api.get(target))):
        if problems := run.ignored.split(leftover.problems(run, node))[0]:
            raise PreflightError(*problems)
        events.note(f"Node {run.node.name} exists; taking it over")
        taints = leftover.taints_due(run, node)
        created = complete(run, api, run.kubelet.node, taints)
    if created:
        run.changes.then(lambda: verify(run, created, taints=taints))


def _take_back(run: JoinRun, api: Api) -> None:
    # What may be a voting member needs its kubelet, and that would replace a deleted Node with one without its role.
    if run.record.get("etcd"):
        return
    target = path("Node", run.node.name)
    node = api.get(target)
    if node is None or nodes.has_reported(node):
        return
    run.changes.act("stop the kubelet", lambda: systemd.stop("kubelet"))
    if run.record.get("kubelet") == "issued":  # Else the next boot would register a Node without its role.
        run.changes.apply(Absent(path=run.layout.kubeconfig("kubelet")))
    version = node["metadata"]["resourceVersion"]
    run.changes.act(
        f"delete Node {run.node.name}, which never reported", lambda: api.delete(target, resourceVersion=version)
    )


def _uses_local_server(run: JoinRun) -> bool:
    return run.control_plane and run.cluster.gate("ControlPlaneKubeletLocalMode")


def _as_kubelet(run: JoinRun, access: Access) -> Access:
    return replace(access, server=run.cp.local_url, server_name="", proxy="") if _uses_local_server(run) else access


def _point_at_local_server(run: JoinRun) -> None:
    file = run.layout.kubeconfig("kubelet")
    config = documents.load(run.need(file, "register"), str(file))
    cluster, _ = kubeconfig.current(config)
    if cluster["server"] != run.cp.local_url:
        cluster["server"] = run.cp.local_url
        run.changes.apply(File(path=file, content=documents.dump(config).encode(), opaque=True))
