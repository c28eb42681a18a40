"""What would stop working if the key that goes were dropped now."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.objects.rotation import SERVICE_ACCOUNT, Rotation
from joinctl.pki import token_keys

_SHOWN = 20
REJOIN = "joinctl certs renew kubelet.conf --token TOKEN --discovery-token-ca-cert-hash PIN"


@dataclass(frozen=True)
class Breakage:
    pods: Sequence[str] = ()
    token_secrets: Sequence[str] = ()
    nodes: Sequence[str] = ()

    def as_json(self) -> Json:
        return {"pods": list(self.pods), "tokenSecrets": list(self.token_secrets), "nodes": list(self.nodes)}

    def problems(self) -> Iterator[Problem]:
        emptied = """`kubectl -n NAMESPACE patch secret NAME -p '{"data": {"token": null}}'`"""
        found = (
            (self.pods, "these pods are older than the key that stays, and may lose the API", "restart them first"),
            (
                self.token_secrets,
                "these Secrets hold a token that will be refused",
                f"{emptied} has one signed anew; then hand that to whoever uses it",
            ),
            (
                self.nodes,
                "these nodes were away, and will be locked out",
                f"bring each back and run `joinctl apply` there; or later run `{REJOIN}` there",
            ),
        )
        for names, cause, fix in (each for each in found if each[0]):
            more = [f"and {len(names) - _SHOWN} more, which -o json lists"] * (len(names) > _SHOWN)
            yield Problem(code="OldKeyInUse", cause=cause, fix=fix, detail=(*names[:_SHOWN], *more), warning=True)


def is_stale(pod: Json, rotation: Rotation) -> bool:
    """Whether it runs, has been given the cluster's CA and a token, and may have read them too early."""
    status, volumes = pod.get("status", {}), pod.get("spec", {}).get("volumes") or []
    sources = (source for each in volumes for source in each.get("projected", {}).get("sources") or [])
    is_running = status.get("phase") == "Running" and not pod["metadata"].get("deletionTimestamp")
    is_older = status.get("startTime", "") < rotation.since
    return bool(is_running and is_older and any("serviceAccountToken" in each for each in sources))


def holds_old_token(secret: Json, rotation: Rotation) -> bool:
    """A token from before Kubernetes 1.16 names no key."""
    token = base64.b64decode((secret.get("data") or {}).get("token", "")).decode(errors="replace")
    is_old = token_keys.signer_of(token) in ("", token_keys.key_id(rotation.going.encode()))
    return rotation.subject == SERVICE_ACCOUNT and bool(token) and is_old
