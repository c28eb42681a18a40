"""The kubelet, as a systemd service."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from joinctl.components.component import FIRST_START, Component
from joinctl.config.kubeconfig import Access
from joinctl.engine.wants import Absent
from joinctl.errors import InputError, Problem, TrustError
from joinctl.host import logs
from joinctl.kubelet import flags
from joinctl.machine import Machine
from joinctl.node.plan import KUBELET
from joinctl.pki import kubelet_serving
from joinctl.pki.contexts import access_in

_STARTED = "ExecMainStartTimestampMonotonic"
_SETTLES = 1.0
_DEVICE_PLUGINS = Path("/var/lib/kubelet/device-plugins/kubelet.sock")  # Whatever its --root-dir.


class Kubelet(Component):
    code, fix = "KubeletUnhealthy", "see `journalctl -u kubelet`"

    def __init__(self, machine: Machine, spared: int = FIRST_START) -> None:
        super().__init__(machine, KUBELET, spared)
        self.settles, self.interval = (0.0, 0.05) if spared else (_SETTLES, 0.1)
        self.waiting_for = (
            "the kubelet does not answer on its health port" if spared else "the new kubelet is not healthy yet"
        )
        self._starts: dict[str, float] = {}  # When each instance was first seen.

    def restart(self) -> None:
        """A kubelet does not sync the serving certificate that it makes, and never starts with one that is empty."""
        disk, pair = self.machine.disk, self._serving_pair()
        for path in pair if b"" in map(disk.read, pair) else ():
            disk.make(Absent(path=path))
        self._drop_empty_checkpoints()
        self.machine.systemd.restart(KUBELET)
        if not self.spared:
            self._starts = {self.machine.systemd.show(KUBELET, _STARTED)[_STARTED]: self.machine.clock.monotonic()}

    def provide_serving_certificate(self, node: str) -> None:
        """The one that it would sign itself. It would make two RSA keys for that, before it does anything else."""
        settings, (certificate, key) = self.machine.kubelet_unit.settings(), self._serving_pair()
        has_other = settings.get("serverTLSBootstrap", False) or settings.get("tlsCertFile", "")
        if not (has_other or (self.machine.disk.read(certificate) and self.machine.disk.read(key))):
            self.stop()  # One that systemd keeps restarting may be making its own.
            self.machine.disk.make(Absent(path=certificate))  # It must never stand beside another's key.
            for file in kubelet_serving.self_signed(node, certificate, key):
                self.machine.disk.make(file)

    def serving_instance(self) -> str:
        """A first start is asked for no more than its health, so that the next phases need not wait."""
        return super().serving_instance() if self.spared or self.manages_containers() else ""

    def manages_containers(self) -> bool:
        """It serves /healthz before it starts its container manager, whose last step is to open this socket."""
        return self.machine.accepts_at(_DEVICE_PLUGINS)

    def stop(self) -> None:
        self.machine.systemd.stop(KUBELET)

    def is_stopped(self) -> bool:
        return self.machine.systemd.show(KUBELET, "ActiveState")["ActiveState"] in ("inactive", "failed")

    def not_running(self) -> Iterator[Problem]:
        if (state := self.machine.systemd.show(KUBELET, "SubState")["SubState"]) not in ("", "running"):
            cause = f"the kubelet is not running ({state}), so nothing would start a changed static pod"
            fix = "run `systemctl restart kubelet`; if it does not stay up, see `joinctl doctor`"
            yield Problem(code="KubeletStopped", cause=cause, fix=fix)

    def has_api_server(self) -> bool:
        """Whether the one in its kubeconfig is ready now, and lets it in."""
        with suppress(TrustError, InputError):
            access = access_in(self.machine.layout.kubeconfig(KUBELET), self.machine.disk.read)
            return access is not None and self._asking(access, "/readyz")()
        return False

    def start(self) -> tuple[str, float] | None:
        """Which instance runs, and since when."""
        unit, clock = self.machine.systemd.show(KUBELET, "SubState", "InvocationID", _STARTED), self.machine.clock
        age = clock.monotonic() - int(unit[_STARTED] or 0) / 1e6
        return (unit["InvocationID"], clock.time() - age) if unit["SubState"] == "running" else None

    def failure(self) -> Problem | None:
        unit = self.machine.systemd.show(KUBELET, "SubState", "NRestarts", _STARTED, "ExecMainStatus")
        now, state = self.machine.clock.monotonic(), unit["SubState"]
        self._starts.setdefault(unit[_STARTED], now)
        # systemd's count may include an earlier crash loop, and ours a restart that someone asked for.
        crashes = min(len(self._starts) - 1, int(unit["NRestarts"] or 0)) + state.startswith(("auto-restart", "dead"))
        if state == "failed":
            cause = f"the kubelet failed with status {unit['ExecMainStatus']}, and systemd does not start it again"
        elif self.is_crash_loop(crashes, now - min(self._starts.values())):
            cause = f"the kubelet has crashed{f' {crashes} times' if crashes > 1 else ''}"
        else:
            return None
        return logs.crash(KUBELET, cause, self.last_words())

    def last_words(self) -> tuple[str, ...]:
        return logs.telling(self.machine.systemd.journal(KUBELET, self.since))

    def sync_serving_certificate(self) -> None:
        for path in filter(self.machine.disk.is_file, self._serving_pair()):
            self.machine.disk.sync(path)

    @cached_property
    def _health_check(self) -> Callable[[], bool]:
        """With its health port off, a kubelet counts as healthy."""
        settings = self.machine.kubelet_unit.settings()
        host, port = settings.get("healthzBindAddress", "127.0.0.1"), settings.get("healthzPort", 10248)
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        server = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        return self._asking(Access(server=server, insecure=True), "/healthz") if port else lambda: True

    def _drop_empty_checkpoints(self) -> None:
        """Started by its package alone, a kubelet stores that it has no policy, and then refuses to start with one."""
        settings, disk = self.machine.kubelet_unit.settings(), self.machine.disk
        for manager in ("cpu", "memory"):
            folder = flags.last(settings.command, "root-dir") or self.machine.layout.kubelet
            has_none = (
                b'"policyname":"none"' in (disk.read(path := Path(folder, f"{manager}_manager_state")) or b"").lower()
            )
            if has_none and settings.get(f"{manager}ManagerPolicy", "none").lower() != "none":
                self.stop()
                disk.make(Absent(path=path))

    def _serving_pair(self) -> list[Path]:
        folder = (
            flags.last(self.machine.kubelet_unit.effective_flags(), "cert-dir") or self.machine.layout.kubelet / "pki"
        )
        return [Path(folder, name) for name in ("kubelet.crt", "kubelet.key")]
