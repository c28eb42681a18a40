"""Empties Nodes through the eviction API, which is what honours PodDisruptionBudgets."""

from collections.abc import Sequence

from joinctl.change.decide.remove import full_name, to_evict
from joinctl.cluster.api import Api, Forbidden, path
from joinctl.engine import events
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.inputs.roster import pods_on
from joinctl.kubelet.node import is_reporting


def drain(api: Api, names: Sequence[str], timeout: float, *, or_else: str = "") -> None:
    """Waits until the pods are gone, or their Node stops reporting: then none will end, and none is serving any more.

    One that has ended stays until its volumes are unmounted. A pod that comes later tolerates the cordon, and would
    come back after each eviction. `or_else` ends each fix.
    """
    leaving = {name: {pod["metadata"]["uid"] for pod in to_evict(pods_on(api, name))} for name in names}

    def obstacle(name: str) -> NotYet | None:
        left = [pod for pod in pods_on(api, name) if pod["metadata"]["uid"] in leaving[name]]
        running = (pod for pod in left if not pod["metadata"].get("deletionTimestamp"))
        refusals = tuple(f"{full_name(pod)}: {reason}" for pod in running if (reason := _evict(api, pod)))
        if left and not is_reporting(api.get(path("Node", name)) or {}):
            events.note(f"{name} does not report, so the pods that are left are not waited for")
        elif refusals:
            cause = f"{len(refusals)} of the pods on {name} may not be evicted"
            fix = f"make room for their replacements or relax their PodDisruptionBudget, and run again{or_else}"
            return NotYet(cause, code="EvictionRefused", fix=fix, detail=refusals)
        elif left:
            cause, fix = f"{len(left)} of the pods on {name} have not ended", f"run again to wait longer{or_else}"
            return NotYet(cause, code="PodsRemain", fix=fix, detail=tuple(map(full_name, left)))
        del leaving[name]
        return None

    def attempt() -> None:
        for found in filter(None, [obstacle(name) for name in list(leaving)]):
            raise found

    api.clock.until(attempt, timeout=timeout, interval=1)


def _evict(api: Api, pod: Json) -> str:
    """Gives the reason if the server refuses. The UID spares a StatefulSet's next pod, which has the same name."""
    own = pod["metadata"]
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": own["name"], "namespace": own["namespace"]},
        "deleteOptions": {"preconditions": {"uid": own["uid"]}},
    }
    answer = api.transport.request("POST", f"{path('Pod', own['name'], own['namespace'])}/eviction", body)
    if answer.status < 300:
        events.note(f"evicted {full_name(pod)}")
    if answer.status < 300 or answer.status in (404, 409):
        return ""
    causes = ((answer.json() or {}).get("details") or {}).get("causes") or []
    if answer.status == 403 and not any(each.get("reason") == "NamespaceTerminating" for each in causes):
        cause, fix = f"{full_name(pod)} cannot be evicted: {answer.message}", "use credentials that may do this"
        raise Forbidden(Problem(code="Forbidden", cause=cause, fix=fix))
    return " ".join(each.get("message", "") for each in causes) or answer.message
