"""No fixed number of seconds decides between success and failure."""

import ast
import http.server
import threading
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import pytest

from joinctl.cluster.api import Api
from joinctl.cluster.transport import Transport, Unreachable
from joinctl.config.kubeconfig import Access
from joinctl.engine import pace
from joinctl.engine.pace import slowness
from joinctl.host import deadlines
from joinctl.inputs.config_file import read_config

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(
    ("slow", "configured", "usual", "expected"),
    [
        (1, 0, 2, 2),
        (10, 0, 2, 20),
        (100, 0, 2, 60),  # kubernetesAPICall's default is the end of it.
        (100, 600, 2, 200),
        (1, 600, 2, 20),
        (1, 5, 2, 2),  # A short timeout is its own wait's deadline, and shortens no other.
        (10, 0, 1800, 1800),
        (10, 600, 0, 0),
    ],
)
def test_a_wait_grows_with_the_machine_and_with_its_timeout(monkeypatch, slow, configured, usual, expected):
    monkeypatch.setattr(pace, "slowness", lambda: slow)
    deadlines.api.configured = configured
    assert deadlines.api(usual) == expected


@pytest.mark.parametrize(
    ("job", "load", "expected"), [(0.0006, 0, 1), (0.0006, 6, 1), (0.0006, 24, 4), (0.006, 1, 5), (0.006, 12, 10)]
)
def test_a_slow_processor_and_a_busy_one_both_count(monkeypatch, job, load, expected):
    monkeypatch.setattr(pace, "_job_seconds", lambda: job)
    monkeypatch.setattr(pace.os, "getloadavg", lambda: (load, 0, 0))
    monkeypatch.setattr(pace.os, "cpu_count", lambda: 2)
    assert slowness() == pytest.approx(expected)


def test_a_load_that_cannot_be_read_is_none(monkeypatch):
    monkeypatch.setattr(pace, "_job_seconds", lambda: 0)
    monkeypatch.setattr(pace.os, "getloadavg", Mock(side_effect=OSError))
    assert slowness() == 1


@pytest.mark.parametrize("kind", ["Init", "Join", "Reset", "Upgrade"])
def test_the_timeouts_of_each_kind_of_file_count(tmp_path, kind):
    timeouts = (
        "{kubernetesAPICall: 2m, etcdAPICall: 6m, controlPlaneComponentHealthCheck: 16m, kubeletHealthCheck: 20m}"
    )
    (file := tmp_path / "file.yaml").write_text(
        f"apiVersion: kubeadm.k8s.io/v1beta4\nkind: {kind}Configuration\ntimeouts: {timeouts}\n"
    )
    read_config(str(file))
    assert [each(1) for each in (deadlines.api, deadlines.etcd, deadlines.component, deadlines.kubelet)] == [2, 3, 4, 5]
    assert Api(Access(server="https://127.0.0.1:1")).timeout == 120


def test_a_slow_answer_counts_on_a_slow_machine(monkeypatch):
    gave_up = threading.Event()

    class Slow(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            gave_up.wait()
            time.sleep(0.1)
            with suppress(OSError):
                self.send_response_only(200)
                self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        transport = Transport(Access(server=f"http://127.0.0.1:{server.server_port}"), direct=True)
        try:
            with pytest.raises(Unreachable):
                transport.request("GET", "/", timeout=0.05)
            gave_up.set()
            monkeypatch.setattr(pace, "slowness", lambda: 1000)
            assert transport.request("GET", "/", timeout=0.05).status == 200
        finally:
            gave_up.set()
            server.shutdown()


def fixed_deadlines(source):
    """The waits whose `timeout` is a number or a constant, other than none and no end."""
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        if "until" in {ast.unparse(each).rpartition(".")[2] for each in (call.func, *call.args[:1])}:
            for given in (ast.unparse(each.value) for each in call.keywords if each.arg == "timeout"):
                is_fixed = given[0] in "123456789" or any(word.isupper() for word in given.replace(".", " ").split())
                if is_fixed and "deadlines." not in given and "patience" not in given:
                    yield given


def test_no_wait_has_a_fixed_deadline():
    assert list(fixed_deadlines("clock.until(f, timeout=5); partial(until, f, timeout=x.LONG)")) == ["5", "x.LONG"]
    files = [*ROOT.glob("joinctl/**/*.py"), *ROOT.glob("phases/**/*.py")]
    assert [(file.name, given) for file in files for given in fixed_deadlines(file.read_text())] == []
