"""Changes one component at a time through the journal, and goes back the same way."""

import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from joinctl.components import certificates
from joinctl.components.component import NO_CRASH, Component
from joinctl.components.election import Election
from joinctl.components.kubelet import Kubelet
from joinctl.components.probes import Probes
from joinctl.components.replacement import Dependant, Replacement
from joinctl.components.waits import wait_until_serving
from joinctl.config.control_plane import API_SERVER, COMPONENTS, MANAGER, SCHEDULER
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.compare import FileChange, compare
from joinctl.engine.journal import Journal
from joinctl.engine.wants import File, Json, Want, parsed
from joinctl.errors import DeadlineError, JoinctlError, Problem
from joinctl.host.cri import Runtime
from joinctl.machine import Machine
from joinctl.node.installed import Installed
from joinctl.node.plan import KUBELET
from joinctl.phases.apply import quorum
from joinctl.phases.apply.guards import Guards

ORDER = ("etcd", *COMPONENTS, KUBELET)

_PODS = ORDER[:-1]
_DEPENDANTS = {"etcd": list(COMPONENTS), API_SERVER: [MANAGER, SCHEDULER], KUBELET: list(_PODS)}


@dataclass(frozen=True)
class Rollout:
    """Each step is noted in the journal before it begins: its component, its files, and what must work after it."""

    installed: Installed
    runtime: Runtime
    machine: Machine
    timeout: float
    kubelet_timeout: float
    changes: Changes
    journal: Journal
    guards: Guards
    working: Probes
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def steps(self) -> list[Json]:
        return list(self.journal.notes.get("steps", []))

    def change(self, component: str, wants: Sequence[Want], *, restart: bool, later: Collection[str] = ()) -> None:
        """Also finishes a step that `withdraw` or a killed run had begun. Those in `later` restart anyway."""
        begun = self._begun(component)
        if not (wants or restart or begun):
            return
        step = self._step(component, wants, restart, later)
        is_written = begun and not compare(wants, self.changes.look)
        try:
            self._take(step, wants, partial(self._note, step), before=begun["pod"] if is_written else "")
        except JoinctlError as error:
            events.note(f"failed: {error}")  # The full report has to wait until all is put back.
            raise
        self._note(step, "", done=True)

    def withdraw(self, component: str, wants: Sequence[Want], later: Collection[str] = ()) -> None:
        """Writes a pod's new files and stops the old pod. The kubelet starts the new one 10 to 15 s later."""
        replacement = self._replacement(component)
        self._note(self._step(component, wants, True, later), replacement.old_uid)
        self.changes.apply(*wants)
        self.changes.unless_dry_run(partial(replacement.wait_until_ended, self.timeout))

    def put_back(self, earlier: Sequence[Want]) -> list[Problem]:
        """The latest step first. Gives what failed, which does not keep the other steps from being taken back."""
        self.changes.journal, failures = None, list[Problem]()
        for step in reversed(self.steps):
            wants = [want for want in earlier if str(want.path) in step["paths"]]
            try:
                if step["done"] and step["restart"]:  # What has gone down since is not waited for.
                    step["dependants"] = self._dependants(step["component"], ())
                if changed := compare(wants, self.changes.look):
                    self._set_aside([each.want.path for each in changed], step)
                    self._take(step, wants, lambda _pod: None)
                elif step["restart"] and not step["done"]:
                    self.changes.unless_dry_run(partial(self.wait_until_serving, [step["component"]]))
                    self.changes.unless_dry_run(partial(self._verify, step))
            except JoinctlError as error:
                failures += error.problems
        return failures

    def component(self, name: str) -> Component:
        return (
            Kubelet(self.machine)
            if name == KUBELET
            else Dependant(self.machine, self.runtime, name, self.installed.name)
        )

    def serving(self, components: Sequence[str] = ORDER) -> list[str]:
        return [each for each in components if self.component(each).is_serving()]

    def wait_until_serving(self, components: Sequence[str]) -> None:
        for name in components:
            wait_until_serving([self.component(name)], self.kubelet_timeout if name == KUBELET else self.timeout)

    def wait_for_certificate(self, component: str) -> None:
        try:
            certificates.wait_until_presented(self.component(component))
        except DeadlineError:
            self.change(component, (), restart=True)
            certificates.wait_until_presented(self.component(component))

    def _begun(self, component: str) -> Json:
        return next((step for step in self.steps if step["component"] == component and not step["done"]), {})

    def _step(self, component: str, wants: Sequence[Want], restart: bool, later: Collection[str]) -> Json:
        """A restart also loads each file that was edited, so the way back needs the content that worked."""
        begun, edits = self._begun(component), self.guards.files.edits(component) if restart else []
        if restart and component != KUBELET:
            manifest = (want for want in wants if want.path == self._manifest(component))
            pod = next((parsed(want.content) for want in manifest if isinstance(want, File)), None)
            self.guards.check(component, pod if isinstance(pod, dict) else self.component(component).manifest())
        edited = {edit.path: edit.earlier for edit in edits if edit.earlier is not None}
        for path, content in edited.items() if self.changes.journal else ():
            found = replace(entry := self.changes.look(path), content=content, mode=entry.mode or 0o600)
            self.changes.unless_dry_run(
                partial(self.journal.keep, FileChange(want=File(path=path, content=b""), found=found, what=""))
            )
        named = sorted({*map(str, edited), *begun.get("named", ())})
        return {
            "component": component,
            "paths": sorted({*(str(want.path) for want in wants), *begun.get("paths", ()), *named}),
            "named": named,
            "restart": restart or begun.get("restart", False),
            "dependants": begun["dependants"] if begun else self._dependants(component, later) if restart else [],
        }

    def _set_aside(self, paths: Sequence[Path], step: Json) -> None:
        """An edit of a file that a flag names is the operator's work, so it is not simply overwritten."""
        for path in (path for path in paths if str(path) in step.get("named", ()) and self.machine.disk.exists(path)):
            self.changes.apply(copy := self.guards.files.set_aside(path))
            events.note(f"{path} gets back the content that worked; the edit is in {copy.path}")

    def _note(self, step: Json, pod: str, *, done: bool = False) -> None:
        with self._lock:
            others = [each for each in self.steps if each != self._begun(step["component"])]
            self.changes.unless_dry_run(partial(self.journal.note, steps=[*others, step | {"pod": pod, "done": done}]))

    def _take(self, step: Json, wants: Sequence[Want], begin: Callable[[str], None], before: str = "") -> None:
        if not step["restart"]:
            begin("")
            self.changes.apply(*wants)
        elif step["component"] == KUBELET:
            begin("")
            self._restart_kubelet(wants)
        else:
            self._restart_pod(step, wants, begin, before)
        self.changes.unless_dry_run(partial(self._verify, step))

    def _verify(self, step: Json) -> None:
        """The pods come last, so that one which a new kubelet has begun to end has the time to show it."""
        for name in (name for name in step["dependants"] if name not in ORDER):
            self.working.require(step["component"], name)
        if pods := [name for name in step["dependants"] if name in ORDER]:
            self.machine.clock.pause(1 if step["component"] == KUBELET else 0)
            self.wait_until_serving(pods)

    def _restart_pod(self, step: Json, wants: Sequence[Want], begin: Callable[[str], None], before: str) -> None:
        component = step["component"]
        if component == "etcd":
            self.changes.unless_dry_run(partial(quorum.hand_over, self.installed, self.machine))
        replacement = self._replacement(component, before)
        begin(replacement.old_uid)
        manifest = [want for want in wants if want.path == self._manifest(component)]
        self.changes.apply(*(want for want in wants if want not in manifest))
        changed = compare(manifest, self.changes.look)
        same_pod = not changed and (not before or str(self._manifest(component)) not in step["paths"])
        for change in changed if replacement.old_uid else ():
            self.changes.act(f"stop {component}", partial(self._end_pod, change, replacement))
        self.changes.apply(*manifest)

        def restart() -> None:
            if same_pod:
                replacement.restart()
            if self.machine.disk.exists(
                self._manifest(component)
            ):  # Unless it goes back to a time when it had no manifest.
                self._wait_for_new(replacement)

        self.changes.act(f"restart {component}", restart)

    def _wait_for_new(self, replacement: Replacement) -> None:
        if replacement.name in (MANAGER, SCHEDULER) and self.serving([API_SERVER]):
            replacement.election = Election(replacement.name, self.machine, self.installed.identity.hostname)
        wait_until_serving([replacement], self.timeout)
        if replacement.election and replacement.election.is_standby:
            events.note(f"{replacement.name} is on standby here, since another control plane leads")

    def _end_pod(self, change: FileChange, replacement: Replacement) -> None:
        if isinstance(change.want, File):
            if self.changes.journal:
                self.journal.keep(change)
            replacement.end_old_pod(change.want, self.timeout)

    def _restart_kubelet(self, wants: Sequence[Want]) -> None:
        self.changes.apply(*wants)
        self.machine.kubelet_unit.reload(self.changes)

        def restart() -> None:
            (kubelet := Kubelet(self.machine, NO_CRASH)).restart()
            wait_until_serving([kubelet], self.kubelet_timeout)

        self.changes.act("restart the kubelet", restart)

    def _dependants(self, component: str, later: Collection[str]) -> list[str]:
        """The components that serve now and the probes that pass, and have to again once this component is back."""
        if self.changes.dry_run:
            return []
        others = self.serving([name for name in _DEPENDANTS.get(component, []) if name not in {*later} - {API_SERVER}])
        if component == "etcd" and API_SERVER not in others:  # The other two cannot come back before it.
            others = []
        return [*others, *self.working.passing(component)]

    def _replacement(self, component: str, before: str = "") -> Replacement:
        return Replacement(self.machine, self.runtime, component, self.installed.name, before)

    def _manifest(self, component: str) -> Path:
        return self.machine.layout.manifest(component)
