"""Gets a kubelet's client certificate as the kubelet itself would, through a signing request."""

import base64
from collections.abc import Callable

from joinctl.cluster.api import Api
from joinctl.config import kubeconfig
from joinctl.engine.waiting import NotYet, until
from joinctl.engine.wants import Json
from joinctl.errors import Problem, TrustError
from joinctl.pki import keys

_KIND = "CertificateSigningRequest"


def request(
    api: Api, node_name: str, *, timeout: float, check: Callable[[], None] = lambda: None
) -> tuple[bytes, bytes]:
    """The certificate and its key, as PEM."""
    key = keys.new_key("ECDSA-P256")
    spec = {
        "request": kubeconfig.encoded(keys.signing_request(key, f"system:node:{node_name}", "system:nodes")),
        "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
        "usages": ["digital signature", "client auth"],
    }
    body = {"apiVersion": "certificates.k8s.io/v1", "kind": _KIND, "metadata": {"generateName": "node-csr-"}}
    name = api.create({**body, "spec": spec})["metadata"]["name"]
    conditions: dict[str, str] = {}

    def decided(seen: Json) -> bool:
        status = seen.get("status") or {}
        conditions.update({entry["type"]: entry.get("message", "") for entry in status.get("conditions") or []})
        return bool(status.get("certificate")) or not conditions.keys().isdisjoint(("Denied", "Failed"))

    def issued() -> bytes:
        check()
        answer = api.watch(_KIND, name, decided)
        if answer is None and "Approved" in conditions:
            fix = "check kube-controller-manager; with an external CA, sign the request or provide kubelet.conf"
            raise NotYet(f"certificate request {name} is approved, but nothing signs it", code="CSRNotSigned", fix=fix)
        if answer is None:
            fix = "check kube-controller-manager and the binding kubeadm:node-autoapprove-bootstrap"
            cause = f"nobody has approved certificate request {name} (`kubectl certificate approve {name}` would)"
            raise NotYet(cause, code="CSRNotApproved", fix=fix)
        if not answer["status"].get("certificate"):
            cause = f"certificate request {name} was refused: {conditions.get('Denied') or conditions.get('Failed')}"
            raise TrustError(Problem(code="CSRDenied", cause=cause, fix=f"see `kubectl describe csr {name}`"))
        return base64.b64decode(answer["status"]["certificate"])

    return until(issued, timeout=timeout), keys.key_pem(key)
