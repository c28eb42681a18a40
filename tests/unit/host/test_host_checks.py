"""Preflight's decisions, and the CRI client against a stand-in runtime. tests/e2e/test_causes.py uses a real one."""

import json
import signal
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from joinctl.cli import signals
from joinctl.engine import events, waiting
from joinctl.engine.changes import Changes
from joinctl.errors import InputError, JoinctlError
from joinctl.host import cri, images, rpc
from joinctl.host.checks import Needs, check_ports, kubelet, reach, runtime, vacancy
from joinctl.host.cri import Runtime
from joinctl.host.cri_wire import CRI
from joinctl.manifests import listening
from joinctl.versions import Version
from tests.unit.nodes import planned

grpc = rpc.grpc
BOUND = "{name: bind-address, value: 127.0.0.3}"
NEEDS = Needs(node_name="a", cri_socket="", control_plane=True, version=Version(1, 34), kubelet_version=Version(1, 34))


def codes(problems):
    return [problem.code for problem in problems]


@pytest.fixture
def serve():
    """Takes a function for each CRI method, from the request and the context to the answer's fields."""
    server = grpc.server(ThreadPoolExecutor(8))

    def start(**methods):
        for method, answer in methods.items():
            service, request, response = CRI.methods[method]
            handler = grpc.unary_unary_rpc_method_handler(
                answer,
                CRI.classes[request].FromString,
                lambda fields, response=response: CRI.classes[response](**fields).SerializeToString(),
            )
            handlers = grpc.method_handlers_generic_handler(f"runtime.v1.{service}", {method: handler})
            server.add_generic_rpc_handlers([handlers])
        server.add_insecure_port(f"unix://{folder}/cri.sock")
        server.start()
        return f"unix://{folder}/cri.sock"

    with tempfile.TemporaryDirectory() as folder:  # tmp_path can be too long for a socket.
        yield start
        server.stop(0).wait()


@pytest.mark.parametrize(
    ("minor", "expected"), [(30, ["KubeletSkew"]), (31, []), (34, []), (35, ["KubeletSkew"]), (0, ["KubeletVersion"])]
)
def test_kubelet_skew(minor, expected):
    assert codes(kubelet.version(replace(NEEDS, kubelet_version=Version(1, minor, 9) if minor else None))) == expected


def test_a_port_in_use_is_named_with_its_process():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        (problem,) = check_ports([port, port])
    assert problem.code == f"Port-{port}"
    assert "(process " in problem.cause
    assert check_ports([port]) == []


@pytest.mark.parametrize(
    ("more", "taken", "refused"),
    [
        ("apiServer: {extraArgs: [{name: secure-port, value: 'PORT'}]}", "127.0.0.2", True),
        (f"apiServer: {{extraArgs: [{{name: secure-port, value: 'PORT'}}, {BOUND}]}}", "127.0.0.2", False),
        (f"apiServer: {{extraArgs: [{{name: secure-port, value: 'PORT'}}, {BOUND}]}}", "127.0.0.3", True),
        ("scheduler: {extraArgs: [{name: secure-port, value: 'PORT'}]}", "127.0.0.2", False),
        ("scheduler: {extraArgs: [{name: secure-port, value: 'PORT'}]}", "127.0.0.1", True),
    ],
)
def test_a_port_must_be_free_only_where_its_component_binds(tmp_path, more, taken, refused):
    with socket.create_server((taken, 0)) as server:
        port = server.getsockname()[1]
        pods = planned(tmp_path, more.replace("PORT", str(port))).pods
        assert {port, 2379, 2380, 10257} < set(listening.of_pods(pods))
        assert codes(vacancy.check(replace(NEEDS, ports=(port,), pods=pods))) == [f"Port-{port}"] * refused


def test_etcds_addresses_are_read_from_its_urls():
    given = {"listen-client-urls": "https://[::1]:1,https://10.0.0.1:2,unix://a", "listen-peer-urls": "http://b:99999"}
    assert listening.by_flags(lambda name: given.get(name, ""), ("client", "peer")) == [("::1", 1), ("10.0.0.1", 2)]


def test_files_and_folders_carry_kubeadms_names(tmp_path):
    (tmp_path / "mounted/lost+found").mkdir(parents=True)
    needs = replace(NEEDS, absent_files=(tmp_path, tmp_path / "no"), empty_directories=(tmp_path, tmp_path / "mounted"))
    dashed = str(tmp_path).replace("/", "-")
    assert codes(vacancy.check(needs)) == [f"FileAvailable-{dashed}", f"DirAvailable-{dashed}"]


@pytest.mark.parametrize(
    ("size", "free", "inodes", "full"), [(9000, 199, 5000, 1), (9000, 900, 3, 1), (9000, 201, 5000, 0), (9, 8, 5000, 0)]
)
def test_a_full_disk_is_reported_once(tmp_path, monkeypatch, size, free, inodes, full):
    disk = SimpleNamespace(f_frsize=1 << 20, f_blocks=size, f_bavail=free, f_files=9000, f_favail=inodes)
    monkeypatch.setattr(vacancy.os, "statvfs", lambda _: disk)
    assert codes(vacancy.room([tmp_path / "not/yet", tmp_path])) == ["DiskFull"] * full


def test_the_no_proxy_that_is_advised_is_enough():
    traffic = ("https://10.0.0.1:6443", "https://[fd00::1]:6443", "https://api.test"), ("10.96.0.0/12", "fd01::/112")
    environment = {"https_proxy": "http://proxy.test:3128", "no_proxy": ".corp,10.96.0.0/24"}
    found = list(reach.swallowed(*traffic, environment))
    assert codes(found) == ["HTTPProxy", "HTTPProxyCIDR"]
    advised = found[0].fix.partition("NO_PROXY=")[2]
    assert advised.startswith(".corp,")
    assert list(reach.swallowed(*traffic, environment | {"NO_PROXY": advised})) == []


@pytest.mark.parametrize(
    ("options", "tells", "minor", "expected"),
    [
        ({"SystemdCgroup": True}, False, 34, []),
        (None, False, 34, ["CgroupDriver"]),
        (None, True, 34, []),
        (None, True, 30, ["CgroupDriver"]),
    ],
)
def test_another_cgroup_driver_matters_unless_the_kubelet_asks_for_it(serve, options, tells, minor, expected):
    runc = {"runtimeType": "io.containerd.runc.v2", "options": options}
    config = json.dumps({"containerd": {"defaultRuntimeName": "runc", "runtimes": {"runc": runc}}})
    telling = {"RuntimeConfig": lambda *_: {"linux": {"cgroup_driver": 1}}} if tells else {}
    address = serve(Status=lambda *_: {"info": [{"key": "config", "value": config}]}, **telling)
    assert codes(runtime.check(replace(NEEDS, cri_socket=address, kubelet_version=Version(1, minor)))) == expected


def test_a_socket_is_detected_only_if_it_is_the_only_one(serve, monkeypatch):
    address = serve()
    monkeypatch.setattr(cri, "KNOWN_SOCKETS", (f"{address}.none", address))
    assert cri.detect_socket() == address
    monkeypatch.setattr(cri, "KNOWN_SOCKETS", (address, address))
    with pytest.raises(InputError, match="several"):
        cri.detect_socket()


def test_missing_images_are_pulled_side_by_side_and_each_failure_is_named(serve):
    together, pulled, changes = threading.Barrier(3, timeout=20), [], Changes()

    def pull(request, context):
        together.wait()
        if request.image.image == "typo":
            context.abort(grpc.StatusCode.NOT_FOUND, "typo: not found")
        pulled.append(request.image.image)
        return {}

    address = serve(
        ImageStatus=lambda asked, _: {"image": {"id": "1"}} if asked.image.image == "held" else {}, PullImage=pull
    )
    wanted, said = ["held", "a", "b", "typo"], []
    with events.listening(said.append):
        assert images.pull_missing(Runtime(address), wanted, changes=Changes(dry_run=True)) == []
    assert [event.text for event in said] == ["would pull a", "would pull b", "would pull typo"]
    assert images.pull_missing(Runtime(address), wanted, policy="Never", changes=changes) == pulled == []
    (problem,) = images.pull_missing(Runtime(address), wanted, changes=changes)
    assert (problem.code, problem.detail) == ("ImagePull", ("typo: not found",))
    assert (sorted(pulled), changes.count) == (["a", "b"], 0)


@pytest.mark.parametrize(
    ("reason", "advice"),
    [
        ("tls: failed to verify certificate: x509: certificate signed by unknown authority", "update-ca-certificates"),
        ("x509: certificate has expired or is not yet valid: current time is before", "clock"),
        ("x509: certificate is valid for a.example, not b.example", "by a name that its certificate has"),
        ("x509: cannot validate certificate for 10.0.0.1 because it doesn't contain any IP SANs", "by a name"),
        ("http: server gave HTTP response to HTTPS client", "allow plain HTTP"),
        ("pull access denied, repository does not exist or may require authorization", "leave the images to it"),
        ("unexpected status from HEAD request to https://a.example/v2/: 401 Unauthorized", '"HOST".auth'),
    ],
)
def test_each_refusal_of_a_registry_has_the_fix_that_mends_it(serve, monkeypatch, reason, advice):
    monkeypatch.setattr(images, "_TRIES", 1)
    runtime = Runtime(serve(PullImage=lambda _, context: context.abort(grpc.StatusCode.UNKNOWN, reason)))
    (problem,) = images.pull_missing(runtime, ["a"], policy="Always", changes=Changes())
    assert (problem.code, advice in problem.fix, problem.detail) == ("ImagePull", True, (reason,))


def test_a_cancelled_run_ends_a_pull_that_hangs(serve):
    def pull(_, context):
        ended = threading.Event()
        context.add_callback(ended.set)
        waiting.cancelled.set()
        ended.wait(20)
        return {}

    try:
        with pytest.raises(waiting.Cancelled):
            images.pull_missing(Runtime(serve(PullImage=pull)), ["a"], policy="Always", changes=Changes())
    finally:
        waiting.cancelled.clear()


def test_a_signal_that_another_thread_takes_ends_a_pull_that_hangs(serve):
    cancelled = []

    def pull(_, context):
        threading.Event().wait(0.05)
        signal.raise_signal(signal.SIGTERM)
        cancelled.append(waiting.cancelled.wait(5))
        return {}

    try:
        with pytest.raises(JoinctlError, match="SIGTERM"), signals.interruptible():
            images.pull_missing(Runtime(serve(PullImage=pull)), ["a"], policy="Always", changes=Changes())
    finally:
        waiting.cancelled.clear()
    assert cancelled == [True]


def test_a_pod_that_will_not_stop_is_named_and_the_rest_are_removed(serve, monkeypatch):
    monkeypatch.setattr(waiting, "pause", lambda _: None)
    pods = {name: {"id": name, "metadata": {"name": name, "namespace": "x"}} for name in ("a", "b", "stuck")}
    address = serve(
        ListPodSandbox=lambda *_: {"items": list(pods.values())},
        StopPodSandbox=lambda pod, call: call.abort(grpc.StatusCode.UNKNOWN, "busy") if pod.id == "stuck" else {},
        RemovePodSandbox=lambda pod, _: pods.pop(pod.id) and {},
    )
    cri.Runtime(address).remove_pods("a")
    assert list(pods) == ["b", "stuck"]
    with pytest.raises(JoinctlError) as raised:
        cri.Runtime(address).remove_pods()
    assert (list(pods), raised.value.problems[0].detail) == (["stuck"], ("x/stuck: busy",))
