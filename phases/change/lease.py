"""Control planes take turns through a Lease, so that no two restart their components at once."""

import threading
from collections.abc import Callable
from contextlib import suppress

from joinctl.cluster.api import Api, Conflict, path, path_of
from joinctl.engine import events
from joinctl.engine.waiting import Clock, NotYet
from joinctl.engine.wants import Json
from joinctl.errors import DeadlineError, JoinctlError, Problem
from joinctl.host import deadlines
from joinctl.inputs.cluster import NoApiServer
from joinctl.objects.core import resource

_LEASE = resource(
    "coordination.k8s.io/v1", "Lease", "joinctl", metadata={"annotations": {"joinctl/formatVersion": "1"}}
)
_DURATION, _RENEW_EVERY = 60, 5
_LONGEST_WAIT = 1800


class Lease:
    """`connect` gives an API server that answers now: this machine's own may be restarting."""

    def __init__(self, clock: Clock, connect: Callable[[], Api]) -> None:
        self._clock, self._connect, self._holder, self._lock = clock, connect, "", threading.Lock()
        self._stop_renewing: Callable[[], None] | None = None
        self._seen: tuple[object, float] = (None, 0)
        self._renewed, self._is_lost = 0.0, False

    def take(self, holder: str) -> bool:
        """False with no API server at all. The run then goes ahead, since mending that may be the very job."""
        self._holder = holder
        try:
            self._connect()
        except NoApiServer as reason:
            cause = f"{reason}, so this control plane does not wait for its turn"
            events.warn([Problem(code="NoLease", cause=cause, fix="change one control plane at a time")])
            self._is_lost = False
            return False
        self._clock.until(self._claim, timeout=deadlines.component(_LONGEST_WAIT), interval=0.5)
        self._stop_renewing = self._stop_renewing or self._clock.every(_RENEW_EVERY, self._renew)
        return True

    def retake(self) -> None:
        """If another control plane has had it meanwhile."""
        try:
            self.check()
        except DeadlineError:
            self.take(self._holder)

    def check(self) -> None:
        """A process that was paused asks first: another may have had the turn meanwhile, and even given it back."""
        if self._renewed and self._clock.monotonic() - self._renewed > 2 * _RENEW_EVERY:
            self._renew()
        if self._is_lost:
            cause = "this control plane could not renew its Lease in time, and another has had the turn since"
            raise DeadlineError(Problem(code="LeaseHeld", cause=cause, fix="run the same command again"))

    def release(self) -> None:
        stop, self._stop_renewing = self._stop_renewing, None
        if stop:
            stop()
            with suppress(NotYet, JoinctlError):  # It then runs out by itself.
                self._hold("", may_take=False)

    def _claim(self) -> None:
        try:
            with self._lock:
                if (other := self._hold(self._holder, may_take=True)) is not None:
                    raise NotYet(f"it is the turn of {other}", code="LeaseHeld", fix="run the same command again")
                self._is_lost = False
        except Conflict as conflict:
            raise NotYet(str(conflict), code="LeaseHeld") from None

    def _renew(self) -> None:
        with self._lock, suppress(NotYet, JoinctlError):
            self._is_lost = self._is_lost or self._hold(self._holder, may_take=False) is not None

    def _hold(self, holder: str, *, may_take: bool) -> str | None:
        """Writes the Lease, unless it is not this node's to write. It then gives its holder, who may be nobody."""
        api = self._connect()
        lease = api.once("GET", path_of(_LEASE))
        other = str((lease or {}).get("spec", {}).get("holderIdentity") or "")
        if lease and other != self._holder and not (may_take and (not other or self._has_run_out(lease))):
            return other
        now = f"{self._clock.now():%Y-%m-%dT%H:%M:%S.%fZ}"
        body = (lease or _LEASE) | {
            "spec": {"holderIdentity": holder, "leaseDurationSeconds": _DURATION, "renewTime": now}
        }
        api.once(*(("PUT", path_of(_LEASE)) if lease else ("POST", path("Lease", namespace="kube-system"))), body)
        self._renewed = self._clock.monotonic()
        return None

    def _has_run_out(self, lease: Json) -> bool:
        """By how long it has stayed the same here, so that clocks need not agree."""
        if self._seen[0] != lease["spec"]:
            self._seen = (lease["spec"], self._clock.monotonic())
        return self._clock.monotonic() - self._seen[1] > _DURATION
