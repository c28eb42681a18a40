"""Starting the kubelet, its client certificate on disk, and waiting for it to report."""

import hashlib
import http.client
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path

from joinctl import documents, kubeconfig
from joinctl.cluster.api import Api
from joinctl.host import systemd
from joinctl.kubeconfig import Access
from joinctl.kubelet import flags
from joinctl.kubelet import node as nodes
from joinctl.phases.node_run import NodeRun
from joinctl.waiting import NotYet, until
from joinctl.wants import File, Json, Link, Want


def restart(run: NodeRun) -> None:
    run.need(run.layout.kubelet_config, "kubelet-config")
    _ = run.crashes  # Counts from before the start.
    # A restart in the midst of making a pod's sandbox can leave its name reserved, and the pod unable to start.
    if run.record.get("kubeletStarted") and run.record.get("kubeletStarted") == _start_mark(run):
        return

    def start() -> None:
        systemd.restart("kubelet")
        if run.whole:
            run.record.set("kubeletStarted", _start_mark(run))

    if run.whole:  # After a failure a restart is wanted: it ends the kubelet's back-off.
        run.on_failure(lambda: run.record.set("kubeletStarted", ""))
    run.changes.act("restart the kubelet", start)


def _start_mark(run: NodeRun) -> str:
    """Stays the same for as long as this kubelet process runs, and all that it read at its start is unchanged."""
    unit, layout = systemd.show("kubelet", "InvocationID", "SubState", "NeedDaemonReload"), run.layout
    files = (layout.kubelet_config, layout.instance_config, layout.kubelet_flags, layout.kubeconfig("kubelet"))
    facts = (unit, [run.changes.read(file) for file in files], run.unit_words)
    return hashlib.sha256(repr(facts).encode()).hexdigest() if unit["SubState"] == "running" else ""


def current_certificate(run: NodeRun) -> Path:
    folder = flags.last(run.kubelet.command, "cert-dir") or run.layout.kubelet / "pki"
    return Path(folder, "kubelet-client-current.pem")


def credentials(run: NodeRun, access: Access) -> list[Want]:
    """The files that a kubelet's own bootstrap leaves, so that it rotates the certificate from there."""
    current = current_certificate(run)
    dated = current.with_name(f"kubelet-client-{datetime.now(timezone.utc):%Y-%m-%d-%H-%M-%S}.pem")
    context = {"cluster": "default-cluster", "namespace": "default", "user": "default-auth"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "default-cluster", "cluster": kubeconfig.cluster_entry(access)}],
        "contexts": [{"name": "default-context", "context": context}],
        "current-context": "default-context",
        "users": [{"name": "default-auth", "user": {"client-certificate": str(current), "client-key": str(current)}}],
    }
    return [
        File(path=dated, content=access.certificate + access.key, opaque=True),
        Link(path=current, target=dated),
        File(path=run.layout.kubeconfig("kubelet"), content=documents.dump(config).encode(), opaque=True),
    ]


def wait_healthy(run: NodeRun) -> None:
    host = run.kubelet.setting("healthz-bind-address", "healthzBindAddress", "127.0.0.1")
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    port = int(run.kubelet.setting("healthz-port", "healthzPort", "10248"))

    def probe() -> None:
        run.crashes.check()
        try:
            with closing(http.client.HTTPConnection(host, port, timeout=2)) as connection:
                connection.request("GET", "/healthz")
                if connection.getresponse().status == 200:
                    return
        except (OSError, http.client.HTTPException):
            pass
        raise NotYet(
            f"the kubelet is not healthy on port {port}", code="KubeletUnhealthy", fix="see `journalctl -u kubelet`"
        )

    if port:
        run.changes.then(lambda: until(probe, timeout=run.timeouts.kubelet_health_check, interval=0.05))


def wait_reported(run: NodeRun, api: Api) -> Json:
    """The Node, once this machine's kubelet has posted its status."""

    def probe() -> Json:
        run.crashes.check()
        if found := api.watch("Node", run.node.name, nodes.is_reporting):
            return found
        fix = "see `journalctl -u kubelet`"
        raise NotYet(f"the kubelet has not reported for Node {run.node.name}", code="NodeNotReporting", fix=fix)

    return until(probe, timeout=run.timeouts.kubelet_health_check)
