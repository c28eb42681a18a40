"""What the comparison with kubeadm cannot show: origins, warnings, refusals' wording, and the `node` target."""

import copy
import json
import subprocess
import sys

import pytest

from joinctl.errors import InputError, Source
from joinctl.patching import PatchSet
from joinctl.releases.table import NEWEST, OLDEST
from joinctl.versions import Version

CONTROL_PLANE = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
BASES = {
    "etcd": {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "etcd"},
        "spec": {"containers": [{"name": "etcd", "image": "etcd:3", "command": ["etcd", "--a=1"], "resources": {}}]},
        "status": {},
    },
    "kubeletconfiguration": {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "new": 1},
    "node": {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}, "spec": {"taints": [CONTROL_PLANE]}},
}


def patched(files, version=NEWEST, base=None):
    patches = PatchSet.of(files)
    target = patches.files[0].target
    return patches.apply(target, base or BASES[target], version)


def refusal(files):
    with pytest.raises(InputError) as caught:
        patched(files)
    return caught.value.problems[0]


def summary(problems):
    return [(problem.code, str(problem.source), problem.warning) for problem in problems]


def test_without_patches_nothing_changes_and_the_engine_is_not_loaded():
    script = (
        "import sys; from joinctl.inputs.patch_folder import PatchSet; from joinctl.releases.table import NEWEST\n"
        "assert PatchSet().apply('etcd', {'odd': 0}, NEWEST).value == {'odd': 0}\n"
        "assert not {'jsonpatch', 'deepmerge', 'joinctl.schema'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_set_can_be_applied_twice_and_leaves_its_input_alone():
    patches = PatchSet.of({"etcd.yaml": "spec: {$retainKeys: [containers], containers: [{name: etcd, tty: true}]}"})
    base = copy.deepcopy(BASES["etcd"])
    assert patches.apply("etcd", base, NEWEST) == patches.apply("etcd", base, NEWEST)
    assert base == BASES["etcd"]


@pytest.mark.parametrize("path", ["/spec/volumes/-", "/metadata/labels/a", "/spec/securityContext/seLinuxOptions/type"])
def test_the_operation_that_a_fix_prints_makes_the_patch_apply(path):
    operations = [{"op": "add", "path": path, "value": {"name": "v"} if path.endswith("-") else "x"}]
    for _ in range(path.count("/") - 2):
        fix = refusal({"etcd+json.json": json.dumps(operations)}).fix
        operations.insert(-1, json.loads(fix.split("`")[1]))
    assert patched({"etcd+json.json": json.dumps(operations)}).value != BASES["etcd"]


def test_a_failed_test_says_what_is_there_but_no_secret():
    def testing(value, word="--a=1"):
        operations = [{"op": "replace", "path": path, "value": word}, {"op": "test", "path": path, "value": value}]
        return {"etcd+json.json": json.dumps(operations)}

    path = "/spec/containers/0/command/1"
    there = json.loads(refusal(testing("--b=2")).cause.partition(" it is ")[2])
    assert (there, patched(testing(there)).value) == ("--a=1", BASES["etcd"])
    assert refusal(testing("--b=2", "--client-secret=swordfish")).cause.endswith('"--client-secret=***"')


def test_origins_follow_values_as_they_move():
    result = patched(
        {
            "etcd1+json.yaml": "- op: add\n  path: /spec/containers/0/command/1\n  value: --b=2\n",
            "etcd2.yaml": "spec:\n  containers:\n  - name: side\n    image: x\n  - name: etcd\n    tty: true\n",
            "etcd3+merge.yaml": "---\nmetadata:\n  labels:\n    a: b\n",
            "etcd4+json.yaml": "\n- {op: copy, from: /metadata/labels, path: /metadata/annotations}",
        }
    )
    etcd = ("spec", "containers", 1)
    assert result.value["spec"]["containers"][1]["command"] == ["etcd", "--b=2", "--a=1"]
    assert [result.origin((*etcd, "command", index)) for index in range(3)] == [
        None,
        Source("etcd1+json.yaml", 3),
        None,
    ]
    assert result.origin((*etcd, "tty")) == Source("etcd2.yaml", 6)
    assert result.origin(("spec", "containers", 0)) == Source("etcd2.yaml", 3)
    assert result.origin(("metadata", "labels", "a")) == Source("etcd3+merge.yaml", 4)
    assert result.origin(("metadata", "annotations", "a")) == Source("etcd4+json.yaml", 2)
    assert [result.origin(path) for path in (etcd, (*etcd, "name"), ("spec", "absent"))] == [None] * 3
    assert result.problems == ()


def test_unknown_pod_fields_are_dropped_unless_the_release_is_newer_than_the_tables():
    files = {"etcd.yaml": "spec:\n  hostnetwork: true\n"}
    assert patched(files).value == BASES["etcd"]
    assert summary(patched(files).problems) == [("UnknownField", "etcd.yaml:2", True)]
    assert "hostNetwork" in patched(files).problems[0].fix
    future = {"etcd.yaml": "spec: {future: {a: 1}}\n---\nspec: {future: {b: 2}}"}
    assert patched(future, Version(1, 99)).value["spec"]["future"] == {"a": 1, "b": 2}
    assert "future" in refusal(future).cause


def test_a_kubelet_patch_keeps_unknown_fields_but_not_a_taints_operator():
    text = "maxpods: 5\nregisterWithTaints:\n- key: a\n  effect: NoSchedule\n  operator: Exists\nmaxPods: '5'\n"
    result = patched({"kubeletconfiguration.yaml": text})
    added = {"maxpods": 5, "maxPods": "5", "registerWithTaints": [{"key": "a", "effect": "NoSchedule"}]}
    assert result.value == BASES["kubeletconfiguration"] | added
    assert [(p.code, p.source.line, p.warning) for p in result.problems] == [
        ("UnknownField", 1, True),
        ("UnknownField", 5, True),
        ("WrongType", 6, False),
    ]


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("etcd.yaml", "spec: {containers: [{name: etcd, command: [--b=2]}]}", "PatchReplacesCommand"),
        ("etcd+json.yaml", "- {op: add, path: /spec/containers/0/command, value: [x]}", "PatchReplacesCommand"),
        ("etcd+merge.yaml", "spec: {containers: [{name: etcd, image: x}]}", "PatchReplacesCommand"),
        ("etcd.yaml", "spec: {containers: [{name: ectd, tty: true}]}", "PatchContainerWithoutImage"),
        ("kubeletconfiguration.yaml", "evictionHard: {memory.available: 1Gi}", "PartialEvictionHard"),
        ("kubeletconfiguration.yaml", "kind: Pod", "PatchChangesIdentity"),
        ("node+json.yaml", "- {op: add, path: /spec/taints, value: [{key: a}]}", "PatchReplacesTaints"),
    ],
)
def test_pitfalls(name, text, code):
    assert [(p.code, p.source) for p in patched({name: text}).problems] == [(code, Source(name, 1))]


def test_merging_the_eviction_defaults_helps_only_where_the_kubelet_can():
    files = {"kubeletconfiguration.yaml": "evictionHard: {memory.available: 1Gi}\nmergeDefaultEvictionSettings: true"}
    assert patched(files).problems == ()
    assert [problem.code for problem in patched(files, OLDEST).problems] == ["UnknownField", "PartialEvictionHard"]


@pytest.mark.parametrize(
    ("name", "text", "code", "words"),
    [
        ("etcd.yaml", "spec:\n  containers: [{image: x}]", "PatchFailed", "has no name"),
        ("etcd.yaml", "spec:\n  $patch: merge", "PatchFailed", "delete or replace"),
        ("etcd.yaml", "spec:\n  hostname: no", "WrongType", "must be text"),
        ("etcd.yaml", "\nkind: Deployment", "PatchChangesIdentity", "must stay Pod"),
        ("node.yaml", "metadata:\n  name: other", "PatchChangesIdentity", "--node-name"),
        ("node.yaml", "spec:\n  taints: [a=b:NoSchedule]", "WrongType", "must be a map"),
        ("etcd+json.yaml", "\n- {op: remove, path: /spec/no}", "PatchFailed", "does not exist"),
        ("etcd+json.yaml", "\n- {op: add, path: /spec/volumes/-, value: {}}", "PatchFailed", "put the operation"),
        ("etcd+json.yaml", "\n- {op: add, path: /spec/containers/3/tty, value: y}", "PatchFailed", "a list of 1"),
        ("etcd+json.yaml", "\n- {op: test, path: /kind, value: Node}", "PatchFailed", "test of /kind"),
        ("etcd+json.yaml", "\n- {op: append, path: /a}", "InvalidPatch", "not an operation"),
        ("etcd+json.yaml", "\nspec: {}", "InvalidPatch", "rename the file to etcd.yaml"),
        ("etcd.yaml", "\n- {op: remove, path: /a}", "InvalidPatch", "rename the file to etcd+json.yaml"),
        ("etcd.yaml", "\na: b: c", "InvalidYAML", "indentation"),
    ],
)
def test_refusals_name_the_line_and_the_cause(name, text, code, words):
    problem = refusal({name: text})
    assert (problem.code, problem.source) == (code, Source(name, 2))
    assert words in problem.cause + problem.fix


def test_a_json_patch_cannot_grow_without_bound():
    doubling = "".join(f"- {{op: copy, from: /spec, path: /spec/a{n}}}\n" for n in range(40))
    deepening = "".join(f"- {{op: add, path: /spec{'/a' * n}, value: {{}}}}\n" for n in range(1, 120))
    assert [refusal({"etcd+json.yaml": text}).code for text in (doubling, deepening)] == ["InputTooLarge"] * 2


@pytest.mark.parametrize("name", ["node.yaml", "node+merge.yaml"])
def test_node_taints_merge_by_key_and_effect(name):
    def taints(*patches):
        text = "\n---\n".join(f"spec: {{taints: {patch}}}" for patch in patches)
        return patched({name: text}).value["spec"].get("taints")

    one, two = {"key": "a", "effect": "NoSchedule", "value": "1"}, {"key": "a", "effect": "NoExecute"}
    assert taints([one | {"value": "0"}, two], [one]) == [CONTROL_PLANE, one, two]
    assert taints([]) == taints("[null]") == [CONTROL_PLANE]
    assert taints([one, two], [{"key": "a", "effect": "NoExecute", "$patch": "delete"}]) == [CONTROL_PLANE, one]
    assert taints([one, two], [{"key": "a", "$patch": "delete"}]) == [CONTROL_PLANE]
    assert taints([one, {"$patch": "replace"}]) == [one]
    assert taints("null") is None


def test_a_json_patch_can_add_to_a_node_that_has_no_taints_or_annotations():
    worker = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}, "spec": {}}
    text = "- {op: add, path: /spec/taints/-, value: {key: a}}\n- {op: add, path: /metadata/annotations/x~1y, value: z}"
    added = {"metadata": {"name": "n1", "annotations": {"x/y": "z"}}, "spec": {"taints": [{"key": "a"}]}}
    assert patched({"node+json.yaml": text}, base=worker).value == worker | added


@pytest.mark.parametrize(
    ("name", "needed"),
    [
        ("etcd.yml", "etcd.yaml"),
        ("etcd.YAML", "etcd.yaml"),
        ("etcd.yaml.txt", "etcd.yaml"),
        ("etcd+json", "etcd+json.yaml"),
        ("KubeletConfiguration+merge.yaml", "kubeletconfiguration+merge.yaml"),
        ("kubelet-config.json", "kubeletconfiguration.json"),
        ("10-kube-scheduler+json.yaml", "kube-scheduler-10+json.yaml"),
        ("apiserver_audit.yaml", "kube-apiserver-audit.yaml"),
        ("kube-sheduler.yaml", "kube-scheduler.yaml"),
        ("coredns.yaml", "corednsdeployment.yaml"),
        ("etcd+JSON.yaml", "etcd+json.yaml"),
        ("etcd+stratgic.yaml", "etcd+strategic.yaml"),
        ("etcd.a+merge.yaml", "etcd-a+merge.yaml"),
    ],
)
def test_a_misnamed_file_is_given_the_name_it_needs(name, needed):
    assert [(p.code, p.fix) for p in PatchSet.of({name: "#"}).problems] == [("PatchFileName", f"rename it to {needed}")]
    assert PatchSet.of({needed: "#"}).problems == ()


def test_problems_are_gathered_and_leftovers_passed_over():
    leftovers = ["README.md", "etcd.yaml~", ".etcd.yaml.swp", "#etcd.yaml#", "._etcd.yaml", "etcd.yaml.orig", "LICENSE"]
    files = {"etcd.json": "\n", "etcd.yaml": "a: [", "node.yml": "", "notes.yaml": "", "node.yaml": "a: 1\na: 2"}
    assert summary(PatchSet.of(dict.fromkeys(leftovers, "{") | files, "p").problems) == [
        ("PatchFileSkipped", "p/etcd.json", True),
        ("InvalidYAML", "p/etcd.yaml:1", False),
        ("DuplicateKey", "p/node.yaml:2", True),
        ("PatchFileName", "p/node.yml", False),
        ("PatchFileSkipped", "p/notes.yaml", True),
    ]
