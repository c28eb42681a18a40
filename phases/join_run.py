"""The state of one join: how this machine reaches the cluster, and what it has read there."""

from collections.abc import Callable
from dataclasses import replace

from joinctl import documents
from joinctl.cluster import discovery
from joinctl.cluster.api import Api, Forbidden, Unauthorized, path
from joinctl.cluster.discovery import Patience
from joinctl.config.load import stored_cluster
from joinctl.config.model import APIEndpoint, ClusterConfiguration
from joinctl.errors import InputError, JoinctlError, Problem, TrustError
from joinctl.kubeconfig import Access
from joinctl.machine import split_endpoint
from joinctl.manifests.pods import ENDPOINT_ANNOTATION
from joinctl.phases import membership
from joinctl.phases.node_run import NodeRun
from joinctl.phases.run import once
from joinctl.pki import shared
from joinctl.waiting import NotYet, until
from joinctl.wants import File, Json

_SKEW_WARNING, _SKEW_ERROR = 30, 300  # New certificates are valid from five minutes before they are made.


class JoinRun(NodeRun):
    workflow = "join"
    wait_for_cluster: float = 0
    unread_secrets: tuple[Problem, ...] = ()  # Files that were named and are gone; a finished node needs none.
    before_waiting: Callable[[], None] = staticmethod(lambda: None)

    @property
    def control_plane(self) -> bool:
        """A phase run alone on a control plane needs no --control-plane."""
        if self.configuration.join.control_plane is not None:
            return True
        return not self.whole and self.layout.manifest("kube-apiserver").exists()

    @property
    def endpoint(self) -> APIEndpoint:
        given = self.configuration.join.control_plane
        if given:
            return given.local_api_endpoint
        annotations = (self.manifest("kube-apiserver") or {}).get("metadata", {}).get("annotations") or {}
        host, port = split_endpoint(annotations.get(ENDPOINT_ANNOTATION, ""))
        return APIEndpoint(advertise_address=host, bind_port=port or APIEndpoint.bind_port)

    @property
    def certificate_key(self) -> str:
        given = self.configuration.join.control_plane
        return given.certificate_key if given else ""

    @property
    def patience(self) -> Patience:
        asked = max(self.wait_for_cluster, self.timeouts.discovery or 0)
        return Patience(
            seconds=asked or Patience.seconds,
            for_token=bool(asked),
            before_waiting=self.before_waiting,
            check_clock=self._check_clock,
        )

    @once
    def api(self) -> Api:
        """With this machine's own credentials if it has some for this cluster, so that a rerun needs no token."""
        return self.connect(membership.own_access(self) or self._discover())

    @once
    def admin(self) -> Api:
        self.need(self.layout.kubeconfig("admin"), "control-plane-prepare kubeconfig")
        return self.connect(self.access_in("admin") or self.api.access)

    @once
    def node_api(self) -> Api:
        """With credentials that may watch this node's Node. On a worker, `register` sets it."""
        return self.admin if self.control_plane else self.api

    @once
    def cluster(self) -> ClusterConfiguration:
        return stored_cluster(self._config_map("kubeadm-config", "ClusterConfiguration"))

    def kubelet_layers(self) -> tuple[Json, Json]:
        stored = documents.load(self._config_map("kubelet-config", "kubelet"), "ConfigMap kube-system/kubelet-config")
        return stored, self.configuration.kubelet or {}

    @once
    def shared_certificates(self) -> list[File]:
        """Decrypted in memory, so that a wrong key is refused before anything is written."""
        upload = "on a control plane, run `joinctl init phase upload-certs --upload-certs` and use the key it prints"
        missing = Problem(code="CertificatesExpired", cause="", fix=upload)
        cause = "Secret kube-system/kubeadm-certs is gone: it expires two hours after an upload, or was never uploaded"
        secret = self._stored(path("Secret", "kubeadm-certs", "kube-system"), replace(missing, cause=cause))
        return shared.unseal(self.cluster, self.certificate_key, secret.get("data") or {})

    def _discover(self) -> Access:
        settings = self.configuration.join.discovery
        by_token, token = settings.bootstrap_token, settings.tls_bootstrap_token
        if self.unread_secrets:
            raise InputError(*self.unread_secrets)
        if settings.file:
            access = discovery.by_file(settings.file.kube_config_path, self.patience)
        elif by_token and by_token.token and by_token.api_server_endpoint:
            if not (by_token.ca_cert_hashes or by_token.unsafe_skip_ca_verification):
                fix = (
                    "give --discovery-token-ca-cert-hash, or at your risk --discovery-token-unsafe-skip-ca-verification"
                )
                cause = "there is no CA pin, so any holder of the token could pose as the cluster"
                raise InputError(Problem(code="NoPin", cause=cause, fix=fix))
            access = discovery.by_token(by_token, self.patience)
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
                if found := api.once("GET", target):
                    return found
            except Forbidden:
                pass  # The permission is made together with the object.
            except Unauthorized as refusal:
                problem = replace(
                    refusal.problems[0], fix=f"check this machine's credentials, or {discovery.NEW_TOKEN}"
                )
            if self.wait_for_cluster:
                raise NotYet(problem.cause, code=problem.code, fix=problem.fix)
            raise TrustError(problem)

        return until(probe, timeout=max(self.wait_for_cluster, api.timeout), interval=0.5)

    def _check_clock(self, offset: float) -> None:
        if abs(offset) > _SKEW_WARNING and not vars(self).get("_clock_checked"):
            self._clock_checked = True
            cause = (
                f"this machine's clock is {abs(offset):.0f} s {'ahead of' if offset > 0 else 'behind'} the cluster's"
            )
            fix = "set the clock, for example with `timedatectl set-ntp true`"
            self.require([Problem(code="ClockSkew", cause=cause, fix=fix, warning=abs(offset) < _SKEW_ERROR)])
