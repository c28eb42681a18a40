"""Gets the kubelet's next client certificate from the cluster, and for a node that was locked out, the cluster's CA."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from joinctl.change.decide.renew import NEW_TOKEN
from joinctl.change.rotation.breakage import REJOIN
from joinctl.cluster import discovery, node_certificate
from joinctl.cluster.api import Unauthorized, path
from joinctl.config.model import TokenDiscovery
from joinctl.errors import TrustError
from joinctl.node import conflicts
from joinctl.node.plan import KUBELET
from joinctl.phases.change.run import ChangeRun
from joinctl.pki import checks, keys

_NEW_CA = (
    f"if the cluster's CA was replaced while this node was away, run `{REJOIN}`, "
    "with what `joinctl token create --print-join-command` prints on a control plane"
)


def published_ca(run: ChangeRun[Any, Any], token: str, pins: Sequence[str]) -> bytes:
    """Nothing, if the node's own will do. A CA that has only been renewed has its old pin."""
    installed = run.observed.installed
    own = installed.kubeconfigs[KUBELET]
    if not (token and (pins or all(map(checks.has_expired, keys.certificates_in(own.ca))))):
        return b""
    settings = TokenDiscovery(token=token, api_server_endpoint=own.server, ca_cert_hashes=tuple(pins or installed.pins))
    return discovery.by_token(settings, discovery.Patience(seconds=run.change.timeouts.kubernetes_api_call)).ca


def request(run: ChangeRun[Any, Any], token: str = "", ca: bytes = b"") -> tuple[bytes, bytes]:
    """The certificate and its key. Unless a `ca` is given, kubelet.conf says which server to trust."""
    installed = run.observed.installed
    own = replace(installed.kubeconfigs[KUBELET], ca=ca or installed.kubeconfigs[KUBELET].ca)
    api = run.machine.api(replace(own, token=token, certificate=b"", key=b"") if token else own)
    try:
        if token:  # With its own certificate, the run has asked this already.
            run.report.require(conflicts.copied(installed, api.get(path("Node", installed.name))))
        return node_certificate.request(api, installed.name, timeout=run.change.timeouts.tls_bootstrap)
    except Unauthorized as error:
        raise Unauthorized(replace(error.problems[0], fix=NEW_TOKEN)) from None
    except TrustError as error:
        if error.code != "ServerUntrusted":
            raise
        raise TrustError(replace(error.problems[0], fix=f"{_NEW_CA}; otherwise {error.problems[0].fix}")) from None
