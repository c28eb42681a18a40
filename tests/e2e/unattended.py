"""What the convergence tests share: cutting a run short, and what "finished" means."""

import json
import shlex
import signal

from lab.cluster import CONTROL_PLANE, taints
from lab.config import init_config

TAINT = f"{CONTROL_PLANE}:NoSchedule"
RECORD = "/var/lib/kubelet/joinctl-unfinished.json"
DROP_IN = "/etc/systemd/system/kubelet.service.d/09-joinctl.conf"
POOL = ("--node-taint=pool=a:NoSchedule", "--node-label=example.com/pool=a")

# Runs in the node, as the tool's parent, so the signal follows the line at once.
_INTERRUPTER = """
import signal, subprocess, sys, threading
number, moment, *command = sys.argv[1:]
child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
def send():
    child.send_signal(int(number))
if moment.replace(".", "").isdigit():
    timer = threading.Timer(float(moment), send)
    timer.daemon = True
    timer.start()
for line in child.stdout:
    if moment and moment in line:
        send()
        moment = ""
    sys.stderr.write(line)
status = child.wait()
sys.exit(128 - status if status < 0 else status)
"""
KILLED = 128 + signal.SIGKILL


def interrupt(node, moment, *args, by=signal.SIGKILL, tool="joinctl"):
    """Runs the tool, and signals it after `moment` seconds, or when it prints a line with that text."""
    if tool == "kubeadm":
        node.install_kubeadm()
    return node.run("python3", "-c", _INTERRUPTER, str(int(by)), str(moment), tool, *args, check=False)


def kill(node, moment, *args, tool="joinctl"):
    result = interrupt(node, moment, *args, tool=tool)
    assert result.returncode == KILLED, result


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


def node_names(cluster):
    return {node["metadata"]["name"] for node in cluster.items("nodes")}


def files(node):
    """Changes if anything is written that either tool writes."""
    places = "/etc/kubernetes /var/lib/kubelet/*.{yaml,env,json} /etc/systemd/system/kubelet.service.d"
    return node.sh(f"find {places} -type f -printf '%p %T@\\n' | sort", check=False).stdout


def leftovers(node):
    """What a reset should have removed or stopped."""
    places = f"/etc/kubernetes /var/lib/etcd /var/lib/kubelet {DROP_IN.rpartition('/')[0]}"
    found = node.sh(f"find {places} -mindepth 1 | sort", check=False).stdout.split()
    containers = node.run("ctr", "-n", "k8s.io", "containers", "list", "-q").stdout.split()
    running = node.run("systemctl", "is-active", "kubelet", check=False).stdout.split()
    return [path for path in found if path not in ("/etc/kubernetes/manifests", "/etc/kubernetes/pki")] + [
        *containers,
        *(state for state in running if state not in ("inactive", "failed")),
    ]


def fix_of(problem):
    """The first command that a problem's fix prints."""
    assert "`" in problem["fix"], f"it gives no command: {problem}"
    return shlex.split(problem["fix"].split("`")[1])


def follow(cluster, node, problem):
    """Runs that command where its reader would."""
    program, *args = fix_of(problem)
    if program == "kubectl":
        cluster.kubectl(*args)
    elif args[:2] == ["etcd", "remove"]:
        cluster.first.run(program, *args)
    else:
        node.run(program, *args, *{"reset": ["-f"], "apply": ["--yes"]}.get(args[0], []))


def insist(cluster, node, *args):
    """Runs joinctl and the fix of each refusal until it succeeds. Gives the refusals' identifiers."""
    codes = []
    while error := outcome(node, *args)["error"]:
        assert error["exitCode"] == 2, error
        assert error["code"] not in codes, f"its fix did not help: {error}"
        codes.append(error["code"])
        follow(cluster, node, error["problems"][0])
    return codes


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
