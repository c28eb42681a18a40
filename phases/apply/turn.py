"""Control planes take turns through a Lease, so that no two restart their components at once."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timezone

from joinctl.cluster.api import Api, Conflict, path, path_of
from joinctl.engine import events
from joinctl.engine.waiting import NotYet, until
from joinctl.engine.wants import Json
from joinctl.errors import DeadlineError, JoinctlError, Problem
from joinctl.objects.core import resource

_LEASE = resource(
    "coordination.k8s.io/v1", "Lease", "joinctl", metadata={"annotations": {"joinctl/formatVersion": "1"}}
)
_DURATION, _RENEW_EVERY = 60, 5
_LONGEST_WAIT = 1800


class Turn:
    """`connect` gives an API server that answers now, if there is one: this machine's own may be restarting."""

    def __init__(self, connect: Callable[[], Api | None], holder: str) -> None:
        self._connect, self._holder = connect, holder
        self._over, self._lost = threading.Event(), ""
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._seen: tuple[object, float] = (None, 0)

    def take(self) -> None:
        """With no API server at all it goes ahead, since mending that may be the very job."""
        if self._connect() is None:
            cause = "no API server answers, so this control plane does not wait for its turn"
            events.warn([Problem(code="NoLease", cause=cause, fix="change one control plane at a time")])
            return
        until(self._claim, timeout=_LONGEST_WAIT, interval=0.5)
        self._renewer.start()

    def check(self) -> None:
        if self._lost:
            cause = f"this control plane could not renew its Lease, and {self._lost} has taken the turn"
            raise DeadlineError(Problem(code="LeaseHeld", cause=cause, fix="run the same command again"))

    def end(self) -> None:
        self._over.set()
        if self._renewer.is_alive():
            self._renewer.join()
            with suppress(NotYet, JoinctlError):  # It then runs out by itself.
                self._hold("")

    def _claim(self) -> None:
        try:
            if other := self._hold(self._holder, may_take=True):
                raise NotYet(f"it is the turn of {other}", code="LeaseHeld", fix="run the same command again")
        except Conflict as conflict:
            raise NotYet(str(conflict), code="LeaseHeld") from None

    def _renew(self) -> None:
        while not self._lost and not self._over.wait(_RENEW_EVERY):
            with suppress(NotYet, JoinctlError):
                self._lost = self._hold(self._holder)

    def _hold(self, holder: str, *, may_take: bool = False) -> str:
        """Writes the Lease, unless it is another's, whose name it then gives."""
        if (api := self._connect()) is None:
            raise NotYet("no API server answers", code="Unreachable")
        lease = api.once("GET", path_of(_LEASE))
        other = str((lease or {}).get("spec", {}).get("holderIdentity") or "")
        if lease and other not in ("", self._holder) and not (may_take and self._has_run_out(lease)):
            return other
        now = f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%S.%fZ}"
        body = (lease or _LEASE) | {
            "spec": {"holderIdentity": holder, "leaseDurationSeconds": _DURATION, "renewTime": now}
        }
        api.once(*(("PUT", path_of(_LEASE)) if lease else ("POST", path("Lease", namespace="kube-system"))), body)
        return ""

    def _has_run_out(self, lease: Json) -> bool:
        """By how long it has stayed the same here, so that clocks need not agree."""
        if self._seen[0] != lease["spec"]:
            self._seen = (lease["spec"], time.monotonic())
        return time.monotonic() - self._seen[1] > _DURATION
