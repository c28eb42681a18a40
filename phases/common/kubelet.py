"""Starting the kubelet, and waiting until it is healthy."""

import hashlib
import http.client
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from joinctl import documents
from joinctl.config import kubeconfig
from joinctl.config.control_plane import COMPONENTS
from joinctl.config.kubeconfig import Access
from joinctl.config.layout import Layout
from joinctl.engine import files
from joinctl.engine.changes import Changes
from joinctl.engine.unfinished import UnfinishedRun
from joinctl.engine.waiting import NotYet, until
from joinctl.engine.wants import File, Link, Want
from joinctl.host import kubelet_unit, systemd
from joinctl.host.crashes import CrashWatch
from joinctl.kubelet import flags
from joinctl.kubelet.flags import Flag


@dataclass(frozen=True)
class KubeletService:
    layout: Layout
    changes: Changes
    crashes: CrashWatch
    timeout: float
    unfinished: UnfinishedRun | None = None  # With it, a second try leaves alone a kubelet that the first one started.

    def restart(self) -> None:
        record = self.unfinished
        self.changes.need(self.layout.kubelet_config, "kubelet-config")

        def start() -> None:
            self.start()
            if record:
                record.set("kubeletStarted", self._start_mark())

        # A restart in the midst of making a pod's sandbox can leave its name reserved, and the pod unable to start.
        if not (record and (mark := record.get("kubeletStarted")) and mark == self._start_mark()):
            if record:  # After a failure a restart is wanted: it ends the kubelet's back-off.
                self.changes.on_failure(partial(record.set, "kubeletStarted", ""))
            self.changes.act("restart the kubelet", start)
        self.changes.unless_dry_run(self.wait_healthy)
        self.crashes.at_each_look = self._retry_stalled

    def _retry_stalled(self) -> None:
        """A new kubelet tries at once. One restart is all, since a fault that lasts is no race."""
        pods = [name for name in ("etcd", *COMPONENTS) if self.layout.manifest(name).exists()]
        if pods and (stalled := self.crashes.stalled(pods)):
            self.crashes.at_each_look = lambda: None
            self.changes.act(f"restart the kubelet, which failed to make a cgroup for {', '.join(stalled)}", self.start)

    def start_if_stopped(self) -> None:
        if kubelet_unit.is_stopped():
            self.changes.act("start the kubelet", self.start, begins=False)
            self.changes.unless_dry_run(self.wait_healthy)

    def wait_healthy(self) -> None:
        is_healthy = self.probe()

        def probe() -> None:
            self.crashes.check()
            if not is_healthy():
                cause = "the kubelet does not answer on its health port"
                raise NotYet(cause, code="KubeletUnhealthy", fix="see `journalctl -u kubelet`")

        until(probe, timeout=self.timeout, interval=0.05)
        for path in filter(Path.exists, self._serving_pair()):
            with files.explained("sync", path):
                files.sync(path)

    def probe(self) -> Callable[[], bool]:
        """By the files as they are now. With its health port off, a kubelet counts as healthy."""
        settings = kubelet_unit.settings(self.layout)
        host, port = settings.get("healthzBindAddress", "127.0.0.1"), settings.get("healthzPort", 10248)
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)

        def is_healthy() -> bool:
            connection = http.client.HTTPConnection(host, port, timeout=2)
            with suppress(OSError, http.client.HTTPException), closing(connection):
                connection.request("GET", "/healthz")
                return connection.getresponse().status == 200
            return False

        return is_healthy if port else lambda: True

    def start(self) -> None:
        """A kubelet does not sync the serving certificate that it makes, and never starts with one that is empty."""
        pair = self._serving_pair()
        for path in pair if b"" in map(files.read, pair) else ():
            files.remove(path)
        self._drop_empty_checkpoints()
        systemd.restart("kubelet")

    def _drop_empty_checkpoints(self) -> None:
        """Started by its package alone, a kubelet stores that it has no policy, and then refuses to start with one."""
        settings = kubelet_unit.settings(self.layout)
        for manager in ("cpu", "memory"):
            path = Path(flags.last(settings.command, "root-dir") or self.layout.kubelet, f"{manager}_manager_state")
            has_none = b'"policyname":"none"' in (files.read(path) or b"").lower()
            if has_none and settings.get(f"{manager}ManagerPolicy", "none").lower() != "none":
                systemd.stop("kubelet")
                files.remove(path)

    def _serving_pair(self) -> list[Path]:
        folder = flags.last(kubelet_unit.effective_flags(), "cert-dir") or self.layout.kubelet / "pki"
        return [Path(folder, name) for name in ("kubelet.crt", "kubelet.key")]

    def _start_mark(self) -> str:
        """Stays the same for as long as this kubelet process runs, and all that it read at its start is unchanged."""
        unit, layout = systemd.show("kubelet", "InvocationID", "SubState", "NeedDaemonReload"), self.layout
        read = (layout.kubelet_config, layout.instance_config, layout.kubeconfig("kubelet"))
        settings = kubelet_unit.settings(layout)
        facts = (unit, [self.changes.read(file) for file in read], settings.config, settings.command)
        return hashlib.sha256(repr(facts).encode()).hexdigest() if unit["SubState"] == "running" else ""


def current_certificate(command: Sequence[Flag], layout: Layout) -> Path:
    return Path(flags.last(command, "cert-dir") or layout.kubelet / "pki", "kubelet-client-current.pem")


def credentials(current: Path, layout: Layout, access: Access) -> list[Want]:
    """The files that a kubelet's own bootstrap leaves, so that it rotates the certificate from there."""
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
        File(path=layout.kubeconfig("kubelet"), content=documents.dump(config).encode(), opaque=True),
    ]
