"""A cluster in the lab: making it, joining it and looking at it."""

import base64
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import yaml
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from lab import binaries, images
from lab.config import API_VERSION, CERTIFICATE_KEY, TOKEN, Fields, init_config, merged
from lab.lab import Lab
from lab.node import Node
from lab.process import Result, wait_for
from lab.watch import Object, Watch

Tool = Literal["kubeadm", "joinctl"]
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
BAIT = frozenset({"ingress", "pending", "workers-only"})
_PROBES = "kube-public"  # Any namespace but the bait's.


class Cluster:
    """The cluster whose admin.conf is on `first`. kubectl runs on the switch, so it outlives that node."""

    def __init__(self, lab: Lab, first: Node, kubeconfig: str = "/etc/kubernetes/admin.conf") -> None:
        self.lab, self.first = lab, first
        self.token, self.certificate_key = TOKEN, CERTIFICATE_KEY
        self.kubeconfig = lab.folder / f"{first.name}.conf"
        self.kubeconfig.write_text(first.read(kubeconfig))
        server = yaml.safe_load(self.kubeconfig.read_text())["clusters"][0]["cluster"]
        self.endpoint: str = server["server"].removeprefix("https://")
        authority = x509.load_pem_x509_certificate(base64.b64decode(server["certificate-authority-data"]))
        key = authority.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.pin = f"sha256:{hashlib.sha256(key).hexdigest()}"
        kubectl = binaries.kubernetes(lab.version) / "kubectl"
        self._kubectl = [str(kubectl), f"--kubeconfig={self.kubeconfig}", f"--cache-dir={lab.folder / 'kubectl'}"]

    @classmethod
    def init(
        cls, lab: Lab, first: Node, *, tool: Tool = "kubeadm", args: Sequence[str] = ("--upload-certs",), **config: Any
    ) -> "Cluster":
        """Runs `init`, and waits until the cluster can be joined. `config` is for lab.config.init_config."""
        first.run(tool, "init", "--config", first.write("/root/init.yaml", init_config(lab, first, **config)), *args)
        cluster = cls(lab, first)
        cluster.wait_joinable()
        return cluster

    def wait_joinable(self) -> None:
        """kubeadm's join would sleep for 5 s if it came too early."""

        def signed() -> bool:
            data = self.get("configmap", "cluster-info", namespace="kube-public")["data"]
            return any(key.startswith("jws-kubeconfig-") for key in data)

        wait_for("the controller manager to sign cluster-info", signed)

    # Joining

    def join_args(self, *, control_plane: bool = False) -> list[str]:
        """What follows `join`."""
        worker = [self.endpoint, "--token", self.token, "--discovery-token-ca-cert-hash", self.pin]
        return [*worker, "--control-plane", "--certificate-key", self.certificate_key] if control_plane else worker

    def join_config(self, changes: Fields | None = None, *, control_plane: bool = False) -> str:
        """A JoinConfiguration, with `changes` merged in."""
        token = {"apiServerEndpoint": self.endpoint, "token": self.token, "caCertHashes": [self.pin]}
        config = {"apiVersion": API_VERSION, "kind": "JoinConfiguration", "discovery": {"bootstrapToken": token}}
        if control_plane:
            config["controlPlane"] = {"certificateKey": self.certificate_key}
        return yaml.safe_dump(merged(config, changes))

    def join(
        self,
        node: Node,
        *args: str,
        tool: Tool = "joinctl",
        control_plane: bool = False,
        config: Fields | None = None,
        check: bool = True,
    ) -> Result:
        """Joins with flags or, if `config` is given, with /root/join.yaml. `args` come last."""
        if config is None:
            how = self.join_args(control_plane=control_plane)
        else:
            how = ["--config", node.write("/root/join.yaml", self.join_config(config, control_plane=control_plane))]
        return node.run(tool, "join", *how, *args, check=check)

    def retire(self, node: Node) -> None:
        """Takes a node out of the cluster, etcd included, and out of the lab."""
        node.run("kubeadm", "reset", "--force")
        self.lab.remove(node)
        self.kubectl("delete", "node", node.name, "--ignore-not-found")

    # Looking

    def kubectl(self, *args: str, via: Node | None = None, input: str = "", check: bool = True) -> Result:
        """`via` asks that node's own API server instead of the cluster's endpoint."""
        server = [f"--server=https://{via.endpoint()}"] if via else []
        return self.lab.run(*self._kubectl, *server, *args, input=input, check=check)

    def get(self, kind: str, name: str, *, namespace: str = "default") -> Object:
        return dict(json.loads(self.kubectl("get", kind, name, "-n", namespace, "-o", "json").stdout))

    def items(self, kind: str, *args: str) -> list[Object]:
        """A list, such as `items("pods", "-n", "kube-system", "-l", "component=etcd")`."""
        return list(json.loads(self.kubectl("get", kind, *args, "-o", "json").stdout)["items"])

    def apply(self, manifest: str | Fields) -> None:
        self.kubectl("apply", "-f", "-", input=manifest if isinstance(manifest, str) else json.dumps(manifest))

    def wait_ready(self, *nodes: Node | str, timeout: float = 120) -> None:
        names = {node if isinstance(node, str) else node.name for node in nodes}

        def ready() -> bool:
            return names <= {node["metadata"]["name"] for node in self.items("nodes") if is_ready(node)}

        wait_for(f"{', '.join(sorted(names))} to be Ready", ready, timeout=timeout, every=0.5)

    def etcd_members(self, on: Node | None = None) -> list[Object]:
        """etcd's own list. A learner has `isLearner`, and a member that never started has no `name`."""
        pki = "/etc/kubernetes/pki/etcd"
        tls = (f"--cacert={pki}/ca.crt", f"--cert={pki}/healthcheck-client.crt", f"--key={pki}/healthcheck-client.key")
        node = on or self.first
        listed = node.run("etcdctl", f"--endpoints=https://{node.endpoint(2379)}", *tls, "member", "list", "-w", "json")
        return list(json.loads(listed.stdout)["members"])

    def watch(self) -> Watch:
        command = [*self.lab.enter(), "env", "no_proxy=*", "NO_PROXY=*", *self._kubectl]
        return Watch(command, lambda resource: self.items(resource, "--all-namespaces"))

    def set_bait(self) -> None:
        """Starts the workloads of bait.yaml. Calling it again replaces the plain pod, in case it was caught."""
        wait_for("the default service account", lambda: self.get("serviceaccount", "default"))
        self.kubectl("delete", "pod", "pending", "--ignore-not-found", "--force")
        self.apply(Path(__file__).with_name("bait.yaml").read_text())

    def let_scheduler_try(self, node: Node) -> None:
        """Returns once a pod that tolerates only the node's lasting taints has been scheduled there.

        By then the scheduler has seen the node without its start-up taints, and has offered it to older pods.
        """
        lasting = [
            {"key": taint["key"], "operator": "Exists"}
            for taint in self.get("node", node.name)["spec"].get("taints", [])
            if not taint["key"].startswith("node.kubernetes.io/")
        ]
        name, containers = f"probe-{node.name}", [{"name": "main", "image": images.WORKLOAD}]
        spec = {"containers": containers, "tolerations": lasting, "nodeSelector": {"kubernetes.io/hostname": node.name}}
        self.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": _PROBES}, "spec": spec})
        wait_for(
            f"a pod to run on {node.name}",
            lambda: self.get("pod", name, namespace=_PROBES)["status"]["phase"] == "Running",
            every=0.5,
        )
        self.kubectl("delete", "pod", name, "-n", _PROBES, "--force")


def is_ready(node: Object) -> bool:
    conditions = node.get("status", {}).get("conditions", [])
    return any((condition["type"], condition["status"]) == ("Ready", "True") for condition in conditions)


def taints(node: Object) -> list[str]:
    """A Node's taints, as `key=value:effect` or `key:effect`."""
    return [
        f"{taint['key']}{'=' + taint['value'] if taint.get('value') else ''}:{taint['effect']}"
        for taint in node["spec"].get("taints", [])
    ]


def workloads(pods: Sequence[Object]) -> set[str]:
    """The workloads that these pods belong to, by the names in BAIT."""
    return {pod["metadata"].get("labels", {}).get("app", pod["metadata"]["name"]) for pod in pods}
