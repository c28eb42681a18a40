"""What init and join share: this machine, its patches, and the kubelet and Node that follow from them."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Literal

from joinctl import documents, events, kubeconfig, render
from joinctl.cluster.api import Api
from joinctl.config.load import Configuration
from joinctl.config.model import (
    APIEndpoint,
    ClusterConfiguration,
    InitConfiguration,
    JoinConfiguration,
    NodeRegistration,
)
from joinctl.errors import InputError, JoinctlError, Problem, Source
from joinctl.host import cri, facts, network
from joinctl.host.crashes import CrashWatch
from joinctl.host.patch_folder import read_patches
from joinctl.kubeconfig import Access
from joinctl.kubelet import flags
from joinctl.kubelet.flags import Flag, Word
from joinctl.kubelet.plan import KubeletPlan, plan
from joinctl.kubelet.request import KubeletHost, KubeletRequest
from joinctl.layout import Layout
from joinctl.machine import ControlPlane
from joinctl.patching import PatchSet
from joinctl.phases.run import Run, once
from joinctl.pki import keys
from joinctl.validation import config
from joinctl.versions import NEWEST, Version
from joinctl.wants import File, Json

_NODE_USER = "system:node:"


class NodeRun(Run):
    """Each property is worked out when a phase first needs it, so a phase run alone pays only for its own."""

    workflow: Literal["init", "join"]
    has_node = True  # False for a control plane that runs without a kubelet.
    resuming = False  # Whether an earlier run of the same workflow began here and did not finish.

    def __init__(
        self,
        configuration: Configuration,
        *,
        kubelet_flags: tuple[Flag, ...] = (),
        ignored: Iterable[str] = (),
        skipped: frozenset[str] = frozenset(),
        whole: bool = True,
        layout: Layout | None = None,
    ) -> None:
        self.configuration = configuration
        self.kubelet_flags = kubelet_flags
        self.settings: InitConfiguration | JoinConfiguration = getattr(configuration, self.workflow)
        self.node_uid: str | None = None  # Of the Node that this run created or took over.
        super().__init__(
            timeouts=self.settings.timeouts,
            layout=layout,
            dry_run=self.settings.dry_run,
            ignored=(*ignored, *self.settings.node_registration.ignore_preflight_errors),
            skipped=skipped,
            whole=whole,
        )

    # What the two workflows answer differently.

    @property
    def control_plane(self) -> bool:
        return True

    @property
    def endpoint(self) -> APIEndpoint:
        raise NotImplementedError

    @once
    def cluster(self) -> ClusterConfiguration:
        raise NotImplementedError

    @once
    def admin(self) -> Api:
        raise NotImplementedError

    def kubelet_layers(self) -> tuple[Json, Json]:
        """The cluster's KubeletConfiguration, and this node's own."""
        raise NotImplementedError

    def expected_version(self) -> Version:
        """The cluster's version, as far as it can be known without asking the cluster."""
        return self.kubelet_version or NEWEST

    # The run itself.

    def start(self) -> None:
        version = self.expected_version()
        problems = [*self.configuration.problems, *config.check(self.configuration, self.workflow, version)]
        problems += self.patches.problems
        if self.ignored.split(problems)[0]:
            from joinctl.host.preview import preview  # It finds the rest, so that one try shows every mistake.

            given = (self.configuration, self.patches, self.control_plane)
            problems += preview(*given, workflow=self.workflow, flags=self.kubelet_flags, version=version).problems
        self.require(problems, InputError)
        self.resuming = self.record.get("workflow") == self.workflow
        if self.whole:
            self.changes.before_first = lambda: self.record.set("workflow", self.workflow)

    def finish(self) -> None:
        if self.whole or not self.record.get("workflow"):
            self.record.close()

    def need(self, path: Path, phase: str) -> bytes:
        """A file that an earlier phase writes."""
        data = self.changes.read(path)
        if data is None:
            fix = f"run `joinctl {self.workflow} phase {phase}` first"
            problem = Problem(code="PhaseNeeded", cause="it does not exist yet", fix=fix, source=Source(str(path)))
            raise JoinctlError(problem)
        return data

    def access_in(self, name: str) -> Access | None:
        """What one of this machine's kubeconfigs gives, if it is there and whole."""
        path = self.layout.kubeconfig(name)
        data = self.changes.read(path)
        try:
            return None if data is None else kubeconfig.parse(data, str(path), self.changes.read)
        except InputError:
            return None

    def kubelet_identity(self) -> tuple[str, Access] | None:
        """The node that kubelet.conf speaks for, unless its certificate has expired."""
        access = self.access_in("kubelet")
        try:
            certificate = keys.load_certificates(access.certificate if access else b"")[0]
        except (ValueError, IndexError):
            return None
        if access is None or certificate.not_valid_after_utc < datetime.now(timezone.utc):
            return None
        return keys.common_name(certificate).removeprefix(_NODE_USER), access

    def connect(self, access: Access, *, direct: bool = False) -> Api:
        return Api(access, timeout=self.timeouts.kubernetes_api_call, direct=direct)

    # This machine.

    @once
    def kubelet_version(self) -> Version | None:
        return facts.kubelet_version()

    @once
    def unit_words(self) -> tuple[Word, ...]:
        return facts.kubelet_unit_words(self.layout)

    @once
    def node(self) -> NodeRegistration:
        given = self.settings.node_registration
        node = replace(given, name=self._name(), cri_socket=given.cri_socket or cri.detect_socket())
        self.result["node"] = {"name": node.name, "controlPlane": self.control_plane}
        return node

    def _name(self) -> str:
        """The kubelet's last --hostname-override decides, since its certificate has to carry the name it uses."""
        given = self.settings.node_registration
        extra = [Flag(arg.name, arg.value) for arg in given.kubelet_extra_args]
        override = flags.last([*extra, *flags.parse(self.unit_words)], "hostname-override").strip().lower()
        if override and given.name and override != given.name.lower():
            events.note(f"the kubelet's --hostname-override makes this node {override}, not {given.name}")
        # A phase run alone on a joined node is about that node, whatever name it was joined under.
        joined = None if self.whole else self.kubelet_identity()
        return override or given.name.lower() or (joined[0] if joined else network.hostname())

    @once
    def cp(self) -> ControlPlane:
        address = self.endpoint.advertise_address
        if address in ("", "0.0.0.0", "::"):
            address = network.default_address(prefer_ipv6=address == "::")
        return ControlPlane(
            cluster=self.cluster,
            name=self.node.name,
            address=address,
            port=self.endpoint.bind_port,
            layout=self.layout,
            ca_directories=facts.ca_directories(),
            proxy_environment=facts.proxy_environment(),
        )

    @once
    def crashes(self) -> CrashWatch:
        return CrashWatch(self.node.cri_socket, self.node.name)

    # What is to be written.

    @once
    def patches(self) -> PatchSet:
        folder = self.settings.patches.directory
        return read_patches(Path(folder)) if folder else PatchSet()

    @once
    def kubelet(self) -> KubeletPlan:
        shared, own = self.kubelet_layers()
        host = KubeletHost(
            hostname=network.hostname(),
            version=self.kubelet_version or self.cluster.version,
            architecture=facts.architecture(),
            resolv_conf=facts.resolv_conf(),
            unit_words=self.unit_words,
            drop_ins=facts.kubelet_drop_ins,
        )
        request = KubeletRequest(
            host=host,
            cluster=self.cluster,
            registration=self.node,
            control_plane=self.control_plane,
            shared=shared,
            own=own,
            flags=self.kubelet_flags,
            patches=self.patches,
            marked="mark-control-plane" not in self.skipped,
            locate_registration=partial(self.configuration.locate, type(self.settings).__name__, "nodeRegistration"),
            locate_own=partial(self.configuration.locate, "KubeletConfiguration"),
        )
        return plan(request)

    def patched(self, component: str, pod: Json) -> tuple[Json, list[Problem]]:
        return render.patched_pod(component, pod, self.patches, self.cluster.version, self.configuration)

    def write_manifest(self, component: str, pod: Json) -> None:
        value, problems = self.patched(component, pod)
        self.require(problems, InputError)
        content = documents.dump(value).encode()
        self.changes.apply(File(path=self.layout.manifest(component), content=content, parent_mode=0o700))

    def manifest(self, component: str) -> Json | None:
        """The static pod as it is on disk, with any edit made since it was written."""
        path = self.layout.manifest(component)
        data = self.changes.read(path)
        return None if data is None else dict(documents.load(data, str(path)))
