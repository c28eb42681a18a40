"""What a renewal relies on: that a running etcd and API server take up new certificate files by themselves."""

import json
import sys

import pytest

from joinctl.pki import keys
from lab import binaries
from lab.process import wait_for
from lab.sandbox import Sandbox
from tests.certificates import PKI, redate

pytestmark = pytest.mark.slow

# Stands in for a kubelet and for an aggregated API, and answers with its caller's serial number.
ECHO = f"""
import http.server, json, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({{"serial": int(self.connection.getpeercert()["serialNumber"], 16)}}).encode())
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("{PKI}/apiserver.crt", "{PKI}/apiserver.key")
context.verify_mode = ssl.CERT_REQUIRED
for ca in ("ca", "front-proxy-ca"):
    context.load_verify_locations(f"{PKI}/{{ca}}.crt")
server = http.server.ThreadingHTTPServer(("", 10250), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""
PRESENTED = "import ssl, sys; print(ssl.get_server_certificate(('127.0.0.1', int(sys.argv[1]))))"
CALLS = {"apiserver-kubelet-client": "/api/v1/nodes/echo/proxy/", "front-proxy-client": "/apis/echo.example/v1/a"}


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("reloading")) as box:
        box.path("/bin/etcd").symlink_to(binaries.etcd() / "etcd")
        box.run("joinctl", "init", "--disable-agent")
        yield box


def kubectl(box, *words, **options):
    return box.run("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "--request-timeout=5s", *words, **options)


def on_disk(box, stem):
    return keys.load_certificates(box.path(f"{PKI}/{stem}.crt").read_bytes())[0]


def flag(box, component, name):
    return box.read(f"/var/lib/joinctl/manifests/{component}.yaml").partition(f"--{name}=")[2].split()[0]


def test_new_connections_have_the_new_certificates(box):
    box.start(sys.executable, "-c", ECHO)
    status = {"addresses": [{"type": "InternalIP", "address": box.address}]}
    service = {"name": "echo", "namespace": "default"}
    api = {"group": "echo.example", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    api |= {"service": service | {"port": 10250}, "insecureSkipTLSVerify": True}
    for body in (
        {"kind": "Node", "metadata": {"name": "echo"}, "status": status},
        {"kind": "Service", "metadata": service, "spec": {"type": "ExternalName", "externalName": "localhost"}},
        {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.echo.example"}}
        | {"spec": api},
    ):
        kubectl(box, "create", "-f-", input=json.dumps({"apiVersion": "v1", **body}))
    ports = {
        "apiserver": flag(box, "kube-apiserver", "secure-port"),
        "etcd/server": flag(box, "etcd", "listen-client-urls").rpartition(":")[2],
        "etcd/peer": flag(box, "etcd", "listen-peer-urls").rpartition(":")[2],
    }

    def in_use():
        found = {stem: json.loads(kubectl(box, "get", "--raw", url).stdout)["serial"] for stem, url in CALLS.items()}
        for stem, port in ports.items():
            pem = box.run(sys.executable, "-c", PRESENTED, port).stdout
            found[stem] = keys.load_certificates(pem.encode())[0].serial_number
        return found

    old, processes = wait_for("answers", in_use), box.run("pidof", "etcd", "kube-apiserver").stdout
    box.run("joinctl", "certs", "renew", "all", "--no-restart")
    new = {stem: on_disk(box, stem).serial_number for stem in old}
    assert set(new.values()).isdisjoint(old.values())
    wait_for("the new certificates", lambda: in_use() == new, every=1)
    assert box.run("pidof", "etcd", "kube-apiserver").stdout == processes


def test_the_api_server_reads_its_etcd_certificate_for_each_connection(box):
    server = box.run("pidof", "kube-apiserver").stdout
    redate(box, sys.executable, -1, f"{PKI}/apiserver-etcd-client.crt")
    box.run("sh", "-c", f"kill -KILL {int(box.run('pidof', 'etcd').stdout)}")
    wait_for("etcd to refuse it", lambda: "certificate has expired" in box.read("/var/lib/joinctl/logs/etcd.log"))
    box.run("joinctl", "certs", "renew", "apiserver-etcd-client", "--no-restart")
    wait_for("a write", lambda: kubectl(box, "create", "namespace", "after"), every=1)
    assert box.run("pidof", "kube-apiserver").stdout == server
