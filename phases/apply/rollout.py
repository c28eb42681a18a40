"""Changes one component at a time through the journal, and goes back the same way."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from joinctl import documents
from joinctl.engine import disk, events
from joinctl.engine.changes import Changes
from joinctl.engine.compare import Change, compare
from joinctl.engine.journal import Journal
from joinctl.engine.waiting import NotYet, until
from joinctl.engine.wants import File, Json, Want, parsed
from joinctl.errors import DeadlineError, JoinctlError, Problem
from joinctl.host import kubelet_unit
from joinctl.host.cri import Runtime
from joinctl.node.control_plane import COMPONENTS
from joinctl.node.installed import Installed
from joinctl.node.plan import KUBELET
from joinctl.phases.apply import quorum
from joinctl.phases.apply.replacing import Replacement, wait_kubelet
from joinctl.phases.common.health import Health
from joinctl.phases.common.kubelet import KubeletService

ORDER = ("etcd", *COMPONENTS, KUBELET)

_COME_BACK = 60


@dataclass(frozen=True)
class Rollout:
    """Each step is noted in the journal before it begins: its component, its files, and what restarts with it."""

    installed: Installed
    runtime: Runtime
    health: Health
    kubelet: KubeletService
    changes: Changes
    journal: Journal
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def steps(self) -> list[Json]:
        return list(self.journal.notes.get("steps", []))

    def change(self, component: str, wants: Sequence[Want], *, restart: bool) -> None:
        """Also finishes a step for this component that `withdraw` or a killed run had begun."""
        begun = self._begun(component)
        if not (wants or restart or begun):
            return
        step = self._step(component, wants, restart)
        is_written = begun and not compare(wants, self.changes.look)
        try:
            self._take(step, wants, partial(self._note, step), before=begun["pod"] if is_written else "")
        except JoinctlError as error:
            events.note(f"failed: {error}")  # The full report has to wait until all is put back.
            raise
        self._note(step, "", done=True)

    def withdraw(self, component: str, wants: Sequence[Want]) -> None:
        """Writes a pod's new files and stops the old pod. The kubelet starts the new one 10 to 15 s later."""
        was_serving = self.is_serving(component)
        replacement = Replacement(self.runtime, component, self.installed.name)
        self._note(self._step(component, wants, True), replacement.before)
        self.changes.apply(*wants)
        self.changes.then(partial(replacement.see_off, was_serving, wholly=False))

    def put_back(self) -> None:
        """The latest step first. One that fails does not keep the others, and leaves the journal for another try."""
        self.changes.journal, failures = None, list[Problem]()
        for step in reversed(self.steps):
            wants = [want for want in self.journal.before() if str(want.path) in step["paths"]]
            try:
                if step["done"] and step["restart"]:  # What has gone down since is not waited for.
                    step["dependants"] = self._dependants(step["component"])
                if compare(wants, self.changes.look):
                    self._take(step, wants, lambda _pod: None)
                elif step["restart"] and not step["done"]:
                    self.changes.then(partial(self.wait_until_serving, [step["component"], *step["dependants"]]))
            except JoinctlError as error:
                failures += error.problems
        if failures:
            fix = "the files are back; once the cause is mended, `joinctl rollback` finishes"
            raise JoinctlError(*(replace(problem, fix=f"{problem.fix}; {fix}") for problem in failures))

    def is_serving(self, component: str) -> Callable[[], bool]:
        if component == KUBELET:
            return self.kubelet.probe()
        return self.health.probe(component, self.health.pod(component) or {})

    def wait_until_serving(self, components: Sequence[str]) -> None:
        probes = {component: self.is_serving(component) for component in components}

        def probe() -> None:
            if down := [component for component, is_serving in probes.items() if not is_serving()]:
                detail = self.kubelet.crashes.last_words(down[0]) if time.monotonic() > late else ()
                fix = "see the logs under /var/log/pods, and `journalctl -u kubelet`"
                raise NotYet(f"not serving: {', '.join(down)}", code="ComponentUnhealthy", fix=fix, detail=detail)

        late = time.monotonic() + _COME_BACK - 3
        until(probe, timeout=_COME_BACK, interval=0.25)

    def _begun(self, component: str) -> Json:
        return next((step for step in self.steps if step["component"] == component and not step["done"]), {})

    def _step(self, component: str, wants: Sequence[Want], restart: bool) -> Json:
        begun = self._begun(component)
        return {
            "component": component,
            "paths": sorted({*(str(want.path) for want in wants), *begun.get("paths", ())}),
            "restart": restart or begun.get("restart", False),
            "dependants": begun["dependants"] if begun else self._dependants(component) if restart else [],
        }

    def _note(self, step: Json, pod: str, *, done: bool = False) -> None:
        with self._lock:
            others = [each for each in self.steps if each != self._begun(step["component"])]
            self.changes.then(partial(self.journal.note, steps=[*others, step | {"pod": pod, "done": done}]))

    def _take(self, step: Json, wants: Sequence[Want], begin: Callable[[str], None], before: str = "") -> None:
        component = step["component"]
        if not step["restart"]:
            begin("")
            self.changes.apply(*wants)
        elif component == KUBELET:
            begin("")
            self._restart_kubelet(wants)
        else:
            self._restart_pod(
                component, wants, begin, before, same_pod=str(self._manifest(component)) not in step["paths"]
            )
        self.changes.then(partial(self.wait_until_serving, step["dependants"]))

    def _restart_pod(
        self, component: str, wants: Sequence[Want], begin: Callable[[str], None], before: str, *, same_pod: bool
    ) -> None:
        was_serving = self.is_serving(component)
        if component == "etcd":
            self.changes.then(partial(quorum.make_way, self.installed, self.health.layout))
        replacement = Replacement(self.runtime, component, self.installed.name, before)
        begin(replacement.before)
        manifest = [want for want in wants if want.path == self._manifest(component)]
        self.changes.apply(*(want for want in wants if want not in manifest))
        for change in compare(manifest, self.changes.look) if replacement.before else ():
            self.changes.act(f"stop {component}", partial(self._end_pod, change, replacement, was_serving))
        self.changes.apply(*manifest)

        def restart() -> None:
            if same_pod:
                replacement.restart()
            if self.health.pod(component) is None:  # Going back to a time when it had no manifest.
                return
            try:
                replacement.wait(self.is_serving(component), was_serving, self.health.timeout)
            except DeadlineError as error:
                detail = self.kubelet.crashes.last_words(component)
                raise DeadlineError(replace(error.problems[0], detail=detail)) from None

        self.changes.act(f"restart {component}", restart)

    def _end_pod(self, change: Change, replacement: Replacement, was_serving: Callable[[], bool]) -> None:
        """The kubelet holds a new pod back for 10 to 15 s if the old one is still there, so another takes that wait.

        It is the new pod with one more annotation. It runs only if joinctl is killed before it writes the real one.
        """
        want = change.want
        pod = parsed(want.content) if isinstance(want, File) else None
        if isinstance(want, File) and isinstance(pod, dict) and isinstance(metadata := pod.get("metadata"), dict):
            metadata["annotations"] = (metadata.get("annotations") or {}) | {"joinctl/replacing": f"v1:{time.time()}"}
            if self.changes.journal:
                self.journal.keep(change)
            disk.make(replace(want, content=documents.dump(pod).encode(), opaque=True))
            replacement.see_off(was_serving, wholly=True)

    def _restart_kubelet(self, wants: Sequence[Want]) -> None:
        since = time.time()
        self.changes.apply(*wants)
        kubelet_unit.reload(self.health.layout, self.changes)

        def restart() -> None:
            self.kubelet.start()
            wait_kubelet(self.kubelet.probe(), since, self.kubelet.timeout)

        self.changes.act("restart the kubelet", restart)

    def _dependants(self, component: str) -> list[str]:
        """What serves now, and has to serve again once this component is back."""
        found = []
        for other in {"etcd": ["kube-apiserver"], KUBELET: list(self.installed.pods)}.get(component, []):
            with suppress(JoinctlError):  # Credentials that have expired are one way not to be serving.
                found += [other] if self.is_serving(other)() else []
        return found

    def _manifest(self, component: str) -> Path:
        return self.health.layout.manifest(component)
