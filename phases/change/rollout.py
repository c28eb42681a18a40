"""Changes one component at a time through the journal, and goes back the same way."""

import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from joinctl.change.model import ORDER, Step
from joinctl.components.component import NO_CRASH, Component
from joinctl.components.election import Election
from joinctl.components.kubelet import Kubelet
from joinctl.components.probes import ENDPOINT, Probes
from joinctl.components.replacement import Dependant, Replacement
from joinctl.components.waits import wait_until_serving
from joinctl.config.control_plane import API_SERVER, COMPONENTS, MANAGER, PODS, SCHEDULER
from joinctl.config.model import Timeouts
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.compare import FileChange, compare
from joinctl.engine.journal import Journal
from joinctl.engine.journal_record import NotedStep
from joinctl.engine.wants import File, Want
from joinctl.errors import JoinctlError, Problem
from joinctl.host import deadlines
from joinctl.inputs.component_files import ComponentFiles
from joinctl.node.installed import Installed
from joinctl.node.plan import KUBELET
from joinctl.phases.change import quorum
from joinctl.validation.ignoring import Ignored

_DEPENDANTS = {"etcd": COMPONENTS, API_SERVER: (MANAGER, SCHEDULER), KUBELET: PODS}
_NEEDED = (KUBELET, "etcd", API_SERVER)  # Each by the next.


class Rollout:
    """Each step is noted in the journal before it begins: its component, its files, and what must work after it."""

    def __init__(
        self,
        installed: Installed,
        files: ComponentFiles,
        changes: Changes,
        journal: Journal,
        timeouts: Timeouts,
        ignored: Ignored,
        check_lease: Callable[[], None],
        announce: Callable[[Sequence[Want]], None],
    ) -> None:
        self.installed, self.files, self.changes, self.journal = installed, files, changes, journal
        self.machine, self._check_lease, self._lock = files.machine, check_lease, threading.Lock()
        self.timeout = timeouts.control_plane_component_health_check
        self._kubelet_timeout = timeouts.kubelet_health_check
        self._announce = announce
        self._probes = Probes(files.machine, installed.name, timeouts.kubernetes_api_call, ignored.__contains__)

    def change(self, step: Step, later: Collection[str] = ()) -> None:
        """Also finishes a step that `withdraw` or a killed run had begun. The components in `later` restart anyway."""
        begun = self.journal.notes.begun(step.component)
        if not (step.wants or step.restart or begun):
            return
        self._check_lease()
        noted = self._noted(step, later)
        old_uid = begun.pod if begun and not compare(step.wants, self.changes.look) else ""
        try:
            self._take(noted, step.wants, lambda pod: self._note(replace(noted, pod=pod)), old_uid)
        except JoinctlError as error:
            events.note(f"failed: {error}")  # The full report has to wait until all is put back.
            raise
        self._note(replace(noted, done=True))

    def withdraw(self, step: Step, later: Collection[str]) -> None:
        """Writes the API server's new files and stops the old pod. The kubelet starts the new one 10 to 15 s later."""
        self.changes.unless_dry_run(partial(self._announce, step.wants))
        replacement = self._replacement(step.component)
        self._note(replace(self._noted(step, later), pod=replacement.old_uid))
        self.changes.apply(*step.wants)
        self.changes.unless_dry_run(partial(replacement.wait_until_ended, self.timeout))

    def put_back(self, steps: Sequence[Step]) -> list[Problem]:
        """Gives what failed, which does not keep the other steps from being taken back.

        What the others need goes first if it is down, since none of them could be proven without it.
        """
        self.changes.journal, failures = None, list[Problem]()
        own = {step.component for step in steps}
        down = [name for name in _NEEDED if len(own) > 1 and name in own and not self.serving([name])]
        differing = [step for step in steps if compare(step.wants, self.changes.look)]
        pairs = zip(steps, reversed(self.journal.notes.steps or ()), strict=True)
        for step, noted in sorted(pairs, key=lambda pair: [*down, pair[0].component].index(pair[0].component)):
            self._check_lease()
            try:
                if noted.done and noted.restart:  # What has gone down since is not waited for.
                    noted = replace(noted, dependants=self._dependants(step.component, ()))
                changed = [each.want.path for each in compare(step.wants, self.changes.look)]
                # A file that two components read has gone back with the first of them.
                if changed or (step in differing and noted.restart and self.files.edits(step.component)):
                    # An edit of a file that a flag names is the operator's work, so it is not simply overwritten.
                    for path in filter(self.machine.disk.is_file, (path for path in changed if path in noted.named)):
                        self.changes.apply(copy := self.files.set_aside(path))
                        events.note(f"{path} gets back the content that worked; the edit is in {copy.path}")
                    self._take(noted, step.wants, lambda _pod: None)
                elif noted.restart and not noted.done:
                    self.changes.unless_dry_run(partial(self.wait_until_serving, [step.component]))
                    self.changes.unless_dry_run(partial(self._verify, noted))
            except JoinctlError as error:
                failures += error.problems
        return failures

    def component(self, name: str) -> Component:
        return (
            Kubelet(self.machine)
            if name == KUBELET
            else Dependant(self.machine, self.files.runtime, name, self.files.node)
        )

    def serving(self, components: Sequence[str] = ORDER) -> list[str]:
        return [each for each in components if self.component(each).is_serving()]

    def wait_until_serving(self, components: Sequence[str]) -> None:
        for name in components:
            wait_until_serving([self.component(name)], self._kubelet_timeout if name == KUBELET else self.timeout)

    def _noted(self, step: Step, later: Collection[str]) -> NotedStep:
        """A restart also loads each file that was edited, so the way back needs the content that worked."""
        name, begun = step.component, self.journal.notes.begun(step.component)
        edited = [edit for edit in (self.files.edits(name) if step.restart else []) if edit.earlier is not None]
        for edit in edited if self.changes.journal and not self.changes.dry_run else ():
            entry = self.changes.look(edit.path)
            self.journal.keep(edit.path, replace(entry, content=edit.earlier, mode=entry.mode or 0o600))
        noted = begun or NotedStep(component=name, dependants=self._dependants(name, later) if step.restart else ())
        named = {*noted.named, *(edit.path for edit in edited)}
        paths = {*noted.paths, *named, *(want.path for want in step.wants)}
        return replace(
            noted, paths=tuple(sorted(paths)), named=tuple(sorted(named)), restart=step.restart or noted.restart, pod=""
        )

    def _note(self, step: NotedStep) -> None:
        with self._lock:
            notes = self.journal.notes
            others = [each for each in notes.steps or () if each is not notes.begun(step.component)]
            self.changes.unless_dry_run(partial(self.journal.note, replace(notes, steps=(*others, step))))

    def _take(self, step: NotedStep, wants: Sequence[Want], begin: Callable[[str], None], old_uid: str = "") -> None:
        """`begin` is called before the first change, with the UID of the pod that goes."""
        if step.restart and step.component != KUBELET:
            self._restart_pod(step, wants, begin, old_uid)
        else:
            begin("")
            self.changes.apply(*wants)
        if step.restart and step.component == KUBELET:
            self.machine.kubelet_unit.reload(self.changes)
            self.changes.act("restart the kubelet", self._restart_kubelet)
        self.changes.unless_dry_run(partial(self._verify, step))

    def _restart_kubelet(self) -> None:
        (kubelet := Kubelet(self.machine, NO_CRASH)).restart()
        wait_until_serving([kubelet], self._kubelet_timeout)

    def _restart_pod(self, step: NotedStep, wants: Sequence[Want], begin: Callable[[str], None], old_uid: str) -> None:
        name, path = step.component, self.machine.layout.manifest(step.component)
        if name == "etcd":
            self.changes.unless_dry_run(partial(quorum.hand_over, self.installed, self.machine))
        elif name == API_SERVER:
            self.changes.unless_dry_run(partial(self._announce, wants))
        replacement = self._replacement(name, old_uid)
        begin(replacement.old_uid)
        self.changes.apply(*(want for want in wants if want.path != path))
        changed = compare((want for want in wants if want.path == path), self.changes.look)
        for change in changed:
            if replacement.old_uid:
                self.changes.act(f"stop {name}", partial(self._end_pod, change, replacement))
            self.changes.apply(change.want)

        def restart() -> None:
            if not changed and (not old_uid or path not in step.paths):  # The pod stays the same.
                replacement.restart()
            if self.machine.disk.exists(path):  # Unless it goes back to a time when it had no manifest.
                self._wait_for_new(replacement)
            elif name not in PODS:
                replacement.wait_until_ended(self.timeout)

        self.changes.act(f"restart {name}", restart)

    def _end_pod(self, change: FileChange, replacement: Replacement) -> None:
        if isinstance(change.want, File):
            if self.changes.journal:
                self.journal.keep(change.want.path, change.found)
            replacement.end_old_pod(change.want, self.timeout)

    def _wait_for_new(self, replacement: Replacement) -> None:
        """With no API server to work for, being healthy is all that a controller manager or a scheduler can show."""
        if replacement.name in (MANAGER, SCHEDULER) and self.serving([API_SERVER]):
            replacement.election = Election(replacement.name, self.machine, self.installed.identity.hostname)
        wait_until_serving([replacement], self.timeout)
        if replacement.election and replacement.election.is_standby:
            events.note(f"{replacement.name} is on standby here, since another control plane leads")

    def _dependants(self, component: str, later: Collection[str]) -> tuple[str, ...]:
        """The components that serve now and the probes that pass, and have to again once this component is back."""
        if self.changes.dry_run:
            return ()
        others = self.serving([name for name in _DEPENDANTS.get(component, ()) if name not in {*later} - {API_SERVER}])
        if component == "etcd" and API_SERVER not in others:  # The other two cannot come back before it.
            others = []
        extra = self.serving(self.installed.extra_pods) if component in _NEEDED else []
        return (*others, *extra, *self._probes.passing(component, with_endpoint=bool(extra) or component not in ORDER))

    def _verify(self, step: NotedStep) -> None:
        """The pods come late, so that one which a new kubelet has begun to end has the time to show it."""
        components = (*ORDER, *self.installed.extra_pods)
        # Another release's kubelet starts each pod anew beside the old one, where it crashes until that has ended.
        for name in (name for name in PODS if step.component == KUBELET and name in step.dependants):
            Dependant(self.machine, self.files.runtime, name, self.files.node).end_back_off()
        for name in (name for name in step.dependants if name not in (*components, ENDPOINT)):
            self._probes.require(step.component, name)
        if pods := [name for name in step.dependants if name in components]:
            self.machine.clock.pause(deadlines.kubelet(1) if step.component == KUBELET else 0)
            self.wait_until_serving(pods)
        if ENDPOINT in step.dependants:
            self._probes.require(step.component, ENDPOINT)

    def _replacement(self, component: str, old_uid: str = "") -> Replacement:
        return Replacement(self.machine, self.files.runtime, component, self.files.node, old_uid)
