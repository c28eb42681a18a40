"""A static pod that is being replaced, and one that went down with it. The timings are measured on real kubelets."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from joinctl import documents
from joinctl.components import duplicates
from joinctl.components.component import NO_CRASH, RESTART
from joinctl.components.election import Election
from joinctl.components.kubelet import Kubelet
from joinctl.components.static_pod import GRACE, SETTLES, StaticPod, grace_period
from joinctl.components.waits import CrashWatch
from joinctl.config.control_plane import API_SERVER
from joinctl.engine import events
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import File, parsed
from joinctl.errors import DeadlineError, JoinctlError
from joinctl.host import deadlines
from joinctl.host.cri import Container, CriError, Exit, Runtime
from joinctl.machine import Machine

STAND_IN = "joinctl/replacing"  # The annotation of the pod that takes the kubelet's wait between the old and the new.
_HANDOVER = 8.0  # A new pod that has had to wait for the old one's end is tried again after 10 to 15 s.
_STUCK = 30.0  # Twice the longest time that a kubelet holds a new pod back.
_RELIST = 1.2  # The cgroup may go before the kubelet next lists its pods, once a second, and lets go of this one.
_POD_CGROUPS = ("kubepods*/*pod{}*", "kubepods*/*/*pod{}*", "memory/kubepods*/*pod{}*", "memory/kubepods*/*/*pod{}*")


class Replacement(StaticPod):
    """It serves once a container that the kubelet has made from the new manifest does. Make it before that is written.

    `old_uid` is the pod that was there, if a killed run recorded that. The quorum misses etcd, so that may not crash.
    """

    settles, interval = SETTLES, 0.2

    def __init__(self, machine: Machine, runtime: Runtime, name: str, node: str, old_uid: str = "") -> None:
        super().__init__(machine, runtime, name, node, NO_CRASH if name == "etcd" else RESTART)
        last = next(reversed(self.containers()), None)
        self.old_uid, self._old_pod = old_uid or (last.pod_uid if last else ""), self.manifest()
        self._was_running = bool(last and last.running and last.pod_uid == self.old_uid)
        self.election: Election | None = None  # That it has to take part in.
        self._awaited: float | None = None  # Since when the kubelet has owed a new pod.
        self._kubelet_is_stuck, self._may_restart_kubelet = False, True

    def restart(self, seconds: int | None = None) -> None:
        """For a pod that stays the same."""
        super().restart(seconds)
        self.old_uid, self._was_running, self._may_restart_kubelet = "", False, False

    def end_old_pod(self, manifest: File, timeout: float) -> None:
        """The kubelet holds a new pod back for 10 to 15 s if the old one is still there, so a stand-in takes that wait.

        It is the new pod with one more annotation. It runs only if joinctl stalls before it writes the real one.
        """
        pod, clock, disk = parsed(manifest.content), self.machine.clock, self.machine.disk
        if not (isinstance(pod, dict) and isinstance(metadata := pod.get("metadata"), dict)):
            return

        metadata["annotations"] = (metadata.get("annotations") or {}) | {STAND_IN: f"v1:{clock.time()}"}
        disk.make(replace(manifest, content=documents.dump(pod).encode(), opaque=True))
        try:
            self.wait_until_ended(timeout)
        except JoinctlError:
            disk.make(manifest)
            raise
        if not self._kubelet_is_stuck:
            self.wait_until_released()

    def wait_until_released(self) -> None:
        """A while, for the kubelet's last step with the old pod: its cgroup."""
        clock, disk = self.machine.clock, self.machine.disk

        def has_no_cgroup() -> None:
            if any(disk.glob(Path("/sys/fs/cgroup"), pattern.format(self.old_uid)) for pattern in _POD_CGROUPS):
                raise NotYet(f"the kubelet has not let go of the old {self.name} yet")

        with suppress(DeadlineError, FileNotFoundError):
            clock.until(has_no_cgroup, timeout=deadlines.kubelet(_HANDOVER), interval=0.05)
        clock.pause(_RELIST)

    def wait_until_ended(self, timeout: float) -> None:
        """For the kubelet to stop the old container, once the manifest has changed."""
        crashes = CrashWatch(self)
        due = self.machine.clock.time() + grace_period(self._old_pod) + deadlines.kubelet(_HANDOVER)

        def probe() -> None:
            if self._finds_kubelet_stuck(due):
                return
            with suppress(CriError):
                own = (each for each in self.runtime.containers() if self.is_main(each) and each.running)
                if not (old := next((each for each in own if each.pod_uid == self.old_uid), None)):
                    return
                self._hurry(old)
            crashes.check()
            raise NotYet(f"the old {self.name} has not ended yet", code=self.code, fix=self.fix)

        self.machine.clock.until(probe, timeout=timeout + grace_period(self._old_pod), interval=0.05)

    def serving_instance(self) -> str:
        self.waiting_for = f"the new {self.name} does not serve yet"
        with suppress(CriError):
            last = next(reversed(self.containers()), None)
            if self.name == "etcd" and self._was_running:
                self._free_the_kubelet(last)
            if not (last and self._is_new(last)) and self._restart_stuck_kubelet():
                return ""
            if last and last.running and not self._is_new(last):
                self._hurry(last)
            elif last and last.running and super().serving_instance() and self._is_at_work(last):
                if self._has_manifest(last):
                    return last.id
                self.waiting_for = f"the new {self.name} has another image or other flags than its manifest"
        return ""

    def counts(self, container: Container, end: Exit) -> bool:
        return super().counts(container, end) and self._is_new(container)

    def _is_at_work(self, container: Container) -> bool:
        return self.election is None or self.election.is_at_work(self.manifest(), container)

    def _hurry(self, old: Container) -> None:
        if not self.is_listening(self._old_pod):
            self.runtime.stop(old, GRACE)

    def _free_the_kubelet(self, last: Container | None) -> None:
        """It deletes the old mirror pod first, and the local API server, with no etcd, holds that call for 34 s."""
        is_early = self.machine.clock.time() - self.since < deadlines.kubelet(_HANDOVER)
        if is_early or (last and (last.running or self._is_new(last))):
            return
        server = StaticPod(self.machine, self.runtime, API_SERVER, self.node)
        if (container := server.running()) and container.created < self.since:
            events.note(f"restarting {API_SERVER}, which has no etcd and keeps the kubelet waiting")
            server.restart(seconds=1)

    def _finds_kubelet_stuck(self, due: float) -> bool:
        """One that has had no API server since its start lets go of no pod, and so never starts the next."""
        if not self._kubelet_is_stuck and self.machine.clock.time() > due:
            self._kubelet_is_stuck = not Kubelet(self.machine).has_api_server()
        return self._kubelet_is_stuck

    def _restart_stuck_kubelet(self) -> bool:
        """The new one knows only the new manifest. It would leave the old pod running, on the ports that both need."""
        self._awaited = self._awaited or self.machine.clock.time()
        if not (self._may_restart_kubelet and self._finds_kubelet_stuck(self._awaited + deadlines.kubelet(_STUCK))):
            return False
        events.note(f"restarting the kubelet, which has no API server and keeps the old {self.name}")
        self._may_restart_kubelet = False
        self.stop()
        Kubelet(self.machine).restart()
        self.remove()
        return True

    def _is_new(self, container: Container) -> bool:
        """A manifest that means the same, as after a spelt-out default, gives the same UID in a new sandbox."""
        sandbox = self.runtime.sandboxes().get(container.sandbox)
        if not sandbox or (STAND_IN in sandbox.annotations and STAND_IN not in str(self.manifest().get("metadata"))):
            return False
        written = self.machine.disk.times(self.machine.layout.manifest(self.name)).written
        return container.pod_uid != self.old_uid or sandbox.created > written

    def _has_manifest(self, container: Container) -> bool:
        """Only a renewal goes ahead beside a second manifest, and it restarts whichever runs."""
        is_doubled = not self.old_uid and any(each.component == self.name for each in duplicates.find(self.machine))
        return is_doubled or not self.differences(container)


class Dependant(StaticPod):
    """A pod that went down with another. It need not sit out the back-off of the crashes that it had then."""

    interval = 0.25

    def serving_instance(self) -> str:
        if instance := super().serving_instance():
            return instance
        self.end_back_off()
        return ""

    def end_back_off(self) -> None:
        with suppress(CriError):
            if (own := self.containers()) and all(each.exited and each.created < self.since for each in own):
                self.restart()
