"""The kubelets' serving certificates: which request is approved, and when the API server begins to verify."""

import base64

import pytest
from cryptography import x509

from joinctl.change.approval import Approval
from joinctl.config.model import ClusterConfiguration
from joinctl.pki import keys, signing

TIMER, FLAG = "/etc/systemd/system/joinctl-approve.timer", "--kubelet-certificate-authority=/etc/kubernetes/pki/ca.crt"
KUBELET = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
KEY = keys.new_key()


def objection(node, names, *, claims=(), user=None, subject=None, **changes):
    """`claims` are what the node has written into its own status, beyond its address."""
    addresses = {"cp1": ["10.0.0.1"], "w1": ["10.0.0.2"], "w2": ["10.0.0.3", "w2.example.com"]}
    addresses[node] = [*addresses.get(node, ()), *claims]
    nodes = {name: {"status": {"addresses": [{"address": each} for each in own]}} for name, own in addresses.items()}
    rule = Approval(
        cluster=ClusterConfiguration(),
        nodes={name: each for name, each in nodes.items() if name != "gone"},
        control_planes=["cp1"],
        api_names=["cp1", "10.0.0.1", "10.0.0.100", "api.example.com", "*.api.example.com"],
    )
    asked = [*signing.alternative_names(each for each in names if isinstance(each, str))]
    asked += [each for each in names if not isinstance(each, str)]
    request = keys.signing_request(KEY, *(subject or (f"system:node:{node}", "system:nodes")), asked)
    spec = {
        "username": user or f"system:node:{node}",
        "groups": ["system:nodes"],
        "usages": ["digital signature", "server auth"],
    }
    return rule.objection({"spec": spec | {"request": base64.b64encode(request).decode()} | changes})


@pytest.mark.parametrize(
    ("node", "names"), [("w1", ["w1", "10.0.0.2"]), ("w2", ["w2", "W2.example.com"]), ("cp1", ["cp1", "10.0.0.1"])]
)
def test_a_nodes_own_names_are_approved(node, names):
    assert objection(node, names) == ""


@pytest.mark.parametrize(
    ("name", "why"),
    [
        *((name, "of the API server") for name in ("cp1", "10.0.0.100", "API.example.com.", "a.api.example.com")),
        *((name, "the Services") for name in ("kubernetes", "hook.tools.svc", "kubernetes.default.svc.cluster.local")),
        *(
            (name, "the Services")
            for name in ("10.96.0.1", "10.100.3.4", "::ffff:10.96.0.1", "127.0.0.1", "*.example.com")
        ),
        *((name, "the Node w2 has too") for name in ("w2", "10.0.0.3", "w2.example.com")),
    ],
)
def test_a_worker_gets_no_other_name_by_claiming_it(name, why):
    assert why in objection("w1", ["w1", name], claims=[name])


@pytest.mark.parametrize(
    ("node", "names", "changes", "why"),
    [
        ("w1", ["10.0.0.9"], {}, "none of the addresses"),
        ("cp1", ["kubernetes"], {"claims": ["kubernetes"]}, "the Services"),
        ("w1", ["w1"], {"user": "system:bootstrap:abcdef"}, "no node"),
        ("w1", ["w1"], {"groups": []}, "no node"),
        ("gone", ["gone"], {}, "no Node"),
        ("w1", ["w1"], {"subject": ("system:node:w2", "system:nodes")}, "own request"),
        ("w1", ["w1"], {"subject": ("system:node:w1", "system:masters")}, "own request"),
        ("w1", ["w1"], {"usages": ["server auth", "client auth"]}, "more than serving"),
        ("w1", ["w1", x509.UniformResourceIdentifier("spiffe://x")], {}, "no host name"),
        ("w1", [], {}, "no name"),
        ("w1", ["w1"], {"request": "bm8="}, "malformed"),
    ],
)
def test_other_requests_stay_pending(node, names, changes, why):
    assert why in objection(node, names, **changes)


@pytest.mark.cluster_wide
def test_the_api_server_verifies_once_every_kubelet_is_served_and_stops_before_they_do(simulate):
    cluster = simulate("cp1", "w1")
    api, on = cluster.world.api, KUBELET | {"serverTLSBootstrap": True}
    for node in cluster.world.nodes.values():
        stored = api.objects[f"/api/v1/nodes/{node.name}"]
        api.store(
            stored | {"status": stored["status"] | {"addresses": [{"type": "InternalIP", "address": node.address}]}}
        )

    def applied(node, *words):
        result = cluster.run(node, "apply", "--yes", *words)
        assert result["exit"] == 0, result["said"]
        return bool(cluster.read("cp1", TIMER)), FLAG in cluster.running("cp1", "kube-apiserver")

    file = cluster.config(on)
    assert [applied("cp1", file), applied("cp1")] == [(True, False)] * 2
    assert [applied("w1"), applied("cp1"), applied("cp1", file)] == [(True, False), (True, True), (True, True)]
    assert applied("cp1", cluster.config(KUBELET)) == (False, False)


@pytest.mark.cluster_wide
def test_a_kubelet_whose_request_nothing_approves_is_no_success(simulate):
    cluster = simulate("cp1", "w1")
    folder = cluster.folder("", {"kubeletconfiguration.yaml": "serverTLSBootstrap: true\n"})
    result = cluster.run("w1", "apply", "--yes", f"--patches={folder}")
    assert (result["code"], result["rolledBack"]) == ("StoppedWorking", True)
    assert "the cluster's KubeletConfiguration" in result["error"]["problems"][0]["fix"]
