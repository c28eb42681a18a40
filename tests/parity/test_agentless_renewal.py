"""Renewal of an ordinary user's control plane without an agent, on the real binaries."""

import json
import sys

import pytest

from joinctl.pki import keys
from lab import binaries
from lab.process import wait_for
from lab.sandbox import Sandbox
from tests.certificates import LEAVES, LOOPBACK, redate
from tests.parity.ordinary_user import COMPONENTS, HOME, User

FILES = [path.replace("/etc/kubernetes", f"{HOME}/cp") for path in LEAVES]
# Refuses to start if there is a file `only`, and its kubeconfig has another content.
SCHEDULER = f"""#!/bin/sh
[ ! -e {HOME}/only ] || /usr/bin/cmp {HOME}/only {HOME}/cp/scheduler.conf || exit 1
exec {{}} "$@"
"""
PRESENTED = "import ssl, sys; print(ssl.get_server_certificate(('127.0.0.1', int(sys.argv[1]))))"


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("agentless-renewal")) as box:
        user = User(box)
        program = user.path("bin/kube-scheduler")
        real = program.readlink()
        program.unlink()
        user.write("bin/kube-scheduler", SCHEDULER.format(real))
        program.chmod(0o755)
        user.init("cp")
        yield user


def renew(user, *words):
    result = user.joinctl("certs", "renew", *words, "--data-dir=cp", "-o", "json", check=False)
    print(result)
    return json.loads(result.stdout)


def contents(user):
    return user.box.run("sha256sum", *FILES).stdout.splitlines()


def restarted(user, before):
    now = user.components("cp")
    assert set(now) == set(COMPONENTS)
    return {name for name in now if now[name] != before[name]}


def expire(user, *paths, days=-1):
    redate(user.box, sys.executable, days, *paths, pki=f"{HOME}/cp/pki")


def certificate(user, script):
    port = json.loads(user.path("cp/.joinctl/control-plane.json").read_text())["ports"]["kube-apiserver"]
    return keys.load_certificates(user.box.run(sys.executable, "-c", script, str(port)).stdout.encode())[0]


def test_only_what_is_due_is_renewed_and_its_process_serves_it(user):
    expire(user, FILES[0], days=20)
    before, files = user.components("cp"), contents(user)
    assert "19d" in user.joinctl("certs", "check-expiration", "--data-dir=cp").stdout
    assert (renew(user, "all", "--dry-run")["wouldChange"], contents(user)) == (True, files)
    result = renew(user, "all", "--if-expiring-within=30d")
    assert (result["error"], result["warnings"]) == (None, [])
    assert (len(set(contents(user)) - set(files)), contents(user)[0] != files[0]) == (1, True)
    assert "kube-apiserver" in restarted(user, before) - {"etcd"}
    assert [certificate(user, PRESENTED)] == keys.load_certificates(user.path("cp/pki/apiserver.crt").read_bytes())
    assert renew(user, "all", "--if-expiring-within=30d")["changed"] is False


def test_a_process_that_does_not_run_with_the_new_file_takes_the_renewal_back(user):
    before, files = user.components("cp"), contents(user)
    user.write("only", user.path("cp/scheduler.conf").read_text())
    failed = renew(user, "scheduler.conf")
    user.path("only").unlink()
    assert (failed["error"]["code"], failed["rolledBack"], contents(user)) == ("ComponentCrashing", True, files)
    assert ("kube-scheduler" in restarted(user, before), failed["warnings"]) == (True, [])


def test_a_folder_without_a_control_plane_is_refused(user):
    refused = user.joinctl("certs", "renew", "all", "--data-dir=none", check=False)
    assert (refused.returncode, "[NotAControlPlane]" in refused.stderr, user.path("none").exists()) == (2, True, False)


@pytest.mark.slow
def test_one_whose_certificates_have_all_expired_is_repaired(user):
    expire(user, *FILES)
    before = user.components("cp")
    result = renew(user, "all", "--if-expiring-within=30d")
    assert (result["error"], result["warnings"], restarted(user, before)) == (None, [], set(COMPONENTS))
    user.kubectl("cp", "create", "namespace", "after")
    wait_for("the controller manager", lambda: user.get("cp", "serviceaccount", "default", "-n", "after"))


@pytest.mark.slow
def test_the_next_run_finishes_one_that_was_killed(user, tmp_path):
    before = user.components("cp")
    user.kill(before["kube-scheduler"], "STOP")  # So the run is waiting for its end when it is killed.
    old = user.path("cp/controller-manager.conf").read_text()
    expire(user, FILES[-1], FILES[-2])
    with (tmp_path / "log").open("wb") as log:
        process = user.start("certs", "renew", "all", "--if-expiring-within=1d", "--data-dir=cp", log=log)
    manager = "kube-controller-manager"
    wait_for("the first restart", lambda: user.components("cp").get(manager) != before[manager])
    (pid,) = user.command_lines("--if-expiring-within")
    user.kill(pid, "KILL")
    process.wait()
    user.kill(before["kube-scheduler"], "CONT")
    assert user.path("cp/controller-manager.conf").read_text() != old
    assert renew(user, "all", "--if-expiring-within=1d")["error"] is None
    assert restarted(user, before) == set(COMPONENTS[2:])
    assert not user.path("cp/.joinctl/renewal.json").exists()


@pytest.mark.slow
def test_init_restarts_the_processes_whose_kubeconfig_it_has_issued_again(user):
    expire(user, FILES[-1])
    before = user.components("cp")
    user.init("cp")
    assert "kube-scheduler" in restarted(user, before)


@pytest.mark.slow
def test_a_stopped_one_gets_its_files_and_a_reset_leaves_nothing(user):
    user.joinctl("reset", "phase", "stop-processes", "--data-dir=cp")
    files = contents(user)
    assert renew(user, "all")["error"] is None
    assert (set(contents(user)) & set(files), user.components("cp")) == (set(), {})
    user.joinctl("reset", "--force", "--data-dir=cp")
    assert not user.path("cp").exists()


@pytest.mark.slow
@pytest.mark.parametrize("version", binaries.VERSIONS)
def test_the_api_server_is_restarted_when_its_loopback_certificate_is_due(tmp_path, version):
    with Sandbox(tmp_path, version=version) as box:
        user = User(box)
        user.init("cp")
        expire(user, *FILES, days=2000)
        old = certificate(user, LOOPBACK)
        days = (old.not_valid_after_utc - old.not_valid_before_utc).days
        assert days == (365 if version < "1.33" else 1096)
        assert renew(user, "all", f"--if-expiring-within={days - 1}d")["changed"] is False
        assert renew(user, "all", f"--if-expiring-within={days}d")["changes"] == ["restart kube-apiserver"]
        assert certificate(user, LOOPBACK).not_valid_after_utc > old.not_valid_after_utc
