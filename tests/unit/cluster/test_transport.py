"""What servers, proxies and credential plugins do to a client, played by small servers on loopback."""

import base64
import json
import socket
import ssl
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer
from types import SimpleNamespace

import pytest

from joinctl import documents
from joinctl.cluster import discovery
from joinctl.cluster.api import Api
from joinctl.cluster.discovery import Patience
from joinctl.config import kubeconfig
from joinctl.config.kubeconfig import Access
from joinctl.config.layout import Layout
from joinctl.engine import waiting
from joinctl.engine.waiting import until
from joinctl.errors import JoinctlError
from joinctl.inputs.cluster import NoApiServer, connect, reachable
from joinctl.machine import Machine
from tests.certificates import CLIENT, SERVER, issue

CA = issue("kubernetes")
FILE = {"clusters": [{"name": "", "cluster": {"server": "https://found.example"}}]}
VERSION = "client.authentication.k8s.io/v1"


def ok(body):
    return 200, {}, body


def moved(location, status=302):
    return status, {"Location": location}, {}


@pytest.fixture
def running():
    def start(server):
        stack.enter_context(server).daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server.server_address[1]

    with ExitStack() as stack:
        yield start


@pytest.fixture
def serve(running, tmp_path, monkeypatch):
    """Gives `answers` in turn, the last for good. The machine trusts CA."""
    (tmp_path / "roots.pem").write_bytes(CA.pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots.pem"))

    def start(*answers, ca=CA, secure=True):
        seen = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, headers, body = answers[min(len(seen), len(answers) - 1)]
                certificate = secure and self.connection.getpeercert(binary_form=True)
                seen.append((self.path, self.headers["Authorization"], bool(certificate)))
                self.send_response_only(status)
                for header in (headers | {"Content-Length": len(json.dumps(body))}).items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if secure:
            own, context = issue("server", ca, SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            (tmp_path / "server.pem").write_bytes(own.pem + own.key_pem)
            context.load_cert_chain(tmp_path / "server.pem")
            context.load_verify_locations(cadata=CA.pem.decode())
            context.verify_mode = ssl.CERT_OPTIONAL
            server.socket = context.wrap_socket(server.socket, server_side=True)
        return SimpleNamespace(url=f"{'https' if secure else 'http'}://127.0.0.1:{running(server)}", seen=seen)

    return start


@pytest.fixture
def rests(monkeypatch):
    """The pauses that were asked for, none of which is taken."""
    asked = []
    monkeypatch.setattr(waiting.cancelled, "wait", asked.append)
    return asked


def download(url):
    return discovery.read_file(url, Patience(seconds=20)).server


def failure(call, *arguments):
    with pytest.raises(JoinctlError) as caught:
        call(*arguments)
    return caught.value


def test_each_ca_of_one_name_is_tried(serve):
    new = issue("kubernetes")
    for signer in (CA, new):
        server = serve(ok({"a": 1}), ca=signer)
        assert Api(Access(server=server.url, ca=CA.pem + new.pem)).get("/") == {"a": 1}
        assert len(server.seen) == 1
    stranger = serve(ok({}), ca=issue("kubernetes"))
    assert failure(Api(Access(server=stranger.url, ca=CA.pem + new.pem)).get, "/").code == "ServerUntrusted"


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_password_follows_a_redirect_only_within_its_server(serve, status):
    store = serve(ok(FILE))
    front = serve(moved("next?a=1", status), moved(f"{store.url}/file?signature=2#top", status))
    assert download(front.url.replace("//", "//me:p%40ss@w%C3%B6rd@") + "/in/first") == "https://found.example"
    basic = "Basic " + base64.b64encode("me:p@ss@wörd".encode()).decode()
    assert front.seen == [("/in/first", basic, False), ("/in/next?a=1", basic, False)]
    assert store.seen == [("/file?signature=2", None, False)]


def test_a_token_and_a_certificate_stay_with_their_server(serve):
    client, other = issue("me", CA, CLIENT), serve(ok({"a": 1}))
    first = serve(moved(other.url))
    access = Access(server=first.url, ca=CA.pem, token="secret", certificate=client.pem, key=client.key_pem)
    assert Api(access).get("/") == {"a": 1}
    assert (first.seen, other.seen) == ([("/", "Bearer secret", True)], [("/", None, False)])


def test_redirects_that_are_not_followed(serve):
    plain, stranger = serve(ok(FILE), secure=False), serve(ok(FILE), ca=issue("other"))
    for location in (plain.url, "file:///etc/hostname", "/again"):
        assert failure(download, serve(moved(location)).url).code == "Redirect"
    assert failure(download, serve(moved(stranger.url)).url).code == "ServerUntrusted"
    assert failure(Api(Access(server=serve(moved("https://[")).url), timeout=0).get, "/").code == "Unreachable"
    assert plain.seen == stranger.seen == []


@pytest.mark.parametrize("answer", [(403, {}, {}), ok({}), ok(FILE), moved("http://127.0.0.1:1/?hunter2")])
def test_an_error_shows_neither_password_nor_query(serve, answer):
    url = serve(answer).url.replace("//", "//me:a@hunter2@") + "/file?signature=hunter2"
    assert "hunter2" not in repr(failure(discovery.by_file, url, Patience()).problems)


@pytest.mark.parametrize("url", ["https://me:hunter2/x@127.0.0.1/", "https://", "https://[", "https://127.0.0.1:99999"])
def test_a_malformed_url_is_refused(url):
    error = failure(download, url)
    assert (error.code, "hunter2" in repr(error.problems)) == ("InvalidURL", False)


@pytest.mark.parametrize(("header", "rest"), [("7", 7), ("86400", 20), ("soon", 0)])
def test_a_busy_server_is_left_alone_as_it_asks_up_to_the_deadline(serve, rests, header, rest):
    answers = (429, {"Retry-After": header}, {}), ok(FILE)
    assert download(serve(*answers).url) == "https://found.example"
    assert Api(Access(server=serve(*answers).url, ca=CA.pem), timeout=20).get("/") == FILE
    assert rests == [rest, pytest.approx(rest, abs=5 if rest == 20 else 0.5)]


def test_a_refusal_is_tried_again_only_if_the_server_has_just_come_back(serve, rests):
    answers = (403, {}, {}), ok(FILE)
    assert Api(Access(server=serve((503, {}, {}), *answers).url, ca=CA.pem)).get("/") == FILE
    assert failure(Api(Access(server=serve(*answers).url, ca=CA.pem)).get, "/").code == "Forbidden"


def test_a_list_whose_page_token_expires_is_read_again_whole(serve):
    page = ok({"items": [1], "metadata": {"continue": "next"}})
    server = serve(page, (410, {}, {"reason": "Expired"}), ok({"items": [1, 2], "metadata": {}}))
    assert Api(Access(server=server.url, ca=CA.pem)).items("/pods", labelSelector="a") == [1, 2]
    assert server.seen[-1][0] == "/pods?labelSelector=a"


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_a_socks_proxy_is_given_its_password_and_the_name(serve, running, monkeypatch, scheme):
    server, asked = serve(ok({"a": 1})), []

    class Socks(StreamRequestHandler):
        rbufsize = 0

        def field(self, skipped):
            return self.rfile.read(self.rfile.read(skipped + 1)[-1])

        def handle(self):
            self.field(1)
            self.wfile.write(b"\5\2")
            asked.extend((self.field(1), self.field(0)))
            self.wfile.write(b"\1\0")
            asked.append(self.field(4))
            with socket.create_connection(("127.0.0.1", int.from_bytes(self.rfile.read(2), "big"))) as far:
                self.wfile.write(b"\5\0\0\1" + bytes(6))
                threading.Thread(target=copy, args=(self.connection, far), daemon=True).start()
                copy(far, self.connection)

    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.delenv("no_proxy", raising=False)
    port = running(ThreadingTCPServer(("127.0.0.1", 0), Socks))
    monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://me:p%3As@127.0.0.1:{port}")
    access = Access(server=server.url.replace("127.0.0.1", "api.invalid"), ca=CA.pem, server_name="127.0.0.1")
    assert Api(access, timeout=0).get("/") == {"a": 1}
    assert (asked, server.seen) == ([b"me", b"p:s", b"api.invalid"], [("/", None, False)])


def copy(source, target):
    with suppress(OSError):
        while data := source.recv(4096):
            target.sendall(data)


@pytest.mark.parametrize(
    ("proxy", "code"),
    [("socks5://127.0.0.1:1", "ProxyInTheWay"), ("ftp://127.0.0.1:1", "InvalidURL"), ("http://[", "InvalidURL")],
)
def test_a_proxy_that_cannot_be_used_is_named(proxy, code):
    assert failure(lambda: Api(Access(server="https://127.0.0.1:1", proxy=proxy), timeout=0).get("/")).code == code


@pytest.fixture
def with_plugin(serve, tmp_path):
    """Asks a server through a kubeconfig whose plugin, beside it, runs `script`. Gives what the server saw."""

    def ask(script, user=None, **entry):
        server, program = serve(ok({})), tmp_path / "bin/plugin"
        program.parent.mkdir()
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        config = kubeconfig.document(Access(server=server.url, ca=CA.pem), cluster="c", user="u")
        config["users"][0]["user"] = user or {"exec": {"apiVersion": VERSION, "command": "./bin/plugin"} | entry}
        extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
        config["clusters"][0]["cluster"]["extensions"] = [extension]
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        discovery.by_file(str(tmp_path / "kubeconfig"), Patience(seconds=0))
        return server

    return ask


def gives(**status):
    return f"printf %s '{json.dumps({'apiVersion': VERSION, 'kind': 'ExecCredential', 'status': status})}'"


@pytest.mark.parametrize("told", [True, False])
def test_a_plugin_is_found_beside_its_kubeconfig_and_told_of_the_cluster(with_plugin, tmp_path, told):
    script = f'printf %s "$KUBERNETES_EXEC_INFO" > {tmp_path}/info; {gives(token="t")}'
    server = with_plugin(script, provideClusterInfo=told)
    assert server.seen[0][1:] == ("Bearer t", False)
    cluster = {"server": server.url, "certificate-authority-data": kubeconfig.encoded(CA.pem)}
    expected = cluster | {"config": {"audience": "a"}} if told else None
    assert json.loads((tmp_path / "info").read_text())["spec"].get("cluster") == expected


def test_a_plugin_may_give_a_certificate(with_plugin):
    client = issue("me", CA, CLIENT)
    server = with_plugin(gives(clientCertificateData=client.pem.decode(), clientKeyData=client.key_pem.decode()))
    assert server.seen[0][1:] == (None, True)


def test_a_token_in_the_file_makes_the_plugin_needless(with_plugin):
    user = {"token": "own", "exec": {"apiVersion": VERSION, "command": "./bin/plugin"}}
    assert with_plugin("exit 1", user).seen[0][1] == "Bearer own"


def test_an_oidc_provider_gives_its_token(with_plugin):
    claims = base64.urlsafe_b64encode(b'{"exp": 99999999999}').decode().rstrip("=")
    provider = {"name": "oidc", "config": {"id-token": f"e30.{claims}.c2ln"}}
    assert with_plugin("", {"auth-provider": provider}).seen[0][1] == f"Bearer e30.{claims}.c2ln"


@pytest.mark.parametrize(
    ("script", "entry", "reason"),
    [
        ("echo no login >&2; exit 3", {}, "returned 3. no login"),
        ("echo hello", {}, "failed to decode"),
        ("echo 7", {}, "no ExecCredential"),
        (gives(), {}, "neither a token"),
        (gives(clientCertificateData="x"), {}, "neither a token"),
        (gives(token="t"), {"apiVersion": "v0"}, "does not match"),
        ("", {"command": "no-such-plugin"}, "No such file"),
        ("", {"env": ["A=1"]}, "malformed"),
    ],
)
def test_a_plugin_that_fails_stops_the_run(with_plugin, script, entry, reason):
    error = failure(lambda: with_plugin(script, **entry))
    assert (error.code, error.exit_code) == ("CredentialPlugin", 4)
    assert reason in error.problems[0].cause


def machine_with(folder, server, ca):
    cluster = {"server": server.url, "certificate-authority-data": base64.b64encode(ca).decode()}
    config = {"clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "u", "user": {"token": "t"}}]}
    config |= {"contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}], "current-context": "x"}
    (folder / "admin.conf").write_text(documents.dump(config))
    return Machine(Layout(kubernetes=folder))


@pytest.mark.parametrize(("version", "answers"), [(403, False), (200, True)])
def test_an_api_server_that_knows_no_role_yet_does_not_count_as_answering(serve, tmp_path, version, answers):
    server = serve((403, {}, {}), (version, {}, {}))
    assert bool(reachable(machine_with(tmp_path, server, CA.pem))) == answers


def test_a_wrong_ca_is_named_as_such_and_not_as_a_server_that_does_not_answer(serve, tmp_path):
    machine = machine_with(tmp_path, serve((200, {}, {})), issue("another").pem)
    with pytest.raises(NoApiServer, match="was refused"):
        connect(machine)
    error = failure(lambda: until(lambda: connect(machine), timeout=0))
    assert (error.code, error.exit_code) == ("ServerUntrusted", 4)
