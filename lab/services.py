"""What a cluster may have around it, each on a light machine: a load balancer, etcd, a file server, a registry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lab import debian
from lab.cache import cached
from lab.config import Fields
from lab.lab import Lab
from lab.node import Node
from lab.process import wait_for

_HAPROXY = """
defaults
  mode tcp
  timeout connect 1s
  timeout client 1h
  timeout server 1h
  retries 3
  option redispatch 1
listen apiservers
  bind {endpoint}
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 500ms fall 2 rise 1 on-marked-down shutdown-sessions
"""
_HTTPS = """
defaults
  mode http
  timeout connect 5s
  timeout client 1m
  timeout server 1m
listen files
  bind {endpoint} ssl crt /pki/server.pem
  server plain {plain}
"""
_REGISTRY = """
version: 0.1
storage: {{filesystem: {{rootdirectory: /var/lib/registry}}}}
http: {{addr: "{endpoint}", tls: {{certificate: /pki/server.crt, key: /pki/server.key}}}}
auth: {{htpasswd: {{realm: lab, path: /pki/users}}}}
"""
_CERTIFICATES = """
    mkdir /pki; cd /pki
    new() {{
      openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout $1.key -out $1.crt "${{@:2}}"
    }}
    new ca -subj /CN=lab-{name}-ca -addext keyUsage=critical,keyCertSign
    for name in server client; do
      new $name -subj /CN=$name -CA ca.crt -CAkey ca.key -addext basicConstraints=critical,CA:FALSE \\
        -addext extendedKeyUsage=serverAuth,clientAuth -addext subjectAltName=IP:{address}
    done
    cat server.crt server.key >server.pem
"""


def load_balancer(lab: Lab, backends: Sequence[Node], name: str = "lb") -> Node:
    """haproxy in front of these nodes' API servers, whichever are ready. Its `endpoint()` is the cluster's."""
    host = lab.host(name)
    servers = "".join(f"  server {node.name} {node.endpoint()}\n" for node in backends)
    config = host.write("/etc/haproxy/lab.cfg", _HAPROXY.format(endpoint=host.endpoint()) + servers)
    host.service("balancer", "haproxy", "-f", config)
    wait_for_port(host, 6443)
    return host


@dataclass(frozen=True, kw_only=True)
class ExternalEtcd:
    host: Node

    @property
    def config(self) -> Fields:
        """For `Cluster.init(..., cluster=etcd.config)`."""
        folder = "/etc/kubernetes/pki/external-etcd"
        files = {"caFile": f"{folder}/ca.crt", "certFile": f"{folder}/client.crt", "keyFile": f"{folder}/client.key"}
        return {"etcd": {"external": {"endpoints": [f"https://{self.host.endpoint(2379)}"], **files}}}

    def admit(self, node: Node) -> None:
        """Gives a node the files that `config` names."""
        for name in ("ca.crt", "client.crt", "client.key"):
            node.write(f"/etc/kubernetes/pki/external-etcd/{name}", self.host.read(f"/pki/{name}"), mode=0o600)


def external_etcd(lab: Lab, name: str = "etcd") -> ExternalEtcd:
    """One etcd member that asks for client certificates. It is too old for 1.34's ExternalEtcdVersion check."""
    host = _host_with_certificates(lab, name)
    url = f"https://{host.endpoint(2379)}"
    tls = ("--cert-file=/pki/server.crt", "--key-file=/pki/server.key", "--trusted-ca-file=/pki/ca.crt")
    urls = (f"--listen-client-urls={url}", f"--advertise-client-urls={url}")
    host.service("etcd", "etcd", "--data-dir=/var/lib/etcd", "--client-cert-auth", *tls, *urls)
    client = ("--cacert=/pki/ca.crt", "--cert=/pki/client.crt", "--key=/pki/client.key")
    wait_for("etcd", lambda: host.run("etcdctl", f"--endpoints={url}", *client, "endpoint", "health"))
    return ExternalEtcd(host=host)


@dataclass(frozen=True, kw_only=True)
class FileServer:
    host: Node

    def put(self, name: str, content: str | bytes) -> None:
        self.host.write(f"/srv/{name}", content)

    def url(self, name: str, *, https: bool = False) -> str:
        return f"https://{self.host.endpoint(443)}/{name}" if https else f"http://{self.host.endpoint(80)}/{name}"

    @property
    def authority(self) -> str:
        """The PEM certificate that signed the HTTPS server's."""
        return self.host.read("/pki/ca.crt")

    def be_trusted_by(self, node: Node) -> None:
        node.write(f"/usr/local/share/ca-certificates/{self.host.name}.crt", self.authority)
        node.run("update-ca-certificates")


def file_server(lab: Lab, files: Mapping[str, str | bytes] | None = None, name: str = "files") -> FileServer:
    """Serves over HTTP and HTTPS."""
    host = _host_with_certificates(lab, name)
    server = FileServer(host=host)
    for file, content in (files or {}).items():
        server.put(file, content)
    host.service("http", "python3", "-m", "http.server", "--directory=/srv", f"--bind={host.address}", "80")
    config = host.write("/etc/haproxy/lab.cfg", _HTTPS.format(endpoint=host.endpoint(443), plain=host.endpoint(80)))
    host.service("https", "haproxy", "-f", config)
    for port in (80, 443):
        wait_for_port(host, port)
    return server


def registry(lab: Lab, user: str, password: str, name: str = "registry") -> Node:
    """Debian's docker-registry, empty, on port 5000. Its CA is /pki/ca.crt, and it serves only that user."""
    package = cached("docker-registry", lambda draft: debian.unpack("docker-registry", draft))
    host = _host_with_certificates(lab, name)
    program = host.write("/usr/bin/docker-registry", (package / "usr/bin/docker-registry").read_bytes(), mode=0o755)
    hashed = host.run("perl", "-e", "print crypt($ARGV[0], '$2y$04$' . '.' x 22)", password).stdout
    host.write("/pki/users", f"{user}:{hashed}\n")
    config = host.write("/etc/registry.yaml", _REGISTRY.format(endpoint=host.endpoint(5000)))
    host.service("registry", program, "serve", config)
    wait_for_port(host, 5000)
    return host


def _host_with_certificates(lab: Lab, name: str) -> Node:
    host = lab.host(name)
    host.sh(_CERTIFICATES.format(name=name, address=host.address))
    return host


def wait_for_port(host: Node, port: int) -> None:
    wait_for(f"port {port} on {host.name}", lambda: host.run("ss", "-Hltn", f"sport = :{port}").stdout)
