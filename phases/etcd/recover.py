"""`joinctl etcd recover`: a cluster of one, from this member's own data."""

from joinctl.engine.runner import AlreadyDone
from joinctl.errors import PreflightError, Problem, Source
from joinctl.etcd.programs import BUMP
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
            cause, fix = (
                "this member has no data that can be read",
                "use another member, or `joinctl etcd restore FILE`",
            )
            raise PreflightError(Problem(code="EtcdNoData", cause=cause, fix=fix, source=Source(str(local.folder))))
        self.report.require(survey.against_recovery(self.revision))
        own = [file for folder in self.swap.staging.replacements for file in folder.rglob("*") if file.suffix != ".tmp"]
        database = local.folder / "snap/db"  # Twice, since the copy is restored.
        self.check_room(sum(file.stat().st_size for file in (*own, database)))
        others = [seen.host for seen in survey.others]
        self.report.result["etcd"] = {"revision": self.revision, "bump": BUMP, "others": others, "othersShutOut": False}
        return [
            f"any write that never reached this member, which is at revision {self.revision}",
            *([f"the membership of {', '.join(others)}, which can only come back by a reset"] if others else []),
        ]

    def begin(self) -> None:
        if self.is_done:
            raise AlreadyDone(f"{self.init.node.name} is the only member of etcd already, and it serves.")
        super().begin()

    def make_data(self) -> None:
        what = "make a cluster of one from a copy of the data"
        self.changes.act(what, lambda: self.swap.staging.recover(self.restorer, BUMP))

    def finish(self) -> None:
        self.swap.give_up() if self.is_done else super().finish()
