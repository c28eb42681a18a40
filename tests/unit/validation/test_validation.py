"""The checks on flags, labels, taints and whole files, and the `config` commands."""

import copy
import io
import json
import random
import stat

import pytest

from joinctl import documents
from joinctl.cli.app import run
from joinctl.config.model import Taint
from joinctl.errors import Source
from joinctl.host import cri, facts
from joinctl.inputs import config_check
from joinctl.releases.table import NEWEST, OLDEST
from joinctl.validation import flags, nodes
from joinctl.versions import Version

HEADER = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: "
GOOD = f"""\
{HEADER}InitConfiguration
bootstrapTokens: [{{token: abcdef.0123456789abcdef, ttl: 1h, description: "{{{{ free text }}}}"}}]
localAPIEndpoint: {{advertiseAddress: 10.0.0.1, bindPort: 6443}}
nodeRegistration:
  name: "cp-{{instance_id}}"
  taints: [{{key: a, value: b, effect: NoSchedule}}]
  kubeletExtraArgs: [{{name: node-labels, value: a=b}}]
---
{HEADER}ClusterConfiguration
kubernetesVersion: 1.34.3
controlPlaneEndpoint: lb
featureGates: {{NodeLocalCRISocket: true}}
networking: {{podSubnet: 10.244.0.0/16, serviceSubnet: 10.96.0.0/16}}
etcd: {{external: {{endpoints: ["https://a:2379"], caFile: /a}}}}
apiServer:
  certSANs: [a]
  extraArgs: [{{name: bind-address, value: $(ADDRESS)}}]
  extraEnvs: [{{name: ADDRESS, value: 10.0.0.1}}]
  extraVolumes: [{{name: a, hostPath: /a, mountPath: /a}}]
---
{HEADER}JoinConfiguration
controlPlane: {{certificateKey: {"ab" * 32}}}
discovery:
  bootstrapToken: {{token: abcdef.0123456789abcdef, apiServerEndpoint: "lb:6443", caCertHashes: ["sha256:{"cd" * 32}"]}}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
clusterDNS: [10.96.0.10]
featureGates: {{GracefulNodeShutdown: true}}
registerWithTaints: [{{key: c, effect: NoExecute}}]
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: ipvs
"""


@pytest.fixture(autouse=True)
def _no_kubelet(monkeypatch):
    monkeypatch.setattr(facts, "kubelet_version", lambda: None)


def arguments(component, *words, version=NEWEST):
    return flags.check_arguments(component, [(word, Source("f", line)) for line, word in enumerate(words)], version)


def validate(tmp_path, capsys, text, *words):
    (tmp_path / "c.yaml").write_text(text)
    status = run(["config", "validate", "--config", str(tmp_path / "c.yaml"), "-o", "json", *words])
    printed = capsys.readouterr()
    return status, json.loads(printed.out), printed.out + printed.err


def test_hidden_flags_ga_gates_and_every_way_to_write_a_flag_pass():
    words = ["--kubelet-port", "1", "--profiling", "--audit_log_path", "-", "-v=2", "-v", "2", "$(MORE)"]
    assert arguments("kube-apiserver", *words, "--feature-gates=kube:SidecarContainers=true, AllAlpha=false,") == []


@pytest.mark.parametrize(
    ("component", "words", "code", "advice"),
    [
        ("kube-scheduler", ["--policy-configmap", "a"], "UnknownFlag", "KubeSchedulerConfiguration"),
        ("kube-apiserver", ["--audit-log-pth=a"], "UnknownFlag", "did you mean --audit-log-path?"),
        ("kube-apiserver", ["--cloud-provider=external"], "UnknownFlag", "v1.32 was the last"),
        ("kube-apiserver", ["--max-pods=1"], "UnknownFlag", "belongs to kubelet"),
        ("kubelet", ["----node-ip=a"], "UnknownFlag", "no dashes"),
        ("kubelet", ["--node-ip hush"], "UnknownFlag", "--node-ip=VALUE"),
        ("kubelet", ["--node-ip"], "InvalidArgument", "--node-ip=VALUE"),
        ("kubelet", ["--fail-swap-on", "hush"], "InvalidArgument", "need the ="),
        ("kubelet", ["--feature-gates", "NodeSwop=true"], "UnknownFeatureGate", "NodeSwap"),
        ("kubelet", ["--feature-gates=NodeSwap"], "InvalidArgument", "=true"),
        ("kubelet", ["--feature-gates=SidecarContainers=false"], "LockedFeatureGate", "remove"),
    ],
)
def test_a_bad_argument_is_one_error(component, words, code, advice):
    (problem,) = arguments(component, *words)
    assert (problem.code, problem.warning, problem.source.name) == (code, False, "f")
    assert advice in problem.fix
    assert "hush" not in repr(problem)


def test_past_the_tables_there_are_only_warnings():
    assert [p.warning for p in arguments("kubelet", "--a", "--feature-gates=B=true", version=Version(1, 99))] == [1, 1]
    newer = "--feature-gates=KubeletCrashLoopBackOffMax=true"
    assert [(p.warning, p.fix) for p in arguments("kubelet", newer, version=OLDEST)] == [(0, "it needs v1.32 or later")]
    assert [p.warning for p in arguments("kubelet", newer, "--a", version=Version(1, 31, 9))] == [False, True]
    assert arguments("kube-apiserver", "--emulated-version=1.32", "--feature-gates=SidecarContainers=false") == []


def test_labels_and_taints():
    allowed = ["a", "kubernetes.io", "notk8s.io/a", "kubernetes.io/os", "x.node.kubernetes.io/a"]
    restricted = ["node-role.kubernetes.io/worker", "k8s.io/a", "topology.kubernetes.io/rack"]
    assert list(filter(nodes.is_restricted, allowed + restricted)) == restricted
    labels = {restricted[0]: "", "a b": "", "c": "d/e", "f": "${G}"}
    found = nodes.check_labels(labels, node="n", restricted_allowed=False, locate=Source)
    assert [p.code for p in found] == ["RestrictedLabel", "InvalidLabel", "InvalidLabel", "UnrenderedTemplate"]
    assert found[0].fix.endswith("kubectl label node n node-role.kubernetes.io/worker=")
    assert nodes.check_labels(labels, node="n", restricted_allowed=True, locate=Source) == found[1:]
    good = Taint(key="a/b", effect="NoSchedule")
    taints = [good, good, Taint(key="a/b", value="c", effect="NoSchedule"), Taint(key="d"), Taint(effect="NoExecute")]
    assert [p.source.line for p in nodes.check_taints((t, Source("f", n)) for n, t in enumerate(taints))] == [2, 3, 4]
    assert [p.code for p in nodes.check_name("a." * 32 + "a", None)] == ["InvalidNodeName"]


@pytest.mark.parametrize("template", ["${X}", "$X", "{{ x }}", "<your-value>", "<%= x %>", "__X__"])
@pytest.mark.parametrize("value", ['"cp-{instance_id}"', "10.0.0.1", "10.244.0.0/16", "abcdef.0123456789abcdef"])
def test_unrendered_templates(tmp_path, capsys, template, value):
    status, result, _ = validate(tmp_path, capsys, GOOD.replace(value, f'"{template}"', 1))
    assert (status, [problem["code"] for problem in result["error"]["problems"]]) == (3, ["UnrenderedTemplate"])


def test_validate_reports_everything_at_once_and_no_secret(tmp_path, capsys):
    assert validate(tmp_path, capsys, GOOD)[:2] == (0, {"ok": True, "kubernetesVersion": "v1.34.3", "warnings": []})
    (tmp_path / "p").mkdir()
    (tmp_path / "p/kube-scheduler+json.yaml").write_text(
        "- {op: add, path: /spec/containers/0/command/-, value: --policy-configmap=a}"
    )
    text = GOOD.replace("0123456789abcdef", "HushHush").replace("ab" * 32, "HushHush").replace("10.244.", "10.96.")
    text = text.replace("certSANs", "certSans").replace("clusterDNS", "clusterDns")
    text = text.replace("localAPIEndpoint", f"patches: {{directory: {tmp_path}/p}}\nlocalAPIEndpoint")
    status, result, printed = validate(tmp_path, capsys, text)
    expected = [("InvalidToken", 3), ("SubnetOverlap", 16), ("UnknownField", 19), ("InvalidCertificateKey", 26)]
    expected += [("InvalidToken", 28), ("UnknownFlag", 1)]
    assert (status, [(problem["code"], problem["line"]) for problem in result["error"]["problems"]]) == (3, expected)
    assert [(problem["code"], problem["line"]) for problem in result["warnings"]] == [("UnknownField", 32)]
    assert "HushHush" not in printed
    names = ",".join(code.lower() for code, _ in expected)
    assert validate(tmp_path, capsys, text, "--ignore-preflight-errors", names)[0] == 0


def test_a_files_own_list_ignores_a_check(tmp_path, capsys):
    text = HEADER + "ResetConfiguration\nother: 1\n"
    assert validate(tmp_path, capsys, text)[0] == 3
    assert validate(tmp_path, capsys, text + "ignorePreflightErrors: [UnknownField]")[0] == 0


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_no_value_in_any_place_causes_a_traceback(tmp_path):
    chance, good = random.Random(4), [document.value for document in documents.parse(GOOD, "")]
    junk = [None, "", " ", "x", "\u00b2/\u00b2", "[", "${a}", -1, 1.5, True, [], [None], [[]], [1], {}, {"a": {}}]
    refused = 0
    for _ in range(150):
        values = copy.deepcopy(good)
        for parent, key in chance.sample(list(places(values)), 3):
            parent[key] = chance.choice(junk)
        text = documents.dump_all(values)
        (tmp_path / "c.yaml").write_text(text.replace("v1beta4", chance.choice(["v1beta3", "v1beta4", "v1beta4"])))
        refused += bool(config_check.check_file(str(tmp_path / "c.yaml"), "", None, ()).errors)
    assert refused > 100


def test_migrate_mends_a_map_and_writes_privately_or_not_at_all(tmp_path):
    old, new = tmp_path / "old.yaml", tmp_path / "new.yaml"
    words = ["config", "migrate", f"--old-config={old}", f"--new-config={new}"]
    old.write_text(HEADER + "ClusterConfiguration\nscheduler: {extraArg: {v: '2'}}")
    assert (run(words), new.exists()) == (3, False)
    old.write_text(old.read_text().replace("extraArg", "extraArgs"))
    assert (run(words), stat.S_IMODE(new.stat().st_mode)) == (0, 0o600)
    assert documents.load(new.read_bytes(), "")["scheduler"] == {"extraArgs": [{"name": "v", "value": "2"}]}


def test_images_need_only_the_fields_that_name_them(tmp_path, capsys):
    (tmp_path / "c.yaml").write_text(GOOD.replace("abcdef.0123456789abcdef", "$TOKEN"))
    words = ["config", "images", "list", f"--config={tmp_path}/c.yaml"]
    assert run([*words, "--kubernetes-version=stable-1.32", "--image-repository=a.b"]) == 0
    assert capsys.readouterr().out.splitlines()[0] == "a.b/kube-apiserver:v1.32.3"
    assert [run([*words, flag]) for flag in ("--kubernetes-version=1.32", "--image-repository=https://a")] == [3, 3]


def test_a_label_means_the_installed_kubelet_if_it_fits(monkeypatch):
    monkeypatch.setattr(facts, "kubelet_version", lambda: Version(1, 33, 9))
    found = [str(config_check.offline_version(text)) for text in ("", "stable-1", "latest-1.33", "stable-1.31")]
    assert found == ["v1.33.9", "v1.33.9", "v1.33.9", "v1.31.4"]


def test_migrate_prints_utf8_in_any_locale(tmp_path, monkeypatch):
    (tmp_path / "c.yaml").write_bytes(f"{HEADER}ClusterConfiguration\nclusterName: \u00e9".encode())
    stdout = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr("sys.stdout", stdout)
    assert run(["config", "migrate", f"--old-config={tmp_path}/c.yaml"]) == 0
    assert documents.load(stdout.buffer.getvalue(), "")["clusterName"] == "\u00e9"


def test_images_are_pulled_whatever_the_policy_and_a_dead_runtime_is_one_error(tmp_path, capsys, monkeypatch):
    (tmp_path / "c.yaml").write_text(HEADER + "InitConfiguration\nnodeRegistration: {imagePullPolicy: Never}")
    words = ["config", "images", "pull", f"--config={tmp_path}/c.yaml", f"--cri-socket={tmp_path}/s"]
    assert run(words) != 0
    assert capsys.readouterr().err.count("error:") == 1
    pulled = []
    monkeypatch.setattr(cri.Runtime, "has_image", lambda *_: True)
    monkeypatch.setattr(cri.Runtime, "pull", lambda _, image: pulled.append(image))
    assert (run(words), len(set(pulled))) == (0, 7)


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("10.96.0.0/16", "10.96.0.0/29", "InvalidSubnet"),
        ("GracefulNodeShutdown: true", "SidecarContainers: false", "LockedFeatureGate"),
    ],
)
def test_a_mistake_that_only_the_rendered_files_meet(tmp_path, capsys, old, new, code):
    status, result, _ = validate(tmp_path, capsys, GOOD.replace(old, new))
    assert (status, [problem["code"] for problem in result["error"]["problems"]]) == (3, [code])
