"""Configuration, as real kubeadm judges, prints and migrates it; and the flag tables, against the real components."""

import json

import pytest

from joinctl import documents
from joinctl.errors import InputError
from joinctl.inputs.config_check import check_file
from joinctl.releases import RELEASES
from joinctl.releases.flags import COMPONENTS, table
from joinctl.validation import flags
from joinctl.versions import Version
from lab import binaries
from lab.sandbox import Sandbox
from scripts import generate_flags
from tests.parity.config_cases import AGREED, CLUSTER, MORE_LENIENT, PIN, STRICTER, TOKEN

TESTED = tuple(map(Version.parse, binaries.compared()))
NEWEST = TESTED[-1]
OLD = f"""
apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
bootstrapTokens: [{{token: {TOKEN}, ttl: 90m, description: first}}]
localAPIEndpoint: {{advertiseAddress: 10.0.0.1, bindPort: 8443}}
nodeRegistration:
  name: One
  criSocket: /run/crio/crio.sock
  taints: [{{key: a, value: b, effect: NoSchedule}}]
  kubeletExtraArgs: {{v: "2", node-ip: 10.0.0.1}}
patches: {{directory: /a}}
skipPhases: [addon/kube-proxy]
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
kubernetesVersion: {str(NEWEST)[1:]}
controlPlaneEndpoint: lb
networking: {{podSubnet: 10.244.0.0/16}}
dns: {{imageTag: v1.12.0}}
etcd: {{local: {{extraArgs: {{quota-backend-bytes: "1"}}, serverCertSANs: [a]}}}}
apiServer:
  timeoutForControlPlane: 7m
  certSANs: [LB.example.com]
  extraArgs: {{profiling: "false", audit-log-path: "-"}}
  extraVolumes: [{{name: a, hostPath: /a, mountPath: /b, readOnly: true, pathType: File}}]
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: JoinConfiguration
controlPlane: {{localAPIEndpoint: {{advertiseAddress: 10.0.0.2}}}}
nodeRegistration: {{name: two, criSocket: "unix:///a", taints: []}}
discovery:
  timeout: 2m
  bootstrapToken: {{token: {TOKEN}, apiServerEndpoint: "lb:8443", caCertHashes: ["{PIN}"]}}
"""


def sandbox(folder, version):
    return Sandbox(folder / "box", version=str(version)[1:], addresses=["10.77.0.11/24", "fd77::11/64"])


def verdicts(box, version, kind, body):
    """Whether kubeadm accepts it, and joinctl's errors."""
    header = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: {}\n".format
    text = header(CLUSTER) + f"kubernetesVersion: {version}\n" + ("" if kind == CLUSTER else "---\n" + header(kind))
    path = box.write("/etc/config.yaml", text + body + "\n")
    accepted = box.run("kubeadm", "config", "validate", "--config=/etc/config.yaml", check=False).returncode == 0
    try:
        return accepted, [problem.code for problem in check_file(str(path), "", None, ()).errors]
    except InputError as error:
        return accepted, [error.code]


@pytest.mark.parametrize(
    "version", [*(pytest.param(old, marks=pytest.mark.slow) for old in TESTED[:-1]), NEWEST], ids=str
)
def test_both_tools_accept_and_refuse_the_same(tmp_path, version):
    with sandbox(tmp_path, version) as box:
        results = {case: verdicts(box, version, *case) for case in AGREED}
    assert [(case, errors) for case, (accepted, errors) in results.items() if accepted == bool(errors)] == []
    assert 0.3 < sum(accepted for accepted, _ in results.values()) / len(results) < 0.7


def test_where_the_tools_differ_on_purpose(tmp_path):
    version = Version.parse(binaries.NEWEST)  # Later releases have caught up with some.
    with sandbox(tmp_path, version) as box:
        assert [verdicts(box, version, *case) for case in MORE_LENIENT] == [(False, [])] * len(MORE_LENIENT)
        results = [verdicts(box, version, kind, body) for kind, body, _ in STRICTER]
    assert results == [(True, [code]) for _, _, code in STRICTER]


@pytest.mark.parametrize("version", [TESTED[0], NEWEST], ids=str)
def test_printed_defaults_and_images_are_kubeadms(tmp_path, version):
    components = "--component-configs=KubeletConfiguration,KubeProxyConfiguration"
    with sandbox(tmp_path, version) as box:
        for words in (["init-defaults", components], ["join-defaults"], ["reset-defaults"]):
            ours, theirs = (box.run(tool, "config", "print", *words).stdout for tool in ("joinctl", "kubeadm"))
            # kubeadm names the first release of its series, and joinctl the installed kubelet's.
            assert ours == theirs.replace(f"Version: 1.{version.minor}.0", f"Version: {str(version)[1:]}")
        words = ["images", "list", f"--kubernetes-version={version}", "--image-repository=a.b/c", "-o=json"]
        assert json.loads(box.run("joinctl", "config", *words).stdout) == json.loads(
            box.run("kubeadm", "config", *words).stdout
        )


def test_migration_gives_kubeadms_documents(tmp_path):
    with sandbox(tmp_path, NEWEST) as box:
        box.write("/etc/old.yaml", OLD)
        ours, theirs = (
            [
                each.value
                for each in documents.parse(box.run(tool, "config", "migrate", "--old-config=/etc/old.yaml").stdout, "")
            ]
            for tool in ("joinctl", "kubeadm")
        )
    del theirs[0]["timeouts"]["discovery"]
    for document in (theirs[0], theirs[2]):
        del document["nodeRegistration"]["imagePullSerial"]
    assert ours == theirs


@pytest.mark.parametrize("version", TESTED, ids=str)
def test_components_accept_what_the_tables_hold_and_refuse_what_other_releases_have(tmp_path, version):
    with sandbox(tmp_path, version) as box:
        for component in COMPONENTS:
            known, others = table(component, version), [table(component, other.basis) for other in RELEASES]
            listed = generate_flags.HELP_FLAG.findall(box.run(component, "--help").output)
            shown = {name.replace("_", "-") for name, _ in listed} - generate_flags.NOT_UPSTREAM
            assert shown <= known.flags
            for name in frozenset().union(*(other.flags for other in others)) - shown:
                real = generate_flags.probe_flag(box, component, name)
                assert (real is None) == bool(flags.check_arguments(component, [(f"--{name}=1", None)], version)), name
                assert (real == "switch") == (name in known.switches), name
            strangers = sorted(frozenset().union(*(other.gates for other in others)) - known.gates)[::25]
            assert generate_flags.probe_gates(box, component, {*known.gates, *strangers}) == (known.gates, known.locked)


@pytest.mark.slow
def test_tables_are_what_the_generator_writes(monkeypatch):
    monkeypatch.setattr("sys.argv", ["generate_flags", "--check"])
    assert generate_flags.main() == 0
