"""Changes one component at a time through the journal, and goes back the same way."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from joinctl import documents
from joinctl.config.control_plane import COMPONENTS
from joinctl.engine import disk, events
from joinctl.engine.changes import Changes
from joinctl.engine.compare import FileChange, compare
from joinctl.engine.journal import Journal
from joinctl.engine.waiting import pause
from joinctl.engine.wants import File, Json, Want, parsed
from joinctl.errors import DeadlineError, JoinctlError, Problem
from joinctl.host import kubelet_unit
from joinctl.host.cri import Container, Runtime
from joinctl.node.installed import Installed
from joinctl.node.plan import KUBELET
from joinctl.phases.apply import quorum
from joinctl.phases.apply.guards import Guards
from joinctl.phases.apply.leading import MANAGER, SCHEDULER, Leading
from joinctl.phases.apply.replacing import STAND_IN, Replacement, wait_kubelet
from joinctl.phases.apply.working import API_SERVER, Working
from joinctl.phases.common.health import Health
from joinctl.phases.common.kubelet import KubeletService

ORDER = ("etcd", *COMPONENTS, KUBELET)

_PODS = ORDER[:-1]
_DEPENDANTS = {"etcd": list(COMPONENTS), API_SERVER: [MANAGER, SCHEDULER], KUBELET: list(_PODS)}


@dataclass(frozen=True)
class Rollout:
    """Each step is noted in the journal before it begins: its component, its files, and what must work after it."""

    installed: Installed
    runtime: Runtime
    health: Health
    kubelet: KubeletService
    changes: Changes
    journal: Journal
    guards: Guards
    working: Working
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
        self._note(self._step(component, wants, True, later), replacement.before)
        self.changes.apply(*wants)
        self.changes.unless_dry_run(partial(replacement.see_off, self.health.timeout, wholly=False))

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

    def is_serving(self, component: str) -> Callable[[], bool]:
        if component == KUBELET:
            return self.kubelet.probe()
        return self.health.probe(component, self.health.pod(component) or {})

    def serving(self, components: Sequence[str] = ORDER) -> list[str]:
        return [
            each for each in components if (self.kubelet.probe()() if each == KUBELET else self.health.is_serving(each))
        ]

    def wait_until_serving(self, components: Sequence[str]) -> None:
        for component in components:
            if component == KUBELET:
                self.kubelet.wait_healthy()
            elif not self.health.is_serving(component):
                wait = self._replacement(component).come_back
                self._explained(component, partial(wait, self.is_serving(component), self.health.timeout))

    def _begun(self, component: str) -> Json:
        return next((step for step in self.steps if step["component"] == component and not step["done"]), {})

    def _step(self, component: str, wants: Sequence[Want], restart: bool, later: Collection[str]) -> Json:
        """A restart also loads each file that was edited, so the way back needs the content that worked."""
        begun, edits = self._begun(component), self.guards.files.edits(component) if restart else []
        if restart and component != KUBELET:
            manifest = (want for want in wants if want.path == self._manifest(component))
            pod = next((parsed(want.content) for want in manifest if isinstance(want, File)), None)
            self.guards.check(component, pod if isinstance(pod, dict) else self.health.pod(component) or {})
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
        for path in (path for path in paths if str(path) in step.get("named", ()) and path.exists()):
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
            pause(1 if step["component"] == KUBELET else 0)
            self.wait_until_serving(pods)

    def _restart_pod(self, step: Json, wants: Sequence[Want], begin: Callable[[str], None], before: str) -> None:
        component = step["component"]
        if component == "etcd":
            self.changes.unless_dry_run(partial(quorum.make_way, self.installed, self.health.layout))
        replacement = self._replacement(component, before)
        begin(replacement.before)
        manifest = [want for want in wants if want.path == self._manifest(component)]
        self.changes.apply(*(want for want in wants if want not in manifest))
        changed = compare(manifest, self.changes.look)
        same_pod = not changed and (not before or str(self._manifest(component)) not in step["paths"])
        for change in changed if replacement.before else ():
            self.changes.act(f"stop {component}", partial(self._end_pod, change, replacement))
        self.changes.apply(*manifest)

        def restart() -> None:
            if same_pod:
                replacement.restart()
            if self.health.pod(component) is not None:  # Unless it goes back to a time when it had no manifest.
                self._wait_for_new(replacement)

        self.changes.act(f"restart {component}", restart)

    def _wait_for_new(self, replacement: Replacement) -> None:
        """With no API server to work for, being healthy is all that a controller manager or a scheduler can show."""
        component, is_serving = replacement.component, self.is_serving(replacement.component)
        leading = Leading(component, self.working, self.installed.machine.hostname)
        elects = component in (MANAGER, SCHEDULER) and self.health.is_serving(API_SERVER)

        def works(container: Container) -> bool:
            return is_serving() and (not elects or leading.is_at_work(container))

        self._explained(component, partial(replacement.wait, works, self.health.timeout))
        if leading.is_standby:
            events.note(f"{component} is on standby here, since another control plane leads")

    def _end_pod(self, change: FileChange, replacement: Replacement) -> None:
        """The kubelet holds a new pod back for 10 to 15 s if the old one is still there, so another takes that wait.

        It is the new pod with one more annotation. It runs only if joinctl stalls before it writes the real one.
        """
        want = change.want
        pod = parsed(want.content) if isinstance(want, File) else None
        if isinstance(want, File) and isinstance(pod, dict) and isinstance(metadata := pod.get("metadata"), dict):
            metadata["annotations"] = (metadata.get("annotations") or {}) | {STAND_IN: f"v1:{time.time()}"}
            if self.changes.journal:
                self.journal.keep(change)
            disk.make(replace(want, content=documents.dump(pod).encode(), opaque=True))
            try:
                replacement.see_off(self.health.timeout, wholly=True)
            except JoinctlError:
                disk.make(want)
                raise

    def _restart_kubelet(self, wants: Sequence[Want]) -> None:
        since = time.time()
        self.changes.apply(*wants)
        kubelet_unit.reload(self.health.layout, self.changes)

        def restart() -> None:
            self.kubelet.start()
            wait_kubelet(self.kubelet.probe(), since, self.kubelet.timeout)

        self.changes.act("restart the kubelet", restart)

    def _dependants(self, component: str, later: Collection[str]) -> list[str]:
        """The components that serve now and the probes that pass, and have to again once this component is back."""
        if self.changes.dry_run:
            return []
        others = self.serving([name for name in _DEPENDANTS.get(component, []) if name not in {*later} - {API_SERVER}])
        if component == "etcd" and API_SERVER not in others:  # The other two cannot come back before it.
            others = []
        return [*others, *self.working.passing(component)]

    def _explained(self, component: str, wait: Callable[[], None]) -> None:
        try:
            wait()
        except DeadlineError as error:
            detail = self.kubelet.crashes.last_words(component)
            raise DeadlineError(replace(error.problems[0], detail=detail)) from None

    def _replacement(self, component: str, before: str = "") -> Replacement:
        return Replacement(self.runtime, component, self.installed.name, before, self.health.layout)

    def _manifest(self, component: str) -> Path:
        return self.health.layout.manifest(component)
