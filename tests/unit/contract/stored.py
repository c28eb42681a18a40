"""What a release stored on a real control plane, recorded in the lab into releases/COMMIT/stored/.

Usage, as root: python -m tests.unit.contract.stored COMMIT

Each state is a folder with joinctl's own files, and all else of that disk in `disk.tar.xz`. The keys are those of a
cluster that ended with the recording. Its certificates last from 2025 for a hundred years.
"""

import base64
import json
import lzma
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from lab.cluster import Cluster
from lab.config import TOKEN, init_config
from lab.disk import FILES
from lab.lab import Lab
from lab.process import wait_for
from tests.certificates import ENCRYPTION
from tests.e2e.changing import MANIFESTS, flag, patches
from tests.e2e.unattended import DROP_IN, KILLED, kill
from tests.unit.contract import releases

RELEASES = [release for release in releases.RELEASES if (releases.FOLDER / release / "stored").is_dir()]
NAME, VERSION, OWN, ARCHIVE = "cp1", "1.34.3", "/var/lib/kubelet", "/var/lib/cluster.tar"
NAMED_FILES = {
    "/etc/shared/encryption-provider-config.yaml": ENCRYPTION,
    "/etc/shared/audit-policy-file.yaml": "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]\n",
}
FIRST_PATCHES = {"kubeletconfiguration.yaml": {"podPidsLimit": 4096}}
# The arguments of the apply that is killed.
LATER_PATCHES, LATER_LABEL = FIRST_PATCHES | flag("kube-scheduler", "--profiling=false"), "example.com/rack"
_DISK = f"/etc/machine-id /etc/kubernetes /etc/shared {DROP_IN} {OWN}/pki {OWN}/*.yaml {OWN}/*.env"
# Ends the process, as kill -9 would, when the file of the first argument is about to be replaced.
_KILLED_AT = """
import os, sys
from joinctl.cli import app
sys.addaudithook(lambda event, given: event == "os.rename" and str(given[1]) == sys.argv[1] and os._exit(137))
app.run(sys.argv[2:])
"""


def folder(release):
    return releases.FOLDER / release / "stored"


def archive(release):
    return lzma.decompress((folder(release) / "cluster.tar.xz").read_bytes())


def lay(machine, release, state):
    """Gives a lab's node or a sandbox the disk of that state."""
    disk = base64.b64encode(lzma.decompress((folder(release) / state / "disk.tar.xz").read_bytes())).decode()
    machine.run("sh", "-c", f"rm -f {OWN}/joinctl-*; base64 -d | tar -C / -x --touch --no-same-owner", input=disk)
    # The kubelet's first certificate is the one that lasts.
    machine.run("sh", "-c", f"set -- {OWN}/pki/kubelet-client-2*; ln -sf $1 {OWN}/pki/kubelet-client-current.pem")
    for path in (folder(release) / state).glob("joinctl-*"):
        machine.write(f"{OWN}/{path.name}", path.read_bytes(), mode=0o600)


def serve(box, release):
    """Makes a sandbox the node of the state `applied`, with its etcd, on the archive's data, and its API server."""
    lay(box, release, "applied")
    box.write(ARCHIVE, archive(release), mode=0o600)
    box.run("mkdir", "/etc/ca-certificates")
    box.write("/bin/systemctl", '#!/bin/sh\n[ "$1" != is-active ]\n', mode=0o755)
    box.write("/etc/systemd/system/kubelet.service", (FILES / "usr/lib/systemd/system/kubelet.service").read_text())
    box.run("tar", "-xf", ARCHIVE, "snapshot.db")
    member = [f"--name={NAME}", f"--initial-cluster={NAME}=https://{box.address}:2380", "--data-dir=/var/lib/etcd"]
    member.append(f"--initial-advertise-peer-urls=https://{box.address}:2380")
    box.run("etcdctl", "snapshot", "restore", "snapshot.db", *member)
    for name in ("etcd", "kube-apiserver"):
        box.start(*yaml.safe_load(box.read(f"{MANIFESTS}/{name}.yaml"))["spec"]["containers"][0]["command"])
    wait_for("the API server", lambda: kubectl(box, "get", "--raw=/readyz"))


def kubectl(machine, *words, **options):
    return machine.run("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", *words, **options).stdout


def _save(node, target, *also):
    target.mkdir()
    packed = node.sh(f"tar -c --sparse {_DISK} {' '.join(also)} | base64").stdout
    (target / "disk.tar.xz").write_bytes(lzma.compress(base64.b64decode(packed)))
    for path in node.sh(f"ls {OWN}/joinctl-*").stdout.split():
        (target / Path(path).name).write_text(node.read(path))


def _configuration(lab, node, *, scheduler=(), **kubelet):
    volume = {"name": "shared", "hostPath": "/etc/shared", "mountPath": "/etc/shared", "pathType": "Directory"}
    cluster = {
        "apiServer": {"extraArgs": [{"name": Path(each).stem, "value": each} for each in NAMED_FILES]},
        "scheduler": {"extraArgs": list(scheduler)},
        "encryptionAlgorithm": "ECDSA-P256",
        **dict.fromkeys(("certificateValidityPeriod", "caCertificateValidityPeriod"), "876000h"),
    }
    cluster["apiServer"]["extraVolumes"] = [volume]
    init = {"bootstrapTokens": [{"token": TOKEN, "ttl": "0s"}]}
    return (
        f"--config={node.write('/root/init.yaml', init_config(lab, node, init=init, cluster=cluster, kubelet=kubelet))}"
    )


def _set_up(lab, node):
    """With all that a node can be asked: a patch, a taint, a label, a provider ID, a proxy and an adopted edit."""
    for path, text in NAMED_FILES.items():
        node.write(path, text, mode=0o600)
    config = _configuration(lab, node)
    for phase in ("certs", "kubeconfig"):
        node.run("faketime", "2025-01-01", "joinctl", "init", "phase", phase, "all", config)
    asked = ("--node-taint=pool=a:NoSchedule", "--node-label=example.com/pool=a", "--provider-id=lab://one")
    proxy = {"NO_PROXY": "*"}
    node.run("joinctl", "init", config, "--upload-certs", patches(node, FIRST_PATCHES), *asked, env=proxy)
    cluster = Cluster(lab, node)
    cluster.wait_joinable()
    cluster.kubectl("create", "secret", "generic", "vault", "--from-literal=word=swordfish")
    edit = "sed 's/^    - --leader-elect=true/&\\n    - --v=1/' $0 >/root/edited; cat /root/edited >$0"
    node.run("sh", "-c", edit, f"{MANIFESTS}/kube-controller-manager.yaml")
    wait_for("the edit", lambda: node.sh("grep -q -- --v=1 /proc/$(pidof kube-controller-manager)/cmdline"))
    node.run("joinctl", "adopt", "--yes")
    return cluster


def main(commit):
    target = folder(commit)
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch, Lab(VERSION) as lab:
        node = lab.node(NAME)
        releases.install(commit, node, Path(scratch))
        cluster = _set_up(lab, node)
        config = _configuration(lab, node, scheduler=[{"name": "v", "value": "3"}], maxPods=77)
        node.run("joinctl", "apply", "--yes", config, "--node-label=example.com/tier=gold")
        _save(node, target / "applied")
        node.run("joinctl", "etcd", "snapshot", ARCHIVE, "--with-pki")
        (target / "cluster.tar.xz").write_bytes(lzma.compress(base64.b64decode(node.run("base64", ARCHIVE).stdout)))

        node.run("joinctl", "certs", "renew", "front-proxy-client")
        _save(node, target / "renewed")
        node.run("joinctl", "rollback", "--yes")

        later = (patches(node, LATER_PATCHES), f"--node-label={LATER_LABEL}=b")
        kill(node, f"write {MANIFESTS}/kube-scheduler.yaml", "apply", "--yes", *later)
        _save(node, target / "killed-apply")
        (target / "lease.json").write_text(
            json.dumps(cluster.get("lease", "joinctl", namespace="kube-system"), indent=1)
        )
        node.run("joinctl", "rollback", "--yes")

        restore = ("/var/lib/etcd/member", "etcd", "restore", ARCHIVE, "--yes")
        ended = node.run(
            "env", "--chdir=/root/release", "/opt/joinctl/bin/python", "-c", _KILLED_AT, *restore, check=False
        )
        assert ended.returncode == KILLED, ended
        node.sh("find /var/lib/etcd/member.before-* -mindepth 1 -delete")  # The old data is only kept, and is large.
        _save(node, target / "killed-restore", "/var/lib/etcd")


if __name__ == "__main__":
    main(*sys.argv[1:])
