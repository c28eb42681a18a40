"""The control plane's kubeconfigs, each with a client certificate from the cluster's CA."""

from pathlib import Path

from joinctl import documents, kubeconfig
from joinctl.errors import InputError, PreflightError, Problem, Source
from joinctl.machine import ControlPlane
from joinctl.pki import certificates, keys, signing
from joinctl.wants import File, Reader

# The user and the group that each file stands for.
IDENTITIES = {
    "admin": ("kubernetes-admin", "kubeadm:cluster-admins"),
    "super-admin": ("kubernetes-super-admin", "system:masters"),
    "kubelet": ("system:node:{node}", "system:nodes"),
    "controller-manager": ("system:kube-controller-manager", ""),
    "scheduler": ("system:kube-scheduler", ""),
}


def ensure(name: str, cp: ControlPlane, read: Reader) -> list[File]:
    """The file, unless one for this cluster is there."""
    path, cluster = cp.layout.kubeconfig(name), cp.cluster
    if (existing := read(path)) is not None:
        _check(path, existing, cp, read)
        return []
    authority = certificates.signer("ca", cp, read, needed_for=path)
    template, group = IDENTITIES[name]
    user, key = template.format(node=cp.name), keys.new_key(signing.algorithm(cluster))
    seconds = cluster.certificate_validity_period
    certificate = signing.issue(
        key, keys.subject(user, group), authority, usages=[certificates.CLIENT], seconds=seconds
    )
    access = kubeconfig.Access(
        server=server(name, cp),
        ca=keys.certificate_pem(authority.certificate),
        certificate=keys.certificate_pem(certificate),
        key=keys.key_pem(key),
    )
    value = kubeconfig.document(access, cluster=cluster.cluster_name, user=user)
    if cluster.version.series < (1, 34):
        value["preferences"] = {}
    return [File(path=path, content=documents.dump(value).encode(), opaque=True)]


def server(name: str, cp: ControlPlane) -> str:
    """Components use the API server beside them, which is never older than they are during an upgrade."""
    local_kubelet = cp.cluster.version.series >= (1, 35) or cp.cluster.gate("ControlPlaneKubeletLocalMode")
    local = name in ("controller-manager", "scheduler") or (name == "kubelet" and local_kubelet)
    return cp.local_url if local else cp.shared_url


def _check(path: Path, content: bytes, cp: ControlPlane, read: Reader) -> None:
    def refuse(cause: str) -> PreflightError:
        fix = "remove it, or run `joinctl reset` if this machine was in another cluster"
        return PreflightError(Problem(code="ForeignKubeconfig", cause=cause, fix=fix, source=Source(str(path))))

    try:
        held = keys.load_certificates(kubeconfig.parse(content, str(path), read).ca)
    except InputError as error:
        raise refuse(error.problems[0].cause) from None
    except ValueError:
        raise refuse("it holds no certificate authority") from None
    if not set(map(keys.pin, held)) & set(map(keys.pin, certificates.trusted("ca", cp, read))):
        raise refuse(f"it trusts another CA than {certificates.CATALOG['ca'].paths(cp)[0]}")
