"""The single file and the packages on older systems, and what bundling could break. These need root, and no lab."""

import json
import shutil
import sys
import zipfile

import pytest

from lab import binaries
from lab.cache import CHECKOUT, cached
from lab.process import run
from lab.sandbox import Sandbox
from tests.shipped import shipped

pytestmark = pytest.mark.slow
ISOLATED = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
PLUGIN = """\
apiVersion: v1
kind: Config
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: sh, args: [-c, env >/run/env]}}}]
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return shipped(tmp_path_factory.getbasetemp())


@pytest.fixture
def box(built, tmp_path):
    with Sandbox(tmp_path / "box") as box:
        box.write("/bin/joinctl", built.file.read_bytes(), mode=0o755)
        box.run("mount", "-t", "tmpfs", "-o", "mode=700", "none", "/mnt")
        yield box


def joinctl(box, *words, program="joinctl", check=True, **env):
    return box.run(program, *words, env={"JOINCTL_UNPACK_DIR": "/mnt", **env}, check=check)


@pytest.fixture
def debian11(tmp_path):
    def bootstrap(draft):
        run("debootstrap", "--variant=minbase", "bullseye", draft / "root", binaries.debian_mirror(), through=ISOLATED)

    run("cp", "-a", cached("debian-bullseye", bootstrap, private=True) / "root", tmp_path / "root")
    yield tmp_path / "root"
    shutil.rmtree(tmp_path / "root")


def inside(root, *command):
    return run(*command, through=[*ISOLATED, "--net", "chroot", root], env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})


def test_the_file_is_small_and_names_what_it_bundles(built, box):
    assert built.file.stat().st_size <= 40e6
    joinctl(box, "version")
    notices = box.run("sh", "-c", "cat /mnt/*/NOTICES").stdout
    for name in ("python 3", "openssl", "grpcio", "cryptography", "pyinstaller", "Apache License"):
        assert name in notices


def test_debian_11_runs_the_file_and_both_packages(built, debian11):
    assert not list(debian11.glob("usr/bin/python*"))
    shutil.copy(built.file, debian11 / "file")
    shutil.copy(built.deb, debian11 / "joinctl.deb")
    version = inside(debian11, "/file", "version").stdout
    assert "ClusterConfiguration" in inside(debian11, "/file", "config", "print", "init-defaults").stdout
    inside(debian11, "dpkg", "-i", "/joinctl.deb")
    assert inside(debian11, "joinctl", "version").stdout == version
    complete = "source /usr/share/bash-completion/completions/joinctl; COMP_WORDS=(joinctl jo) COMP_CWORD=1"
    assert (
        inside(debian11, "bash", "-c", f"{complete}; _joinctl_completion joinctl; echo $COMPREPLY").stdout == "join\n"
    )
    assert (debian11 / "usr/share/man/man1/joinctl-join.1.gz").exists()
    inside(debian11, "dpkg", "--purge", "joinctl")

    rpm = ("rpm", "--root", debian11, "--dbpath", "/var/lib/rpm")
    run(*rpm, "--install", "--nodeps", built.rpm, through=ISOLATED)  # Its database does not know Debian's libraries.
    assert inside(debian11, "joinctl", "version").stdout == version
    # SELinux goes by where the file itself is.
    assert inside(debian11, "realpath", "/usr/bin/joinctl").stdout == "/usr/libexec/joinctl/joinctl\n"
    run(*rpm, "--verify", "--nodeps", "joinctl", through=ISOLATED)
    run(*rpm, "--erase", "joinctl", through=ISOLATED)
    assert list(debian11.glob("usr/**/*joinctl*")) == []


def test_every_library_loads_with_glibc_2_28(box):
    """conda-forge's sysroot is that of AlmaLinux 8."""
    root = cached("glibc-2.28", lambda draft: binaries.conda_prefix(["sysroot_linux-64=2.28", "libstdcxx"], draft))
    old = root / "prefix/x86_64-conda-linux-gnu/sysroot/lib64"
    joinctl(box, "version")
    script = f"""
        cd /mnt/*
        for file in joinctl $(find lib -name '*.so*'); do
          {old}/ld-2.28.so --inhibit-cache --library-path {old}:lib:{root}/prefix/lib --list ./$file
        done
    """
    listed = box.run("sh", "-ec", script)
    assert f"libc.so.6 => {old}" in listed.stdout
    assert "not found" not in listed.output


def test_every_command_loads_and_text_is_utf8_in_any_locale(box):
    listing = run(sys.executable, "-c", "from joinctl.cli.app import COMMANDS; print(*COMMANDS)").stdout.split()
    for command in listing:
        assert "Usage:" in joinctl(box, command, "--help").stdout
    assert "/é" in joinctl(box, "config", "validate", "--config", "/é", check=False, LC_ALL="C").stderr


@pytest.mark.parametrize("own", [{}, {"LD_LIBRARY_PATH": "/mine"}])
def test_a_child_gets_the_callers_environment(box, own):
    box.write("/run/config", PLUGIN)
    assert "[CredentialPlugin]" in joinctl(box, "token", "list", "--kubeconfig=/run/config", check=False, **own).stderr
    seen = dict(line.split("=", 1) for line in box.read("/run/env").splitlines())
    usual = {"PATH", "HOME", "LANG", "PWD", "JOINCTL_UNPACK_DIR", "KUBERNETES_EXEC_INFO"}
    assert {name: value for name, value in seen.items() if name not in usual} == own


def test_a_link_named_kubeadm_answers_as_kubeadm(box, built, tmp_path):
    run("dpkg-deb", "--extract", built.deb, tmp_path / "deb")
    for number, target in enumerate((box.path("/bin/joinctl"), tmp_path / "deb/usr/bin/joinctl")):
        (link := tmp_path / f"{number}/kubeadm").parent.mkdir()
        link.symlink_to(target)
        assert joinctl(box, "version", "-o", "short", program=link).stdout.startswith("v1.")
    assert not joinctl(box, "version", "-o", "short").stdout.startswith("v1.3")


def test_rootfs_works_in_an_empty_folder(box):
    box.path("/run/root").mkdir()
    joinctl(box, "--rootfs=/run/root", "certs", "new-cluster", "/secrets")
    assert box.path("/run/root/secrets/ca.crt").exists()
    assert "ClusterConfiguration" in joinctl(box, "--rootfs=/run/root", "config", "print", "init-defaults").stdout


def test_the_agentless_supervisor_outlives_the_command(box):
    box.path("/bin/etcd").symlink_to(binaries.etcd() / "etcd")
    joinctl(box, "init", "--disable-agent", "--data-dir=/var/lib/plane")
    listed = box.run("kubectl", "--kubeconfig=/var/lib/plane/admin.conf", "get", "namespace", "default", "-o", "json")
    assert json.loads(listed.stdout)["kind"] == "Namespace"
    assert "/mnt/" not in box.run("sh", "-c", "cat /proc/$(pgrep -x etcd)/environ").stdout
    joinctl(box, "reset", "--force", "--data-dir=/var/lib/plane")
    assert box.run("pgrep", "-x", "etcd", check=False).stdout == ""


def test_python_and_arch_give_a_pex_that_follows_the_constraints(tmp_path):
    here = f"{sys.version_info.major}.{sys.version_info.minor}"
    options = ("--python", here, "--arch", "x86_64", "--arch", "aarch64", "-o", tmp_path / "pex")
    run(sys.executable, CHECKOUT / "scripts/build_executable.py", *options)
    assert "joinctl v" in run(sys.executable, tmp_path / "pex", "version", env={"PEX_ROOT": str(tmp_path / "r")}).stdout
    wheels = json.loads(zipfile.ZipFile(tmp_path / "pex").read("PEX-INFO"))["distributions"]
    assert any("aarch64" in name for name in wheels)
    pins = (CHECKOUT / "constraints.txt").read_text().split()
    found = {"==".join(name.lower().split("-")[:2]).replace("_", "-") for name in wheels}
    assert {pin.partition("==")[0] for pin in found.difference(pins)} == {"joinctl"}
