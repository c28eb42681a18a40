"""The rules on final settings against the real components, and the checks of the machine in a network of its own."""

import json

import pytest

from joinctl import documents
from lab.sandbox import Sandbox
from tests.final_settings import API_SERVER, KUBELET_AT_ONCE, KUBELET_TAKES
from tests.unit.validation.test_final_settings import HEADERS, args, kubelet_args

FIT = ("AddressNotLocal", "AddressFamily", "NodeIPNotAdvertised", "SubnetHoldsHost", "VolumeType", "PathMissing")
FOREIGN = "localAPIEndpoint: {advertiseAddress: 10.9.9.9}"
ANYWHERE = {"listen-client-urls": "https://0.0.0.0:2379", "listen-peer-urls": "https://0.0.0.0:2380"}
VOLUME = "apiServer: {{extraVolumes: [{{name: a, hostPath: {}, mountPath: /a, pathType: {}}}]}}".format


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("box"), addresses=["10.77.0.11/24", "10.78.0.11/24"]) as opened:
        yield opened


def kubelet_says(box, body):
    """With no runtime to call, the kubelet exits before it touches the kernel."""
    box.write("/etc/kubelet.yaml", HEADERS["kubelet"] + body)
    words = ["--anonymous-auth", "--authentication-token-webhook=false", "--authorization-mode=AlwaysAllow"]
    words += ["--config=/etc/kubelet.yaml", "--container-runtime-endpoint=unix:///run/none.sock"]
    return box.run("kubelet", *words, check=False).output


def test_the_kubelet_refuses_what_joinctl_does_and_takes_the_rest(box):
    for body, words in KUBELET_AT_ONCE:
        assert words in kubelet_says(box, body), body
    for body in KUBELET_TAKES:
        assert "validate service connection" in kubelet_says(box, body), body


def test_the_api_server_refuses_what_joinctl_does(box):
    box.run("joinctl", "init", "phase", "certs", "all")
    box.run("joinctl", "init", "phase", "control-plane", "apiserver")
    pod = documents.load(box.read("/etc/kubernetes/manifests/kube-apiserver.yaml"), "")
    for given, words in API_SERVER:
        kept = [word for word in pod["spec"]["containers"][0]["command"] if word[2:].partition("=")[0] not in given]
        assert words in box.run(*kept, *(f"--{name}={value}" for name, value in given.items()), check=False).output


@pytest.mark.parametrize(
    ("init", "cluster", "expected"),
    [
        (FOREIGN, "", ["error AddressNotLocal"]),
        (FOREIGN, "etcd:\n  " + args("local", ANYWHERE), ["warning AddressNotLocal"]),
        pytest.param(
            FOREIGN,
            "etcd: {external: {endpoints: ['http://127.0.0.1:9']}}",
            ["warning AddressNotLocal"],
            marks=pytest.mark.slow,
        ),
        ("", "networking: {serviceSubnet: 'fd09::/112'}", ["error AddressFamily"]),
        (kubelet_args({"node-ip": "10.78.0.11"}), "", ["warning NodeIPNotAdvertised"]),
        ("localAPIEndpoint: {advertiseAddress: 10.78.0.11}\n" + kubelet_args({"node-ip": "10.77.0.11"}), "", []),
        ("", "networking: {podSubnet: 10.76.0.0/15}", ["warning SubnetHoldsHost"]),
        (
            "",
            "networking: {podSubnet: 10.78.0.0/16}\n" + VOLUME("/etc/hosts", "File"),
            [],
        ),  # As a pod bridge has.
        ("", VOLUME("/etc/kubernetes", "FileOrCreate"), ["error VolumeType"]),
        ("", args("apiServer", {"audit-policy-file": "/etc/kubernetes/pki/audit.yaml"}), ["warning PathMissing"]),
    ],
)
def test_whether_the_configuration_fits_the_machine(box, init, cluster, expected):
    box.write("/etc/c.yaml", f"{HEADERS['init']}{init}\n---\n{HEADERS['cluster']}{cluster}\n")
    box.run("rm", "-rf", "/etc/kubernetes/manifests", "/etc/kubernetes/pki")
    words = ["init", "phase", "preflight", "--config=/etc/c.yaml", "-o=json"]
    result = json.loads(box.run("joinctl", *words, check=False).stdout)
    assert result["error"]["exitCode"] == 2  # The sandbox has no runtime.
    problems = [*result["warnings"], *result["error"]["problems"]]
    assert [f"{each['severity']} {each['code']}" for each in problems if each["code"] in FIT] == expected
