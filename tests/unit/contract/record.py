"""Records what a released commit promises, by running that commit, into releases/COMMIT/.

Usage: python -m tests.unit.contract.record COMMIT, after tests.unit.contract.stored for a release that has `apply`

The tests replay what is recorded, so a later release adds its new commands here and leaves older folders alone.
"""

import json
import re
import shlex
import sys
import tempfile
from pathlib import Path

import yaml

from lab.cache import CHECKOUT
from lab.process import run
from lab.sandbox import Sandbox
from tests.unit.contract import releases, stored

TOKEN = "sample.0123456789abcdef"
HEAD = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3\n"
FILES = {
    "good.yaml": HEAD + "networking: {podSubnet: 10.244.0.0/16}\n",
    "twice.yaml": HEAD + "clusterName: a\nclusterName: b\n",
    "unknown.yaml": HEAD + "clustername: a\n",
    "mistyped.yaml": HEAD + "clusterName: [a]\n",
    "subnet.yaml": HEAD + "networking: {podSubnet: 10.244.0.0/33}\n",
    "flag.yaml": HEAD + "scheduler: {extraArgs: [{name: policy-configmap, value: a}]}\n",
    "broken.yaml": HEAD + "networking: {\n",
    "deep.yaml": "[" * 200 + "]" * 200,
    "empty.yaml": "",
    "old.yaml": HEAD.replace("v1beta4", "v1beta3"),
    "retired.yaml": HEAD.replace("v1beta4", "v1beta2"),
    "patches/kubeletconfiguration.yaml": "maxPods: 77\nhealthzPort: 0\n",  # A sandbox has no kubelet to wait for.
    "patches/kube-scheduler.yaml": "metadata: {labels: {patched: here}}\n",
    "failing/etcd+json.yaml": "- {op: remove, path: /spec/nothing}\n",
    "shapeless/etcd+json.yaml": "spec: {}\n",
}
_REFUSED = ("twice", "unknown", "mistyped", "subnet", "flag", "broken", "deep", "empty", "retired", "absent")
# Arguments that need nothing but the files above.
OFFLINE = [
    "version -o json",
    "no-such-command -o json",
    "version --no-such-flag -o=json",
    *(f"config validate --config {name}.yaml -o json" for name in ("good", *_REFUSED)),
    *(f"config validate --config good.yaml --patches {name} -ojson" for name in ("failing", "shapeless", "absent")),
    "config migrate --old-config old.yaml",
    *(f"config print {name}-defaults" for name in ("init", "join", "reset")),
    "config images list --config good.yaml --output json",
    "patches diff --patches patches --config good.yaml",
    "certs certificate-key",
    "certs new-cluster secrets --encryption-algorithm ECDSA-P256 -o json",
    "token generate",
    "completion bash",
]
_ADMIN = "--kubeconfig /var/lib/plane/admin.conf"
_JOIN = f"join 10.77.0.11:6443 --token {TOKEN} --cri-socket /run/none.sock --ignore-preflight-errors=all"
_UNPINNED = f"{_JOIN} --discovery-token-unsafe-skip-ca-verification"
_PLANE = f"joinctl init --disable-agent --data-dir /var/lib/plane --token {TOKEN} --upload-certs"
_PLANE += " --control-plane-endpoint 10.77.0.11:6443"
_ETCD = "--cert-dir /var/lib/plane/pki -o json"
# Shell lines, run in this order in one sandbox.
ON_A_MACHINE = [
    "joinctl init phase no-such-phase -o json",
    "joinctl init --config good.yaml --cri-socket /run/none.sock -o json >/dev/null; echo $? | grep -qx 2",
    "joinctl init phase certs apiserver --config good.yaml -o json",
    "joinctl init phase certs ca --config good.yaml --dry-run -o json",
    f"{_PLANE} -o json",
    "cat /var/lib/plane/.joinctl/init.json",
    f"joinctl token create {_ADMIN} --description a --print-join-command -o json",
    f"joinctl token create {_ADMIN} {TOKEN} -o json",
    f"joinctl token list {_ADMIN} -o json",
    f"joinctl token delete {_ADMIN} absent",
    f"joinctl {_JOIN} -o json",
    f"joinctl {_JOIN} --discovery-token-ca-cert-hash sha256:{'0' * 64} -o json",
    f"joinctl {_UNPINNED} --node-taint a=b:NoSchedule --provider-id a://b --patches patches "
    "--skip-phases preflight,kubelet-wait-bootstrap -o json",
    "cat /run/joinctl/join.json",
    "flock /run/joinctl/lock joinctl reset --force -o json",
    f"joinctl doctor {_ADMIN} -o json",
    "mkdir -p /etc/kubernetes/manifests; cp /var/lib/plane/manifests/etcd.yaml /etc/kubernetes/manifests",
    f"joinctl etcd members {_ETCD}",
    f"joinctl etcd remove node1 {_ETCD}",
    "cd /var/lib/plane/pki/etcd; etcdctl --cacert ca.crt --cert peer.crt --key peer.key --endpoints "
    "$(sed -n 's/.*--advertise-client-urls=//p' ../../manifests/etcd.yaml) "
    "member add new --learner --peer-urls https://127.0.0.1:9 | awk '/added/ {print $2}' >/run/learner",
    f"joinctl etcd remove $(cat /run/learner) {_ETCD}",
    "rm /etc/kubernetes/manifests/etcd.yaml; joinctl reset --force --data-dir /var/lib/plane -o json",
    "joinctl reset --force --cri-socket /run/none.sock --skip-phases cleanup-node -o json",
    "cat /run/joinctl/reset.json",
]
# Shell lines, run in this order on the node of `stored.serve`.
ON_A_NODE = [
    "joinctl diff -o json",
    "joinctl diff --patches patches --node-label a=b -o json",
    "joinctl apply --patches patches -o json",
    "joinctl apply phase node --yes --node-label example.com/a=b -o json",
    "joinctl rollback -o json",
    "joinctl rollback --yes -o json",
    "joinctl rollback --yes --output json",
    "joinctl adopt --dry-run -o json",
    "joinctl upgrade plan v1.34.4 --ignore-preflight-errors=SystemVerification,CRI -o json",
    "joinctl certs check-expiration -o json",
    "joinctl certs renew etcd-healthcheck-client -o json",
    "joinctl etcd defrag -o json",
    "joinctl etcd snapshot /var/lib/new.tar --with-pki -o json",
    "joinctl etcd restore /var/lib/new.tar -o json",
    "joinctl etcd restore good.yaml -o json",
    "joinctl etcd recover -o json",
]
# The phases that need no more than a sandbox has.
_FILES_ONLY = "--cri-socket /run/none.sock --ignore-preflight-errors=all --skip-phases preflight"
USER_DATA = {
    "init": f"--init --config good.yaml --patches patches --token {TOKEN} {_FILES_ONLY},register,wait-control-plane,"
    "complete-node,upload-config,upload-certs,mark-control-plane,bootstrap-token,kubelet-wait-bootstrap,"
    "kubelet-finalize,addon,show-join-command",
    "join": f"10.77.0.11:6443 --token {TOKEN} --discovery-token-unsafe-skip-ca-verification --patches patches "
    f"--node-name early --node-taint a=b:NoSchedule {_FILES_ONLY},kubelet-wait-bootstrap",
}
# Beside what the packages export: the names that calling those takes, and those that the manual shows. Of a class
# with a list, only these attributes are public.
NAMES = {
    "joinctl:__version__": None,
    **dict.fromkeys(f"joinctl.errors:{kind}Error" for kind in ("Joinctl", "Preflight", "Input", "Trust", "Deadline")),
    **dict.fromkeys(["joinctl.errors:Problem", "joinctl.errors:Source", "joinctl.versions:Version"]),
    "lab.lab:Lab": ["__init__", "nodes"],
    "lab.cluster:Cluster": ["init", "join", "set_bait", "watch"],
    "lab.cluster:taints": None,
    "lab.node:Node": ["run", "write", "read", "stop", "start", "disconnect", "reconnect", "seed", "install"],
    "lab.watch:Watch": ["first_version", "bound"],
}
_WORKFLOWS = {
    f"joinctl.phases.{module}:{name}": module.partition(".")[0]
    for module, names in {
        "init": "INIT",
        "join": "JOIN",
        "reset": "RESET",
        "apply": "APPLY",
        "apply.rollback": "ROLLBACK",
        "apply.adopt": "ADOPT",
        "upgrade": "UPGRADE_APPLY UPGRADE_NODE",
    }.items()
    for name in names.split()
}


def surface(source):
    """Runs in a process that imports the release. Only this looks inside joinctl, since help leaves out some flags."""
    import typer

    import joinctl
    from joinctl.cli.app import build

    assert Path(joinctl.__file__).is_relative_to(source)
    names = dict(NAMES)
    for path in sorted(source.glob("joinctl/**/__init__.py")):
        package = ".".join(path.parent.relative_to(source).parts)
        names |= {f"{package}:{name}": None for name in getattr(releases.resolve(package), "__all__", ())}
    workflows = [releases.resolve(name) for name, file in _WORKFLOWS.items() if (source / "phases" / file).exists()]
    return {
        "commands": dict(_commands(typer.main.get_command(build()), [])),
        "phases": {workflow.name: workflow.names() for workflow in workflows},
        "identifiers": releases.identifiers(source),
        "python": {name: _described(releases.resolve(name), shown) for name, shown in names.items()},
    }


def _commands(command, words):
    options = [each for each in command.params if each.opts[0].startswith("-")]
    choices = {each.opts[0]: getattr(each.type, "choices", ()) for each in options if not each.hidden}
    flags = {
        "switches": [name for each in options if each.is_flag for name in each.opts],
        "values": [name for each in options if not each.is_flag for name in each.opts],
        "shown": [name for each in options if not each.hidden for name in each.opts],
        "choices": [getattr(choice, "value", choice) for listed in choices.values() for choice in listed],
    }
    yield " ".join(words), flags
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _commands(subcommand, [*words, word])


def _described(value, shown):
    attributes = {name: each for name, each in releases.attributes(value).items() if shown is None or name in shown}
    called = releases.parameters(value) if shown is None or "__init__" in shown else None
    return {"parameters": called, "attributes": attributes}


def _answers(box, lines, prefix=""):
    results = {line: box.run("sh", "-c", prefix + line, check=False, timeout=60) for line in lines}
    for line, result in results.items():
        print(result.returncode, re.findall(r"\[([A-Z]\S+)\]", result.stderr), line)
    return {line: _promised(result) for line, result in results.items()}


def _promised(result):
    """Not what depends on this kernel, or on which phases had warned by the time that another one failed."""
    lines = releases.answer(result.returncode, result.stdout)
    by_chance = r"SystemVerification|^\.warnings\[" if result.returncode else "SystemVerification"
    return [line for line in lines if not re.search(by_chance, line)]


def main(commit):
    target = releases.FOLDER / commit
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, Sandbox(Path(scratch, "box")) as box:
        source = releases.export(commit, Path(scratch, "source"))
        releases.furnish(box, FILES, source)
        script = f"import json, pathlib, {__spec__.name} as m; print(json.dumps(m.surface(pathlib.Path.cwd())))"
        inside = ["env", f"--chdir={source}", f"PYTHONPATH={CHECKOUT}"]
        made = {"surface": json.loads(run(sys.executable, "-c", script, through=inside).stdout)}
        for workflow, words in USER_DATA.items():
            for style, suffix in (("cloud-config", "yaml"), ("sh", "sh")):
                printed = box.run("joinctl", "cloud-init", f"--format={style}", *shlex.split(words)).stdout
                (target / f"user-data-{workflow}.{suffix}").write_text(printed)
        made["answers"] = {"files": FILES, "offline": _answers(box, OFFLINE, "joinctl ")}
        made["answers"]["machine"] = _answers(box, ON_A_MACHINE)
        if commit in stored.RELEASES:
            with Sandbox(Path(scratch, "node"), hostname=stored.NAME, version=stored.VERSION) as node:
                releases.furnish(node, FILES, source)
                stored.serve(node, commit)
                made["answers"]["node"] = _answers(node, ON_A_NODE)
    for name, value in made.items():
        (target / f"{name}.yaml").write_text(yaml.safe_dump(value, sort_keys=False, default_flow_style=None, width=116))


if __name__ == "__main__":
    main(*sys.argv[1:])
