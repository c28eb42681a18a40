"""The floor under init and both joins: etcd and the API server alone, and a kubelet for which every file is ready."""

import re
from collections.abc import Iterator

from lab.bench.timing import Timing, timed
from lab.cluster import Cluster
from lab.config import Fields, init_config
from lab.lab import Lab
from lab.node import Node
from lab.process import say

_START = ("systemctl", "restart", "kubelet")
_FILES = ("certs all", "kubeconfig all", "etcd local", "control-plane apiserver", "kubelet-config")
_PKI = "/etc/kubernetes/pki/etcd"
_TLS = (f"--cacert={_PKI}/ca.crt", f"--cert={_PKI}/healthcheck-client.crt", f"--key={_PKI}/healthcheck-client.key")
_SERVING_PAIR = """
import socket
from joinctl.components.kubelet import Kubelet
from joinctl.machine import Machine
Kubelet(Machine()).provide_serving_certificate(socket.gethostname())
"""
# A learner serves no API server, so someone has to promote it. Starting etcdctl again and again would load the machine.
_PROMOTE = f"""
import http.client, json, ssl, sys, time
context = ssl.create_default_context(cafile="{_PKI}/ca.crt")
context.load_cert_chain("{_PKI}/healthcheck-client.crt", "{_PKI}/healthcheck-client.key")
etcd = http.client.HTTPSConnection(sys.argv[1], context=context)
while True:
    etcd.request("POST", "/v3/cluster/member/promote", json.dumps({{"ID": int(sys.argv[2], 16)}}))
    if b"members" in etcd.getresponse().read():
        break
    time.sleep(0.05)
"""


def rounds(lab: Lab, count: int) -> dict[str, list[Timing]]:
    """By the names in `timing.JOBS`."""
    timings: dict[str, list[Timing]] = {}
    for number in range(count):
        for job, timing in one_cluster(lab):
            say(f"floor {number + 1}: {job}: {timing.seconds:.2f} s")
            timings.setdefault(job, []).append(timing)
    return timings


def one_cluster(lab: Lab) -> Iterator[tuple[str, Timing]]:
    """In the order and with the add-ons of `timing.one_cluster`, so that the machine has the same load."""
    first, second, worker = nodes = lab.nodes("cp1", "cp2", "w1", kubeadm=True)
    config = _write_files(lab, first)
    first.run("cp", "/etc/kubernetes/super-admin.conf", "/etc/kubernetes/admin.conf")  # For the stopwatch.
    yield "init", timed(first, *_START, control_plane=True)
    first.run("rm", "/etc/kubernetes/admin.conf")
    first.run("joinctl", "init", "--config", config, "--upload-certs", "--ignore-preflight-errors=all")
    cluster = Cluster(lab, first)
    cluster.wait_joinable()

    worker.run("systemctl", "stop", "kubelet")
    worker.run("joinctl", "join", "phase", "kubelet-config", *cluster.join_args())
    worker.run("mkdir", "-p", "/etc/kubernetes/manifests")
    user = ("--client-name=system:node:w1", "--org=system:nodes", f"--config={config}")
    worker.write("/etc/kubernetes/kubelet.conf", first.run("joinctl", "kubeconfig", "user", *user).stdout)
    worker.write("/etc/kubernetes/pki/ca.crt", first.read("/etc/kubernetes/pki/ca.crt"))
    worker.run("/opt/joinctl/bin/python", "-c", _SERVING_PAIR)
    yield "worker join", timed(worker, *_START, control_plane=False)

    download = ("control-plane-prepare", "download-certs", *cluster.join_args(control_plane=True))
    second.run("joinctl", "join", "phase", *download)
    peers = ",".join(f"{node.name}=https://{node.endpoint(2380)}" for node in (first, second))
    joining = [{"name": "initial-cluster", "value": peers}, {"name": "initial-cluster-state", "value": "existing"}]
    _write_files(lab, second, cluster.endpoint, {"etcd": {"local": {"extraArgs": joining}}})
    add = ("member", "add", "cp2", "--learner", f"--peer-urls=https://{second.endpoint(2380)}")
    (member,) = re.findall(r"Member\s+(\w+) added", first.run("etcdctl", *_TLS, *add).stdout)
    script = f'{" ".join(_START)} && exec python3 -c "$0" "$@"'
    promoted = ("sh", "-c", script, _PROMOTE, first.endpoint(2379), member)
    yield "control-plane join", timed(second, *promoted, control_plane=True)
    lab.remove(*nodes)


def _write_files(lab: Lab, node: Node, endpoint: str | None = None, cluster: Fields | None = None) -> str:
    """The kubelet is stopped first: without its configuration it keeps restarting, and would start by itself."""
    config = node.write("/root/init.yaml", init_config(lab, node, endpoint=endpoint, addons=True, cluster=cluster))
    node.run("systemctl", "stop", "kubelet")
    for phase in _FILES:
        node.run("joinctl", "init", "phase", *phase.split(), "--config", config)
    node.run("/opt/joinctl/bin/python", "-c", _SERVING_PAIR)
    return config
