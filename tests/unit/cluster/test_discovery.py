"""Token discovery against a server that lies, which a real API server cannot be made to do."""

import json
import ssl
import threading
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from joinctl import documents
from joinctl.cluster import discovery
from joinctl.cluster.discovery import Patience
from joinctl.cluster.transport import Transport
from joinctl.config import kubeconfig
from joinctl.config.control_plane import ControlPlane
from joinctl.config.model import ClusterConfiguration, TokenDiscovery
from joinctl.engine.changes import Changes
from joinctl.errors import JoinctlError
from joinctl.objects import tokens
from joinctl.pki import certificates

TOKEN = "abcdef.0123456789abcdef"


def make_pki(folder):
    cluster = ClusterConfiguration(
        kubernetes_version="v1.34.3", certificates_dir=str(folder), encryption_algorithm="ECDSA-P256"
    )
    changes = Changes()
    for name in ("ca", "apiserver"):
        changes.apply(
            *certificates.ensure(name, ControlPlane(cluster=cluster, name="cp", address="127.0.0.1"), changes.read)
        )
    return folder


def cluster_info(pki, *, token=TOKEN, server="https://shared.example:6443", user=None):
    entry = {"server": server, "certificate-authority-data": kubeconfig.encoded((pki / "ca.crt").read_bytes())}
    config = {"clusters": [{"name": "", "cluster": entry}]}
    if user:
        config |= {"users": [{"name": "", "user": user}], "contexts": [{"name": "", "context": {"cluster": ""}}]}
    content = documents.dump(config)
    return {"data": {"kubeconfig": content, f"jws-kubeconfig-{token[:6]}": tokens.signature(token, content)}}


@pytest.fixture
def pki(tmp_path):
    return make_pki(tmp_path / "real")


@pytest.fixture
def discover(pki):
    """Serves `answers` in turn, the last for good, with the certificate of `serving`."""

    def run(*answers, serving=pki, pins=None, date=None, patience=None):
        requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = json.dumps(answers[min(len(requests), len(answers) - 1)]).encode()
                requests.append(str(self.headers))
                self.send_response_only(200)
                self.send_header("Date", formatdate(date, usegmt=True))
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(serving / "apiserver.crt", serving / "apiserver.key")
        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            pinned = tuple(pins or discovery.pins_of((pki / "ca.crt").read_bytes()))
            settings = TokenDiscovery(
                token=TOKEN, api_server_endpoint=f"127.0.0.1:{server.server_port}", ca_cert_hashes=pinned
            )
            try:
                return discovery.by_token(settings, patience or Patience(seconds=20))
            except JoinctlError as error:
                return error.code, error.exit_code
            finally:
                server.shutdown()
                assert TOKEN[7:] not in "".join(requests)

    return run


def test_the_signature_is_the_one_that_the_controller_manager_makes():
    assert (
        tokens.signature(TOKEN, "x")
        == "eyJhbGciOiJIUzI1NiIsImtpZCI6ImFiY2RlZiJ9..0TaMGHmkUmrmJzX2IZH40z8KPjHdxhjPikTkoySmxlA"
    )


def test_later_requests_go_to_the_published_server_and_any_pin_in_any_case_will_do(discover, pki):
    (pin,) = discovery.pins_of((pki / "ca.crt").read_bytes())
    access = discover(cluster_info(pki), pins=["sha256:" + "0" * 64, pin.upper()])
    assert (access.server, access.ca) == ("https://shared.example:6443", (pki / "ca.crt").read_bytes())


def test_a_holder_of_the_token_cannot_pose_as_the_cluster(discover, pki, tmp_path):
    other = make_pki(tmp_path / "other")
    assert discover(cluster_info(other), serving=other) == ("WrongPin", 4)
    assert discover(cluster_info(pki), serving=other) == ("ServerUntrusted", 4)
    assert discover(cluster_info(pki, server="https://other.example"), cluster_info(pki)) == ("ClusterInfoChanged", 4)


def test_a_wrong_secret_is_refused(discover, pki):
    assert discover(cluster_info(pki, token="abcdef.ffffffffffffffff")) == ("WrongToken", 4)


def test_cluster_info_cannot_name_a_program_or_a_local_file(discover, pki):
    assert discover(cluster_info(pki, user={"exec": {"command": "true"}})).plugin == {}
    assert discover(cluster_info(pki, user={"tokenFile": str(Path(__file__))})) == ("InvalidKubeconfig", 3)


def test_an_unknown_token_is_given_up_unless_it_is_waited_for(discover, pki, monkeypatch):
    monkeypatch.setattr(discovery, "_UNKNOWN_TOKEN_SECONDS", 0)
    answers = cluster_info(pki, token="zzzzzz.0123456789abcdef"), cluster_info(pki)
    assert discover(*answers) == ("UnknownToken", 4)
    assert discover(*answers, patience=Patience(seconds=20, for_token=True)).server == "https://shared.example:6443"


def test_the_servers_clock_is_compared(discover, pki):
    offsets = []
    discover(cluster_info(pki), date=0, patience=Patience(check_clock=offsets.append))
    assert offsets[0] > 50 * 365 * 86400


def test_a_client_certificate_is_read_by_a_python_without_memfd_create(pki, monkeypatch):
    monkeypatch.delattr("os.memfd_create", raising=False)
    certificate, key, other = ((pki / name).read_bytes() for name in ("apiserver.crt", "apiserver.key", "ca.key"))
    Transport(kubeconfig.Access(server="https://127.0.0.1:1", certificate=certificate, key=key))
    with pytest.raises(JoinctlError, match="KEY_VALUES_MISMATCH"):
        Transport(kubeconfig.Access(server="https://127.0.0.1:1", certificate=certificate, key=other))
