"""The first Node. Its kubelet starts the API server, so here the kubelet comes first and the Node after."""

from joinctl import documents, events, kubeconfig
from joinctl.cluster.api import path
from joinctl.cluster.transport import Transport, Unreachable
from joinctl.errors import Problem
from joinctl.kubelet import node as nodes
from joinctl.phases import kubelet_service, register
from joinctl.phases.init_run import InitRun
from joinctl.wants import File


def start_kubelet(run: InitRun) -> None:
    run.need(run.layout.kubelet_config, "kubelet-config")
    run.need(run.layout.kubeconfig("kubelet"), "kubeconfig kubelet")
    kubelet_service.restart(run)
    kubelet_service.wait_healthy(run)


def complete_node(run: InitRun) -> None:
    """Whoever is first creates it: the kubelet with its taints and provider ID, or this phase with everything."""
    taints = nodes.taints_of(run.kubelet.node)
    node = None if run.stored(path("Node", run.node.name)) else register.create(run, run.admin)

    def finish() -> None:
        due = taints if node else run.kubelet.overridden_taints
        register.verify(run, node or register.complete(run, run.admin, run.kubelet.node, due), taints=due)

    run.changes.then(finish)


def confirm(run: InitRun) -> None:
    """Before 1.33 the kubelet goes through the shared endpoint, and a late load balancer must not stall init."""

    def finish() -> None:
        access = run.access_in("kubelet")
        try:
            if access and access.server != run.cp.local_url:
                Transport(access).request("GET", "/version", timeout=3)
        except Unreachable as reason:
            cause = f"{reason}; this Node will be Ready once it does"
            events.warn([Problem(code="EndpointNotReady", cause=cause, fix="point the load balancer at this machine")])
        else:
            register.confirm_reported(run, run.admin)

    run.changes.then(finish)


def enable_rotation(run: InitRun) -> None:
    """The running kubelet already uses the rotating certificate. Only its next start reads this file, so no restart."""
    file, current = run.layout.kubeconfig("kubelet"), kubelet_service.current_certificate(run)
    config = documents.load(run.need(file, "kubeconfig kubelet"), str(file))
    _, user = kubeconfig.current(config)
    if run.changes.read(current) and user.get("client-certificate") != str(current):
        user.clear()
        user.update({"client-certificate": str(current), "client-key": str(current)})
        run.changes.apply(File(path=file, content=documents.dump(config).encode(), opaque=True))
