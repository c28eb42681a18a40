"""A replaced file keeps its owner, group, mode, ACL and label. Only root can set those, so this is in this tier."""

import json
import os
import struct

import pytest

from lab import binaries
from lab.sandbox import Sandbox
from tests.certificates import KUBECONFIGS, PKI

LABEL = b"system_u:object_r:container_file_t:s0\0"
# user::rw- user:1234:r-- group::--- mask::r-- other::---
_ENTRIES = ((0x01, 6, -1), (0x02, 4, 1234), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1))
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in _ENTRIES)
VERSION = f"--kubernetes-version={binaries.NEWEST}"


def access(path):
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, oct(status.st_mode), attributes, path.is_symlink()


def customise(box):
    """Gives files each kind of access that an admin may choose."""
    paths = {name: box.path(f"{PKI}/{name}") for name in ("apiserver.crt", "apiserver.key", "etcd/peer.key")}
    paths |= {name: box.path(f"{PKI}/{name}") for name in ("etcd/peer.crt", "etcd/server.key")}
    paths["admin.conf"] = box.path(KUBECONFIGS[0])
    paths["apiserver.crt"].chmod(0o600)
    paths["admin.conf"].chmod(0o644)
    paths["etcd/peer.key"].chmod(0o640)
    os.chown(paths["etcd/peer.key"], 0, 2379)
    os.setxattr(paths["apiserver.key"], "system.posix_acl_access", ACL)
    os.setxattr(paths["etcd/peer.crt"], "security.selinux", LABEL)
    paths["etcd/server.key"].rename(box.path(f"{PKI}/elsewhere.key"))
    paths["etcd/server.key"].symlink_to("../elsewhere.key")
    os.chown(paths["etcd/server.key"], 2379, 2379)
    os.setxattr(box.path(f"{PKI}/etcd"), "system.posix_acl_default", ACL)  # No file there may gain it.
    return list(paths.values())


@pytest.mark.parametrize("renew", ["kubeadm certs renew all", "joinctl certs renew all --no-restart"])
def test_a_renewal_keeps_them_as_kubeadms_does(tmp_path, renew):
    with Sandbox(tmp_path) as box:
        for phase in ("certs", "kubeconfig"):
            box.run("joinctl", "init", "phase", phase, "all", VERSION)
        before = {path: (access(path), path.read_bytes()) for path in customise(box)}
        box.run(*renew.split())
        for path, (had, content) in before.items():
            assert (access(path), path.read_bytes() != content) == (had, True), path


def test_a_rollback_keeps_them_and_also_an_owner_that_was_given_since(tmp_path):
    with Sandbox(tmp_path) as box:
        box.path("/bin/etcd").symlink_to(binaries.etcd() / "etcd")
        box.run("joinctl", "init", "--disable-agent", f"--apiserver-advertise-address={box.address}")
        box.run("kubeadm", "init", "phase", "kubeconfig", "kubelet", VERSION)
        box.run("cp", "-r", "/var/lib/joinctl/manifests", "/etc/kubernetes/")
        box.write("/var/lib/kubelet/config.yaml", "containerRuntimeEndpoint: unix:///run/none.sock\n")
        paths = [path for path in customise(box) if path.parent.name == "etcd"]
        before = {path: (access(path), path.read_bytes()) for path in paths}
        for name in ("etcd-server", "etcd-peer"):
            box.run("joinctl", "certs", "renew", name)
            box.run("joinctl", "rollback", "--yes")
        assert {path: (access(path), path.read_bytes()) for path in paths} == before

        key = box.path(f"{PKI}/etcd/peer.key")
        box.run("joinctl", "certs", "renew", "etcd-peer")
        os.chown(key, 1000, 1000)
        box.run("joinctl", "rollback", "--yes")
        assert (access(key)[:2], key.read_bytes()) == ((1000, 1000), before[key][1])


@pytest.mark.parametrize("tool", ["kubeadm", "joinctl"])
def test_a_phase_keeps_them_and_they_are_no_difference(tmp_path, tool):
    with Sandbox(tmp_path) as box:
        phase = ("init", "phase", "control-plane", "scheduler", VERSION)
        box.run(tool, *phase)
        manifest = box.path("/etc/kubernetes/manifests/kube-scheduler.yaml")
        os.chown(manifest, 1000, 1000)
        manifest.chmod(0o644)
        before = access(manifest)
        assert not json.loads(box.run("joinctl", *phase, "--dry-run", "-ojson").stdout)["wouldChange"]
        box.run(tool, *phase, "--scheduler-extra-args=v=3")
        assert (access(manifest), "--v=3" in manifest.read_text()) == (before, True)


def test_a_migrated_configuration_keeps_them(tmp_path):
    with Sandbox(tmp_path) as box:
        file = box.write("/etc/a.yaml", "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\n", mode=0o640)
        os.chown(file, 1000, 1000)
        before = access(file)
        box.run("joinctl", "config", "migrate", "--old-config=/etc/a.yaml", "--new-config=/etc/a.yaml")
        assert (access(file), "v1beta4" in file.read_text()) == (before, True)
