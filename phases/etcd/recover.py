"""`joinctl etcd recover`: a cluster of one, from this member's own data."""

from joinctl.engine.runner import AlreadyDone
from joinctl.errors import PreflightError, Problem, Source
from joinctl.phases.etcd.run import SoleMemberRun


class RecoverRun(SoleMemberRun):
    is_done = False

    def examine(self) -> list[str]:
        survey, local = self.survey, self.local
        self.is_done = survey.own.has_quorum and len(survey.own.members) == 1
        if self.is_done:
            return []
        if problem := survey.with_quorum():
            raise PreflightError(problem)
        if self.revision is None:
            cause, fix = "this member has no data that can be read", "use another member, or `joinctl etcd restore`"
            raise PreflightError(Problem(code="EtcdNoData", cause=cause, fix=fix, source=Source(str(local.folder))))
        self.report.require(survey.against_recovery(self.revision))
        own = [
            file for folder in self.swap.workshop.replacements for file in folder.rglob("*") if file.suffix != ".tmp"
        ]
        database = local.folder / "snap/db"  # Twice, in case it has to be restored.
        self.check_room(sum(file.stat().st_size for file in (*own, database)))
        others = [seen.host for seen in survey.others]
        self.report.result["etcd"] = {"revision": self.revision, "others": others, "othersShutOut": True}
        return [
            f"any write after revision {self.revision}, the last that reached this member",
            *([f"the membership of {', '.join(others)}, which can only come back by a reset"] if others else []),
        ]

    def begin(self) -> None:
        if self.is_done:
            raise AlreadyDone(f"{self.node.name} is the only member of etcd already, and it serves.")
        super().begin()

    def make_data(self) -> None:
        kept_id = self.changes.act("make a cluster of one from a copy of the data", self.swap.workshop.make_sole_member)
        self.report.result["etcd"]["othersShutOut"] = kept_id is not False

    def finish(self) -> None:
        self.swap.give_up() if self.is_done else super().finish()
