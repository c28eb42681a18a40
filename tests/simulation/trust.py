"""Who accepts whose certificate and token, by the files that each process read as it started."""

import base64
import functools

from cryptography import x509

from joinctl.pki import checks, contexts, keys, signing, token_keys
from tests.simulation.node import KUBELET_KUBECONFIG, PKI

SERVING = "/var/lib/kubelet/pki/kubelet-server-current.pem"


@functools.cache
def leads(chain, bundle):
    return bool(keys.certificates_in(chain)) and checks.descends(
        keys.certificates_in(chain), keys.certificates_in(bundle)
    )


@functools.cache
def key_ids(pem):
    return frozenset(map(token_keys.key_id, token_keys.in_file(pem or b"")))


def new_token(server):
    """Its claims are the issuer alone."""
    issuer = base64.urlsafe_b64encode(server.values("service-account-issuer")[0].encode()).decode()
    return token_keys.signed_anew(f".{issuer}.", keys.load_key(server.files["service-account-signing-key-file"]))


def lets_in(server, access, headers):
    if access.token:
        claims = (*access.token.split("."), "")[1]
        issuers = [base64.urlsafe_b64encode(each.encode()).decode() for each in server.values("service-account-issuer")]
        return claims in issuers and token_keys.signer_of(access.token) in key_ids(
            server.files["service-account-key-file"]
        )
    flag = "requestheader-client-ca-file" if headers else "client-ca-file"
    return not access.certificate or leads(access.certificate, server.files[flag])


def signed(manager, key, subject, usage, names=()):
    """By that controller manager's signer."""
    certificate, own = (manager.files[f"cluster-signing-{part}-file"] for part in ("cert", "key"))
    issuer = signing.Authority(certificate=x509.load_pem_x509_certificate(certificate), key=keys.load_key(own))
    return keys.certificate_pem(signing.issue(key, subject, issuer, usages=[usage], seconds=86400 * 365, names=names))


class Watch:
    """Gathers each moment at which one part of the cluster would refuse another. Nodes that are `away` do not count."""

    def __init__(self, world):
        self.world, self.broken, self.away = world, {}, set()
        world.watchers.append(self)

    def tick(self):
        self.broken |= dict.fromkeys(what for what, holds in self._promises() if not holds)

    def _promises(self):
        planes = self.world.control_planes
        servers, members, managers = (
            [(node, process) for node in planes if (process := node.listening(name))]
            for name in ("kube-apiserver", "etcd", "kube-controller-manager")
        )
        nodes = [node for node in self.world.nodes.values() if node.name not in self.away]
        kubelets = [(node.name, _access(node.disk.read(KUBELET_KUBECONFIG), node)) for node in nodes]
        clients = [
            *kubelets,
            *((f"{node.name}'s manager", _access(each.files["kubeconfig"], node)) for node, each in managers),
        ]
        for node, server in servers:
            for name, access in clients:
                yield f"{node.name} lets in {name}", leads(access.certificate, server.files["client-ca-file"])
                yield f"{name} trusts {node.name}", leads(node.disk.read(PKI / "apiserver.crt"), access.ca)
            for other, signer in servers:
                ids = key_ids(signer.files["service-account-signing-key-file"])
                yield (
                    f"{node.name} takes the tokens of {other.name}",
                    ids <= key_ids(server.files["service-account-key-file"]),
                )
                proxy = other.disk.read(PKI / "front-proxy-client.crt")
                yield (
                    f"{node.name} trusts the proxy {other.name}",
                    leads(proxy, server.files["requestheader-client-ca-file"]),
                )
            yield (
                f"{node.name} trusts its etcd",
                leads(node.disk.read(PKI / "etcd/server.crt"), server.files["etcd-cafile"]),
            )
        for node, member in members:
            for other, name in ((other, name) for other in planes for name in ("etcd/peer", "apiserver-etcd-client")):
                certificate = other.disk.read(PKI / f"{name}.crt")
                yield f"etcd on {node.name} lets in {other.name}", leads(certificate, member.files["trusted-ca-file"])
        for node, manager in managers:
            named = node.disk.read(manager.value("cluster-signing-cert-file"))
            yield f"the signer of {node.name} has no bundle", (named or b"").count(b"BEGIN") < 2


_known = {}


def _access(content, node):
    if b"client-certificate-data" not in content:
        content += b"# " + node.disk.read("/var/lib/kubelet/pki/kubelet-client-current.pem").replace(b"\n", b"")
    if content not in _known:
        _known[content] = contexts.access(content, KUBELET_KUBECONFIG, node.disk.read)
    return _known[content]
