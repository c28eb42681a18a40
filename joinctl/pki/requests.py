"""Keys and signing requests for a CA that is kept elsewhere."""

from joinctl import documents
from joinctl.config import kubeconfig
from joinctl.config.control_plane import ControlPlane
from joinctl.engine.wants import File
from joinctl.pki import keys, kubeconfigs, signing
from joinctl.pki.certificates import CATALOG
from joinctl.pki.contexts import IDENTITIES


def for_control_plane(cp: ControlPlane) -> list[File]:
    """A kubeconfig holds its key, and neither a certificate nor a CA. etcd's are for an external one too."""
    algorithm, contents = signing.algorithm(cp.cluster), {}
    for spec in (spec for spec in CATALOG.values() if spec.issuer):
        key, path, names = keys.new_key(algorithm), spec.paths(cp)[1], signing.alternative_names(spec.names(cp))
        contents[path] = keys.key_pem(key)
        request = keys.signing_request(key, spec.common_name or cp.name, spec.organization(cp), names)
        contents[path.with_suffix(".csr")] = request
    for name, (template, group) in IDENTITIES.items():
        key, path, user = keys.new_key(algorithm), cp.layout.kubeconfig(name), template.format(node=cp.name)
        server = cp.shared_url if name == "kubelet" else kubeconfigs.server(name, cp)  # As kubeadm's, unlike init's.
        access = kubeconfig.Access(server=server, key=keys.key_pem(key))
        contents[path] = documents.dump(kubeconfigs.document(access, user, cp.cluster)).encode()
        contents[path.with_suffix(".conf.csr")] = keys.signing_request(key, user, group)
    return [File(path=path, content=content, opaque=True) for path, content in contents.items()]
