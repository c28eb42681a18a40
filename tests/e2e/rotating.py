"""What the tests of rotations share: an operator who does as told, and ways to try a credential."""

import base64
import json
import random

from lab import images
from lab.process import wait_for
from tests.e2e.unattended import KILLED, interrupt, outcome

ADMIN, PKI = "/etc/kubernetes/admin.conf", "/etc/kubernetes/pki"
ETCDCTL = f"etcdctl --cacert={PKI}/etcd/ca.crt --cert={PKI}/etcd/peer.crt --key={PKI}/etcd/peer.key"

# As most programs do, it reads the CA once and the token again and again. curl is the node's.
_CALLER = """
busybox cp /host/mnt/ca.crt /host/media/ca.crt
while :; do
  busybox chroot /host curl -so /media/out -m 2 -w '%{exitcode} %{http_code}\\n' --cacert /media/ca.crt \
    -H "Authorization: Bearer $(busybox cat /host/mnt/token)" https://$KUBERNETES_SERVICE_HOST/api
  busybox sleep 1
done
"""


class Operator:
    """Runs a command and the applies that it names. It kills up to `kills` of those runs first, at seeded moments."""

    def __init__(self, lab, kills=0):
        self.lab, self.kills, self._random = lab, kills, random.Random(23)

    def run(self, node, *words):
        chance, moment = self._random.random(), round(self._random.uniform(0.7, 11), 1)
        if self.kills and chance < 0.4:
            first = interrupt(node, moment, *words, "--yes")
            print(f"{node.name}: {' '.join(words)}: exit {first.returncode} by {moment} s, at {first.stderr[-150:]!r}")
            assert first.returncode in (0, KILLED), first.stderr
            self.kills -= first.returncode == KILLED
            if first.returncode == 0:
                return json.loads(node.sh("cat $(ls -t /run/joinctl/*.json | head -1)").stdout)
        result = outcome(node, *words, "--yes")
        print(f"{node.name}: {' '.join(words)}: {result['seconds']} s, {result.get('stage')}, {result.get('pending')}")
        assert result["ok"], result["error"]
        return result

    def carry(self, node, *words):
        """Gives the last result."""
        while not (result := self.run(node, *words))["done"]:
            assert result["pending"], result
            for name in result["pending"]:
                self.run(self.lab[name], "apply")
        return result


def start_caller(cluster):
    """A pod that calls the API every second, and logs curl's exit code and the answer's status."""
    token = {"sources": [{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "kube-root-ca.crt"}}]}
    volumes = {"": {"hostPath": {"path": "/"}}, "/mnt": {"projected": token}, "/media": {"emptyDir": {}}}
    names = {place: place.strip("/") or "host" for place in volumes}
    main = {
        "name": "main",
        "image": images.WORKLOAD,
        "command": ["busybox", "sh", "-c", _CALLER],
        "volumeMounts": [{"name": names[place], "mountPath": f"/host{place}"} for place in volumes],
    }
    spec = {"containers": [main], "volumes": [{"name": names[place], **volumes[place]} for place in volumes]}
    cluster.kubectl("delete", "pod", "caller", "--ignore-not-found", "--grace-period=1")
    wait_for("the default service account", lambda: cluster.get("serviceaccount", "default"))
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "caller"}, "spec": spec})
    wait_for("the pod's first call", lambda: "0 200" in calls(cluster), timeout=120, every=1)


def calls(cluster):
    return cluster.kubectl("logs", "caller").stdout.splitlines()


def check_calls(cluster):
    """A call may meet a server that restarts. None may be refused, or refuse the server (curl's 60)."""
    seen = len(calls(cluster))
    wait_for("one more call", lambda: "0 200" in calls(cluster)[seen:])
    found = calls(cluster)
    print(f"{found.count('0 200')} of the pod's {len(found)} calls were answered")
    assert [line for line in found if line.startswith("60 ") or line.endswith(" 401")] == []


def take_admin_conf(cluster):
    cluster.kubeconfig.write_text(cluster.first.read(ADMIN))


def status_with(node, server, *options):
    """What that API server answers to a credential."""
    return node.run("curl", "-sko/dev/null", "-w%{http_code}", *options, f"https://{server.endpoint()}/api").stdout


def keep_certificate(node, name):
    """Copies this node's admin.conf, as a thief would. Gives curl's option for it."""
    parts = [line.split()[1] for line in node.read(ADMIN).splitlines() if line.strip().startswith("client-")]
    return "--cert", node.write(f"/root/{name}.pem", b"".join(map(base64.b64decode, parts)))


def holds(node, text):
    """Whether the text is anywhere in its etcd's database, also in a free page."""
    return node.run("grep", "-qa", text, "/var/lib/etcd/member/snap/db", check=False).returncode == 0


def refuse_updates(cluster, name):
    """A webhook that nothing serves, for one Secret. Gives the arguments that delete it."""
    hook = {
        "name": "refuse.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": "https://127.0.0.1:9/"},
        "matchConditions": [{"name": "one", "expression": f"request.name == '{name}'"}],
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["secrets"]}],
    }
    kind = "ValidatingWebhookConfiguration"
    cluster.apply(
        {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "webhooks": [hook]}
    )
    return "delete", kind, name
