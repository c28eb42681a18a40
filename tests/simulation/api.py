"""The API servers, which share one store, and the health ports of the other components."""

import base64
import copy
import functools
import json
import re
from datetime import datetime, timezone
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from cryptography import x509

from joinctl.cluster.api import path_of
from joinctl.cluster.transport import Response, Unreachable
from joinctl.errors import Problem, TrustError
from joinctl.objects.core import config_map
from joinctl.pki import authorities, keys
from tests.certificates import CLIENT, SERVER
from tests.simulation import trust
from tests.simulation.node import NEVER_READY, PKI, parsed

# Two load balancers in front of all API servers; an address that kube-vip may hold; another cluster's; and nobody's.
ENDPOINT, OTHER_ENDPOINT, VIRTUAL, FOREIGN, SILENT = (f"10.0.0.{number}" for number in range(100, 105))
PORTS = {2381: "etcd", 6443: "kube-apiserver", 10257: "kube-controller-manager", 10259: "kube-scheduler"}
BAD_IMAGE = "nowhere.example/none"
_KUBELETS_READ = re.compile(
    r"configmaps/kube(adm|let)-config$|/version|/nodes/|kube-node-lease|nodeName|/kube-proxy-|signingrequests"
)
_RECORD_ROLE = "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/rolebindings/joinctl:nodes"
_ROLLOUT_SECONDS = 3


@functools.cache
def _user(certificate):
    return x509.load_pem_x509_certificate(certificate).subject.rfc4514_string() if certificate else ""


@functools.cache
def _names(certificate):
    names = x509.load_pem_x509_certificate(certificate).extensions.get_extension_for_class(x509.SubjectAlternativeName)
    return {str(name.value) for name in names.value}


def _stamp(seconds):
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%dT%H:%M:%S.%fZ}"


def _merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    both = {**(old or {}), **patch}
    return {
        key: _merged((old or {}).get(key), patch[key]) if key in patch else value
        for key, value in both.items()
        if value is not None
    }


def _selects(selector, body):
    labels = body["metadata"].get("labels", {})
    wanted = [each.partition("=") for each in selector.split(",") if each]
    return all(labels.get(key) == value if equals else key in labels for key, equals, value in wanted)


class Api:
    def __init__(self, world):
        self.world, self.objects, self.revision, self.changed = world, {}, 0, {}
        self.refused = set()  # The Secrets that a webhook lets nobody update.
        self.last_request = None  # For a kubelet's client certificate.
        self.proxies = {}  # The UID of each node's kube-proxy, and the server that it was given as it started.

    def behind(self, caller, host):
        """The nodes that a connection to this address may end at."""
        nodes = self.world.nodes.values()
        if host in caller.unreachable:
            return []
        if host in (ENDPOINT, OTHER_ENDPOINT):
            return list(filter(self.serves, nodes))
        if host == VIRTUAL:
            pods = ((node, node.listening("kube-vip")) for node in nodes)
            return [node for node, pod in pods if pod and {"name": "address", "value": host} in pod.spec["env"]]
        return [node for node in [caller if host == "127.0.0.1" else self.world.at(host)] if node]

    def has_name(self, node, name):
        return name in _names(node.disk.read(PKI / "apiserver.crt"))

    def start_proxy(self, name):
        stored = self.objects["/api/v1/namespaces/kube-system/configmaps/kube-proxy"]["data"]["kubeconfig.conf"]
        self.proxies[name] = (self.world.new_id(), parsed(stored)["clusters"][0]["cluster"]["server"])

    def store(self, body):
        """Stored objects are never changed in place."""
        self.revision += 1
        old, target = self.objects.get(path_of(body), {"metadata": {}}), path_of(body)
        is_new = body.get("spec") != old.get("spec")
        own = {"resourceVersion": str(self.revision), "generation": old["metadata"].get("generation", 0) + is_new}
        first = {"uid": self.world.new_id(), "creationTimestamp": _stamp(self.world.now)[:19] + "Z"}
        self.objects[target] = body | {"metadata": first | body["metadata"] | own}
        self.changed[target] = self.world.now if is_new else self.changed.get(target, 0)
        return self.objects[target]

    def serves(self, node):
        process, etcd = node.listening("kube-apiserver"), self.world.etcd
        is_ready = process and etcd.has_quorum and node.name in etcd.up and NEVER_READY not in process.spec["command"]
        return process if is_ready else None

    def tick(self):
        """A client writes a Secret through each API server as soon as it can, and the kubelets report."""
        servers = [process for node in self.world.nodes.values() if (process := self.serves(node))]
        for process in (each for each in servers if not each.has_written):
            process.has_written = True
            self.world.etcd.write(process.id, process.files["encryption-provider-config"])
            self._add_authorities(process)
        for node in self.world.nodes.values():
            if node.config.get("serverTLSBootstrap") and not node.disk.exists(trust.SERVING):
                self._serve(node)
            if node.name not in self.proxies:
                self.start_proxy(node.name)
            stored = self.objects[f"/api/v1/nodes/{node.name}"]
            status = ("True" if node.kubelet_is_up else "Unknown" if node.is_off else None, node.running_version)
            has = (stored["status"]["conditions"][0]["status"], stored["status"]["nodeInfo"]["kubeletVersion"])
            if servers and status[0] and status != has:
                news = {
                    "conditions": [{"type": "Ready", "status": status[0]}],
                    "nodeInfo": {"kubeletVersion": status[1]},
                }
                self.store(_merged(stored, {"status": news}))

    def _add_authorities(self, server):
        """As the real one, it takes none away."""
        empty = config_map("extension-apiserver-authentication", {})
        has, flags = self.objects.get(path_of(empty), empty), ("client-ca-file", "requestheader-client-ca-file")
        held = {flag: keys.certificates_in(has["data"].get(flag, "").encode()) for flag in flags}
        data = {flag: authorities.bundle(server.files[flag] or b"", held[flag], ()).decode() for flag in flags}
        if data != has["data"]:
            self.store(has | {"data": data})

    def _serve(self, node):
        """Where a control plane's timer approves."""
        timers = (each.disk.exists("/etc/systemd/system/joinctl-approve.timer") for each in self.world.control_planes)
        if any(timers) and (leader := self._leader("kube-controller-manager")):
            signer, subject = leader.process("kube-controller-manager"), keys.subject(f"system:node:{node.name}")
            node.disk.put(trust.SERVING, trust.signed(signer, keys.new_key(), subject, SERVER, [node.address]))

    def request(self, caller, access, method, target, body, headers=None):
        status, answer = self._answer(caller, access, method, target, copy.deepcopy(body), headers)
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        return Response(status=status, body=content, clock_offset=0)

    def _answer(self, caller, access, method, target, body, headers):
        url = urlsplit(access.server)
        refused = TrustError(Problem(code="ServerUntrusted", cause=f"the certificate of {access.server} was refused"))
        if url.hostname == FOREIGN:
            raise refused
        node = next(iter(self.behind(caller, url.hostname)), None)
        if url.port == 10248 and node.kubelet_is_up:
            return 200, b"ok"
        if not (process := node and node.listening(PORTS.get(url.port))):
            raise Unreachable(f"{access.server} does not answer: Connection refused", code="Unreachable")
        if url.port == 2381:
            return (200 if self.world.etcd.has_quorum or "livez" in target else 503), b""
        if url.port != 6443:
            is_at_work = self.serves(node) and (url.port == 10259 or self._leader(PORTS[url.port]) is node)
            return (500 if target == "/readyz" and not is_at_work else 200), b"[+]node-controller ok" * bool(is_at_work)
        if not access.insecure and not (
            trust.leads(node.disk.read(PKI / "apiserver.crt"), access.ca)
            and self.has_name(node, access.server_name or url.hostname)
        ):
            raise refused
        if not self.serves(node):
            return 500, b"etcd does not answer"
        if not trust.lets_in(process, access, headers):
            return 401, b"Unauthorized"
        is_granted = target.endswith("configmaps/joinctl") and _RECORD_ROLE in self.objects
        if "CN=system:node:" in _user(access.certificate) and not (_KUBELETS_READ.search(target) or is_granted):
            return 403, b"Forbidden"
        place, _, query = target.partition("?")
        if method != "GET":
            return self._write(caller, process, method, place, body, is_dry="dryRun" in query)
        if "nodeName" in query and "kube-proxy" in query:
            own = {"name": f"kube-proxy-{caller.name}", "namespace": "kube-system"}
            pods = [own | {"uid": uid} for name, (uid, _) in self.proxies.items() if name == caller.name]
            return 200, {"metadata": {}, "items": [{"metadata": each, "status": {"phase": "Running"}} for each in pods]}
        return self._read(process, place, dict(parse_qsl(query)).get("labelSelector", ""))

    def _read(self, server, place, selector):
        name = place.rpartition("/")[2]
        if place in ("/readyz", "/livez", "/version", "/api"):
            return 200, {}
        if place == "/api/v1":
            return 200, {"resources": [{"name": "secrets", "verbs": ["list", "patch"]}]}
        if name == "secrets":
            etcd = self.world.etcd
            listed = [{"metadata": {"namespace": "default", "name": each.rpartition("/")[2]}} for each in etcd.secrets]
            return (500 if etcd.unreadable(server.files["encryption-provider-config"]) else 200), {"items": listed}
        if name == "kube-root-ca.crt" and (leader := self._leader("kube-controller-manager")):
            return 200, {"data": {"ca.crt": leader.process("kube-controller-manager").files["root-ca-file"].decode()}}
        if name == "certificatesigningrequests":
            return 200, {"type": "ADDED", "object": self.last_request}
        if "/proxy/" in place:
            node = self.world.nodes[place.split("/")[4]]
            pod = {
                "metadata": {"annotations": {"kubernetes.io/config.source": "file"}},
                "status": {"containerStatuses": [{}]},
            }
            return (200, {"items": [pod] * len(node.sandboxes)}) if node.kubelet_is_up else (503, b"no kubelet")
        if name in ("pods", "nodes"):
            listed = (
                self._pods() if name == "pods" else (each for each in self.objects.values() if each["kind"] == "Node")
            )
            return 200, {"metadata": {}, "items": [each for each in listed if _selects(selector, each)]}
        if "kube-node-lease" in place:
            renewed = _stamp(self.world.now * self.world.nodes[name].kubelet_is_up)
            return 200, {"spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": renewed}}
        if "/leases/kube-" in place:
            leader = self._leader(name)
            times = {
                "leaseDurationSeconds": 15,
                "renewTime": _stamp(self.world.now),
                "acquireTime": _stamp(leader.process(name).created if leader else 0),
            }
            return 200, {"spec": {"holderIdentity": f"{leader.name}_1" if leader else "", **times}}
        found = self.objects.get(place)
        return (200, self._with_status(found)) if found else (404, {})

    def _write(self, caller, server, method, place, body, *, is_dry):
        if place.endswith("/token"):
            return 201, {"status": {"token": trust.new_token(server)}}
        if place.endswith("/certificatesigningrequests"):
            asked = x509.load_pem_x509_csr(base64.b64decode(body["spec"]["request"]))
            signer = self._leader("kube-controller-manager").process("kube-controller-manager")
            issued = trust.signed(signer, SimpleNamespace(public_key=asked.public_key), asked.subject, CLIENT)
            self.last_request = {
                "metadata": {"name": "csr"},
                "status": {"certificate": base64.b64encode(issued).decode()},
            }
            return 201, self.last_request
        if method == "PATCH" and "/secrets/" in place:
            if (name := place.rpartition("/")[2]) in self.refused:
                return 400, {"message": "admission webhook denied the request"}
            self.world.etcd.write(name, server.files["encryption-provider-config"])
            return 200, {}
        if method == "DELETE":
            for name in [name for name in self.proxies if place.endswith(("/pods", f"/kube-proxy-{name}"))]:
                del self.proxies[name]
            return 200, {}
        old = self.objects.get(path_of(body) if method == "POST" else place)
        if method == "PATCH":
            body = _merged(old, body)
        if (method == "POST") == bool(old):
            return (409 if old else 404), {}
        if old and body["metadata"].get("resourceVersion") not in (None, old["metadata"]["resourceVersion"]):
            return 409, {"message": "the object has been modified"}
        if not is_dry:
            self.world.on_write(caller, old, body)
        return 200, body if is_dry else self.store(body)

    def _leader(self, name):
        """The instance that has run for longest."""
        running = [node for node in self.world.nodes.values() if node.listening(name) and self.serves(node)]
        return min(running, key=lambda node: node.process(name).created, default=None)

    def _pods(self):
        for node in self.world.nodes.values():
            for name, sandbox in node.sandboxes.items():
                status = {
                    "conditions": [{"type": "Ready", "status": str(bool(node.listening(name)))}],
                    "containerStatuses": [{"containerID": f"containerd://{sandbox.last and sandbox.last.id}"}],
                }
                yield sandbox.pod | {"spec": sandbox.pod["spec"] | {"nodeName": node.name}, "status": status}
        for body in (each for each in self.objects.values() if each["kind"] in ("Deployment", "DaemonSet")):
            template = body["spec"]["template"]
            image = template["spec"]["containers"][0]["image"]
            state = {"waiting": {"reason": "ImagePullBackOff"}} if image.startswith(BAD_IMAGE) else {"running": {}}
            metadata = template["metadata"] | dict.fromkeys(
                ("name", "uid"), f"{body['metadata']['name']}-{body['metadata']['generation']}"
            )
            yield {
                "metadata": metadata,
                "status": {"containerStatuses": [{"name": "c", "image": image, "state": state}]},
            }

    def _with_status(self, body):
        if body["kind"] not in ("Deployment", "DaemonSet"):
            return body
        is_pulled = not body["spec"]["template"]["spec"]["containers"][0]["image"].startswith(BAD_IMAGE)
        is_done = is_pulled and self.world.now - self.changed[path_of(body)] > _ROLLOUT_SECONDS
        counts = dict.fromkeys(("replicas", "desiredNumberScheduled", "currentNumberScheduled"), 2)
        counts |= dict.fromkeys(
            ("updatedReplicas", "availableReplicas", "updatedNumberScheduled", "numberAvailable"), 1 + is_done
        )
        return body | {"status": counts | {"observedGeneration": body["metadata"]["generation"]}}
