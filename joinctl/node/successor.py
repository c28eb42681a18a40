"""A new machine that takes the place of a control plane which is gone."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from joinctl import documents
from joinctl.config.control_plane import split_endpoint
from joinctl.engine.wants import Json, parsed
from joinctl.errors import Problem
from joinctl.kubelet import per_node
from joinctl.node.adopted import KUBELET_FLAGS
from joinctl.node.facts import MachineIdentity
from joinctl.node.plan import NodePlan
from joinctl.node.remembered import Remembered
from joinctl.node.spec import NodeSpec

_OWN_FLAGS = ("address", "container-runtime-endpoint", "hostname-override", "node-ip", "provider-id")
_OWN_WORDS = re.compile(rb"""--(?:%b)(?:=| +)(?:"[^\s"]+"|'[^\s']+'|[^\s"'\\]*)""" % "|".join(_OWN_FLAGS).encode())


def inheritable(spec: NodeSpec) -> NodeSpec:
    """Without what was that one machine's: its name, addresses, runtime and provider ID, and later labels."""
    adopted = {
        target: (_without_own(target, planned), _without_own(target, edited))
        for target, (planned, edited) in spec.adopted.items()
        if target != "node"
    }
    arguments = tuple(arg for arg in spec.registration.kubelet_extra_args if arg.name not in _OWN_FLAGS)
    return replace(
        spec,
        registration=replace(spec.registration, name="", cri_socket="", kubelet_extra_args=arguments),
        endpoint=replace(spec.endpoint, advertise_address=""),
        kubelet=_without_own("kubeletconfiguration", spec.kubelet),
        flags=tuple(flag for flag in spec.flags if flag.name not in _OWN_FLAGS),
        adopted=adopted,
    )


def problems(plan: NodePlan, gone: Remembered, machine: MachineIdentity) -> Iterator[Problem]:
    """What still leads to the old machine's address."""
    old, endpoint = gone.spec.endpoint.advertise_address, plan.cp.cluster.control_plane_endpoint
    if not old or old in machine.addresses:
        return
    if not endpoint or split_endpoint(endpoint)[0] == old:
        cause = f"the cluster's nodes look for the API server at {old}, and this machine does not have that address"
        fix = "give it that address; or add --ignore-preflight-errors=EndpointLost, and forward that address to it"
        yield Problem(code="EndpointLost", cause=cause, fix=fix)
    for name, pod in plan.pods.items():
        if names(json.dumps(pod["spec"]).encode(), old):
            cause = f"an argument, a patch or a hand edit gives {name} the old machine's address, {old}"
            fix = "give it that address, or correct this with --patches"
            yield Problem(code="OldAddress", cause=cause, fix=fix, warning=True)


def names(content: bytes, address: str) -> bool:
    return bool(address and re.search(rb"(?<![\w.:])%b(?![\w.])" % re.escape(address.encode()), content))


def kubelet_file(content: bytes) -> bytes:
    """An env file or a configuration file of the kubelet, without what was that one machine's."""
    if isinstance(config := parsed(content), dict) and "kind" in config:
        kept = _without_own("kubeletconfiguration", config)
        return content if kept == config else documents.dump(kept).encode()
    return _OWN_WORDS.sub(b"", content)


def _without_own(target: str, value: Json) -> Json:
    if target == KUBELET_FLAGS:
        return {"command": [word for word in value["command"] if word[2:].partition("=")[0] not in _OWN_FLAGS]}
    own = per_node.own(value).keys() - {per_node.TAINTS} if target == "kubeletconfiguration" else ()
    return {key: item for key, item in value.items() if key not in own}
