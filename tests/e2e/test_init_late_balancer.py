"""init with a shared endpoint at which nothing answers yet."""

import json

import pytest

from lab.config import init_config


@pytest.mark.slow
@pytest.mark.parametrize(("version", "warned"), [("1.32.3", True), ("1.34.3", False)])
def test_init_does_not_wait_for_the_load_balancer(open_lab, version, warned):
    lab = open_lab(version)
    node, balancer = lab.node("cp1"), lab.add("lb", kubernetes=False)
    config = node.write("/root/init.yaml", init_config(lab, node, endpoint=balancer.endpoint()))

    result = json.loads(node.run("joinctl", "init", "--config", config, "--upload-certs", "-o", "json").stdout)

    assert ("EndpointNotReady" in [warning["code"] for warning in result["warnings"]]) is warned
    assert result["node"]["taints"] == [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]
    assert balancer.endpoint() in result["joinCommands"]["worker"]
    assert "kubelet-client-current.pem" in node.read("/etc/kubernetes/kubelet.conf")
    stored = json.loads(node.read("/run/joinctl/init.json"))
    assert set(result) - set(stored) == {"token", "certificateKey", "joinCommands"}
