"""From a request to the kubelet's files and the Node. The two agree, because both come from the same claims."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from joinctl import documents
from joinctl.config.layout import Layout
from joinctl.config.model import Taint
from joinctl.engine.wants import File, Json, Want, parsed
from joinctl.errors import Problem, Source
from joinctl.kubelet import configuration, flags, identity, node, overrides, per_node, supplement
from joinctl.kubelet.flags import Flag
from joinctl.kubelet.identity import Claim
from joinctl.kubelet.overrides import Asked, OverriddenSetting
from joinctl.kubelet.request import KubeletRequest, Locate, registration_taints
from joinctl.kubelet.settings import Settings
from joinctl.kubelet.supplement import Supplement
from joinctl.manifests import images
from joinctl.patching import Patched
from joinctl.releases import release
from joinctl.validation import kubelet, nodes
from joinctl.validation import kubelet_plan as checks


@dataclass(frozen=True, kw_only=True)
class KubeletPlan:
    config: Json
    instance: Json
    flags: tuple[Flag, ...]
    asked: Asked
    supplement: Supplement
    command: tuple[Flag, ...]  # All that the kubelet will be started with.
    effective: Json  # The configuration that it will read, from whichever files.
    overrides: tuple[OverriddenSetting, ...]  # What `config` and `flags` hold in vain.
    node: Json
    overridden_taints: tuple[Taint, ...]  # Those that the kubelet would not register with by itself.
    unpatched: dict[str, Json]
    patched: dict[str, Patched]
    problems: tuple[Problem, ...]

    def files(self, layout: Layout) -> list[Want]:
        """The kubelet cannot start without config.yaml, so that comes last."""
        file = partial(File, parent_mode=0o700, meaning=parsed)
        return [
            *self.supplement.files(layout),
            file(path=layout.kubelet_flags, content=flags.env_file(self.flags), meaning=flags.in_env_file),
            file(path=layout.instance_config, content=documents.dump(self.instance).encode()),
            file(path=layout.kubelet_config, content=documents.dump(self.config).encode()),
        ]

    def setting(self, flag: str, field: str, default: str) -> str:
        """A flag beats the configuration."""
        value = flags.last(self.command, flag) or self.effective.get(field)
        return default if value in (None, "") else str(value)


def plan(request: KubeletRequest, asked: Asked | None = None) -> KubeletPlan:
    """`asked` is given where the request also holds hand edits, which must not reach a kubelet that never read them."""
    layered, unit, given = configuration.layer(request), request.host.unit, _given_flags(request)
    asked = asked or Asked.of(request.own, layered.patched, given)
    ours = [*_registration_claims(request), *layered.claims, *_claims_of(given)]
    files = [*([unit.config] if unit.config else []), *unit.config_drop_ins]
    theirs = [claim for config, source in files for claim in configuration.claims_in(config, _at(source))]
    theirs += _claims_of(unit.flags)

    read = [flag for flag in given if unit.flags_at is not None or flag in asked.flags]
    real = _settings(request, layered.patched, supplement.of(unit, asked, given).config, unit.command(read))
    unpatched_node = node.build(
        request,
        real.config,
        real.command,
        taints=identity.united(taint for claim in (*ours, *theirs) for taint in claim.taints),
        labels={key: value for claim in (*ours, *theirs) for key, value in claim.labels.items()},
        provider_id=identity.provider_id([*ours, *theirs])[0],
    )
    patched = request.patches.apply("node", unpatched_node, request.cluster.version)
    ours += _patch_claims(patched)
    provider_id, conflicts = identity.provider_id([*ours, *theirs])

    taints = list(node.taints_of(patched.value))
    if flags.last(real.command, "cloud-provider") == "external":  # The kubelet adds this, and would fail on a second.
        taints = [taint for taint in taints if taint.key != identity.UNINITIALIZED_TAINT.key]
    own = {"registerWithTaints": [identity.taint_json(taint) for taint in taints], "providerID": provider_id}
    own = {key: value for key, value in own.items() if value}
    endpoint = {"containerRuntimeEndpoint": request.registration.cri_socket}
    config = {key: value for key, value in layered.patched.value.items() if key != "registerWithTaints"}
    written = _written_flags(request, given, ours, patched.value)
    added = supplement.of(unit, asked, written)
    command = unit.command(added.flags if unit.flags_at is None else written)
    registers = configuration.merged({} if unit.config else own, *(config for config, _ in files))
    lacking = supplement.identity_flags(taints, provider_id, registers, command)
    overridden = tuple(taints) if flags.last(lacking, "register-with-taints") and not unit.start else ()
    problems = [
        *layered.problems,
        *patched.problems,
        *conflicts,
        *checks.of_claims(request, ours, restricted_allowed=request.control_plane),
        *checks.of_claims(request, theirs, restricted_allowed=False),
        *checks.of_command(request, given, real),
        *kubelet.check(request, real, layered.patched, patched),
        *([_overridden(theirs)] if overridden else []),
    ]
    return KubeletPlan(
        config=config | own | (endpoint if request.cluster.gate("NodeLocalCRISocket") else {}),
        instance=configuration.TYPE | own | endpoint,
        flags=tuple(written),
        asked=asked,
        supplement=replace(added, flags=(*added.flags, *lacking)) if unit.start else added,
        command=tuple(command),
        effective=real.config,
        overrides=tuple(overrides.find(config, asked, real)),
        node=patched.value,
        overridden_taints=overridden,
        unpatched={"kubeletconfiguration": layered.unpatched, "node": unpatched_node},
        patched={"kubeletconfiguration": layered.patched, "node": patched},
        problems=tuple(problems),
    )


def _settings(request: KubeletRequest, ours: Patched, added: Json, command: Sequence[Flag]) -> Settings:
    """What the kubelet will run with: its --config file, then its --config-dir, then its flags."""
    unit = request.host.unit

    def locate(*path: str) -> Source | None:
        for values, source in reversed(unit.config_drop_ins):
            if overrides.value_at(values, path) is not None:
                return source
        if unit.config and overrides.value_at(added, path) is None:
            return unit.config[1]
        return ours.origin(path) or request.locate_own(*path) or per_node.CONFIG_MAP

    layers = (unit.config[0] if unit.config else ours.value, added, *(values for values, _ in unit.config_drop_ins))
    return Settings(configuration.merged(*layers), command, locate)


def _at(source: Source) -> Locate:
    return lambda *_: source


def _given_flags(request: KubeletRequest) -> list[Flag]:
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


def _overridden(theirs: Sequence[Claim]) -> Problem:
    return Problem(
        code="TaintsOverridden",
        cause="these taints replace the configured ones, so a kubelet that registers by itself lacks the others",
        fix="give them to joinctl with --node-taint instead; either way the Node gets them all now",
        source=next((claim.source for claim in reversed(theirs) if claim.taints), None),
        warning=True,
    )
