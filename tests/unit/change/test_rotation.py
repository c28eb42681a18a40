"""Replacing each key, stage by stage, with a watch on whether any part of the cluster ever refuses another."""

import json
import random
import re
from pathlib import Path

import pytest
import yaml

from joinctl.change import stages
from joinctl.pki import keys
from tests.certificates import issue
from tests.simulation import trust
from tests.simulation.commands import Command, encryption, keys_file
from tests.simulation.etcd import keys_in
from tests.simulation.node import FATAL, PKI, parsed
from tests.simulation.sequences import Fault
from tests.simulation.world import NEW

pytestmark = pytest.mark.cluster_wide

RECORD = "/api/v1/namespaces/kube-system/configmaps/joinctl"
ENABLE, ROTATE = ("encryption", "enable"), ("encryption", "rotate")
FILES = {"ca": "ca.crt", "etcd-ca": "etcd/ca.crt", "front-proxy-ca": "front-proxy-ca.crt", "sa": "sa.pub"}


class Rotating:
    """An operator who does as told. With a `seed`, each run is first killed, or loses its power, at some step."""

    def __init__(self, operator, seed=None):
        self.operator, self.world, self.watch = operator, operator.world, trust.Watch(operator.world)
        self.random, self.killed, self.said = seed is not None and random.Random(seed), 0, ""

    def attempt(self, node, *words, fault=None):
        result = self.operator.attempt(Command(node, "follow"), fault, [*words, "--yes"])
        self.said += json.dumps(result)
        self.operator.heal()
        assert not [*self.watch.broken, *self.operator.broken], result["said"]
        return result

    def run(self, node, *words):
        if self.random:
            fault = Fault(self.random.choice(["kill", "kill", "power-cut"]), self.random.randint(1, 30))
            if not (result := self.attempt(node, *words, fault=fault))["exit"]:
                return result
            self.killed += 1
            if words[0] != "apply" and self.record_is_gone_after_last_stage():
                return {"done": True}
        result = self.attempt(node, *words)
        assert result["exit"] == 0, result["said"]
        return result

    def record_is_gone_after_last_stage(self):
        record = self.world.api.objects.get(RECORD)
        marks = self.world.api.objects["/api/v1/nodes/cp1"]["metadata"].get("annotations", {})
        was_last = marks.get("joinctl/rotation", "").endswith((":drop", ":renew"))
        return was_last and self.was_under_way and not record["data"]

    def once(self, node, *words):
        """The command, and the applies that it names."""
        self.was_under_way = bool(self.world.api.objects.get(RECORD, {}).get("data"))
        for name in (result := self.run(node, *words)).get("pending", ()):
            self.run(name, "apply")
        return result

    def carry(self, node, *words):
        """Gives each stage at which it had to wait, and for whom."""
        waits = []
        while not (result := self.once(node, *words))["done"]:
            waits.append((result["stage"], *result["pending"]))
            assert len(waits) < 6
        return waits

    def held(self, name):
        return {node.name: node.disk.read(PKI / name) for node in self.world.control_planes}

    def is_settled(self):
        return all(self.operator.run(name, "diff")["exit"] == 0 for name in self.world.nodes)

    def providers(self, node="cp1"):
        return keys_in(self.world[node].process("kube-apiserver").files["encryption-provider-config"])


@pytest.fixture
def two(simulate):
    """Two control planes and a worker, as kubeadm leaves them."""
    return Rotating(simulate("cp1", "cp2", "w1", remembers=False))


def rotate(name):
    return "certs", "rotate", name


@pytest.mark.parametrize("name", FILES)
def test_a_key_is_replaced_and_the_cluster_ends_as_kubeadm_would_have_it(two, name):
    before, manifests = two.held(FILES[name])["cp1"], two.operator.running("cp2", "kube-controller-manager")
    everyone = ("cp2", "w1") if name == "ca" else ("cp2",)
    waits = [("trust", *everyone), ("sign", "cp2"), *[("kubelets", *everyone)] * (name == "ca")]
    assert two.carry("cp1", *rotate(name)) == waits
    assert two.run("cp2", *rotate(name))["changed"] is False
    assert before in two.held(FILES[name])["cp2"]
    assert two.operator.run("cp1", "status")["next"][0]["command"] == f"joinctl certs rotate {name} --finish"

    assert two.carry("cp2", *rotate(name), "--finish") == [("drop", "cp1", *everyone[1:])]
    (after,) = set(two.held(FILES[name]).values())
    assert (after.count(b"BEGIN"), after != before) == (1, True)
    assert (two.operator.running("cp2", "kube-controller-manager"), two.is_settled()) == (manifests, True)
    stored = json.dumps([each.get("data") for each in two.world.api.objects.values()])
    assert json.dumps(before.decode())[1:-1] not in stored
    assert two.operator.run("cp1", "status")["rotation"] is None
    assert two.attempt("cp1", "rollback")["code"] == "RotationMovedOn"


@pytest.mark.parametrize(
    ("seed", "name"),
    [
        pytest.param(seed, name, marks=[pytest.mark.slow] * (seed > 5))
        for seed, name in enumerate([*FILES, "encryption", "renewal"] * 12)
    ],
)
def test_one_more_run_finishes_after_a_kill_or_a_power_cut(cluster, seed, name):
    run, file = Rotating(cluster, seed), FILES.get(name, "ca.crt" if name == "renewal" else "encryption.yaml")
    before = run.held(file)["cp1"]
    commands = {"encryption": [ENABLE], "renewal": [("certs", "renew", "ca")]}
    for words in commands.get(name, [rotate(name), (*rotate(name), "--finish")]):
        run.carry("cp1", *words)
    (after,) = set(run.held(file).values())
    assert (after != before, run.killed > 1, run.is_settled()) == (True, True, True)


@pytest.mark.parametrize(("name", "stages"), [("ca", 1), ("ca", 3), ("sa", 2), ("etcd-ca", 2)])
def test_a_rotation_is_taken_back_until_its_last_stage(two, name, stages):
    before = two.held(FILES[name])
    for _ in range(stages - 1):
        two.once("cp1", *rotate(name))
    two.run("cp1", *rotate(name))  # The others have yet to take this stage.
    two.carry("cp2", *rotate(name), "--abort")
    two.carry("cp2", *rotate(name), "--finish")
    assert (two.held(FILES[name]), two.world.api.objects[RECORD]["data"], two.is_settled()) == (before, {}, True)


def test_the_last_stage_cannot_be_taken_back_and_an_earlier_one_can_on_one_node(two):
    two.once("cp1", *rotate("sa"))
    assert two.run("cp2", "rollback")["ok"]
    assert two.once("cp1", *rotate("sa"))["stage"] == "trust"
    two.run("cp1", *rotate("sa"))
    assert two.attempt("cp2", "rollback")["code"] == "RotationMovedOn"
    two.run("cp2", "apply")
    two.run("cp1", *rotate("sa"), "--finish")
    assert two.attempt("cp1", *rotate("sa"), "--abort")["code"] == "RotationMovedOn"


def test_a_stage_that_fails_is_undone_on_that_node_and_holds_the_next_up(two):
    two.once("cp1", *rotate("sa"))
    two.run("cp1", *rotate("sa"))
    before = two.operator.state("cp2")
    adding = [{"op": "add", "path": "/spec/containers/0/command/-", "value": FATAL["kube-scheduler"]}]
    folder = two.operator.folder("", {"kube-scheduler+json.yaml": yaml.safe_dump(adding)})
    assert two.attempt("cp2", "apply", f"--patches={folder}")["rolledBack"]
    signing = two.world["cp2"].process("kube-apiserver").files["service-account-signing-key-file"]
    assert (two.operator.state("cp2"), signing) == (before, two.held("sa.key")["cp2"])
    assert two.run("cp1", *rotate("sa"))["pending"] == ["cp2"]


def test_a_mark_is_not_enough_to_go_on(two):
    two.run("cp1", *rotate("sa"))
    nodes = [two.world.api.objects[f"/api/v1/nodes/{name}"] for name in ("cp1", "cp2")]
    two.world.api.store(
        nodes[1] | {"metadata": nodes[1]["metadata"] | {"annotations": nodes[0]["metadata"]["annotations"]}}
    )
    assert two.attempt("cp1", *rotate("sa"))["code"] == "RotationUnproven"


def test_it_does_not_end_while_a_server_accepts_the_old_key(two):
    old = two.held("sa.pub")["cp2"]
    two.carry("cp1", *rotate("sa"))
    two.once("cp1", *rotate("sa"), "--finish")
    two.world["cp2"].process("kube-apiserver").files["service-account-key-file"] += old
    assert two.attempt("cp1", *rotate("sa"), "--finish")["code"] == "OldKeyAccepted"


def test_no_private_key_is_in_the_api_in_the_output_or_on_a_worker(two):
    two.carry("cp1", *ENABLE)
    two.once("cp1", *ROTATE)
    secret = parsed(two.held("encryption.yaml")["cp2"])["resources"][0]["providers"][1]["secretbox"]["keys"][0][
        "secret"
    ]
    assert (
        secret not in json.dumps(two.world.api.objects) + two.attempt("cp2", "rollback", "--dry-run")["said"] + two.said
    )
    two.carry("cp1", *ROTATE)
    two.carry("cp1", *rotate("ca"))
    line = two.held("ca.key")["cp2"].splitlines()[1].decode()
    assert line not in json.dumps(two.world.api.objects) + two.said + str(two.operator.state("w1"))


def test_a_forged_record_is_refused(two):
    two.run("cp1", *rotate("ca"))
    record = two.world.api.objects[RECORD]
    forged = json.loads(record["data"]["rotation"]) | {"new": two.held("front-proxy-ca.crt")["cp1"].decode()}
    two.world.api.store(record | {"data": {"rotation": json.dumps(forged)}})
    assert {two.attempt(name, "apply")["code"] for name in ("cp1", "cp2")} == {"RotationSealed"}


def test_a_record_does_not_escape_the_seal_by_posing_as_a_renewal(two):
    two.run("cp1", *rotate("ca"))
    record, before = two.world.api.objects[RECORD], two.held("ca.crt")
    forged = json.loads(record["data"]["rotation"]) | {"sealed": "", "stage": "renew", "new": issue("x").pem.decode()}
    two.world.api.store(record | {"data": {"rotation": json.dumps(forged)}})
    assert {two.attempt(name, "apply")["code"] for name in ("cp1", "cp2")} == {"RotationSealed"}
    assert two.held("ca.crt") == before


def test_a_worker_that_is_away_holds_nothing_up_and_can_catch_up_before_the_end(two):
    two.world["w1"].power_off()
    two.world.advance(1)
    two.operator.heal = lambda: None
    assert two.carry("cp1", *rotate("ca")) == [(stage, "cp2") for stage in ("trust", "sign", "kubelets")]
    assert two.run("cp1", *rotate("ca"), "--finish", "--dry-run")["wouldBreak"]["nodes"] == ["w1"]
    two.world["w1"].power_on()
    two.world.advance(2)
    assert two.carry("cp1", *rotate("ca"), "--finish") == [("kubelets", "w1"), ("drop", "cp2", "w1")]
    assert two.is_settled()


def test_a_dry_run_changes_nothing_and_other_jobs_wait_or_work(two):
    before = two.operator.state("cp1")
    for words in (ENABLE, rotate("ca"), ("certs", "renew", "ca")):
        assert two.run("cp1", *words, "--dry-run")["wouldChange"]
    assert (two.operator.state("cp1"), RECORD in two.world.api.objects) == (before, False)
    assert two.operator.run("cp1", *ENABLE)["code"] == "NotConfirmed"
    assert two.attempt("w1", *ENABLE)["code"] == "NotAControlPlane"
    two.once("cp1", *rotate("ca"))
    two.once("cp1", *rotate("ca"))
    for words in (ENABLE, rotate("sa"), ("certs", "renew", "ca"), ("upgrade", "apply", NEW)):
        assert two.attempt("cp2", *words)["code"] == "RotationUnfinished"
    assert "only `joinctl certs rotate ca` revokes one" in two.run("cp2", "certs", "renew", "all")["said"]
    two.run("cp2", "apply", two.operator.config(apiServer={"certSANs": ["new.example.com"]}))
    two.carry("cp1", *rotate("ca"), "--finish")
    assert (two.world.api.has_name(two.world["cp1"], "new.example.com"), two.is_settled()) == (True, True)


def test_a_renewed_ca_keeps_its_key_and_every_certificate(two):
    before, leaves = keys.load_certificates(two.held("ca.crt")["cp1"])[0], two.held("apiserver.crt")
    assert two.run("cp1", "certs", "renew", "ca", "--if-expiring-within=30d")["changed"] is False
    two.run("cp1", "apply", two.operator.config(caCertificateValidityPeriod="100000h"))
    assert two.carry("cp1", "certs", "renew", "ca") == [("renew", "cp2", "w1")]
    (after,) = keys.load_certificates(two.world["w1"].disk.read(PKI / "ca.crt"))
    assert (keys.pin(after), after.subject, list(after.extensions)) == (
        keys.pin(before),
        before.subject,
        list(before.extensions),
    )
    assert (after.not_valid_after_utc > before.not_valid_after_utc, two.held("apiserver.crt")) == (True, leaves)


def test_a_ca_that_has_expired_is_renewed(alone):
    run, disk = Rotating(alone), alone.world["cp1"].disk
    expired = issue("front-proxy-ca", key=keys.load_key(disk.read(PKI / "front-proxy-ca.key")), days=(-9, -1))
    disk.put(PKI / "front-proxy-ca.crt", expired.pem)
    assert "joinctl certs renew front-proxy-ca" in run.attempt("cp1", "certs", "renew", "all")["said"]
    assert run.carry("cp1", "certs", "renew", "front-proxy-ca") == []
    assert (run.run("cp1", "certs", "renew", "all")["warnings"], run.is_settled()) == ([], True)


def test_an_external_ca_is_refused(two):
    two.world["cp1"].disk.delete(str(PKI / "front-proxy-ca.key"))
    assert {two.attempt("cp1", "certs", job, "front-proxy-ca")["code"] for job in ("renew", "rotate")} == {"KeyNotOurs"}


def test_the_rewrite_tells_how_far_it_is(alone):
    said = alone.run("cp1", *ENABLE, "--yes")["said"]
    (first, total), last = re.findall(r"\[rewrite\] rewriting secrets: (\d+) of (\d+)", said)
    assert (first, last) == ("0", (total, total))


def test_encryption_is_turned_on_and_its_key_stays_while_one_secret_needs_it(two):
    assert two.attempt("cp1", *ROTATE)["code"] == "NotEncrypted"
    without_flag = two.operator.config()
    assert two.carry("cp1", *ENABLE) == [(stage, "cp2") for stage in ("read", "write", "drop")]
    (first,), etcd = two.providers(), two.world.etcd
    assert (first[2], {key for key, _ in etcd.secrets.values()}) == ("secretbox", {first})
    assert {(job, name) for job in ("Compact", "Defragment") for name in ("cp1", "cp2")} <= {*etcd.maintained}
    assert (two.run("cp2", *ENABLE)["changed"], two.run("cp1", "apply", without_flag)["changed"]) == (False, False)

    two.world.api.refused.add(next(iter(etcd.secrets)).rpartition("/")[2])
    two.once("cp2", *ROTATE, "--provider=aesgcm")
    two.once("cp2", *ROTATE)
    assert two.attempt("cp2", *ROTATE, "--ignore-preflight-errors=all")["code"] == "NotRewritten"
    status = two.operator.run("cp1", "encryption", "status")
    assert (status["stage"], status["stored"]["secrets"][f"the secretbox key {first[0]}"]) == ("rewrite", 1)
    two.world.api.refused.clear()
    two.carry("cp1", *ROTATE)
    assert ([key[2] for key in two.providers("cp2")], two.is_settled()) == (["aesgcm"], True)


@pytest.mark.parametrize("stages", [1, 2])
def test_turning_encryption_on_is_taken_back(two, stages):
    before = two.operator.running("cp2", "kube-apiserver")
    for _ in range(stages):
        two.once("cp1", *ENABLE)
    two.carry("cp1", *ENABLE, "--abort")
    assert ({key for key, _ in two.world.etcd.secrets.values()}, two.operator.running("cp2", "kube-apiserver")) == (
        {None},
        before,
    )
    two.carry("cp1", *ENABLE)
    assert len(two.providers()) == 1


def test_a_file_of_the_operators_is_taken_over_unless_it_has_a_kms(alone):
    run, own = Rotating(alone), ("k1", "identity")
    alone.play(Command("cp1", "encrypt", "kube-apiserver", own))
    kms = yaml.safe_load(encryption(*own))
    kms["resources"][0]["providers"].append({"kms": {"apiVersion": "v2", "name": "vault", "endpoint": "unix:///kms"}})
    alone.world["cp1"].disk.put(keys_file(own), yaml.safe_dump(kms))
    assert [run.attempt("cp1", *words)["code"] for words in (ENABLE, ROTATE)] == ["KeyNotOurs"] * 2
    alone.world["cp1"].disk.put(keys_file(own), encryption(*own))
    assert run.carry("cp1", *ENABLE) == []
    ((name, _, kind),) = keys_in(alone.read("cp1", Path(keys_file(own))))
    assert (name != "k1", kind, run.held("encryption.yaml")) == (True, "aesgcm", {"cp1": None})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_is_taken_over_too(alone, encoding):
    run, own = Rotating(alone), ("k1", "identity")
    alone.put("cp1", keys_file(own), f"# Schlüssel\n{encryption(*own)}".replace("\n", "\r\n").encode(encoding))
    alone.play(Command("cp1", "encrypt", "kube-apiserver", own))
    assert run.carry("cp1", *ROTATE) == []
    assert [name != "k1" for name, *_ in run.providers()] == [True]


def test_the_manual_has_the_tables_of_stages():
    manual = (Path(__file__).parents[3] / "docs/reference/keys.md").read_text()
    for table in (stages.of_key("ca"), stages.of_key("encryption")[:-1]):
        assert all(f"| `{each.name}` | {each.where} | {each.does}. | {each.proof}. |" in manual for each in table)
