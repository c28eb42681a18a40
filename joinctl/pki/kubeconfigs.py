"""The control plane's kubeconfigs, each with a client certificate from the cluster's CA."""

from pathlib import Path

from cryptography import x509

from joinctl import documents
from joinctl.config import kubeconfig
from joinctl.config.control_plane import ControlPlane
from joinctl.config.model import ClusterConfiguration
from joinctl.engine.wants import File, Json, Reader
from joinctl.errors import InputError, PreflightError, Problem, Source
from joinctl.pki import certificates, checks, contexts, keys, renewal, signing
from joinctl.pki.contexts import IDENTITIES


def ensure(name: str, cp: ControlPlane, read: Reader, *, reissue: bool = False) -> list[File]:
    """The file, unless one for this cluster is there. With `reissue`, one that is out of date or names another server
    gives way to a new one, if the CA's key is here.
    """
    path, cluster, old = cp.layout.kubeconfig(name), cp.cluster, list[x509.Certificate]()
    if (existing := read(path)) is not None:
        held, external = _checked(path, existing, cp, read), certificates.is_external(cp, read)
        old = keys.certificates_in(held.certificate)
        stale = [each for first in old[:1] for each in checks.dates(first)]
        if stale and (external or not reissue):
            raise certificates.invalid(path, stale, certificates.advice(path.name, external=external))
        if external or not reissue or not (stale or held.server != server(name, cp)):
            return []
    authority = certificates.signer("ca", cp, read, needed_for=path)
    template, group = IDENTITIES[name]
    user = template.format(node=cp.name)
    access = issued(server(name, cp), keys.subject(user, group), authority, cluster, next(iter(old), None))
    if existing is not None:
        pem = certificates.with_chain(
            keys.load_certificates(access.certificate)[0], old[1:], certificates.trusted("ca", cp, read)
        )
        return [renewal.with_credentials(path, pem, access.key, cp, read, access.server)]
    return [File(path=path, content=documents.dump(document(access, user, cluster)).encode(), opaque=True)]


def issued(
    url: str,
    subject: x509.Name,
    authority: signing.Authority,
    cluster: ClusterConfiguration,
    replaces: x509.Certificate | None = None,
) -> kubeconfig.Access:
    key, seconds = keys.new_key(signing.algorithm(cluster)), cluster.certificate_validity_period
    certificate = signing.issue(
        key, subject, authority, usages=[certificates.CLIENT], seconds=seconds, replaces=replaces
    )
    return kubeconfig.Access(
        server=url,
        ca=b"".join(map(keys.certificate_pem, (authority.certificate, *authority.others))),
        certificate=keys.certificate_pem(certificate),
        key=keys.key_pem(key),
    )


def document(access: kubeconfig.Access, user: str, cluster: ClusterConfiguration) -> Json:
    value = kubeconfig.document(access, cluster=cluster.cluster_name, user=user)
    return value | ({"preferences": {}} if cluster.release.kubeconfigs_have_preferences else {})


def server(name: str, cp: ControlPlane) -> str:
    return cp.local_url if is_local(name, cp) else cp.shared_url


def is_local(name: str, cp: ControlPlane) -> bool:
    """Components use the API server beside them, which is never older than they are during an upgrade."""
    local_kubelet = cp.cluster.gate("ControlPlaneKubeletLocalMode")
    return name in ("controller-manager", "scheduler") or (name == "kubelet" and local_kubelet)


def _checked(path: Path, content: bytes, cp: ControlPlane, read: Reader) -> kubeconfig.Access:
    def refuse(cause: str) -> PreflightError:
        fix = "remove it, or run `joinctl reset` if this machine was in another cluster"
        return PreflightError(Problem(code="ForeignKubeconfig", cause=cause, fix=fix, source=Source(str(path))))

    try:
        access = contexts.access(content, path, read, read(certificates.CATALOG["ca"].paths(cp)[0]))
        held = keys.load_certificates(access.ca)
    except InputError as error:
        raise refuse(error.problems[0].cause) from None
    except ValueError:
        raise refuse("it holds no certificate authority") from None
    if not set(map(keys.pin, held)) & set(map(keys.pin, certificates.trusted("ca", cp, read))):
        raise refuse(f"it trusts another CA than {certificates.CATALOG['ca'].paths(cp)[0]}")
    return access
