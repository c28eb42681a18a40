"""The checks of a kubelet's taints, labels, flags and feature gates, wherever they were written."""

from collections.abc import Iterator, Sequence

from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.kubelet.flags import Flag
from joinctl.kubelet.identity import Claim
from joinctl.kubelet.request import KubeletRequest
from joinctl.kubelet.settings import Settings
from joinctl.validation import flags as known_flags
from joinctl.validation import nodes


def of_claims(request: KubeletRequest, claims: list[Claim], *, restricted_allowed: bool) -> Iterator[Problem]:
    for claim in claims:
        yield from nodes.check_taints((taint, claim.source) for taint in claim.taints)
        yield from nodes.check_labels(
            claim.labels,
            node=request.registration.name,
            restricted_allowed=restricted_allowed,
            locate=dict.fromkeys(claim.labels, claim.source).get,
        )


def of_command(request: KubeletRequest, asked: Sequence[Flag], real: Settings) -> list[Problem]:
    words = [*((flag.word, flag.source) for flag in asked), *request.host.unit.words]
    gates = [(f"{gate}={on}", real.locate("featureGates", gate)) for gate, on in _gates_in(real.config).items()]
    return [
        *known_flags.check_arguments("kubelet", words, request.host.version),
        *known_flags.check_gates("kubelet", gates, request.host.version),
    ]


def _gates_in(config: Json) -> Json:
    gates = config.get("featureGates")
    return gates if isinstance(gates, dict) else {}
