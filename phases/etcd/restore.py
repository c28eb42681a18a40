"""`joinctl etcd restore`: a cluster of one from a snapshot."""

import time
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from joinctl.engine import events, files
from joinctl.engine.wants import Json
from joinctl.etcd import backup, fitness, programs
from joinctl.etcd.backup import Backup
from joinctl.etcd.survey import Survey
from joinctl.phases.common.run import once
from joinctl.phases.etcd import keys
from joinctl.phases.etcd.run import Confirm, SoleMemberRun
from joinctl.phases.etcd.unpacking import Unpacking
from joinctl.phases.init.run import InitRun
from joinctl.releases import etcd
from joinctl.versions import Version

_WRITES_A_SECOND = 1000


class RestoreRun(SoleMemberRun):
    is_new_machine = False

    def __init__(self, init: InitRun, confirm: Confirm, file: Path) -> None:
        super().__init__(init, confirm)
        self.file = file

    @once
    def backup(self) -> Backup:
        return backup.read(self.file)

    @property
    def job(self) -> str:
        return self.backup.sha256

    def examine(self) -> list[str]:
        self.report.require(fitness.problems(self.backup, self.pins, self._etcd_version()))
        self.report.require(self.unpacking.problems(self.api_server))
        self.check_room(2 * self.backup.size)
        self.report.require(self.survey.against_restore())
        revision, others = self.backup.contents.revision, [seen.host for seen in self.survey.others]
        # Past all that a client can have seen, also if this same file has been restored before.
        age = max(0, int(time.time() - (self.backup.taken or time.time())))
        bump = programs.BUMP + max((self.revision or 0) - revision, age * _WRITES_A_SECOND)
        self.report.result["etcd"] = {"revision": revision, "bump": bump, "others": others, "othersShutOut": False}
        taken = self.backup.taken and datetime.fromtimestamp(self.backup.taken, timezone.utc)
        when = f", of {taken:%Y-%m-%d %H:%M} UTC" if taken else ""
        now = f"; this member is at {self.revision}" if self.revision else ""
        return [
            f"every write after the snapshot's revision {revision}{when}{now}",
            *([f"the membership of {', '.join(others)}, which can only come back by a reset"] if others else []),
        ]

    @property
    def pins(self) -> frozenset[str]:
        return self.installed.pins | self.installed.retired_pins

    @property
    def api_server(self) -> Json:
        """Its pod, as it will run on the restored data."""
        return self.installed.pods.get("kube-apiserver") or {}

    @once
    def unpacking(self) -> Unpacking:
        return Unpacking(self.backup, self.installed.identity, self.is_new_machine, self.installed.certificates_dir)

    @once
    def survey(self) -> Survey:
        return Survey.take(self.access(), self.local, self.backup.contents.members)

    def make_data(self) -> None:
        staging = self.swap.staging

        def restore() -> None:
            files.make_directory(self.local.data_dir, 0o700)
            files.make_directory(staging.folder, 0o700)
            self.backup.copy_snapshot(staging.snapshot)
            staging.restore(self.restorer, self.report.result["etcd"]["bump"], hashed=self.backup.hashed)

        self.changes.act(f"restore {self.file} beside the member's data", restore)

    def write_files(self) -> None:
        """Looks again, since a file may have been put there while the run waited for its answer."""
        unpacking = replace(self.unpacking)
        self.changes.apply(*unpacking.missing)
        if found := unpacking.with_retired_keys(self.api_server):
            self.changes.apply(found)
            events.note(f"{found.path} has retired keys again, to read with; `joinctl encryption rotate` drops them")

    def reconcile(self) -> None:
        self.changes.unless_dry_run(lambda: keys.reconcile(self.machine, self.changes, self.init.spec.timeouts))

    def _etcd_version(self) -> Version | None:
        status = self.survey.own.status
        return Version.parse(status.version) if status else etcd.in_image(self.image)
