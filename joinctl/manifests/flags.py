"""The flags that each component gets unless `extraArgs` says otherwise."""

from pathlib import Path

from joinctl.config.control_plane import ControlPlane, https_url
from joinctl.manifests.etcd import CLIENT_PORT
from joinctl.manifests.parts import last_value, loopback

SIGNER = "ca-signer.crt"  # The first certificate of a ca.crt that is a bundle, with which the signer would not start.


def api_server(cp: ControlPlane) -> dict[str, str]:
    cluster, pki = cp.cluster, Path(cp.cluster.certificates_dir)
    flags = {
        "advertise-address": cp.address,
        "allow-privileged": "true",
        "client-ca-file": f"{pki / 'ca.crt'}",
        "enable-admission-plugins": "NodeRestriction",
        "enable-bootstrap-token-auth": "true",
        "kubelet-client-certificate": f"{pki / 'apiserver-kubelet-client.crt'}",
        "kubelet-client-key": f"{pki / 'apiserver-kubelet-client.key'}",
        "kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",
        "proxy-client-cert-file": f"{pki / 'front-proxy-client.crt'}",
        "proxy-client-key-file": f"{pki / 'front-proxy-client.key'}",
        "requestheader-allowed-names": "front-proxy-client",
        "requestheader-client-ca-file": f"{pki / 'front-proxy-ca.crt'}",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-username-headers": "X-Remote-User",
        "secure-port": str(cp.port),
        "service-account-issuer": f"https://kubernetes.default.svc.{cluster.networking.dns_domain}",
        "service-account-key-file": f"{pki / 'sa.pub'}",
        "service-account-signing-key-file": f"{pki / 'sa.key'}",
        "service-cluster-ip-range": cluster.networking.service_subnet,
        "tls-cert-file": f"{pki / 'apiserver.crt'}",
        "tls-private-key-file": f"{pki / 'apiserver.key'}",
    }
    # The API server refuses to start with both.
    if not any(arg.name == "authorization-config" for arg in cluster.api_server.extra_args):
        flags["authorization-mode"] = "Node,RBAC"
    return flags | _etcd_client(cp)


def _etcd_client(cp: ControlPlane) -> dict[str, str]:
    etcd, pki = cp.cluster.etcd, Path(cp.cluster.certificates_dir)
    if external := etcd.external:
        flags = {"etcd-servers": ",".join(external.endpoints)}
        if external.ca_file:
            flags["etcd-cafile"] = external.ca_file
        if external.cert_file and external.key_file:
            flags |= {"etcd-certfile": external.cert_file, "etcd-keyfile": external.key_file}
        return flags
    own = https_url(loopback(cp.address), CLIENT_PORT)
    return {
        "etcd-servers": last_value(etcd.local.extra_args if etcd.local else (), "advertise-client-urls", own),
        "etcd-cafile": f"{pki / 'etcd/ca.crt'}",
        "etcd-certfile": f"{pki / 'apiserver-etcd-client.crt'}",
        "etcd-keyfile": f"{pki / 'apiserver-etcd-client.key'}",
    }


def controller_manager(cp: ControlPlane, *, external_ca: bool, has_bundle: bool) -> dict[str, str]:
    cluster, pki = cp.cluster, Path(cp.cluster.certificates_dir)
    flags = _client(cp, "controller-manager") | {
        "client-ca-file": f"{pki / 'ca.crt'}",
        # Empty values turn the signer off: without the CA's key, someone else has to sign the nodes' requests.
        "cluster-signing-cert-file": "" if external_ca else f"{pki / (SIGNER if has_bundle else 'ca.crt')}",
        "cluster-signing-key-file": "" if external_ca else f"{pki / 'ca.key'}",
        "controllers": "*,bootstrapsigner,tokencleaner",
        "requestheader-client-ca-file": f"{pki / 'front-proxy-ca.crt'}",
        "root-ca-file": f"{pki / 'ca.crt'}",
        "service-account-private-key-file": f"{pki / 'sa.key'}",
        "use-service-account-credentials": "true",
    }
    if cluster.cluster_name:
        flags["cluster-name"] = cluster.cluster_name
    if cluster.networking.pod_subnet:
        flags["allocate-node-cidrs"] = "true"
        flags["cluster-cidr"] = cluster.networking.pod_subnet
        flags["service-cluster-ip-range"] = cluster.networking.service_subnet
    return flags


def scheduler(cp: ControlPlane) -> dict[str, str]:
    return _client(cp, "scheduler")


def _client(cp: ControlPlane, name: str) -> dict[str, str]:
    uses = ("kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig")
    return {"bind-address": "127.0.0.1", "leader-elect": "true", **dict.fromkeys(uses, str(cp.layout.kubeconfig(name)))}
