"""One change of a running node, whichever command asks for it: observe, decide, ask, carry out, commit or go back."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Generic

from joinctl.change import guards, key_reports, node_reports, showing
from joinctl.change.api_server import ApiServer
from joinctl.change.decide.rollback import fingerprint, way_back
from joinctl.change.model import C, Decision, R
from joinctl.change.observed import Observed, Question
from joinctl.change.pending import Pending
from joinctl.cluster import control_planes
from joinctl.components import mounters
from joinctl.config.control_plane import API_SERVER
from joinctl.engine import events
from joinctl.engine.graph import Selection, Workflow
from joinctl.engine.journal import Journal
from joinctl.engine.wants import File, Json, Want
from joinctl.errors import DeadlineError, PreflightError
from joinctl.host import deadlines
from joinctl.inputs import observe
from joinctl.inputs.cluster import API_SECONDS, connect, reachable
from joinctl.inputs.observer import Observer
from joinctl.machine import Machine
from joinctl.manifests.reading import pod_in
from joinctl.node.spec import settings_of
from joinctl.phases.change.lease import Lease
from joinctl.phases.change.objects import Objects
from joinctl.phases.change.rollout import Rollout
from joinctl.phases.change.way_back import take_back
from joinctl.phases.common import reporting
from joinctl.phases.common.run import Run

_COME_BACK_SECONDS = 45  # For an API server that a killed run was replacing.


@dataclass(frozen=True, kw_only=True)
class ChangeWorkflow(Workflow["ChangeRun[R, C]"], Generic[R, C]):
    """A command's phases, with its `decide` and what comes before and after them."""

    decide: Callable[[Observed, R], Decision[C]]
    start: Callable[["ChangeRun[R, C]"], None] | None = None  # In place of `decide` and then `begin`.
    finish: Callable[["ChangeRun[R, C]"], None]
    plans: bool = False  # Whether its `decide` compares the node with a plan.
    waits_for_api: bool = False


class ChangeRun(Run, Generic[R, C]):
    """`decide` sets what was observed and the change, and `prepare` the tools that carry it out."""

    observed: Observed
    change: C
    journal: Journal
    rollout: Rollout
    objects: Objects

    def __init__(
        self,
        workflow: ChangeWorkflow[R, C],
        request: R,
        selection: Selection,
        machine: Machine,
        kubeconfig: Path | None = None,
        confirm: Callable[[Sequence[Pending], Json], None] = lambda *_: None,
    ) -> None:
        """`confirm` shows the differences, also in the result, and raises unless the change may be made."""
        dry_run = settings_of(request.given, request.workflow).dry_run
        super().__init__(workflow.name.partition(" ")[0], selection, machine, dry_run=dry_run, ignored=request.ignored)
        self.workflow, self.request, self.kubeconfig, self.confirm = workflow, request, kubeconfig, confirm
        self.connect = partial(connect, machine, kubeconfig)
        self.lease = Lease(machine.clock, self.connect)
        self.changes.on_failure(self.lease.release)
        self.changes.on_failure(self._report_failure)
        self.node_is_changed = self._has_begun = False

    def start(self) -> None:
        if self.workflow.start:
            return self.workflow.start(self)
        self.decide()
        return self.begin()

    def finish(self) -> None:
        self.workflow.finish(self)
        self.changes.unless_dry_run(partial(reporting.refresh, self.machine, self.connect))
        self.lease.release()

    def examine(self, asked: Sequence[Question] = ()) -> Decision[C]:
        """Observes and decides. It changes nothing."""
        source = observe.live(
            self.machine, self.kubeconfig, certificates_dir=self.request.given.cluster.certificates_dir
        )
        if self.workflow.waits_for_api:
            patience = (
                deadlines.component(_COME_BACK_SECONDS) if source.installed.changing else deadlines.api(API_SECONDS)
            )
            source = replace(source, ask=Observer(self.machine, source.installed, self.kubeconfig, patience))
        questions = asked or list(observe.for_planning(source) if self.workflow.plans else ())

        def decide(observed: Observed) -> Decision[C]:
            return (
                self._decision if asked and observed == self.observed else self.workflow.decide(observed, self.request)
            )

        self.observed, self._decision = observe.decided(source, decide, questions)
        if name := source.installed.name:
            self.report.result["node"] = {"name": name, "controlPlane": source.installed.is_control_plane}
        self.report.say(*self._decision.remarks)
        return self._decision

    def decide(self) -> None:
        """Raises unless there is a change that may be made, and that the operator wants."""
        self.change = self.examine().allowed()
        self.report.result |= self.change.result
        self.confirm(self.change.pending, self.report.result)

    def take_lease(self) -> bool:
        """Once the Lease is held, observes and decides again. Says whether that made another change of it."""
        if self.changes.dry_run or not self.lease.take(self.observed.installed.name):
            return False
        earlier, self.change = self.change, self.examine(observe.questions_of(self.observed)).allowed()
        if has_changed := showing.as_json(earlier.pending) != showing.as_json(self.change.pending):
            events.note("the node or the cluster's settings have changed meanwhile, so the plan is made again")
            self.report.result |= self.change.result
            self.confirm(self.change.pending, self.report.result)
        return has_changed

    def now(self, patience: float = 0) -> Observed:
        """The node and the cluster as they are at each question, for what is decided in the midst of a change."""
        return replace(self.observed, ask=Observer(self.machine, self.observed.installed, self.kubeconfig, patience))

    def prepare(self, journal: Path | None = None) -> None:
        """A journal that a killed phase left is of no use any more."""
        installed, timeouts = self.observed.installed, self.change.timeouts
        self.journal = Journal(journal or self.layout.journal, self.machine.disk)
        if not self.journal.notes.is_change:
            self.changes.unless_dry_run(self.journal.close)
        files = Observer(self.machine, installed).files
        self.rollout = Rollout(
            installed,
            files,
            self.changes,
            self.journal,
            timeouts,
            self.report.ignored,
            self._before_step,
            self._announce,
        )
        self.objects = Objects(
            self.machine.clock, self.connect, self.changes, self.journal, timeouts, self._before_step
        )

    def begin(self) -> None:
        """From here on every change goes through the journal, and a failure takes all of them back."""
        for problem in guards.other_job(self.observed, self.changes.command):
            raise PreflightError(problem)
        self.prepare()
        self.journal.note(replace(self.journal.notes, job=self.changes.command), at_once=False)
        self.changes.journal = self.journal
        self.changes.on_failure(self._undo)

    def commit(self) -> None:
        """The journal becomes what `rollback` reads, with a digest of each file by which it sees a later edit."""
        journal, notes = self.journal, self.journal.notes
        self.restart_mounters(journal.before)
        if notes.steps or notes.objects or journal.before:
            paths = (want.path for want in journal.before if want.path != self.layout.remembered)
            journal.note(
                replace(
                    notes, steps=notes.steps or (), after={path: fingerprint(self.changes.read(path)) for path in paths}
                )
            )
            journal.close(keep_as=self.layout.last_change)
        journal.close()
        self.report_files()

    def report_files(self) -> None:
        """Keeps the content that works, and tells the other control planes which encryption keys this one has."""
        self.rollout.files.record(serving := self.rollout.serving())
        if API_SERVER in serving:
            self._report_keys(self._keys())

    def restart_mounters(self, replaced: Sequence[Want]) -> None:
        """Other static pods, such as kube-vip, have read admin.conf or a certificate once."""
        paths = [want.path for want in replaced]
        mounters.restart(
            mounters.find(self.machine, self.rollout.files.runtime, self.observed.installed, paths), self.changes
        )

    def _before_step(self) -> None:
        self._report_begun()
        self.lease.check()

    def _report_begun(self) -> None:
        """Before the first step, since a run that is killed can tell nobody."""
        if not (self._has_begun or self.changes.dry_run):
            self._has_begun, is_back = True, self.changes.command == "rollback"
            job = ("rollback", "") if is_back else node_reports.job_of(self.journal.notes)
            reporting.refresh(self.machine, self.connect, job)

    def _report_failure(self) -> None:
        """After the way back, which may have left the change unfinished."""
        if self._has_begun:
            reporting.refresh(self.machine, self.connect)

    def _announce(self, wants: Sequence[Want]) -> None:
        """Before the API server gets these files. If this run then stalls or is killed, none counts on its old keys.

        One that has gone ahead already has had the Lease, which is why that is checked afterwards.
        """
        self._report_begun()
        new = {want.path: want.content for want in wants if isinstance(want, File)}

        def read(path: Path) -> bytes | None:
            return new.get(path) or self.changes.read(path)

        server = ApiServer(pod_in(self.layout.manifest(API_SERVER), read) or {}, read)
        has, gets = self._keys(), key_reports.of(server.encryption)
        if gets is not None and has != gets:
            with suppress(DeadlineError):  # A server that keeps crashing must not hold up its own mending.
                self._report_keys(key_reports.between(has, gets))
            try:
                self.lease.check()
            except DeadlineError:
                self._report_keys(has)
                raise

    def _keys(self) -> key_reports.Report | None:
        return key_reports.of(self.now().running_server.encryption)

    def _report_keys(self, keys: key_reports.Report | None) -> None:
        if api := reachable(self.machine, self.kubeconfig):
            api.timeout = deadlines.api(API_SECONDS)
            control_planes.report_keys(api, self.observed.installed.name, keys)

    def _undo(self) -> None:
        if not (self.changes.count and self.journal.notes.is_change) or self.changes.dry_run:
            return
        events.note("putting back what was there")
        self.lease.retake()
        observed = observe.live(self.machine, self.kubeconfig)
        change = way_back(observed, self.journal.record, self.journal.path, self.change.timeouts, self.report)
        self.report.result |= change.result
        take_back(self, change)
        self.report.result["rolledBack"] = True
        events.note(f"this node is as it was before{', but for those' if change.result else ''}")
