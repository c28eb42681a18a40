"""What a node was asked to be. It holds no default, so that a new release can bring new ones, and no token or key."""

import base64
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from joinctl import documents
from joinctl.config import write
from joinctl.config.kinds import INIT, JOIN, KUBELET, V1BETA4
from joinctl.config.load import Configuration, load
from joinctl.config.model import APIEndpoint, InitConfiguration, JoinConfiguration, NodeRegistration, Timeouts
from joinctl.engine.wants import Json
from joinctl.errors import Source, errors_in
from joinctl.kubelet.flags import Flag
from joinctl.kubelet.request import Locate, nowhere
from joinctl.node import flag_requests
from joinctl.node.adopted import Adopted
from joinctl.objects import kubelet_config
from joinctl.patching import PatchSet

Workflow = Literal["init", "join"]

ANY_ADDRESS = ("", "0.0.0.0", "::")  # Each stands for the address of the default route.
_DEFAULT_PORT = APIEndpoint.bind_port


@dataclass(frozen=True, kw_only=True)
class NodeSpec:
    workflow: Workflow
    control_plane: bool
    registration: NodeRegistration = field(default_factory=NodeRegistration)
    endpoint: APIEndpoint = field(default_factory=APIEndpoint)
    timeouts: Timeouts = field(default_factory=Timeouts)
    kubelet: Json = field(default_factory=dict)  # This node's own KubeletConfiguration.
    flags: tuple[Flag, ...] = ()  # --node-label and its kin, as the kubelet flags that they stand for.
    patches: PatchSet = field(default_factory=PatchSet)
    adopted: Adopted = field(default_factory=dict)
    marked: bool = True  # False when mark-control-plane was skipped.
    locate_registration: Locate = field(default=nowhere, compare=False)
    locate_kubelet: Locate = field(default=nowhere, compare=False)

    @classmethod
    def of(
        cls, configuration: Configuration, workflow: Workflow, flags: tuple[Flag, ...], patches: PatchSet
    ) -> "NodeSpec":
        """Of init's KubeletConfiguration, only what would be wrong on any other node is this node's own."""
        init, joining = configuration.init, configuration.join.control_plane
        settings = settings_of(configuration, workflow)
        is_init = workflow == "init"
        return cls(
            workflow=workflow,
            control_plane=is_init or joining is not None,
            registration=settings.node_registration,
            endpoint=init.local_api_endpoint if is_init else joining.local_api_endpoint if joining else APIEndpoint(),
            timeouts=settings.timeouts,
            kubelet=kubelet_config.per_node(configuration.kubelet) if is_init else configuration.kubelet or {},
            flags=flags,
            patches=patches,
            locate_registration=partial(configuration.locate, INIT if is_init else JOIN, "nodeRegistration"),
            locate_kubelet=partial(configuration.locate, KUBELET),
        )

    def over(self, earlier: "NodeSpec", given: Configuration) -> "NodeSpec":
        """What `given` leaves out stays as in `earlier`. A document or a patch folder replaces the old one whole."""
        kind = INIT if self.workflow == "init" else JOIN
        base = self if kind in given.kinds else earlier
        own = self if KUBELET in given.kinds else earlier
        new_patches = (kind, ("patches", "directory")) in given.origins.flags
        new_patches = new_patches or bool(settings_of(given, self.workflow).patches.directory)
        asked, had = self.registration, earlier.registration
        spec = replace(
            base,
            workflow=self.workflow,
            control_plane=self.control_plane or earlier.control_plane,
            registration=replace(
                base.registration, name=asked.name or had.name, cri_socket=asked.cri_socket or had.cri_socket
            ),
            endpoint=self.endpoint,
            kubelet=own.kubelet,
            locate_kubelet=own.locate_kubelet,
            patches=self.patches if new_patches else earlier.patches,
            adopted=earlier.adopted,
            marked=earlier.marked and self.marked,
        ).at(earlier.endpoint)
        return replace(spec, flags=flag_requests.merged(flag_requests.left_to(earlier, spec), self.flags))

    def at(self, endpoint: APIEndpoint, name: str = "") -> "NodeSpec":
        """With this address, port and name, unless others were asked for."""
        address, port = self.endpoint.advertise_address, self.endpoint.bind_port
        address = endpoint.advertise_address or address if address in ANY_ADDRESS else address
        found = APIEndpoint(advertise_address=address, bind_port=endpoint.bind_port if port == _DEFAULT_PORT else port)
        registration = replace(self.registration, name=self.registration.name or name)
        return replace(self, endpoint=found, registration=registration)

    def unpatched(self) -> "NodeSpec":
        return replace(self, patches=PatchSet(), adopted={})

    def dump(self) -> Json:
        registration = replace(self.registration, ignore_preflight_errors=())
        node = InitConfiguration(node_registration=registration, local_api_endpoint=self.endpoint)
        asked = _without(write.document(replace(node, timeouts=self.timeouts)), write.document(InitConfiguration()))
        return {
            "workflow": self.workflow,
            "controlPlane": self.control_plane,
            "marked": self.marked,
            "adopted": {target: list(pair) for target, pair in self.adopted.items()},
            "configuration": {"apiVersion": V1BETA4, "kind": INIT, **asked},
            "kubelet": self.kubelet,
            "flags": [[flag.name, flag.value] for flag in self.flags],
            "patches": {file.path: base64.b64encode(file.data).decode() for file in self.patches.files},
        }

    @classmethod
    def parse(cls, value: Json, source: Source) -> "NodeSpec":
        """Raises ValueError, TypeError or LookupError for damage. A field that a later release added is passed over."""
        configuration = load(documents.dump(value["configuration"]).encode(), source.name)
        if [problem for problem in errors_in(configuration.problems) if problem.code != "UnknownField"]:
            raise ValueError
        contents = {path: base64.b64decode(data, validate=True) for path, data in value["patches"].items()}
        return replace(
            cls.of(configuration, "init", (), PatchSet.of(contents, "remembered patches")),
            workflow={"init": "init", "join": "join"}[value["workflow"]],  # type: ignore[arg-type]
            control_plane=bool(value["controlPlane"]),
            marked=bool(value["marked"]),
            adopted={target: (dict(old), dict(new)) for target, (old, new) in value["adopted"].items()},
            kubelet=dict(value["kubelet"]),
            flags=tuple(Flag(name, text, source) for name, text in value["flags"]),
            locate_registration=lambda *_: source,
            locate_kubelet=lambda *_: source,
        )


def settings_of(configuration: Configuration, workflow: Workflow) -> InitConfiguration | JoinConfiguration:
    return configuration.init if workflow == "init" else configuration.join


def _without(value: Json, defaults: Json) -> Json:
    return {
        key: _without(item, defaults[key]) if isinstance(item, dict) and key in defaults else item
        for key, item in value.items()
        if item != defaults.get(key)
    }
