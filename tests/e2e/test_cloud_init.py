"""A cluster that real cloud-init builds from the printed user data. The tests share it, and run in order."""

import base64
import hashlib
import json
import os
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from lab.cache import CHECKOUT
from lab.cluster import CONTROL_PLANE, Cluster, taints
from lab.config import API_VERSION, init_config
from lab.lab import together
from lab.process import run, wait_for
from lab.services import file_server

EXAMPLES = CHECKOUT / "scripts/cloud-init"
AWKWARD = 'it\'s "quoted" $(touch /ran) `touch /ran` ${HOME} {{ v1.region }} {instance_id} \\n\nEOF\n#cloud-config\n é'
NOTE = "example.com/note"
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule"


def here(*command):
    """Runs on this machine what an operator would: commands that only print."""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return run(*command, env={**os.environ, "PATH": path}).stdout


def seed(node, user_data, number):
    facts = {"cloud-name": "hetzner", "instance-id": str(number), "region": "fsn1", "local-ipv4": node.address}
    node.seed(user_data, facts)


def status(node):
    result = node.run("cloud-init", "status", "--wait", check=False, timeout=240)
    return result.returncode, node.run("tail", "-n", "60", "/var/log/cloud-init-output.log").stdout


def result_of(node, command="join"):
    return json.loads(node.read(f"/run/joinctl/{command}.json"))


@pytest.fixture(scope="session")
def single_file(tmp_path_factory):
    """Wider in scope than the lab, so that it is built before the lab is taken."""
    path = tmp_path_factory.mktemp("single") / "joinctl"
    run(sys.executable, CHECKOUT / "scripts/build_executable.py", "-o", path, timeout=600)
    return path.read_bytes()


@pytest.fixture(scope="module")
def world(single_file, module_lab, tmp_path_factory):
    lab, folder = module_lab, tmp_path_factory.mktemp("apply")
    server = file_server(lab, {"joinctl": single_file})
    cp1, cp2, worker = lab.add("cp1"), lab.add("cp2"), lab.add("worker", joinctl=False)
    (folder / "patches").mkdir()
    (folder / "patches/node.yaml").write_text(
        yaml.safe_dump({"metadata": {"annotations": {NOTE: AWKWARD}}}, allow_unicode=True)
    )
    (folder / "init.yaml").write_text(init_config(lab, cp1))  # --secrets outranks its token and key.
    identity = [
        *("--provider-id=auto", "--node-ip={local_ipv4}", "--node-label=example.com/region={region}"),
        *("--node-taint=example.com/pool=spot:NoSchedule", "--patches", folder / "patches"),
    ]
    here(EXAMPLES / "cluster.sh", folder, cp1.endpoint(), folder / "init.yaml", *identity)
    install = ["--install-from", server.url("joinctl"), "--install-sha256", hashlib.sha256(single_file).hexdigest()]
    printing = ["joinctl", "cloud-init", cp1.endpoint(), "--secrets", folder / "secrets"]
    pin, token = ((folder / "secrets" / name).read_text().strip() for name in ("ca-cert-hash", "token"))
    join = {
        "apiVersion": API_VERSION,
        "kind": "JoinConfiguration",
        "discovery": {"bootstrapToken": {"apiServerEndpoint": cp1.endpoint(), "token": token, "caCertHashes": [pin]}},
        "nodeRegistration": {"name": "spot-{instance_id}"},
    }
    (folder / "join.yaml").write_text(yaml.safe_dump(join))
    own = ["--config", folder / "join.yaml", "--cloud-provider=external"]
    seed(cp1, (folder / "first.yaml").read_text(), 101)
    seed(cp2, (folder / "control-plane.yaml").read_text(), 102)
    seed(worker, here("joinctl", "cloud-init", *identity, *install, *own), 103)

    lab.start(cp1, cp2, worker)
    for code, log in map(status, [cp1, cp2, worker]):
        assert code == 0, log
    cluster = Cluster(lab, cp1)
    with cluster.watch() as watch:
        yield SimpleNamespace(
            lab=lab, cluster=cluster, watch=watch, server=server, folder=folder, printing=printing, identity=identity
        )


def machines(world):
    return [world.lab[name] for name in ("cp1", "cp2", "worker")]


def test_three_machines_that_boot_at_once_become_a_cluster(world):
    world.cluster.wait_ready("cp1", "cp2", "spot-103")
    assert world.cluster.pin == (world.folder / "secrets/ca-cert-hash").read_text().strip()
    assert sorted(member["name"] for member in world.cluster.etcd_members()) == ["cp1", "cp2"]
    first = world.cluster.get("node", "cp1")
    assert first["spec"]["providerID"] == "hcloud://101"
    assert first["metadata"]["annotations"][NOTE] == AWKWARD


@pytest.mark.parametrize(
    ("name", "number", "taint"), [("cp2", 102, f"{CONTROL_PLANE}:NoSchedule"), ("spot-103", 103, UNINITIALIZED)]
)
def test_the_first_version_of_a_node_is_complete(world, name, number, taint):
    node = world.watch.first_version(name)
    assert node["spec"]["providerID"] == f"hcloud://{number}"
    assert node["metadata"]["labels"]["example.com/region"] == "fsn1"
    assert (CONTROL_PLANE in node["metadata"]["labels"]) == (name == "cp2")
    assert {"example.com/pool=spot:NoSchedule", taint} <= set(taints(node))
    assert node["metadata"]["annotations"][NOTE] == AWKWARD


def test_the_user_data_passes_the_schema(world):
    for result in together(lambda node: node.run("cloud-init", "schema", "--system"), machines(world)):
        assert "Valid schema" in result.stdout


def test_secrets_are_neither_left_nor_logged(world):
    token, key = ((world.folder / "secrets" / name).read_text().strip() for name in ("token", "certificate-key"))
    for node in machines(world):
        assert not node.exists("/etc/joinctl/secrets")
        assert not node.exists("/ran")
        places = ("/etc/joinctl", "/run/joinctl", "/var/log/cloud-init.log", "/var/log/cloud-init-output.log")
        found = node.run("grep", "-rlF", "-e", token[7:], "-e", key, "-e", "PRIVATE KEY", *places, check=False)
        assert (found.returncode, found.output) == (1, "")
    assert key not in world.lab["worker"].read("/var/lib/cloud/instance/user-data.txt")


def test_a_second_run_succeeds_without_the_secrets(world):
    world.server.host.run("rm", "/srv/joinctl")
    together(lambda node: node.run("sh", "/etc/joinctl/bootstrap.sh"), machines(world))
    for node, command in zip(machines(world), ("init", "join", "join"), strict=True):
        result = result_of(node, command)
        assert (result["ok"], result["changed"]) == (True, False)


@pytest.fixture(scope="module")
def week_later(world):
    """Every token's end is moved into the past, and the cluster's own controllers clear up after them."""
    past = json.dumps({"data": {"expiration": base64.b64encode(b"2020-01-01T00:00:00Z").decode()}})
    for secret in world.cluster.items("secrets", "-n", "kube-system"):
        if secret["type"] == "bootstrap.kubernetes.io/token":
            world.cluster.kubectl("patch", "secret", secret["metadata"]["name"], "-n", "kube-system", "-p", past)
    wait_for("the tokens and certificates to go", lambda: not world.cluster.items("secrets", "-n", "kube-system"))
    return world


def test_an_expired_token_fails_cloud_init_until_it_is_brought_back(week_later):
    lab = week_later.lab
    stale = lab.add("stale")
    seed(stale, here(*week_later.printing, "--wait-for-cluster=3s"), 104)
    stale.start()
    code, log = status(stale)
    assert code == 1, log
    assert "token" in result_of(stale)["error"]["problems"][0]["cause"]
    assert stale.run("stat", "-c", "%a", "/etc/joinctl/secrets/token").stdout == "600\n"

    stale.run("sh", "-c", "sed -i s/--wait-for-cluster=3s/--wait-for-cluster=1m/ /etc/joinctl/bootstrap.sh")
    lab["cp1"].run("joinctl", "token", "create", (week_later.folder / "secrets/token").read_text().strip())
    stale.run("sh", "/etc/joinctl/bootstrap.sh")
    assert week_later.cluster.get("node", "stale")
    lab.remove(stale)


@pytest.mark.slow
def test_a_control_plane_joins_a_week_later_with_secrets_from_a_command(week_later):
    lab, cluster, server = week_later.lab, week_later.cluster, week_later.server
    fetch = f'curl -fsS {shlex.quote(server.url(""))}"$SECRET"'
    arguments = [cluster.endpoint, cluster.pin, fetch, "--control-plane", "--format=sh", *week_later.identity]
    user_data = here(EXAMPLES / "autoscaled.sh", *arguments)

    renew = lab["cp1"].write("/root/renew.sh", (EXAMPLES / "renew.sh").read_text(), mode=0o755)
    lab["cp1"].run(renew, 'cat >"/root/$SECRET"')
    for name in ("token", "certificate-key"):
        server.put(name, lab["cp1"].read(f"/root/{name}"))
    late = lab.add("late")
    seed(late, user_data, 105)
    late.start()
    code, log = status(late)
    assert code == 0, log
    cluster.wait_ready(late)
    node = week_later.watch.first_version("late")
    assert (node["spec"]["providerID"], node["metadata"]["annotations"][NOTE]) == ("hcloud://105", AWKWARD)
    assert len(cluster.etcd_members()) == 3
    assert not late.exists("/etc/joinctl/secrets")
