"""Puts new data in the place of this member's, in steps that one more run finishes after a kill or a power cut.

Until the record says `prepared`, the member's own data is untouched, and a failure starts it again. From then on there
is only the way forward. etcd's manifest is hidden meanwhile: on an empty folder, etcd would found an empty cluster.
"""

import os
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from joinctl.components.kubelet import Kubelet
from joinctl.components.static_pod import StaticPod
from joinctl.config.control_plane import COMPONENTS
from joinctl.config.layout import Layout
from joinctl.engine import files
from joinctl.engine.changes import Changes
from joinctl.engine.unfinished import UnfinishedRun
from joinctl.etcd.programs import StagingArea
from joinctl.host.one_off import OneOff
from joinctl.machine import Machine
from joinctl.phases.reset.cleanup import stop_kubelet

_GRACE = 30


def hidden_manifest(layout: Layout) -> Path:
    return layout.manifests / ".etcd.yaml.held"


@dataclass
class Swap:
    staging: StagingArea
    one_off: OneOff
    machine: Machine
    changes: Changes
    record: UnfinishedRun

    @property
    def is_prepared(self) -> bool:
        return bool(self.record.get("prepared"))

    @property
    def is_exchanged(self) -> bool:
        return self.is_prepared and not any(new.exists() for new in self.staging.replacements.values())

    @property
    def asides(self) -> dict[Path, Path]:
        """Where each of the member's folders goes."""
        return {
            live: live.with_name(f"{live.name}.before-{self.record.get('since')}") for live in self.staging.replacements
        }

    def begin(self, job: str) -> None:
        """`job` tells this one from another that was cut short, whose moves are then finished first."""
        local = self.staging.local
        self._finish_moves()
        known = {
            "prepared": False,
            "job": job,
            "workflow": self.changes.command,
            "since": f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}",
            # As for a join: by these, reset finds the data while there is no manifest.
            "etcdPeerURL": local.peer_url,
            "etcdDataDir": str(local.data_dir),
            "etcd": "voter",
        }
        for key, value in known.items():
            self.record.set(key, value)
        stop_kubelet(self.machine, self.changes)
        self.changes.unless_dry_run(self._clear)

    def stop_pods(self) -> None:
        """The others hold caches of the old data. etcd ends last and in good order, so that its log is complete."""
        runtime, manifest = self.one_off.runtime, self.machine.layout.manifest("etcd")
        if self.is_prepared:  # Since the run that was cut short, someone may have started it all again.
            stop_kubelet(self.machine, self.changes)
        for component in (*reversed(COMPONENTS), "etcd"):
            for pod in StaticPod.all_named(self.machine, runtime, component):
                if component == "etcd":
                    self.changes.unless_dry_run(partial(pod.stop, _GRACE))
                self.changes.act(f"stop the pod {pod.pod_name}", pod.remove)
        if manifest.exists():
            self.changes.act(f"hide {manifest}", partial(files.move, manifest, hidden_manifest(self.machine.layout)))

    def commit(self) -> None:
        if is_new := not self.is_prepared:
            self.changes.unless_dry_run(self._settle)
            self.record.set("prepared", True)
        self._exchange(as_if_made=is_new and self.changes.dry_run)
        self._show_manifest()

    def _exchange(self, *, as_if_made: bool = False) -> None:
        for live, new in self.staging.replacements.items():
            if new.exists() or as_if_made:
                if os.path.lexists(live):
                    self.changes.act(
                        f"move {live} to {self.asides[live]}", partial(files.move, live, self.asides[live])
                    )
                self.changes.act(f"put the new data in {live}", partial(files.move, new, live))
        self.changes.unless_dry_run(self._clear)

    def give_up(self) -> None:
        """After a failure. Leaves a control plane that runs, on the old data or on the new."""
        if self.record.get("job") and not self.changes.dry_run:
            self._finish_moves()
            self._clear()
            self._show_manifest()
            if not self.machine.systemd.is_active("kubelet"):
                self.changes.act("start the kubelet", Kubelet(self.machine).restart)
            self.record.close()

    def _finish_moves(self) -> None:
        if self.is_prepared and not self.is_exchanged:
            self.stop_pods()
            self._exchange()

    def _show_manifest(self) -> None:
        hidden, manifest = hidden_manifest(self.machine.layout), self.machine.layout.manifest("etcd")
        if hidden.exists() or (self.changes.dry_run and manifest.exists()):
            self.changes.act(f"put {manifest} back", partial(files.move, hidden, manifest))

    def _clear(self) -> None:
        self.one_off.clear()
        self.staging.clear()

    def _settle(self) -> None:
        """An etcd that does not run as root owns its data directory."""
        owner = self.staging.local.data_dir.stat()
        for new in self.staging.replacements.values():
            for path in (new, *new.rglob("*")):
                with files.explained("write", path):
                    os.chown(path, owner.st_uid, owner.st_gid)
                    files.sync(path)
            for folder in new.parents[:3]:
                files.sync(folder)
