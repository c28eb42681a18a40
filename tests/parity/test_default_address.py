"""The address that joinctl advertises by default is the one that kubeadm would."""

import re
import sys

import pytest

from lab.cache import CHECKOUT
from lab.sandbox import Sandbox

OURS = "from joinctl.host.network import default_address; print(default_address())"
SECOND = "ip link add eth1 up type veth peer name peer1; ip link set peer1 up; ip address add 10.9.0.5/24 dev eth1"


def ours(box, **options):
    return box.run(sys.executable, "-c", OURS, env={"PYTHONPATH": str(CHECKOUT)}, **options)


@pytest.mark.parametrize(
    ("addresses", "change"),
    [
        (["10.77.0.11/24", "10.77.0.12/24"], "true"),
        (["fd77::11/64", "fd77::12/64"], "true"),
        (["fd77::11/64", "10.77.0.11/24"], "true"),
        (["169.254.7.11/24"], "ip address add 10.1.2.3/24 dev eth0 label eth0:1"),
        (["169.254.7.11/24"], "ip address add 10.1.2.3 peer 10.1.2.4 dev eth0"),
        (["169.254.7.11/24"], "ip address add 10.1.2.3/32 dev lo"),
        (
            ["10.77.0.11/24"],
            f"{SECOND}; ip route del default; ip route add default via 10.77.0.1 metric 9; "
            "ip route add default via 10.9.0.1 metric 5",
        ),
    ],
)
def test_same_address_as_kubeadm(tmp_path, addresses, change):
    with Sandbox(tmp_path, addresses=addresses) as box:
        box.run("sh", "-ec", change)
        box.run(
            "kubeadm",
            "init",
            "phase",
            "control-plane",
            "apiserver",
            f"--kubernetes-version=v{box.version}",
            *(["--service-cidr=fd99::/112"] if "." not in addresses[-1] else []),
        )
        theirs = re.search(r"--advertise-address=(\S+)", box.read("/etc/kubernetes/manifests/kube-apiserver.yaml"))[1]
        assert ours(box).stdout.strip() == theirs


def test_without_a_default_route_there_is_none(tmp_path):
    with Sandbox(tmp_path) as box:
        box.run("ip", "route", "del", "default")
        assert "no default route" in ours(box, check=False).stderr
