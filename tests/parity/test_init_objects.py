"""The API objects built for varied configurations, against those that kubeadm's dry run prints."""

import re
import textwrap

import pytest
import yaml

from joinctl.config.control_plane import ControlPlane
from joinctl.config.load import load
from joinctl.inputs import preview
from joinctl.objects import coredns, kube_proxy, kubelet_config, rbac, tokens, uploads
from lab import binaries
from lab.sandbox import Sandbox
from tests.parity.init_cases import CASES, Case

NAMES = (
    "components",
    "dual-stack-ipv6-first",
    "endpoint-name",
    "environment",
    "external-etcd",
    "extra-volumes",
    "folders",
    "images",
    "ipv6",
    "names",
    "v1beta3",
    "validity",
)
MATRIX = [
    pytest.param(name, version, marks=() if (row + column) % 4 == 3 else pytest.mark.slow)
    for row, name in enumerate(NAMES)
    for column, version in enumerate(binaries.compared())
]


def printed(output):
    blocks = re.findall(r"^\[dryrun\] Attached object:\n(.*?)(?=^\[)", output, re.MULTILINE | re.DOTALL)
    return [yaml.safe_load(textwrap.dedent(block)) for block in blocks if block.lstrip().startswith("apiVersion")]


def stored(value):
    """Without what the API server fills in or ignores."""
    if isinstance(value, list):
        return [stored(item) for item in value]
    if not isinstance(value, dict):
        return value
    ignored = ("creationTimestamp", "status", "resourceVersion", "apiGroup")
    return {key: stored(item) for key, item in value.items() if key not in ignored and item != {}}


def by_name(objects):
    return {(each["kind"], each["metadata"]["name"]): stored(each) for each in objects}


@pytest.mark.parametrize(("name", "version"), MATRIX)
def test_objects_and_images_equal_kubeadms(name, version, tmp_path):
    case = CASES[name]
    with Sandbox(tmp_path, version=version, addresses=case.addresses) as box:
        arguments = case.arguments(box)
        output = box.run("kubeadm", "init", *arguments, "--dry-run", "--skip-phases=preflight", env=case.env).stdout
        listed = box.run("kubeadm", "config", "images", "list", *arguments).stdout.split()
    config = load(box.read("/etc/init.yaml").encode(), "init.yaml")
    endpoint, cluster = config.init.local_api_endpoint, config.cluster
    address = endpoint.advertise_address or box.address
    cp = ControlPlane(
        cluster=cluster, name="node1", address=address, port=endpoint.bind_port, proxy_environment=case.env
    )
    ours = by_name(
        [
            *uploads.kubeadm_config(cluster),
            *uploads.kubelet_config(kubelet_config.shared(cluster, config.kubelet)),
            *rbac.bootstrap(),
            *coredns.objects(cluster),
            *kube_proxy.objects(cp, config.proxy),
        ]
    )
    if not cluster.release.kubelet_client_has_own_role:  # joinctl makes it ahead of the upgrade that needs it.
        del ours["ClusterRoleBinding", "kubeadm:apiserver-kubelet-client"]
    theirs = by_name(printed(output))
    if version.startswith("1.31"):  # It lists the proxy variables, which follow NODE_NAME, in a random order.
        variables = theirs["DaemonSet", "kube-proxy"]["spec"]["template"]["spec"]["containers"][0]["env"]
        variables[1:] = sorted(variables[1:], key=lambda variable: variable["name"])

    for key, value in ours.items():
        assert value == theirs[key], key
    assert preview.images(cluster) == listed
    token = next(each for each in printed(output) if each["kind"] == "Secret")
    assert stored(tokens.secret(tokens.from_secret(token), now=None)) == stored(token)


def test_init_patches_kube_proxy_on_1_37(tmp_path):
    """No kubeadm of that release is at hand, so this only shows that the patch reaches the DaemonSet."""
    case = Case(cluster={"kubernetesVersion": "v1.37.0"}, init={"patches": {"directory": "/etc/patches"}})
    with Sandbox(tmp_path) as box:
        box.write("/etc/patches/kubeproxydaemonset.yaml", "spec: {minReadySeconds: 7}")
        output = box.run("joinctl", "init", "phase", "addon", "kube-proxy", "--print-manifest", *case.arguments(box))
    assert by_name(yaml.safe_load_all(output.stdout))["DaemonSet", "kube-proxy"]["spec"]["minReadySeconds"] == 7
