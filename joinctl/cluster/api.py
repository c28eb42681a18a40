"""The Kubernetes API, with objects as plain dicts."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from joinctl.cluster.transport import Response, Transport, Unreachable
from joinctl.config import kubeconfig
from joinctl.config.kubeconfig import Access
from joinctl.engine import files
from joinctl.engine.waiting import Clock, NotYet
from joinctl.engine.wants import Json, Reader
from joinctl.errors import InputError, JoinctlError, Problem, Source, TrustError
from joinctl.host import deadlines

_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_GROUPS = {
    "CertificateSigningRequest": "/apis/certificates.k8s.io/v1",
    "ClusterRole": _RBAC,
    "ClusterRoleBinding": _RBAC,
    "DaemonSet": "/apis/apps/v1",
    "Deployment": "/apis/apps/v1",
    "Lease": "/apis/coordination.k8s.io/v1",
    "Role": _RBAC,
    "RoleBinding": _RBAC,
}
_LEARNS_ROLES = 10  # Seconds.
_PAGE, _TABLE = "500", "application/json;as=Table;g=meta.k8s.io;v=v1"
# The server has to read every Secret to answer this, and sends none.
NO_SECRETS = "/api/v1/secrets?labelSelector=joinctl/no-such-label"


class ApiError(JoinctlError):
    """The server understood and said no."""


class Conflict(ApiError):
    """The object exists already, or has changed since it was read."""


class Gone(ApiError):
    """etcd no longer has the revision that a list began at."""


class Unauthorized(TrustError):
    """The server does not know these credentials."""


class Forbidden(TrustError):
    """The server knows these credentials, and they may not do this."""


def path(kind: str, name: str = "", namespace: str = "") -> str:
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{_GROUPS.get(kind, '/api/v1')}{scope}/{kind.lower()}s" + (f"/{quote(name, safe=':')}" if name else "")


def path_of(body: Json) -> str:
    return path(body["kind"], body["metadata"]["name"], body["metadata"].get("namespace", ""))


def access_from(file: Path, read: Reader) -> Access:
    """The current context of a kubeconfig that has to exist."""
    if (data := read(file)) is None:
        fix = "run this on a control plane, or give --kubeconfig"
        raise InputError(Problem(code="InvalidKubeconfig", cause="no such file", fix=fix, source=Source(str(file))))
    return kubeconfig.parse(data, str(file), read)


class Api:
    """Calls are retried for `timeout` seconds while the server is unreachable; `once` is for use inside a wait."""

    def __init__(
        self,
        access: Access,
        *,
        timeout: float | None = None,
        direct: bool = False,
        transport: Transport | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.access, self.clock = access, clock or Clock()
        self.timeout = deadlines.api.longest if timeout is None else timeout
        self.transport = transport or Transport(access, direct=direct)

    @classmethod
    def from_file(cls, file: Path, *, timeout: float | None = None) -> "Api":
        return cls(access_from(file, files.read), timeout=timeout)

    def once(
        self, method: str, target: str, body: Any = None, content_type: str = "application/json", accept: str = ""
    ) -> Json | None:
        """The object in the answer, or None if the server has no such thing."""
        response = self.transport.request(method, target, body, content_type=content_type, accept=accept)
        if response.status == 404:
            return None
        decoded = response.json()
        if response.status >= 300 or not isinstance(decoded, dict):
            raise self._failure(f"{method} {target.partition('?')[0]}", response)
        return decoded

    def check(self, method: str, target: str, body: Any = None) -> None:
        """Raises unless the server says yes, whatever it answers with. For use inside a wait."""
        if (response := self.transport.request(method, target, body, timeout=5)).status >= 300:
            raise self._failure(f"{method} {target.partition('?')[0]}", response)

    def watch(self, kind: str, name: str, wanted: Callable[[Json], bool]) -> Json | None:
        """The object as soon as it is as `wanted`, or None if that takes over two seconds. For use inside a wait."""
        query = urlencode({"watch": "1", "fieldSelector": f"metadata.name={name}", "timeoutSeconds": "2"})
        with closing(self.transport.lines(f"{path(kind)}?{query}", timeout=10)) as lines:
            for line in lines:
                if line.status != 200:
                    raise self._failure(f"GET {path(kind, name)}", line)
                event = line.json() or {}
                if event.get("type") in ("ADDED", "MODIFIED") and wanted(event["object"]):
                    return dict(event["object"])
        return None

    def get(self, target: str, *, accept: str = "", **query: str) -> Json | None:
        return self._retried("GET", f"{target}?{urlencode(query)}" if query else target, accept=accept)

    def items(self, target: str, keep: Callable[[Json], Json] = lambda whole: whole, /, **query: str) -> list[Json]:
        """A whole list, read in pages. Of each object only what `keep` makes of it is held."""
        return self._listed(target, query, "items", keep)

    def rows(self, target: str, **query: str) -> list[list[Any]]:
        """The cells of each object's line in `kubectl get`, which are a small part of its size."""
        return self._listed(
            target, query | {"includeObject": "None", "accept": _TABLE}, "rows", lambda row: row["cells"]
        )

    def create(self, body: Json) -> Json:
        """Raises Conflict if it exists, which may also mean that a try whose answer was lost succeeded."""
        target = path(body["kind"], namespace=body["metadata"].get("namespace", ""))

        def post() -> Json:
            created = self.once("POST", target, body)
            if created is None:  # A new API server makes its system namespaces a moment after it starts to answer.
                raise Unreachable(f"{self.transport.server} does not serve {target} yet", code="Unreachable")
            return created

        return self.clock.until(post, timeout=self.timeout)

    def replace(self, body: Json) -> Json | None:
        return self._retried("PUT", path_of(body), body)

    def update(
        self, target: str, change: Callable[[Json | None], Json | None], known: Sequence[Json | None] = ()
    ) -> None:
        """Stores what `change` makes of the object, or of its absence, unless that is None or the same.

        The object goes back with the resourceVersion that was read, so no other write comes between the two. `known`
        spares the first read.
        """
        reads = list(known)

        def attempt() -> None:
            live = reads.pop() if reads else self.get(target)
            try:
                if (body := change(live)) and body != live:
                    self.replace(body) if live else self.create(body)
            except Conflict as conflict:
                raise NotYet(str(conflict), code=conflict.code) from None

        self.clock.until(attempt, timeout=self.timeout)

    def patch(self, target: str, merge_patch: Json) -> Json | None:
        return self._retried("PATCH", target, merge_patch, "application/merge-patch+json")

    def delete(self, target: str, **preconditions: str) -> bool:
        """Whether there was something to delete. Raises Conflict if its `uid` or `resourceVersion` is another."""
        return self._retried("DELETE", target, {"preconditions": preconditions}) is not None

    def _listed(self, target: str, query: dict[str, str], part: str, keep: Callable[[Json], Any]) -> list[Any]:
        def page(**position: str) -> tuple[list[Any], str]:
            found = self.get(target, **query, **position) or {}
            return [*map(keep, found.get(part) or [])], found.get("metadata", {}).get("continue", "")

        try:
            kept, position = page(limit=_PAGE)
            while position:
                more, position = page(limit=_PAGE, **{"continue": position})
                kept += more
        except Gone:  # New pages might expire too, so take it in one piece, as Go's client does.
            return page()[0]
        return kept

    def _retried(
        self, method: str, target: str, body: Any = None, kind: str = "application/json", accept: str = ""
    ) -> Json | None:
        """A server that has just come back knows no role yet, so its first refusals are tried again too."""
        down_at = list[float]()

        def attempt() -> Json | None:
            try:
                return self.once(method, target, body, kind, accept)
            except Unreachable:
                down_at[:] = [self.clock.monotonic()]
                raise
            except Forbidden as refusal:
                if down_at and self.clock.monotonic() - down_at[0] < deadlines.api(_LEARNS_ROLES):
                    raise NotYet(str(refusal), code=refusal.code) from None
                raise

        return self.clock.until(attempt, timeout=self.timeout, interval=0.25)

    def _failure(self, request: str, response: Response) -> Exception:
        cause = f"{self.transport.server} answered {request} with: {response.message}"
        response.raise_if_busy(cause, "check the API server's health and its logs")
        if response.status == 401:
            fix = "check that the token or certificate belongs to this cluster and has not expired"
            return Unauthorized(Problem(code="Unauthorized", cause=cause, fix=fix))
        if response.status == 403:
            return Forbidden(Problem(code="Forbidden", cause=cause, fix="use credentials that may do this"))
        return {409: Conflict, 410: Gone}.get(response.status, ApiError)(Problem(code="ApiRefused", cause=cause))
