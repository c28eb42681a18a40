"""A client that keeps writing ConfigMaps or Secrets, and the check that none that was acknowledged is lost."""

import base64
import contextlib
import time
from itertools import pairwise

import yaml

from lab.process import wait_for

_WRITER = """
for ((n = 0; ; n++)); do
  curl -sf -o /dev/null -m 2 --cacert /root/ca.crt --cert /root/writer.pem -H 'Content-Type: application/json' \\
    -d '{"metadata": {"name": "write-'$n'"}}' https://$0/api/v1/namespaces/default/$2 \\
    && echo write-$n $EPOCHREALTIME >>/root/acknowledged
  sleep $1
done
"""


def hand_credentials(cluster, client):
    user = yaml.safe_load(cluster.kubeconfig.read_text())["users"][0]["user"]
    client.write("/root/ca.crt", cluster.first.read("/etc/kubernetes/pki/ca.crt"))
    client.write("/root/writer.pem", b"".join(map(base64.b64decode, user.values())))


def start_writer(cluster, client, endpoint, every=0.3, kind="configmap"):
    hand_credentials(cluster, client)
    client.service("writer", "bash", "-c", _WRITER, endpoint, str(every), f"{kind}s")
    wait_for("a first write", lambda: client.exists("/root/acknowledged"))


def writes(client):
    """When each acknowledged write was, by its name."""
    return {name: float(at) for name, at in map(str.split, client.read("/root/acknowledged").splitlines())}


def check_writes(cluster, client, started, kind="configmap", via=None):
    """Gives the longest gap since `started`."""
    ended = time.time()
    wait_for("one more write", lambda: max(writes(client).values(), default=0) > ended)
    acknowledged = writes(client)
    times = [started, *(at for at in acknowledged.values() if at > started)]
    gap = max(b - a for a, b in pairwise(times))
    print(f"{len(times) - 1} writes; the longest gap was {gap:.1f} s")
    stored = cluster.kubectl("get", kind, "-o", "name", via=via).stdout.replace(f"{kind}/", "").split()
    assert acknowledged.keys() <= set(stored)
    return gap


@contextlib.contextmanager
def writing(cluster):
    """On the first control plane, to its own API server."""
    node, started = cluster.first, time.time()
    start_writer(cluster, node, node.endpoint(), 0.4)
    yield
    check_writes(cluster, node, started)
    node.run("systemctl", "stop", "writer")
