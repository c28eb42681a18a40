"""All that a node should have. Every command reads this one plan, which touches neither machine nor cluster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from joinctl.config.control_plane import COMPONENTS, ControlPlane
from joinctl.config.model import NodeRegistration
from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem
from joinctl.kubelet import flags
from joinctl.kubelet.overrides import Asked
from joinctl.kubelet.request import KubeletHost, KubeletRequest
from joinctl.manifests import reading
from joinctl.manifests.etcd import etcd_pod, peer_url
from joinctl.manifests.pods import static_pod
from joinctl.node import adopted, extra_pods
from joinctl.node import kubelet_plan as kubelets
from joinctl.node.extra_pods import ExtraPod
from joinctl.node.facts import HostFacts
from joinctl.node.kubelet_plan import KubeletPlan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import ANY_ADDRESS, NodeSpec
from joinctl.objects import coredns, kube_proxy
from joinctl.patching import Patched, PatchSet
from joinctl.validation import pods as pod_checks
from joinctl.versions import Version

T = TypeVar("T")

KUBELET, COREDNS, PROXY = "kubelet", "corednsdeployment", "kubeproxydaemonset"
ADD_ONS = (COREDNS, PROXY)
_OF_PODS = ("NotMounted", "ProbeMismatch")  # A host process sees every file, and has no probes.


@dataclass(frozen=True, kw_only=True)
class EtcdMembers:
    """What etcd's other members decide about this one's pod."""

    names_and_urls: tuple[tuple[str, str], ...] | None = None  # With this member's; empty for a cluster's first.
    image: str = ""  # Theirs, which a change of the default must not move this one away from.
    version: Version | None = None  # Of the etcd in that image, where its tag does not say.


@dataclass(frozen=True, kw_only=True)
class NodePlan:
    spec: NodeSpec
    settings: ClusterSettings
    host: HostFacts
    registration: NodeRegistration  # With the node's name and socket filled in.
    cp: ControlPlane  # What the certificates and kubeconfigs follow from.
    kubelet_plan: KubeletPlan | None
    unpatched: Mapping[str, Json]  # By patch target.
    patched: Mapping[str, Patched]
    extra_pods: Mapping[str, ExtraPod] = field(default_factory=dict)
    problems: Mapping[str, tuple[Problem, ...]] = field(default_factory=dict)  # By part.
    failures: tuple[Problem, ...] = ()  # Why a part is missing.
    adopted: PatchSet = field(default_factory=PatchSet)

    @property
    def name(self) -> str:
        return self.registration.name

    @property
    def kubelet(self) -> KubeletPlan:
        assert self.kubelet_plan
        return self.kubelet_plan

    @property
    def pods(self) -> dict[str, Json]:
        return {name: self.patched[name].value for name in ("etcd", *COMPONENTS) if name in self.patched}

    @property
    def static_pods(self) -> dict[str, Json]:
        """The control plane's, and the extra ones."""
        return self.pods | {name: each.value for name, each in self.extra_pods.items()}

    @property
    def certificates(self) -> list[str]:
        """This node's own, by their names in the catalog."""
        from joinctl.pki.certificates import CATALOG  # A preview has no use for the cryptography.

        own = [name for name, spec in CATALOG.items() if spec.issuer and ("etcd" in self.patched or not spec.etcd)]
        return own if self.spec.control_plane else []

    @property
    def kubeconfigs(self) -> list[str]:
        """Besides the kubelet's, whose certificate rotates, and super-admin.conf, which may be kept elsewhere."""
        return ["admin", "controller-manager", "scheduler"] if self.spec.control_plane else []

    @property
    def approves(self) -> bool:
        """Whether the cluster's kubelets ask for their serving certificates, or this one does."""
        own = self.kubelet.setting("rotate-server-certificates", "serverTLSBootstrap", "")
        return own.lower() == "true" or self.settings.kubelet.value.get("serverTLSBootstrap") is True

    @property
    def add_ons(self) -> list[str]:
        """Those that init installs."""
        cluster = self.cp.cluster
        wanted = {PROXY: not cluster.proxy.disabled, COREDNS: not cluster.dns.disabled}
        return [name for name in wanted if wanted[name] and name in self.patched]

    def images(self, *parts: str) -> list[str]:
        """Those of these pods and add-ons as patched, since a patch may name another image or add a container."""
        known = {name: each.value for name, each in self.patched.items()} | self.static_pods
        values = (known[name] for name in parts if name in known)
        specs = (value["spec"].get("template", value)["spec"] for value in values)
        found = (
            each["image"]
            for spec in specs
            for kind in ("initContainers", "containers")
            for each in spec.get(kind) or []
        )
        return list(dict.fromkeys(found))

    def etcd_image(self) -> str:
        return str(reading.container(self.unpatched.get("etcd", {}), "etcd").get("image", ""))

    def all_problems(self) -> list[Problem]:
        return list(dict.fromkeys([*(each for part in self.problems.values() for each in part), *self.failures]))


def registration_of(spec: NodeSpec, host: HostFacts) -> NodeRegistration:
    """The kubelet's last --hostname-override decides the name, since its certificate has to carry the one it uses."""
    given = spec.registration
    extra, unit = flags.extra(given.kubelet_extra_args), host.unit
    override = flags.last([*extra, *unit.flags] if unit.flags_at is None else unit.command(extra), "hostname-override")
    name = override.strip().lower() or given.name.lower() or host.hostname
    return replace(given, name=name, cri_socket=given.cri_socket or host.cri_socket)


def plan(
    spec: NodeSpec, settings: ClusterSettings, host: HostFacts, members: EtcdMembers, *, valid: bool = True
) -> NodePlan:
    """Gathers every mistake and raises none. Unless the input is known to be `valid`, a part may be left unbuilt."""
    found = _plan(spec, settings, host, members, valid)
    if not spec.adopted or found.failures:
        return found
    planned = targets(found)
    edits = PatchSet.of(adopted.patches(spec.adopted, planned), "adopted")
    patches = replace(spec.patches, files=(*spec.patches.files, *edits.files))
    edited = replace(spec, patches=patches, registration=adopted.with_flags(spec.registration, spec.adopted, planned))
    return replace(_plan(edited, settings, host, members, valid, found.kubelet.asked), spec=spec, adopted=edits)


def targets(found: NodePlan) -> dict[str, Json]:
    """All that a hand edit can be about."""
    values = {name: patched.value for name, patched in found.patched.items()}
    return values | {adopted.KUBELET_FLAGS: adopted.as_command(list(found.kubelet.flags))}


def _plan(
    spec: NodeSpec,
    settings: ClusterSettings,
    host: HostFacts,
    members: EtcdMembers,
    valid: bool,
    asked: Asked | None = None,
) -> NodePlan:
    cluster, registration, given = settings.configuration, registration_of(spec, host), spec.endpoint.advertise_address
    cp = ControlPlane(
        cluster=cluster,
        name=registration.name,
        address=host.address if given in ANY_ADDRESS else given,
        port=spec.endpoint.bind_port,
        layout=host.layout,
        ca_directories=host.ca_directories,
        proxy_environment=host.proxy_environment,
    )
    unpatched: dict[str, Json] = {}
    patched: dict[str, Patched] = {}
    problems: dict[str, tuple[Problem, ...]] = {}
    failures: list[Problem] = []

    def attempt(step: Callable[[], T]) -> T | None:
        try:
            return step()
        except InputError as error:
            failures.extend(error.problems)
        except (ValueError, TypeError, AttributeError, LookupError):
            if valid and not failures:  # Builders take valid input for granted.
                raise
        return None

    def patch(target: str, build: Callable[[], Json]) -> None:
        unpatched[target] = build()
        patched[target] = result = spec.patches.apply(target, unpatched[target], cluster.version)
        checked = [] if target in ADD_ONS else pod_checks.check(target, result, cluster.version, settings.given)
        problems[target] = (
            *result.problems,
            *(each for each in checked if host.has_kubelet or each.code not in _OF_PODS),
        )

    request = partial(_request, spec, settings, host, registration)
    kubelet = attempt(lambda: kubelets.plan(request(), asked)) if host.has_kubelet else None
    if kubelet:
        unpatched |= kubelet.unpatched
        patched |= kubelet.patched
        problems[KUBELET] = (*host.unit.problems, *kubelet.problems)
    for target, build in _builders(spec, cp, host, members).items():
        attempt(partial(patch, target, build))
    extra = (attempt(partial(extra_pods.of, spec, cluster.version)) or {}) if host.has_kubelet else {}
    problems |= {name: each.problems for name, each in extra.items()}
    return NodePlan(
        spec=spec,
        settings=settings,
        host=host,
        registration=registration,
        cp=cp,
        kubelet_plan=kubelet,
        unpatched=unpatched,
        patched=patched,
        extra_pods=extra,
        problems=problems,
        failures=tuple(failures),
    )


def _builders(spec: NodeSpec, cp: ControlPlane, host: HostFacts, members: EtcdMembers) -> dict[str, Callable[[], Json]]:
    if not spec.control_plane:
        return {}
    seconds = spec.timeouts.control_plane_component_health_check
    builders: dict[str, Callable[[], Json]] = {
        name: partial(
            static_pod, name, cp, external_ca=host.external_ca, has_bundle=bool(host.signer), startup_seconds=seconds
        )
        for name in COMPONENTS
    }
    if cp.cluster.etcd.stacked:
        # Until the others are known a joiner lists itself, so that patches meet the flags at their final places.
        alone = ((cp.name, peer_url(cp)),) if spec.workflow == "join" else ()
        listed = alone if members.names_and_urls is None else members.names_and_urls
        builders["etcd"] = partial(
            etcd_pod, cp, listed, members.image, startup_seconds=seconds, version=members.version
        )
    if spec.workflow == "init":
        builders[COREDNS] = partial(coredns.deployment, cp.cluster)
        builders[PROXY] = partial(kube_proxy.daemon_set, cp)
    return builders


def _request(
    spec: NodeSpec, settings: ClusterSettings, host: HostFacts, registration: NodeRegistration
) -> KubeletRequest:
    return KubeletRequest(
        host=KubeletHost(
            hostname=host.hostname,
            version=host.kubelet_version or settings.configuration.version,
            architecture=host.architecture,
            resolv_conf=host.resolv_conf,
            unit=host.unit,
        ),
        cluster=settings.configuration,
        registration=registration,
        control_plane=spec.control_plane,
        shared=settings.kubelet.value,
        own=spec.kubelet,
        flags=spec.flags,
        patches=spec.patches,
        marked=spec.marked,
        locate_registration=spec.locate_registration,
        locate_own=spec.locate_kubelet,
    )
