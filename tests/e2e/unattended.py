"""What the convergence tests share: cutting a run short, a client that keeps writing, and what "finished" means."""

import contextlib
import json
import signal

from lab.cluster import CONTROL_PLANE, taints
from lab.config import init_config
from lab.process import wait_for

TAINT = f"{CONTROL_PLANE}:NoSchedule"
RECORD = "/var/lib/kubelet/joinctl-unfinished.json"
POOL = ("--node-taint=pool=a:NoSchedule", "--node-label=example.com/pool=a")

# Runs in the node, as joinctl's parent, so the signal follows the line at once.
_INTERRUPTER = """
import signal, subprocess, sys, threading
number, moment, *command = sys.argv[1:]
child = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
def send():
    child.send_signal(int(number))
if moment.replace(".", "").isdigit():
    timer = threading.Timer(float(moment), send)
    timer.daemon = True
    timer.start()
for line in child.stderr:
    if moment and moment in line:
        send()
        moment = ""
    sys.stderr.write(line)
status = child.wait()
sys.exit(128 - status if status < 0 else status)
"""
_WRITER = """
pki=/etc/kubernetes/pki
for ((n = 0; ; n++)); do
  if curl -sf -o /dev/null -m 5 --cacert $pki/ca.crt --cert /root/writer.pem -H 'Content-Type: application/json' \\
    -d '{"metadata": {"name": "write-'$n'"}}' https://$0/api/v1/namespaces/default/configmaps
  then echo write-$n >>/root/acknowledged
  else echo write-$n >>/root/unanswered
  fi
  sleep 0.4
done
"""
KILLED = 128 + signal.SIGKILL


def interrupt(node, moment, *args, by=signal.SIGKILL):
    """Runs joinctl, and signals it after `moment` seconds, or when it prints a line with that text."""
    return node.run("python3", "-c", _INTERRUPTER, str(int(by)), str(moment), "joinctl", *args, check=False)


def outcome(node, *args):
    """joinctl's JSON result, whether or not it succeeded."""
    return json.loads(node.run("joinctl", *args, "-o", "json", check=False).stdout)


def refusal(node, *args):
    """The exit code, the identifier and the first problem of a run that has to fail."""
    error = outcome(node, *args)["error"]
    assert error, "it succeeded"
    return error["exitCode"], error["code"], error["problems"][0]


def init_args(lab, node, **config):
    return ["init", "--config", node.write("/root/init.yaml", init_config(lab, node, **config)), "--upload-certs"]


def join_args(cluster, *extra, control_plane=False):
    return ["join", *cluster.join_args(control_plane=control_plane), *extra]


def voters(cluster):
    """Their names. Fails if there is a learner."""
    members = cluster.etcd_members()
    assert not [member for member in members if member.get("isLearner")]
    return sorted(member["name"] for member in members)


def assert_finished(cluster, node, *, control_plane):
    cluster.wait_ready(node)
    stored = cluster.get("node", node.name)
    assert (TAINT if control_plane else "pool=a:NoSchedule") in taints(stored)
    assert (CONTROL_PLANE if control_plane else "example.com/pool") in stored["metadata"]["labels"]
    assert not node.exists(RECORD)
    assert node.run("find", "/etc/kubernetes", "-name", ".*.joinctl").stdout == ""
    if control_plane:
        assert voters(cluster).count(node.name) == 1
        assert cluster.kubectl("get", "--raw=/livez", via=node).stdout == "ok"


@contextlib.contextmanager
def writing(cluster):
    """A client on the first control plane writes throughout. Afterwards, all that was acknowledged must be there."""
    node = cluster.first
    node.sh("awk '/client-(certificate|key)-data/ {print $2}' /etc/kubernetes/admin.conf | base64 -d >/root/writer.pem")
    node.run("touch", "/root/acknowledged", "/root/unanswered")
    node.service("writer", "bash", "-c", _WRITER, node.endpoint())
    yield
    so_far = node.read("/root/acknowledged")
    wait_for("one more write", lambda: node.read("/root/acknowledged") != so_far)
    node.run("systemctl", "stop", "writer")
    acknowledged = set(node.read("/root/acknowledged").split())
    print(f"writes: {len(acknowledged)} acknowledged, {len(node.read('/root/unanswered').split())} not")
    assert acknowledged <= {item["metadata"]["name"] for item in cluster.items("configmaps")}
