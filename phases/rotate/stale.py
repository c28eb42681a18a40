"""The pods and Secrets that still depend on the key that goes, and the restart of the cluster's own add-ons."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from joinctl.change import deltas
from joinctl.change.rotation.breakage import Breakage, holds_old_token, is_stale
from joinctl.cluster.api import path
from joinctl.engine.wants import Json
from joinctl.objects.core import SYSTEM
from joinctl.objects.rotation import SERVICE_ACCOUNT, Rotation
from joinctl.phases.change.run import ChangeRun

Run = ChangeRun[Any, Any]


def stamp(run: Run) -> str:
    """The next full second, once that has come. A pod's start is no finer."""
    run.changes.unless_dry_run(partial(run.machine.clock.pause, 1))
    return f"{run.machine.clock.now():%Y-%m-%dT%H:%M:%SZ}"


def breakage(run: Run, rotation: Rotation, away: Sequence[str]) -> Breakage:
    pods = _named(run, path("Pod"), partial(is_stale, rotation=rotation)) if rotation.since else []
    tokens = {"fieldSelector": "type=kubernetes.io/service-account-token"}
    is_for_tokens = rotation.subject == SERVICE_ACCOUNT
    secrets = (
        _named(run, path("Secret"), partial(holds_old_token, rotation=rotation), **tokens) if is_for_tokens else []
    )
    return Breakage(pods, secrets, away)


def restart_add_ons(run: Run, rotation: Rotation) -> None:
    """By the age of their pods, so a second run restarts none."""

    def has_stale(app: str) -> bool:
        old = partial(is_stale, rotation=rotation)
        return bool(_named(run, path("Pod", namespace=SYSTEM), old, labelSelector=f"k8s-app={app}"))

    if has_stale("kube-proxy"):
        run.objects.restart_kube_proxy()
    dns = run.objects.api().get(path("Deployment", "coredns", SYSTEM)) or {}
    is_rolling = rotation.since in str(dns.get("spec")) and dns.get("status", {}).get("unavailableReplicas")
    if is_rolling or has_stale("kube-dns"):  # A run that was killed has not seen the new pods come up.
        restarted = deltas.restart("Deployment", "coredns", rotation.since)
        run.changes.act("restart CoreDNS", partial(run.objects.store, restarted))


def _named(run: Run, target: str, is_wanted: Callable[[Json], bool], **query: str) -> list[str]:
    def keep(whole: Json) -> Json:
        return {"name": "{namespace}/{name}".format_map(whole["metadata"])} if is_wanted(whole) else {}

    return [each["name"] for each in run.objects.api().items(target, keep, **query) if each]
