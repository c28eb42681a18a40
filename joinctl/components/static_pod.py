"""A static pod as it really runs. The runtime is asked, since it answers with the API server down too."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cached_property

from joinctl.components.component import FIRST_START, RESTART, Component
from joinctl.components.kubelet import Kubelet
from joinctl.config.control_plane import PODS
from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.host import crashes, logs
from joinctl.host.cri import Container, CriError, Exit, Runtime
from joinctl.machine import Machine
from joinctl.manifests import health, reading
from joinctl.node import merging
from joinctl.node.merging import Difference

GRACE = 3  # An API server that has stopped listening would wait for its watches for as long as the kubelet lets it.
SETTLES = 2.0  # For how long a new pod has to stay up.
_READ_JOURNAL_EVERY = 3.0


class StaticPod(Component):
    """One of the control plane's, or an extra pod, which serves while all its containers run.

    Making it asks nothing of the machine.
    """

    def __init__(self, machine: Machine, runtime: Runtime, name: str, node: str, spared: int = RESTART) -> None:
        super().__init__(machine, name, spared)
        self.runtime, self.node, self.pod_name = runtime, node, f"{name}-{node}"
        self.logged_since = self.since  # From when the kubelet's log counts.
        self.needs: Component | None = None  # Until that serves, this one may well crash for want of it.
        self._journal_read, self._provided_since = 0.0, math.inf
        self._exits: dict[Container, Exit] = {}

    @classmethod
    def all_named(cls, machine: Machine, runtime: Runtime, name: str) -> list["StaticPod"]:
        """Under whichever node's name, since the disk may be a copy."""
        pods = {each.pod for each in runtime.containers() if (each.namespace, each.name) == ("kube-system", name)}
        return [cls(machine, runtime, name, pod[len(name) + 1 :]) for pod in sorted(pods) if pod.startswith(f"{name}-")]

    def containers(self) -> list[Container]:
        """Oldest first."""
        return crashes.of_static_pod(self.runtime.containers(), self.name, self.node)

    def running(self) -> Container | None:
        with suppress(CriError):  # With no runtime, nothing runs.
            return next((each for each in reversed(self.containers()) if each.running and self.is_main(each)), None)
        return None

    def is_main(self, container: Container) -> bool:
        """As opposed to a sidecar that a patch has added."""
        return container.name == self.name or self.name not in PODS

    def stop(self, seconds: int | None = None) -> None:
        """Gives each container its pod's grace period for as long as it listens, and a moment from then on."""
        pod = self.manifest()
        for container in (each for each in self.containers() if each.running):
            with ThreadPoolExecutor(1) as pool:
                ending = pool.submit(self.runtime.stop, container, grace_period(pod) if seconds is None else seconds)
                while not wait([ending], 0.1).done and (seconds or self.is_listening(pod)):
                    pass
                if not ending.done():
                    self.runtime.stop(container, GRACE)
                ending.result()

    def restart(self, seconds: int | None = None) -> None:
        """Its containers are removed: the kubelet would take one that has ended for a crash, and wait longer."""
        containers = self.containers()
        self.stop(seconds)
        for container in containers:
            with suppress(CriError):  # The kubelet removes old ones too.
                self.runtime.remove(container)
        if containers and not any(each.running for each in containers):  # It heeds no dead container's removal.
            self.remove()

    def remove(self) -> None:
        """The whole pod, at once. A kubelet that runs and still has its manifest makes another."""
        self.runtime.remove_pods(self.pod_name)

    def is_listening(self, pod: Json) -> bool:
        """Whether it still takes connections. One that is draining does, though it is no longer ready."""
        with suppress(LookupError):
            return self.name not in PODS or self.machine.accepts(health.url(pod))
        return False

    def differences(self, container: Container) -> list[Difference]:
        """From the container's image and command line to the manifest's."""
        wanted, found, runtime = reading.container(self.manifest(), container.name), [], self.runtime
        image, words = str(wanted.get("image", "")), [*(wanted.get("command") or []), *(wanted.get("args") or [])]
        if image and container.image and runtime.image_id(container.image) not in ("", runtime.image_id(image)):
            found.append(Difference("image", "another", image))
        if wanted.get("command") and (has := runtime.arguments(container)):
            if len(has) == len(words):  # The kubelet fills variables in.
                words = [own if "$" in str(word) else word for own, word in zip(has, words, strict=True)]
            found += merging.differences({"command": has}, {"command": list(map(str, words))})
        return found

    def failure(self) -> Problem | None:
        with suppress(CriError):  # A runtime that is busy or restarting is no crash of a component.
            containers = self.containers()
            if (problem := self._crashing(containers)) or (
                self.spared == FIRST_START and any(each.running for each in containers)
            ):
                return problem
        return self._not_starting()

    def last_words(self) -> tuple[str, ...]:
        """What it logged; or, if it never ran, what the kubelet logged about it."""
        with suppress(CriError):
            if containers := self.containers():
                return crashes.last_words(self.runtime.exit_of(containers[-1]))
        journal = self.machine.systemd.journal("kubelet", self.logged_since)
        return logs.telling([line for line in journal if self.name in line] or journal)

    def counts(self, container: Container, end: Exit) -> bool:
        """Whether this end is a crash. After a restart, that of an older container is the restart's own doing."""
        return end.finished >= self.since if self.spared == FIRST_START else container.created > self.since

    @cached_property
    def _health_check(self) -> Callable[[], bool]:
        def all_run() -> bool:
            wanted = {each["name"] for each in self.manifest().get("spec", {}).get("containers", ())}
            with suppress(CriError):
                return bool(wanted) and wanted <= {each.name for each in self.containers() if each.running}
            return False

        return super()._health_check if self.name in PODS else all_run

    def _crashing(self, containers: list[Container]) -> Problem | None:
        for container in containers:
            if container.exited and container not in self._exits:
                self._exits[container] = self.runtime.exit_of(container)
        if self.needs and self._exits and self._provided_since == math.inf and self.needs.is_serving():
            self._provided_since = self.machine.clock.time()
        if not containers or (self.spared == FIRST_START and not containers[-1].exited):
            return None
        own = (
            each for each in self._exits if (each.pod_uid, each.name) == (containers[-1].pod_uid, containers[-1].name)
        )
        if not (ended := [each for each in own if self.counts(each, self._exits[each])]):
            return None
        # The kubelet removes dead containers between two looks, but numbers them.
        first, last, end = ended[0], ended[-1], self._exits[ended[-1]]
        if self.needs and last.created < self._provided_since:
            return None
        count = max(len(ended), last.attempt - first.attempt + 1)
        seconds = end.finished - (self._exits[first].finished if count > 1 else first.created)
        return crashes.crashed(self.name, last, end, count) if self.is_crash_loop(count, seconds) else None

    def _not_starting(self) -> Problem | None:
        if self.machine.clock.time() < max(self._journal_read, self.logged_since) + _READ_JOURNAL_EVERY:
            return None
        self._journal_read = self.machine.clock.time()
        stopped = () if self.spared == FIRST_START else Kubelet(self.machine).not_running()
        journal = self.machine.systemd.journal("kubelet", self.logged_since)
        return crashes.not_starting(self.name, self.node, journal) or next(iter(stopped), None)


def grace_period(pod: Json) -> int:
    return int(pod.get("spec", {}).get("terminationGracePeriodSeconds", 30))
