"""What a node does for its cluster, as probes. Those that pass before a restart have to pass again after it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

from joinctl.cluster.api import NO_SECRETS, Api, Forbidden, Unauthorized, path
from joinctl.components.kubelet import Kubelet
from joinctl.config.control_plane import API_SERVER, https_url
from joinctl.config.kubeconfig import Access
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, Problem
from joinctl.host import deadlines, logs
from joinctl.kubelet import flags
from joinctl.machine import Machine
from joinctl.manifests import reading
from joinctl.manifests.health import local_access
from joinctl.node.plan import KUBELET
from joinctl.node.spec import ANY_ADDRESS
from joinctl.objects.core import resource
from joinctl.pki.contexts import access_in

_SYSTEM = "kube-system"
_TOKENS = "a service account's token is accepted"
_KUBELET_API = "the API server reaches the kubelet, for logs and exec"
_SERVES = "the kubelet has a serving certificate, without which logs and exec fail"
_APPROVE = (
    "with serverTLSBootstrap, `joinctl doctor` on a control plane says why its request is pending; control planes "
    "approve by themselves once the cluster's KubeletConfiguration has that setting. Otherwise "
)
ENDPOINT = "the cluster's endpoint answers"  # An extra pod may be what serves it.
_SOURCE = "kubernetes.io/config.source"
_DENIED_SECONDS = 5  # A new API server may take a moment to learn who may do what.
_NODE_LEASE_SECONDS, _KUBELET_PORT = 40, 10250


@dataclass
class Probes:
    """A probe raises NotYet or JoinctlError. `ignored` says whether an identifier was to be passed over."""

    machine: Machine
    node: str
    timeout: float
    ignored: Callable[[str], bool]

    def passing(self, component: str, *, with_endpoint: bool) -> list[str]:
        """The names of the probes that a restart of `component` could break, and that pass now."""
        found = []
        for name, probe in (self._probes(component) | ({ENDPOINT: self._endpoint} if with_endpoint else {})).items():
            with suppress(NotYet, JoinctlError):
                if not self.ignored(_code(name)):
                    probe()
                    found.append(name)
        return found

    def require(self, component: str, name: str) -> None:
        """Waits for one probe. A refusal that lasts is an answer, so it ends the wait."""
        probe, denied = (self._probes(component) | {ENDPOINT: self._endpoint}).get(name), list[float]()

        def attempt() -> None:
            try:
                if probe:
                    probe()
            except (NotYet, JoinctlError) as error:
                cause = f"this held before {component} restarted, and does not now: {name}"
                fix = f"correct the change; if you do mean that, add --ignore-preflight-errors={_code(name)}"
                fix = _APPROVE * (name == _SERVES) + fix
                if isinstance(error, Forbidden | Unauthorized) and name != _KUBELET_API:
                    denied.append(self.machine.clock.monotonic())
                if denied and denied[-1] - denied[0] > deadlines.api(_DENIED_SECONDS):
                    raise JoinctlError(Problem(code=_code(name), cause=cause, fix=fix, detail=(str(error),))) from None
                raise NotYet(cause, code=_code(name), fix=fix, detail=(str(error),)) from None

        self.machine.clock.until(attempt, timeout=self.timeout, interval=0.25)

    def _probes(self, component: str) -> dict[str, Callable[[], object]]:
        node, leases = path("Node", self.node), path("Lease", namespace=_SYSTEM)
        reach = {_KUBELET_API: partial(self._read, "admin", f"{node}/proxy/healthz")}
        if component == KUBELET:
            return {
                "the kubelet renews its Lease": self._heartbeat,
                "the Node is Ready": self._ready,
                _SERVES: self._presents,
                **reach,
                "the kubelet looks after its static pods": self._static_pods_synced,
            }
        probes = {f"{component} passes its liveness probe": partial(self._liveness, component)}
        if component != API_SERVER:
            return dict(probes)
        return probes | {
            "Secrets can be read": partial(self._read, "admin", NO_SECRETS),
            "objects can be written": self._write,
            "the kubelet may read its Node": partial(self._read, KUBELET, node),
            **{
                f"kube-{user} may read its Lease": partial(self._read, user, f"{leases}/kube-{user}")
                for user in ("controller-manager", "scheduler")
            },
            _TOKENS: self._token_accepted,
            **reach,
        }

    def _read(self, user: str, target: str) -> None:
        local_api(self.machine, user).check("GET", target)

    def _endpoint(self) -> None:
        held = (access_in(self.machine.layout.kubeconfig(name), self.machine.disk.read) for name in ("admin", KUBELET))
        if not (access := next(filter(None, held), None)):
            raise NotYet("there is no kubeconfig")
        self.machine.api(access).check("GET", "/version")

    def _write(self) -> None:
        body = resource("v1", "ConfigMap", "joinctl-probe")
        local_api(self.machine, "admin").check("POST", f"{path('ConfigMap', namespace=_SYSTEM)}?dryRun=All", body)

    def _token_accepted(self) -> None:
        access = replace(local_api(self.machine, "admin").access, certificate=b"", key=b"", token=self._token)
        self.machine.api(access, direct=True).check("GET", "/api")

    @cached_property
    def _token(self) -> str:
        """Signed before the first restart, like the tokens that pods hold."""
        return new_token(self.machine)

    def _liveness(self, component: str) -> None:
        """As the kubelet asks. It kills a container that fails this, but only minutes after its start."""
        container = reading.container(
            reading.pod_in(self.machine.layout.manifest(component), self.machine.disk.read) or {}, component
        )
        if (ask := (container.get("livenessProbe") or {}).get("httpGet")) and (host := ask.get("host")):
            ports = {each.get("name"): each.get("containerPort") for each in container.get("ports") or []}
            port = ports.get(ask.get("port"), ask.get("port"))
            server = f"{ask.get('scheme', 'HTTP').lower()}://{f'[{host}]' if ':' in host else host}:{port}"
            answer = self.machine.transport(Access(server=server, insecure=True), direct=True).request(
                "GET", ask.get("path", "/")
            )
            if answer.status >= 400:
                failure = Unauthorized if answer.status in (401, 403) else JoinctlError
                raise failure(Problem(code="StoppedWorking", cause=f"{server} answered with: {answer.message}"))

    def _heartbeat(self) -> None:
        start = Kubelet(self.machine).start()
        lease: Json = local_api(self.machine, KUBELET).once("GET", path("Lease", self.node, "kube-node-lease")) or {}
        renewed = logs.moment(lease.get("spec", {}).get("renewTime", "")) + 1  # Its fraction is cut off.
        if not start or renewed < max(start[1], self.machine.clock.time() - _NODE_LEASE_SECONDS):
            raise NotYet("it has not renewed it since it started")

    def _static_pods_synced(self) -> None:
        """A new kubelet gives a pod its status just before it would end it, as for another cgroup driver."""
        listed = local_api(self.machine, "admin").once("GET", f"{path('Node', self.node)}/proxy/pods") or {}
        own = (
            pod for pod in listed.get("items") or [] if pod["metadata"].get("annotations", {}).get(_SOURCE) == "file"
        )
        if not any(pod.get("status", {}).get("containerStatuses") for pod in own):
            raise NotYet("it has not looked at them since it started")

    def _presents(self) -> None:
        settings = self.machine.kubelet_unit.settings()
        host = flags.last(settings.command, "address") or settings.get("address", "")
        port = int(flags.last(settings.command, "port") or settings.get("port", _KUBELET_PORT))
        if not self.machine.presented(https_url("127.0.0.1" if host in ANY_ADDRESS else host, port)):
            raise NotYet("it presents none")

    def _ready(self) -> None:
        node = local_api(self.machine, KUBELET).once("GET", path("Node", self.node)) or {}
        ready: Json = next(
            (each for each in node.get("status", {}).get("conditions", []) if each["type"] == "Ready"), {}
        )
        if ready.get("status") != "True":
            raise NotYet(ready.get("message", "it has no status"))


def local_api(machine: Machine, user: str) -> Api:
    """With that kubeconfig as it is now. On a control plane it asks the API server of this machine."""
    if not (access := access_in(machine.layout.kubeconfig(user), machine.disk.read)):
        raise NotYet(f"there is no {user}.conf")
    pod = reading.pod_in(machine.layout.manifest(API_SERVER), machine.disk.read)
    return machine.api(local_access(access, pod), direct=True) if pod else machine.api(access)


def new_token(machine: Machine) -> str:
    """A service account's. Nothing is stored, and it may do nothing."""
    request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
    target = f"{path('ServiceAccount', 'default', _SYSTEM)}/token"
    if not (made := local_api(machine, "admin").once("POST", target, request)):
        raise NotYet("there is no service account to try")
    return str(made["status"]["token"])


def _code(name: str) -> str:
    return "TokensInvalidated" if name == _TOKENS else "StoppedWorking"
