"""From a request to the kubelet's files and the Node. The two agree, because both come from the same claims."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from joinctl import documents
from joinctl.config.model import Taint
from joinctl.engine.wants import File, Json, parsed
from joinctl.errors import Problem, Source
from joinctl.kubelet import configuration, flags, identity, node
from joinctl.kubelet.flags import Flag
from joinctl.kubelet.identity import Claim
from joinctl.kubelet.request import KubeletRequest, Locate, registration_taints
from joinctl.manifests import images
from joinctl.node.layout import Layout
from joinctl.patching import Patched
from joinctl.releases import release
from joinctl.validation import flags as known_flags
from joinctl.validation import kubelet, nodes


@dataclass(frozen=True, kw_only=True)
class KubeletPlan:
    config: Json
    instance: Json
    flags: tuple[Flag, ...]
    command: tuple[Flag, ...]  # `flags`, and then what the unit adds.
    effective: Json  # `config` under the --config-dir files.
    node: Json
    overridden_taints: tuple[Taint, ...]  # Those that the kubelet would not register with by itself.
    unpatched: dict[str, Json]
    patched: dict[str, Patched]
    problems: tuple[Problem, ...]

    def files(self, layout: Layout) -> list[File]:
        """The kubelet cannot start without config.yaml, so that comes last."""
        file = partial(File, mode=0o644, parent_mode=0o700, meaning=parsed)
        return [
            file(path=layout.kubelet_flags, content=flags.env_file(self.flags), meaning=flags.in_env_file),
            file(path=layout.instance_config, content=documents.dump(self.instance).encode()),
            file(path=layout.kubelet_config, content=documents.dump(self.config).encode()),
        ]

    def setting(self, flag: str, field: str, default: str) -> str:
        """A flag beats the configuration."""
        value = flags.last(self.command, flag) or self.effective.get(field)
        return default if value in (None, "") else str(value)


def plan(request: KubeletRequest) -> KubeletPlan:
    layered = configuration.layer(request)
    asked, unit = _asked_flags(request), flags.parse(request.host.unit_words)
    drop_ins = request.host.drop_ins(folder) if (folder := flags.last([*asked, *unit], "config-dir")) else []
    ours = [*_registration_claims(request), *layered.claims, *_claims_of(asked)]
    theirs = [claim for config, source in drop_ins for claim in configuration.claims_in(config, _at(source))]
    theirs += _claims_of(unit)

    provider_id, _ = identity.provider_id([*ours, *theirs])
    effective = configuration.merged(layered.patched.value, *(config for config, _ in drop_ins))
    unpatched_node = node.build(
        request,
        effective,
        [*asked, *unit],
        taints=identity.united(taint for claim in (*ours, *theirs) for taint in claim.taints),
        labels={key: value for claim in (*ours, *theirs) for key, value in claim.labels.items()},
        provider_id=provider_id,
    )
    patched = request.patches.apply("node", unpatched_node, request.cluster.version)
    ours += _patch_claims(patched)
    provider_id, conflicts = identity.provider_id([*ours, *theirs])

    # The kubelet adds the cloud provider's taint by itself, and would fail on a second copy.
    taints = [taint for taint in node.taints_of(patched.value) if taint.key != identity.UNINITIALIZED_TAINT.key]
    if flags.last([*asked, *unit], "cloud-provider") != "external":
        taints = list(node.taints_of(patched.value))
    own = {"registerWithTaints": [identity.taint_json(taint) for taint in taints], "providerID": provider_id}
    own = {key: value for key, value in own.items() if value}
    endpoint = {"containerRuntimeEndpoint": request.registration.cri_socket}
    config = {key: value for key, value in layered.patched.value.items() if key != "registerWithTaints"}
    written = _written_flags(request, asked, ours, patched.value)
    overriding = [claim for claim in theirs if claim.taints]
    overridden = tuple(taint for taint in taints if overriding and taint not in _winning_taints(overriding))
    problems = [
        *layered.problems,
        *patched.problems,
        *conflicts,
        *_check_claims(request, ours, restricted_allowed=request.control_plane),
        *_check_claims(request, theirs, restricted_allowed=False),
        *_check_command(request, asked, layered.patched, drop_ins),
        *kubelet.check(request, layered.patched, drop_ins, [*asked, *unit], patched),
        *([_overridden(overridden, overriding[-1].source)] if overridden else []),
    ]
    return KubeletPlan(
        config=config | own | (endpoint if request.cluster.gate("NodeLocalCRISocket") else {}),
        instance=configuration.TYPE | own | endpoint,
        flags=tuple(written),
        command=(*written, *unit),
        effective=effective,
        node=patched.value,
        overridden_taints=overridden,
        unpatched={"kubeletconfiguration": layered.unpatched, "node": unpatched_node},
        patched={"kubeletconfiguration": layered.patched, "node": patched},
        problems=tuple(problems),
    )


def _at(source: Source) -> Locate:
    return lambda *_: source


def _asked_flags(request: KubeletRequest) -> list[Flag]:
    """joinctl's own flags win over an extra argument that can have only one value."""
    replaced = {flag.name for flag in request.flags} & {"node-ip", "cloud-provider"}
    given = request.registration.kubelet_extra_args
    extra = flags.extra(given, lambda index: request.locate_registration("kubeletExtraArgs", index))
    return [*(flag for flag in extra if flag.name not in replaced), *request.flags]


def _claims_of(command: Sequence[Flag]) -> list[Claim]:
    return [Claim.of_flag(flag.name, flag.value, flag.source) for flag in command]


def _registration_claims(request: KubeletRequest) -> list[Claim]:
    taints = registration_taints(request.registration, as_control_plane=request.control_plane and request.marked)
    return [
        Claim(source=request.locate_registration("taints", index), taints=(taint,))
        for index, taint in enumerate(taints)
    ]


def _patch_claims(patched: Patched) -> list[Claim]:
    value = patched.value
    claims = [Claim(source=patched.origin(("spec", "providerID")), provider_id=node.provider_id_of(value))]
    for index, taint in enumerate(node.taints_of(value)):
        claims.append(Claim(source=patched.origin(("spec", "taints", index)), taints=(taint,)))
    for key, text in node.labels_of(value).items():
        claims.append(Claim(source=patched.origin(("metadata", "labels", key)), labels={key: text}))
    return [claim for claim in claims if claim.source]


def _winning_taints(overriding: Sequence[Claim]) -> list[Taint]:
    """Of several lists, the kubelet takes the last alone."""
    return [taint for claim in overriding if claim.source == overriding[-1].source for taint in claim.taints]


def _written_flags(request: KubeletRequest, asked: list[Flag], claims: list[Claim], born: Json) -> list[Flag]:
    """Taints go in the configuration instead. Labels have no field there, and restricted ones stop the kubelet."""
    name, final = request.registration.name, node.labels_of(born)
    keys = dict.fromkeys(key for claim in claims for key in claim.labels)
    local_socket = request.cluster.gate("NodeLocalCRISocket")
    defaults = {
        "container-runtime-endpoint": "" if local_socket else request.registration.cri_socket,
        "hostname-override": name if name != request.host.hostname else "",
        "node-labels": ",".join(f"{key}={final[key]}" for key in keys if key in final and not nodes.is_restricted(key)),
    }
    # The cluster's release counts too, since the kubelet's package follows an upgrade without these files changing.
    if release(request.host.version).kubelet_takes_pause_flag and request.cluster.release.kubelet_takes_pause_flag:
        defaults["pod-infra-container-image"] = images.pause(request.cluster)
    given = [
        flag
        for flag in asked
        if flag.name not in ("register-with-taints", "node-labels")
        and not (flag.name == "provider-id" and flag in request.flags)
    ]
    taken = {flag.name for flag in given}
    return [*(Flag(key, value) for key, value in defaults.items() if value and key not in taken), *given]


def _check_claims(request: KubeletRequest, claims: list[Claim], *, restricted_allowed: bool) -> Iterator[Problem]:
    for claim in claims:
        yield from nodes.check_taints((taint, claim.source) for taint in claim.taints)
        yield from nodes.check_labels(
            claim.labels,
            node=request.registration.name,
            restricted_allowed=restricted_allowed,
            locate=dict.fromkeys(claim.labels, claim.source).get,
        )


def _check_command(
    request: KubeletRequest, asked: list[Flag], patched: Patched, drop_ins: list[tuple[Json, Source]]
) -> list[Problem]:
    words = [*((flag.word, flag.source) for flag in asked), *request.host.unit_words]
    gates = [
        (f"{gate}={on}", patched.origin(("featureGates", gate)) or request.locate_own("featureGates", gate))
        for gate, on in _gates_in(patched.value).items()
    ]
    gates += [(f"{gate}={on}", source) for config, source in drop_ins for gate, on in _gates_in(config).items()]
    return [
        *known_flags.check_arguments("kubelet", words, request.host.version),
        *known_flags.check_gates("kubelet", gates, request.host.version),
    ]


def _gates_in(config: Json) -> Json:
    gates = config.get("featureGates")
    return gates if isinstance(gates, dict) else {}


def _overridden(taints: Sequence[Taint], source: Source | None) -> Problem:
    return Problem(
        code="TaintsOverridden",
        cause=f"these taints replace the configured ones, so a kubelet that registers by itself lacks {taints[0]}",
        fix="give them to joinctl with --node-taint instead; either way the Node gets them all now",
        source=source,
        warning=True,
    )
