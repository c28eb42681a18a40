"""How a joining machine reaches its cluster, and what it reads there."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from joinctl import documents
from joinctl.cluster import discovery
from joinctl.cluster.api import Api, Forbidden, Unauthorized, path
from joinctl.cluster.discovery import Patience
from joinctl.cluster.transport import Transport
from joinctl.config import kubeconfig
from joinctl.config.kubeconfig import Access
from joinctl.config.layout import Layout
from joinctl.config.load import Configuration, stored_cluster
from joinctl.engine.waiting import NotYet, until
from joinctl.engine.wants import File, Json
from joinctl.errors import InputError, JoinctlError, Problem, Source, TrustError
from joinctl.node.conflicts import RESET_FIRST
from joinctl.node.plan import registration_of
from joinctl.node.settings import ClusterSettings
from joinctl.objects.kubelet_config import SharedKubelet
from joinctl.phases.common.preflight import Preflight
from joinctl.phases.common.run import once
from joinctl.pki import named_files, shared

_SKEW_WARNING, _SKEW_ERROR = 30, 300  # New certificates are valid from five minutes before they are made.


@dataclass
class Cluster:
    given: Configuration
    preflight: Preflight
    layout: Layout
    wait: float  # --wait-for-cluster
    unread_secrets: tuple[Problem, ...]  # Files that were named and are gone; a finished node needs none.
    before_waiting: Callable[[], None] = lambda: None
    _clock_checked: bool = False
    _given_server: str = ""  # Where cluster-info has named another in its place.

    @once
    def api(self) -> Api:
        """With this machine's own credentials if it has some for this cluster, so that a rerun needs no token."""
        installed, spec = self.preflight.installed, self.preflight.spec
        self.preflight.refuse(self._other_cluster())
        own = (
            installed.credentials("kubelet")
            if installed.name == registration_of(spec, self.preflight.host()).name
            else None
        )
        if spec.control_plane and "admin" not in installed.expired:
            own = installed.credentials("admin")
        return self.connect(own or self._discover())

    @once
    def admin(self) -> Api:
        file, changes = self.layout.kubeconfig("admin"), self.preflight.changes
        data = changes.need(file, "control-plane-prepare kubeconfig")
        return self.connect(kubeconfig.parse(data, str(file), changes.read))

    @once
    def node_api(self) -> Api:
        """With credentials that may watch this node's Node. On a new worker, `register` sets it."""
        return self.admin if self.preflight.spec.control_plane else self.api

    @once
    def settings(self) -> ClusterSettings:
        cluster = stored_cluster(self._config_map("kubeadm-config", "ClusterConfiguration"))
        kubelet = documents.load(self._config_map("kubelet-config", "kubelet"), "ConfigMap kube-system/kubelet-config")
        return ClusterSettings(configuration=cluster, kubelet=SharedKubelet(value=kubelet), given=self.given)

    @property
    def certificate_key(self) -> str:
        joining = self.given.join.control_plane
        return joining.certificate_key if joining else ""

    @once
    def shared_certificates(self) -> list[File]:
        """Decrypted in memory, so that a wrong key is refused before anything is written."""
        return shared.unseal(self.settings.configuration, self.certificate_key, self._sealed)

    @once
    def named_files(self) -> dict[str, bytes]:
        """None come with kubeadm's upload."""
        packed = shared.unseal_named_files(self.certificate_key, self._sealed)
        return named_files.unpack(packed) if packed else {}

    @once
    def _sealed(self) -> Json:
        upload = "on a control plane, run `joinctl init phase upload-certs --upload-certs` and use the key it prints"
        cause = "Secret kube-system/kubeadm-certs is gone: it expires two hours after an upload, or was never uploaded"
        missing = Problem(code="CertificatesExpired", cause=cause, fix=upload)
        secret = self._stored(path("Secret", "kubeadm-certs", "kube-system"), missing)
        return secret.get("data") or {}

    def connect(self, access: Access) -> Api:
        return Api(access, timeout=self.preflight.spec.timeouts.kubernetes_api_call)

    @property
    def _patience(self) -> Patience:
        asked = max(self.wait, self.given.join.timeouts.discovery or 0)
        return Patience(
            seconds=asked or Patience.seconds,
            for_token=bool(asked),
            before_waiting=self.before_waiting,
            check_clock=self._check_clock,
        )

    def _other_cluster(self) -> Iterator[Problem]:
        for name in ("admin", "kubelet"):
            if (access := self.preflight.installed.kubeconfigs.get(name)) and not self._is_asked_for(access):
                cause = f"this machine belongs to the cluster at {access.server}, whose CA is not the one asked for"
                source = Source(str(self.layout.kubeconfig(name)))
                yield Problem(code="OtherCluster", cause=cause, fix=RESET_FIRST, source=source)

    def _is_asked_for(self, own: Access) -> bool:
        """A cluster is known by its CA."""
        settings, pins = self.given.join.discovery, set(discovery.pins_of(own.ca))
        if settings.file:
            named = discovery.read_file(settings.file.kube_config_path, self._patience)
            return not pins.isdisjoint(discovery.pins_of(named.ca))
        by_token = settings.bootstrap_token
        if by_token and by_token.ca_cert_hashes:
            return not pins.isdisjoint(pin.lower() for pin in by_token.ca_cert_hashes)
        if by_token and by_token.api_server_endpoint:
            server = Transport(Access(server=discovery.endpoint_url(by_token.api_server_endpoint), ca=own.ca))
            try:
                self._patience.wait(lambda: server.request("GET", "/version"))
            except TrustError:
                return False
        return True

    def _discover(self) -> Access:
        settings = self.given.join.discovery
        by_token, token = settings.bootstrap_token, settings.tls_bootstrap_token
        if self.unread_secrets:
            raise InputError(*self.unread_secrets)
        if settings.file:
            access = discovery.by_file(settings.file.kube_config_path, self._patience)
        elif by_token and by_token.token and by_token.api_server_endpoint:
            if not (by_token.ca_cert_hashes or by_token.unsafe_skip_ca_verification):
                fix = (
                    "give --discovery-token-ca-cert-hash, or at your risk --discovery-token-unsafe-skip-ca-verification"
                )
                cause = "there is no CA pin, so any holder of the token could pose as the cluster"
                raise InputError(Problem(code="NoPin", cause=cause, fix=fix))
            access, given = discovery.by_token(by_token, self._patience), by_token.api_server_endpoint
            self._given_server = given if access.server != discovery.endpoint_url(given) else ""
        else:
            fix = "give the API server's HOST:PORT with --token and --discovery-token-ca-cert-hash, or --discovery-file"
            raise InputError(Problem(code="NoDiscovery", cause="nothing says how to find the cluster", fix=fix))
        if token:
            return replace(access, token=token, certificate=b"", key=b"", plugin={})
        if not access.has_credentials:
            cause, fix = "the discovery file holds no credentials", "give --tls-bootstrap-token"
            raise InputError(Problem(code="NoDiscovery", cause=cause, fix=fix))
        return access

    def _config_map(self, name: str, key: str) -> str:
        cause = f"ConfigMap kube-system/{name} is missing, or these credentials may not read it"
        problem = Problem(
            code="NoClusterConfig",
            cause=cause,
            fix="on a control plane: joinctl init phase upload-config --config FILE",
        )
        data = self._stored(path("ConfigMap", name, "kube-system"), problem).get("data") or {}
        if key not in data:
            raise JoinctlError(replace(problem, cause=f"ConfigMap kube-system/{name} has no key {key}"))
        return str(data[key])

    def _stored(self, target: str, missing: Problem) -> Json:
        """Under --wait-for-cluster, what is not there yet is waited for."""
        api = self.api

        def probe() -> Json:
            problem = missing
            try:
                with discovery.naming_cluster_info(self._given_server):
                    if found := api.once("GET", target):
                        return found
            except Forbidden:
                pass  # The permission is made together with the object.
            except Unauthorized as refusal:
                problem = replace(
                    refusal.problems[0], fix=f"check this machine's credentials, or {discovery.NEW_TOKEN}"
                )
            if self.wait:
                raise NotYet(problem.cause, code=problem.code, fix=problem.fix)
            raise TrustError(problem)

        return until(probe, timeout=max(self.wait, api.timeout), interval=0.5)

    def _check_clock(self, offset: float) -> None:
        if abs(offset) > _SKEW_WARNING and not self._clock_checked:
            self._clock_checked = True
            cause = (
                f"this machine's clock is {abs(offset):.0f} s {'ahead of' if offset > 0 else 'behind'} the cluster's"
            )
            fix = "set the clock, for example with `timedatectl set-ntp true`"
            self.preflight.report.require(
                [Problem(code="ClockSkew", cause=cause, fix=fix, warning=abs(offset) < _SKEW_ERROR)]
            )
