"""Finds the program that will restore the data, while the kubelet and the control plane still run."""

from collections.abc import Callable
from dataclasses import replace

from joinctl.engine import events
from joinctl.engine.waiting import NotYet, until
from joinctl.errors import JoinctlError, PreflightError, Problem
from joinctl.etcd.programs import Restorer
from joinctl.host.cri import CriError
from joinctl.host.one_off import OneOff
from joinctl.releases import etcd

_TRIES = 6  # The kubelet may end a try, since it does not know the pod.


def find(own: OneOff, pull: Callable[[list[str]], None]) -> Restorer:
    """In the member's own image, or else in the one that stands in for it."""
    if found := _in_image(own):
        return found
    cause = f"{own.image} has no program that restores a snapshot and bumps its revision"
    if (image := etcd.restoring_image(own.image)) not in ("", own.image):
        events.note(f"{cause}, so {image} does that")
        try:
            pull([image])
        except PreflightError as error:
            fix = f"{error.problems[0].fix}; or load that image into the container runtime"
            raise PreflightError(replace(error.problems[0], cause=f"{cause}; {error}", fix=fix)) from None
        if found := _in_image(replace(own, image=image)):
            return found
    fix = f"load an image of etcd that has etcdutl into the container runtime, under the name {image or own.image}"
    raise JoinctlError(Problem(code="EtcdProgramFailed", cause=cause, fix=fix))


def _in_image(one_off: OneOff) -> Restorer | None:
    def attempt() -> Restorer | None:
        try:
            return Restorer.find(one_off)
        except CriError as error:
            raise NotYet(str(error), code=error.code, fix=error.problems[0].fix) from None

    return until(attempt, timeout=float("inf"), tries=_TRIES)
