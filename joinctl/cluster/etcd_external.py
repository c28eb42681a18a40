"""kubeadm's two preflight checks of an external etcd."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from joinctl.cluster.transport import Transport
from joinctl.config.model import ClusterConfiguration
from joinctl.errors import JoinctlError, Problem, Source
from joinctl.kubeconfig import Access
from joinctl.versions import Version
from joinctl.waiting import NotYet, until
from joinctl.wants import Reader

# The oldest etcd that any supported kubeadm accepts. Some patch releases ask for more, for the sake of their upgrades.
OLDEST = Version(3, 4, 13)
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
    with ThreadPoolExecutor(len(external.endpoints) or 1) as pool:
        return [problem for problem in pool.map(lambda url: _check(url, found), external.endpoints) if problem]


def _check(url: str, files: Mapping[str, bytes | None]) -> Problem | None:
    ca, certificate, key = (files[field] or b"" for field in ("caFile", "certFile", "keyFile"))
    try:
        transport = Transport(Access(server=url.rstrip("/"), ca=ca, certificate=certificate, key=key), direct=True)
        response = until(lambda: transport.request("GET", "/version", timeout=5), timeout=_PATIENCE, interval=1)
        version = Version.parse(response.json()["etcdserver"])
    except (JoinctlError, NotYet) as error:
        fix = "check etcd.external: the endpoints, and that etcd and these certificates trust each other"
        return Problem(code="ExternalEtcdVersion", cause=f"cannot read external etcd's version: {error}", fix=fix)
    except (LookupError, TypeError, ValueError, AttributeError):
        cause = f"{url} does not answer as etcd does: {response.message}"
        return Problem(code="ExternalEtcdVersion", cause=cause, fix="give etcd's client URL, usually on port 2379")
    if version < OLDEST:
        return Problem(code="ExternalEtcdVersion", cause=f"{url} runs etcd {version}", fix=f"use {OLDEST} or later")
    return None
