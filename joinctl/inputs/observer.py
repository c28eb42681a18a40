"""Answers a decision's questions from the machine and its cluster."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from cryptography import x509

from joinctl.change import key_reports
from joinctl.change.questions import Duplicate, Edit, Peer
from joinctl.cluster import control_planes
from joinctl.cluster.api import Api, access_from, path
from joinctl.cluster.transport import Unreachable
from joinctl.components import certificates, duplicates
from joinctl.components.kubelet import Kubelet
from joinctl.components.static_pod import StaticPod
from joinctl.config.control_plane import API_SERVER
from joinctl.config.kubeconfig import Access
from joinctl.config.model import APIEndpoint, NodeRegistration
from joinctl.engine.compare import Entry
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, Problem
from joinctl.etcd import encryption, values
from joinctl.etcd.client import credentials
from joinctl.inputs import kubelet_certificates
from joinctl.inputs.cluster import NO_ETCD, connect, connect_etcd, try_endpoint
from joinctl.inputs.component_files import ComponentFiles
from joinctl.kubelet import flags
from joinctl.kubelet.flags import Flag
from joinctl.machine import Machine
from joinctl.node.etcd_members import Member, Status, voters
from joinctl.node.facts import HostFacts
from joinctl.node.installed import Installed
from joinctl.node.merging import Difference
from joinctl.node.spec import NodeSpec
from joinctl.objects import slim, versions
from joinctl.pki.encryption import Key, prefix_of
from joinctl.versions import Version


class Observer:
    """`Questions` says what each method gives. An API server is looked for once, for `patience` seconds."""

    def __init__(
        self, machine: Machine, installed: Installed, kubeconfig: Path | None = None, patience: float = 0
    ) -> None:
        self.machine, self._installed, self._kubeconfig, self._patience = machine, installed, kubeconfig, patience

    @cached_property
    def files(self) -> ComponentFiles:
        """A cloud provider may have named the node, so its certificate knows best."""
        installed, settings = self._installed, self.machine.kubelet_unit.settings()
        socket = installed.remembered.spec.registration.cri_socket if installed.remembered else ""
        socket = (
            socket
            or flags.last(settings.command, "container-runtime-endpoint")
            or settings.get("containerRuntimeEndpoint", "")
        )
        name = (
            installed.name or flags.last(settings.command, "hostname-override").lower() or installed.identity.hostname
        )
        return ComponentFiles(self.machine, self.machine.runtime(socket), name)

    def privileges(self) -> list[Problem]:
        return self.machine.check_root()

    def look(self, path: Path) -> Entry:
        return self.machine.disk.look(path)

    def written_at(self, path: Path) -> float:
        return self.machine.disk.times(path).written

    def resolved(self, path: Path) -> Path:
        return self.machine.disk.resolve(path)

    def manifests(self) -> list[Path]:
        return list(filter(self.machine.disk.is_file, self.machine.disk.entries(self.machine.layout.manifests)))

    def host(self, registration: NodeRegistration, endpoint: APIEndpoint, control_plane: bool) -> HostFacts:
        spec = NodeSpec(workflow="join", control_plane=control_plane, registration=registration, endpoint=endpoint)
        return self.machine.facts(spec, self._kubelet_version)

    def kubelet_version(self) -> Version | None:
        return self._kubelet_version

    def kubelet_flags(self) -> list[Flag]:
        return self.machine.kubelet_unit.effective_flags()

    def serves(self, component: str) -> bool:
        return StaticPod(self.machine, self.machine.runtime(""), component, self._installed.name).is_serving()

    def edits(self, component: str) -> list[Edit]:
        return self.files.edits(component)

    def unloaded(self, component: str) -> list[Difference]:
        return self.files.unloaded_manifest(component)

    def duplicates(self, extra_pods: tuple[str, ...] = ()) -> list[Duplicate]:
        return list(duplicates.find(self.machine, (*self._installed.extra_pods, *extra_pods)))

    def stopped_kubelet(self) -> list[Problem]:
        return list(Kubelet(self.machine).not_running())

    def loopback_certificate(self) -> x509.Certificate | None:
        return certificates.loopback(self.machine)

    def unreachable(self) -> JoinctlError | None:
        return None if isinstance(self._api, Api) else self._api

    def find(self, kind: str, name: str, namespace: str) -> Json | None:
        return self._api.get(path(kind, name, namespace)) if isinstance(self._api, Api) else None

    def peers(self) -> list[Peer]:
        found = control_planes.read(self._api) if isinstance(self._api, Api) else []
        return [peer for peer in found if peer.name != self._installed.name]

    def nodes(self) -> list[Json]:
        return self._api.items(path("Node"), slim.node) if isinstance(self._api, Api) else []

    def unserved(self) -> list[str]:
        return kubelet_certificates.unserved(self.machine, self._installed, self.nodes())

    def presented(self, url: str) -> bytes:
        return self.machine.presented(url)

    def tried(self, server: str, by_name: bool) -> Problem | None:
        return try_endpoint(self.machine, server, by_name=by_name)

    def running_versions(self, of_workers: bool) -> versions.Running:
        if not isinstance(api := self._api, Api):
            raise api
        pods = api.items(path("Pod", namespace="kube-system"), labelSelector=versions.MIRRORS)
        return versions.running(
            api.items(path("Node"), **({} if of_workers else {"labelSelector": versions.ROLE})), pods
        )

    def clock_offsets(self, servers: tuple[str, ...]) -> dict[str, float | None]:
        """Nothing is verified, since by a wrong clock the server's certificate fails too."""

        def offset(server: str) -> float | None:
            with suppress(Unreachable):
                transport = self.machine.transport(Access(server=server, insecure=True), direct=True)
                return transport.request("GET", "/version", timeout=2).clock_offset
            return None

        with ThreadPoolExecutor() as pool:
            return dict(zip(servers, pool.map(offset, servers), strict=True))

    def etcd_statuses(self) -> list[Status | None]:
        with suppress(*NO_ETCD):
            etcd = connect_etcd(self.machine, self._installed)
            return list(etcd.statuses(voters(etcd.members(agreed=False))).values())
        return []

    def etcd_at(self, urls: tuple[str, ...]) -> tuple[list[Status], list[Member]]:
        own, members = self._installed.etcd, list[Member]()
        etcd = self.machine.etcd(
            credentials((own and own.certificates_dir) or self._installed.certificates_dir, self.machine.disk.read),
            urls,
        )
        if statuses := list(filter(None, map(etcd.status_at, urls))):
            with suppress(*NO_ETCD):
                members = etcd.members()
        return sorted(statuses, key=lambda each: each.cluster_id != etcd.cluster_id), members

    def unreadable(self, resources: tuple[str, ...], configuration: bytes) -> list[tuple[str, str, int]] | None:
        with suppress(*NO_ETCD):
            found = encryption.unreadable(
                self._stored(resources), configuration, prefix=values.root_of(self._installed.pods[API_SERVER])
            )
            return [(each.resource, f"{each.provider}:{each.key}:", each.count) for each in found]
        return None

    def writers(self, resource: str) -> dict[str, int] | None:
        with suppress(*NO_ETCD):
            counts = Counter(prefix_of(value) for _, value in self._stored((resource,)))
            return {key_reports.named(key_reports.label(Key(prefix))): count for prefix, count in counts.items()}
        return None

    def _stored(self, resources: tuple[str, ...]) -> Iterator[tuple[bytes, bytes]]:
        pod = self._installed.pods[API_SERVER]
        etcd = self.machine.etcd(*values.access_of(pod, self.machine.disk.read))
        for prefix in key_reports.prefixes(resources):
            yield from ((key.encode(), value) for key, value in etcd.values(values.root_of(pod) + prefix))

    @cached_property
    def _kubelet_version(self) -> Version | None:
        return self.machine.kubelet_version()

    @cached_property
    def _api(self) -> Api | JoinctlError:
        if self._kubeconfig:  # A mistake in it is the operator's to hear of, and no server's absence.
            access_from(self._kubeconfig, self.machine.disk.read)
        try:
            return self.machine.clock.until(
                lambda: connect(self.machine, self._kubeconfig), timeout=self._patience, interval=0.25
            )
        except JoinctlError as error:
            return error
