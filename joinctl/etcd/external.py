"""kubeadm's two preflight checks of an external etcd."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from joinctl.cluster.transport import Transport, Unreachable
from joinctl.config.kubeconfig import Access
from joinctl.config.model import ClusterConfiguration
from joinctl.engine.waiting import NotYet, until
from joinctl.engine.wants import Reader
from joinctl.errors import JoinctlError, Problem, Source
from joinctl.etcd.endpoint import Endpoint
from joinctl.host import deadlines
from joinctl.releases import etcd
from joinctl.versions import Version

_PATIENCE = 15


def check_external(cluster: ClusterConfiguration, read: Reader) -> list[Problem]:
    """Nothing for stacked etcd."""
    external = cluster.etcd.external
    if external is None:
        return []
    names = {"caFile": external.ca_file, "certFile": external.cert_file, "keyFile": external.key_file}
    found = {field: read(Path(name)) if name else b"" for field, name in names.items()}
    missing = [
        Problem(
            code="ExternalEtcdClientCertificates",
            cause=f"no such file, though it is etcd.external.{field}",
            fix="copy it to this machine",
            source=Source(names[field]),
        )
        for field, content in found.items()
        if content is None
    ]
    if missing:
        return missing
    urls = external.http_endpoints or external.endpoints
    with ThreadPoolExecutor(len(urls) or 1) as pool:
        return [problem for problem in pool.map(lambda url: _check(url, found), urls) if problem]


def _check(url: str, files: Mapping[str, bytes | None]) -> Problem | None:
    ca, certificate, key = (files[field] or b"" for field in ("caFile", "certFile", "keyFile"))
    access = Access(server=url.rstrip("/"), ca=ca, certificate=certificate, key=key)
    try:
        said = until(lambda: _version(access), timeout=deadlines.etcd(_PATIENCE), interval=1)
        version = Version.parse(said)
    except (JoinctlError, NotYet) as error:
        fix = "check etcd.external: the endpoints, and that etcd and these certificates trust each other"
        return Problem(code="ExternalEtcdVersion", cause=f"cannot read external etcd's version: {error}", fix=fix)
    except ValueError:
        cause = f"{url} does not answer as etcd does: {said}"
        return Problem(code="ExternalEtcdVersion", cause=cause, fix="give etcd's client URL, usually on port 2379")
    if etcd.too_old(version):
        fix = f"use {etcd.OLDEST_EXTERNAL} or later"
        return Problem(code="ExternalEtcdVersion", cause=f"{url} runs etcd {version}", fix=fix)
    return None


def _version(access: Access) -> str:
    """Or whatever the server says instead. HTTP comes first, as gRPC's Status may need a user that etcd knows."""
    try:
        response = Transport(access, direct=True).request("GET", "/version", timeout=5)
    except Unreachable:  # With --listen-client-http-urls, the client port speaks only gRPC.
        return str(Endpoint(access.server, access).call("Status", {}, 5).version)
    answer = response.json()
    return str((isinstance(answer, dict) and answer.get("etcdserver")) or response.message)
