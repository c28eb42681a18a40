"""`joinctl certs renew` for a control plane without an agent."""

from functools import partial
from pathlib import Path

from joinctl.agentless.host_process import HostProcess
from joinctl.agentless.inventory import Inventory
from joinctl.agentless.processes import ORDER
from joinctl.agentless.settings import API
from joinctl.change import irreversible
from joinctl.change.certificate_settings import files_of, settings_of
from joinctl.change.due import Due, RenewalRequest, asked_for
from joinctl.components.certificates import check_accepted
from joinctl.engine import events
from joinctl.engine.graph import Condition, Phase, Selection, Workflow
from joinctl.engine.journal import Journal
from joinctl.engine.journal_record import Notes
from joinctl.engine.wants import File
from joinctl.errors import InputError, Problem
from joinctl.inputs import observe
from joinctl.machine import Machine
from joinctl.phases.agentless.processes import Services, wait_for
from joinctl.phases.certs import steps
from joinctl.phases.common.run import Run
from joinctl.pki.renewal import ADMINS, KUBELET_CONF

_NOT_READ_BY_A_PROCESS = (*ADMINS, "etcd-healthcheck-client")


class AgentlessRenewRun(Run):
    """The journal has the old files and the processes to restart, so the next run finishes one that was killed."""

    def __init__(
        self,
        request: RenewalRequest,
        selection: Selection,
        machine: Machine,
        kubeconfig: Path | None,
        inventory: Inventory,
    ) -> None:
        super().__init__("renew", selection, machine, dry_run=request.given.init.dry_run, ignored=request.ignored)
        self._request, self._kubeconfig, self._inventory = request, kubeconfig, inventory
        self._services = Services(inventory.home, foreground=False)
        inventory.dry_run = self.changes.dry_run

    def start(self) -> None:
        home, request, read = self._inventory.home, self._request, self.changes.read
        self._inventory.refresh()
        self._observed = observed = observe.live(self.machine, self._kubeconfig)
        installed = observed.installed
        if request.folder or request.name == KUBELET_CONF:
            cause = "a control plane without an agent has no kubelet, and its manifests say where its certificates are"
            raise InputError(Problem(code="InvalidFlag", cause=cause, fix=f"run `{home.command('certs renew all')}`"))
        settings = settings_of(observed, request.given, installed.certificates_dir, self.report, asks_cluster=True)
        cp, self._journal = files_of(settings, home), Journal(home.renewal, self.machine.disk)
        begun = {str(want.path.with_suffix(".crt")) for want in self._journal.before if want.path.suffix != ".conf"}
        begun |= {str(want.path) for want in self._journal.before}
        self._due = due = Due(request, asked_for(request, cp, read, begun), begun, observed)
        self.report.require(due.clock_problems())
        self.files: list[File] = [
            file for new in due.files(cp, read, guessed=settings.guessed).values() for file in new
        ]
        events.warn(due.warnings(cp, read))
        readers = {each.component for each in due.leaves if each.name not in _NOT_READ_BY_A_PROCESS}
        readers |= {*self._journal.notes.restart, *[API] * due.restarts_api_server(cp)}
        self._readers = [name for name in ORDER if name in readers and name in installed.pods]
        self.restarts = self._readers if request.restart and self._services.were_up else []
        # With expired certificates nothing serves, and all of it has to afterwards.
        serving = [name for name in installed.pods if due.is_repair or observed.ask.serves(name)]
        self._serving = serving if request.restart and self._services.were_up and API in serving else []
        if self.restarts and self._services.supervised.is_present():
            self._services.supervised.check_reach()
        self.report.result["alreadyDone"] = not (self.files or self.restarts)

    def write(self) -> None:
        self._inventory.claim([self._journal.path])
        self._journal.note(Notes(restart=tuple(self.restarts)), at_once=False)
        self.changes.journal = self._journal
        self._restarted = list[str]()
        self.changes.on_failure(self._undo)
        self.changes.apply(*self.files)

    def restart(self) -> None:
        for name in self.restarts:
            self._restarted.append(name)
            self._restart(name)
        if self._serving:
            self.changes.unless_dry_run(partial(check_accepted, self.machine, self.files))
        for name in (name for name in self.restarts if name not in self._serving):
            self.changes.unless_dry_run(partial(steps.warn_unchecked, name))

    def finish(self) -> None:
        self.changes.unless_dry_run(self._journal.close)
        self.report.result |= self._due.as_json()
        self.report.text = self._due.as_text(dry_run=self.changes.dry_run)
        if self._services.were_up and not self._request.restart:
            steps.note_old_readers(self._readers)

    def _restart(self, name: str) -> None:
        """etcd is judged by the API server, which follows it and may not serve until it is restarted too."""
        self.changes.act(f"restart {name}", lambda: HostProcess(self.machine, self._services.running, name).restart())
        judge = API if name == "etcd" else name
        if judge in self._serving and not (name == "etcd" and API in self.restarts):
            self.changes.unless_dry_run(
                partial(
                    wait_for, self._services.running, self.machine, {name, judge}, self._request.given.init.timeouts
                )
            )

    def _undo(self) -> None:
        if not self.changes.count or self.changes.dry_run:
            return
        events.note("putting back what was there")
        earlier, kept = irreversible.way_back(self._observed, self._journal.record, self.report)
        self.report.result |= {"kept": kept} if kept else {}
        self.changes.journal = None
        self.changes.apply(*earlier)
        self.restarts = self._restarted
        for name in self.restarts:
            self._restart(name)
        self._journal.close()
        self.report.result["rolledBack"] = True


RENEW_PROCESSES = Workflow[AgentlessRenewRun](
    name="renew",
    phases=(
        Phase(
            name="write",
            help="Write the new files",
            run=AgentlessRenewRun.write,
            when=Condition("if any is due", lambda run: bool(run.files or run.restarts)),
        ),
        Phase(
            name="restart-processes",
            help="Restart each process that reads one, and wait until it serves",
            run=AgentlessRenewRun.restart,
            after=("write",),
            when=Condition("if any is due", lambda run: bool(run.files or run.restarts)),
        ),
    ),
)
