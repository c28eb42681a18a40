"""Runs docs/start/ansible.md, with a client writing, a host that is unreachable, and killed runs.

The tests are the steps of one story, on three control planes and two workers.
"""

import re
import time
from itertools import groupby
from types import SimpleNamespace

import pytest

from lab import images, kubelet_packages
from lab.controller import HOME, Controller, changed, recap, start_sshd
from lab.lab import Lab, together
from lab.process import wait_for
from lab.services import load_balancer
from tests import manual
from tests.e2e.changing import JOURNAL, files, is_settled
from tests.e2e.test_manual_stories import configuration, directly
from tests.e2e.writer import check_writes, hand_credentials, start_writer
from tests.shipped import shipped

pytestmark = pytest.mark.slow

NAMES, VERSIONS = ("cp1", "cp2", "cp3", "w1", "w2"), ("1.32.3", "1.33.4", "1.34.3")
PAGE = "start/ansible.md"
STEPS = list(manual.steps(PAGE))
BUILD, CHANGE, UPGRADE, ROTATE, BACKUP = (
    [step.command for step in section] for _, section in groupby(STEPS, lambda step: step.heading)
)
WEB = f"""
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
spec:
  replicas: 2
  selector: {{matchLabels: {{app: web}}}}
  template:
    metadata: {{labels: {{app: web}}}}
    spec: {{terminationGracePeriodSeconds: 1, containers: [{{name: web, image: "{images.WORKLOAD}"}}]}}
"""


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    file = shipped(tmp_path_factory.getbasetemp()).file.read_bytes()
    with Lab(VERSIONS[0]) as lab:
        lab.start(*(nodes := [lab.add(name, joinctl=False) for name in NAMES]))
        balancer, controller = load_balancer(lab, nodes[:3]), Controller(lab)
        controller.admit(*nodes)
        kubelet_packages.serve(lab, VERSIONS, nodes)
        for node in (*nodes, balancer):
            node.sh(f"echo {balancer.address} lb.example >>/etc/hosts")
        for version in VERSIONS[1:]:  # In place of a registry.
            together(lambda node, version=version: node.install(version, programs=()), nodes)
        controller.write("joinctl/dist/joinctl", file)
        controller.sh(f"cp -a {controller.source} joinctl/ansible")
        controller.write("inventory.ini", manual.block(PAGE, "ini"))
        controller.write("cluster.yaml", configuration(lab, PAGE))
        found = SimpleNamespace(lab=lab, nodes=nodes, client=balancer, controller=controller)
        found.built = run(found, *BUILD)
        found.cluster = directly(lab)
        found.cluster.apply(WEB)
        found.cluster.kubectl("create", "pdb", "web", "--selector=app=web", "--min-available=1")
        start_writer(found.cluster, balancer, "lb.example:6443", 0.5)
        yield found


@pytest.fixture
def undisturbed(story):
    started = time.time()
    yield
    assert check_writes(story.cluster, story.client, started) <= 10
    assert [node.name for node in story.nodes if not is_settled(node)] == []


def run(story, *commands, check=True):
    for command in commands:
        done = story.controller.sh(f"{command} 2>&1", check=check)
        print(f"controller$ {command}  ({done.seconds:.0f} s)\n{done.stdout.rpartition('PLAY RECAP')[2]}", flush=True)
    return done


def killed(story, command, when):
    host = story.controller.host
    host.service("play", "env", "HOME=/root", "LANG=C.UTF-8", "sh", "-c", f"cd {HOME}; {command} 2>&1 | cat")

    def is_due():
        assert not host.run("systemctl", "is-active", "play", check=False).returncode, host.logs("play", 60)
        return when()

    wait_for("the moment to kill the run", is_due, timeout=900, every=0.5)
    host.run("systemctl", "kill", "--signal=KILL", "play")


def test_five_empty_machines_are_a_cluster_and_no_secret_is_left(story):
    assert STEPS[len(BUILD) - 1].lacking(story.built.stdout) == []
    story.cluster.wait_ready(*NAMES)
    assert [member.get("isLearner") for member in story.cluster.etcd_members()] == [None] * 3
    assert story.cluster.get("node", "w1")["metadata"]["labels"]["example.com/pool"] == "general"
    wait_for("the last token to end", lambda: not story.cluster.items("secrets", "--all-namespaces"), timeout=120)
    assert changed(run(story, BUILD[-1])) == []


def test_a_change_waits_for_a_host_that_is_unreachable_or_goes_on_without_it(story, undisturbed):
    *edits, check, play = CHANGE
    before, away = [files(node) for node in story.nodes], story.lab["w2"]
    shown = run(story, *edits, check)
    assert (changed(shown), shown.stdout.count("+ --profiling=false")) == (list(NAMES[:3]), 3)
    play += """ -e '{"joinctl_labels": {"example.com/zone": "a"}}'"""
    away.run("systemctl", "stop", "lab-sshd")
    assert recap(run(story, play, check=False))["w2"]["unreachable"] == 1
    assert [files(node) for node in story.nodes] == before
    assert changed(run(story, f"{play} --limit '!w2'")) == list(NAMES[:4])
    start_sshd(away)
    assert changed(run(story, play)) == ["w2"]
    assert all("--profiling=false" in files(node) for node in story.nodes[:3])
    story.controller.sh("""echo 'joinctl_labels={"example.com/zone": "a"}' >>inventory.ini""")


def test_two_minors_in_one_command_that_is_killed_twice(story, undisturbed):
    *edits, play = UPGRADE
    cluster, second = story.cluster, story.lab["cp2"]
    cluster.kubectl("cordon", "cp3")
    run(story, *edits)
    killed(story, play, lambda: second.exists(JOURNAL) and "v1.33" in files(second))
    second.sh('kill -KILL "$(cat /run/joinctl/lock)"')
    assert second.exists(JOURNAL)
    killed(story, play, lambda: VERSIONS[1] in story.lab["w1"].run("kubelet", "--version", check=False).stdout)
    assert cluster.get("node", "w1")["spec"]["unschedulable"]
    run(story, play)
    nodes = cluster.items("nodes")
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in nodes} == {f"v{VERSIONS[-1]}"}
    assert [node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")] == ["cp3"]
    assert all(
        f"kube-apiserver:v{VERSIONS[-1]}" in files(node) and "etcd:3.6" in files(node) for node in story.nodes[:3]
    )
    assert changed(run(story, play)) == []


def test_the_ca_is_rotated_and_the_old_admin_conf_is_refused(story, undisturbed):
    begin, finish = ROTATE
    old = story.nodes[0].write("/root/old.conf", story.nodes[0].read("/root/direct.conf"))
    run(story, begin)
    assert changed(run(story, begin)) == []
    story.nodes[0].run("kubectl", f"--kubeconfig={old}", "get", "nodes")
    story.cluster = directly(story.lab)
    hand_credentials(story.cluster, story.client)
    run(story, finish)
    refused = story.nodes[0].run(
        "kubectl", f"--kubeconfig={old}", "--insecure-skip-tls-verify", "get", "nodes", check=False
    )
    assert re.search("Unauthorized|provide credentials", refused.stderr), refused
    story.cluster.wait_ready(*NAMES)


def test_a_backup_comes_to_the_controller_and_a_control_plane_is_removed_and_joins_again(story, undisturbed):
    run(story, *BACKUP)
    listed = story.controller.sh(
        "stat -c %a backups backups/*; ls -A backups | wc -l; tar -tf backups/*.tar"
    ).stdout.split()
    assert (listed[:3], "snapshot.db" in listed) == (["700", "600", "1"], True)
    run(story, BUILD[-1].replace("kubernetes.cluster", "kubernetes.remove") + " -e joinctl_remove=cp1")
    assert [member["name"] for member in story.cluster.etcd_members(story.nodes[1])].count("cp1") == 0
    assert not story.nodes[0].exists("/etc/kubernetes/admin.conf")
    assert "cp1" in changed(run(story, BUILD[-1]))
    assert (len(story.cluster.etcd_members()), changed(run(story, BUILD[-1]))) == (3, [])
