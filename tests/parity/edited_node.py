"""A control plane that kubeadm made in a sandbox. Its etcd and API server run, and take no notice of the manifests."""

import base64
import contextlib
import json
import sys
import time

import yaml

from lab import binaries
from lab.cache import CHECKOUT
from lab.config import merged
from lab.process import wait_for
from lab.sandbox import Sandbox
from tests import callers

OLD, NEW = "1.33.4", "v1.34.3"
AS_KUBEADM, CONFIG = "/run/link/kubeadm", "/etc/kubeadm.yaml"
MANIFESTS, KUBELET = "/etc/kubernetes/manifests", "/var/lib/kubelet"
SERVER, SCHEDULER = f"{MANIFESTS}/kube-apiserver.yaml", f"{MANIFESTS}/kube-scheduler.yaml"
RECORD = f"{KUBELET}/joinctl-node.json"
_PLATFORM = {"os": "linux", "arch": "amd64"}
_KEYS = {"kubeadm-config": "ClusterConfiguration", "kubelet-config": "kubelet"}


class Node:
    def __init__(self, box):
        self.box, self._files, self._stored, self._touched = box, {}, {}, set()

    def kubectl(self, *words, input=""):
        return self.box.run("kubectl", "--kubeconfig=/etc/kubernetes/super-admin.conf", *words, input=input).stdout

    def config(self, cluster=None, init=None):
        """Writes the file that the node was made from, with these changes."""
        own = {"nodeRegistration": {"criSocket": callers.SOCKET}}
        shared = callers.cluster("", kubernetesVersion=f"v{OLD}", scheduler={"extraArgs": callers.arguments("v=1")})
        documents = [merged(callers.document("Init", **own), init), merged(shared, cluster)]
        documents += [callers.KUBELET | {"maxPods": 50}, callers.document("Upgrade")]
        self.box.write(CONFIG, yaml.safe_dump_all(documents))
        return f"--config={CONFIG}"

    def store(self, name, changes):
        """Edits a ConfigMap, later than any file was written."""
        self._touched.add(name)
        self.next_second()
        data = {_KEYS[name]: yaml.safe_dump(merged(yaml.safe_load(self._stored[name]["data"][_KEYS[name]]), changes))}
        self.kubectl("-n=kube-system", "patch", "configmap", name, "-p", json.dumps({"data": data}))

    def touch(self, *names):
        """Says that a test changes these ConfigMaps by other means."""
        self._touched.update(names)

    def edit(self, path, old, new):
        text = self.box.read(path)
        assert old in text
        self.box.path(path).write_text(text.replace(old, new, 1))

    def add_flag(self, path, word):
        program = f"    - {path.rpartition('/')[2].removesuffix('.yaml')}\n"
        self.edit(path, program, f"{program}    - {word}\n")

    def run(self, *words, program="joinctl"):
        ran = self.box.run(program, *words, "-o=json", check=False)
        assert "Traceback" not in ran.stderr, ran.stderr
        return json.loads(ran.stdout)

    def must(self, *words, program="joinctl"):
        result = self.run(*words, program=program)
        assert not result["error"], result["error"]
        return result

    def upgrade(self, *words, program="joinctl"):
        """Without --yes it shows its changes, and ends at the question. No runtime is here to go further."""
        result = self.run("upgrade", "apply", NEW, *words, program=program)
        return result | {"error": None} if result["error"]["code"] == "NotConfirmed" else result

    def keep(self):
        folders = [self.box.path(each) for each in ("/etc/kubernetes", KUBELET)]
        self._files = {file: file.read_bytes() for each in folders for file in each.rglob("*") if file.is_file()}
        for name in _KEYS:
            stored = json.loads(self.kubectl("-n=kube-system", "get", "configmap", name, "-o=json"))
            self._stored[name] = stored | {"metadata": {"name": name, "namespace": "kube-system"}}

    def put_back(self):
        for file in {*self.box.path(KUBELET).glob("*.*")} - self._files.keys():
            file.unlink()
        for file, content in self._files.items():
            file.write_bytes(content)
        if self._touched:  # Made anew, so that they count as never changed.
            listed = {"apiVersion": "v1", "kind": "List", "items": [self._stored[name] for name in self._touched]}
            self.kubectl("replace", "--force", "-f=-", input=json.dumps(listed))
            self._touched.clear()

    def next_second(self):
        """An API server's times are whole seconds."""
        time.sleep(1 - time.time() % 1)


def fields(result):
    """The old and the new value of each field that would change, by the end of its subject's name."""
    assert not result["error"], result["error"]
    return {
        (item["subject"].rpartition("/")[2], each["field"]): (each["old"], each["new"])
        for item in result["differences"]
        for each in item["fields"]
    }


def refused(result):
    """The lines that are named as hand edits."""
    problems = result["error"]["problems"]
    assert {each["code"] for each in problems} == {"HandEdit"}
    return {line for each in problems for line in each["detail"]}


@contextlib.contextmanager
def made(folder):
    with Sandbox(folder, version=OLD) as box:
        start = f"import sys\nsys.path.insert(0, {str(CHECKOUT)!r})\nfrom joinctl.__main__ import main\nmain()\n"
        box.write(AS_KUBEADM, f"#!{sys.executable}\n{start}", mode=0o755)
        node = Node(box)
        config = node.config()
        for phase in ("certs all", "kubeconfig all", "etcd local", "control-plane all", "kubelet-start"):
            box.run("kubeadm", "init", "phase", *phase.split(), config)
        for name in ("etcd", "kube-apiserver"):
            command = yaml.safe_load(box.read(f"{MANIFESTS}/{name}.yaml"))["spec"]["containers"][0]["command"]
            box.start(binaries.etcd() / name if name == "etcd" else name, *command[1:])
        wait_for("the API server", lambda: node.kubectl("get", "--raw=/readyz"), timeout=120)
        own = {"kubernetes.io/hostname": box.hostname}
        own |= {f"{old}kubernetes.io/{key}": value for old in ("", "beta.") for key, value in _PLATFORM.items()}
        body = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": box.hostname, "labels": own}}
        node.kubectl("create", "-f=-", input=json.dumps(body))
        for phase in ("upload-config all", "mark-control-plane", "addon all"):
            box.run("kubeadm", "init", "phase", *phase.split(), config)
        user = yaml.safe_load(box.read("/etc/kubernetes/kubelet.conf"))["users"][0]["user"]
        pair = b"".join(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key"))
        box.write(f"{KUBELET}/pki/kubelet-client-current.pem", pair, mode=0o600)
        node.keep()
        yield node
