"""Configurations whose every field is well formed, and that still stop a component or harm the cluster."""

import json

import pytest

from joinctl.cli.app import run
from joinctl.config.model import Arg
from joinctl.host import facts
from joinctl.inputs.config_check import check_file
from joinctl.kubelet import flags, per_node
from tests.final_settings import API_SERVER, KUBELET_AT_ONCE, KUBELET_LATER, KUBELET_TAKES

HEADERS = {
    "init": "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n",
    "join": "apiVersion: kubeadm.k8s.io/v1beta4\nkind: JoinConfiguration\n",
    "cluster": "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3\n",
    "kubelet": "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n",
}
ADDRESS = "localAPIEndpoint: {advertiseAddress: 10.1.1.1}"
DUAL = "networking: {podSubnet: '10.8.0.0/16,fd08::/56'}\n"


def args(section, given, field="extraArgs"):
    return f"{section}: " + json.dumps({field: [{"name": name, "value": value} for name, value in given.items()]})


def kubelet_args(given):
    return args("nodeRegistration", given, "kubeletExtraArgs")


def container(body):
    return {"kube-apiserver.yaml": f"spec: {{containers: [{{name: kube-apiserver, {body}}}]}}"}


@pytest.fixture
def judge(tmp_path, monkeypatch):
    monkeypatch.setattr(facts, "kubelet_version", lambda: None)

    def verdict(patches=None, **bodies):
        (tmp_path / "c.yaml").write_text("\n---\n".join(HEADERS[kind] + body for kind, body in bodies.items()))
        (tmp_path / "p").mkdir(exist_ok=True)
        for name, text in (patches or {}).items():
            (tmp_path / "p" / name).write_text(text)
        return check_file(str(tmp_path / "c.yaml"), str(tmp_path / "p") if patches else "", None, ())

    return verdict


@pytest.mark.parametrize("body", [body for body, _ in KUBELET_AT_ONCE + KUBELET_LATER])
def test_a_setting_that_the_kubelet_refuses_is_named_with_its_line(judge, body):
    (error,) = judge(kubelet=body).errors
    assert error.code in ("KubeletSetting", "KubeletConflict")
    assert body.splitlines()[error.source.line - 3].partition(":")[0] in error.cause


@pytest.mark.parametrize(
    ("given", "code", "named"),
    [
        *(({"init": ADDRESS, "cluster": args("apiServer", given)}, "", "would not start") for given, _ in API_SERVER),
        (
            {"init": kubelet_args({"kube-reserved": "cpu=1,memory=2GB"})},
            "KubeletSetting",
            "--kube-reserved[memory]",
        ),
        ({"init": kubelet_args({"eviction-hard": "memory.available<1GB"})}, "KubeletSetting", "'1GB'"),
        ({"init": kubelet_args({"node-ip": "10.0.0.1,10.0.0.2"})}, "KubeletSetting", "--node-ip"),
        ({"init": "", "patches": {"kubeletconfiguration.yaml": "maxPods: -2"}}, "KubeletSetting", "ion.yaml:1"),
        ({"init": "", "patches": container("volumeMounts: [{name: keys, mountPath: /k}]")}, "VolumeMissing", "keys"),
        ({"init": "", "patches": container("resources: {limits: {cpu: 0.2}}")}, "InvalidPod", "250m"),
        (
            {"cluster": "apiServer: {extraVolumes: [{name: mine, hostPath: /a, mountPath: /etc/ssl/certs}]}"},
            "InvalidPod",
            "ca-certs and mine",
        ),
        ({"init": ADDRESS, "cluster": "networking: {serviceSubnet: 'fd09::/112'}"}, "AddressFamily", "10.1.1.1"),
        ({"cluster": DUAL + args("controllerManager", {"node-cidr-mask-size": "25"})}, "NodeMaskMismatch", "ipv6"),
        ({"cluster": "networking: {podSubnet: 10.8.0.0/24, serviceSubnet: 10.8.0.0/26}"}, "SubnetOverlap", "/26"),
        ({"cluster": "networking: {podSubnet: 10.8.0.0/16, serviceSubnet: 10.8.0.0/16}"}, "SubnetOverlap", "/16"),
    ],
)
def test_what_cannot_start_is_refused(judge, given, code, named):
    (error,) = judge(**given).errors
    assert error.code == code or (not code and error.code in ("InvalidArgument", "FlagMissing", "AddressFamily"))
    assert named in f"{error} {error.fix}"


@pytest.mark.parametrize(
    ("given", "code", "named"),
    [
        ({"cluster": "networking: {podSubnet: 10.8.0.0/16, serviceSubnet: 10.8.0.0/20}"}, "SubnetOverlap", "/20"),
        ({"cluster": args("apiServer", {"encryption-provider-config": "/etc/e.yaml"})}, "NotMounted", "/etc/e.yaml"),
        ({"cluster": args("apiServer", {"audit-log-path": "/etc/kubernetes/pki/a"})}, "NotMounted", "read-only"),
        ({"cluster": "etcd:\n  " + args("local", {"data-dir": "/data"})}, "NotMounted", "lost at each restart"),
        ({"cluster": args("apiServer", {"secure-port": "443"})}, "ProbeMismatch", "bindPort"),
        ({"cluster": args("scheduler", {"secure-port": "443"})}, "ProbeMismatch", "10259"),
        ({"cluster": args("apiServer", {"anonymous-auth": "false"})}, "ProbeMismatch", "probes"),
        ({"cluster": args("apiServer", {"enable-admission-plugins": "A"})}, "DefaultDropped", "NodeRestriction"),
        ({"cluster": args("apiServer", {"authorization-mode": "RBAC"})}, "DefaultDropped", "Node"),
        ({"cluster": args("controllerManager", {"controllers": "*"})}, "DefaultDropped", "bootstrapsigner"),
        (
            {
                "cluster": "controlPlaneEndpoint: lb\netcd:\n  "
                + args("local", {"listen-peer-urls": "https://[fd01::1]:1"})
            },
            "SharedNodeValue",
            "etcd+json.yaml",
        ),
        ({"kubelet": "clusterDNS: [169.254.20.10]"}, "SettingsDisagree", "10.96.0.10"),
        ({"init": kubelet_args({"cluster-domain": "corp.test"})}, "SettingsDisagree", "--cluster-domain"),
        ({"kubelet": "staticPodPath: /etc/pods"}, "SettingsDisagree", "/etc/kubernetes/manifests"),
        ({"kubelet": "evictionHard: {nodefs.available: 5%}"}, "PartialEvictionHard", "memory.available"),
        ({"init": kubelet_args({"eviction-hard": "nodefs.available<5%"})}, "PartialEvictionHard", "memory.available"),
        (
            {"init": "nodeRegistration: {taints: [{key: node-role.kubernetes.io/master, effect: NoSchedule}]}"},
            "RetiredTaint",
            "node-role.kubernetes.io/control-plane",
        ),
    ],
)
def test_what_can_work_only_warns(judge, given, code, named):
    verdict = judge(**given)
    (warning,) = verdict.warnings
    assert (verdict.errors, warning.code, warning.source.name[-6:]) == ((), code, "c.yaml")
    assert named in f"{warning} {warning.fix}"


@pytest.mark.parametrize(
    "given",
    [
        *({"kubelet": body} for body in KUBELET_TAKES),
        {"kubelet": "maxPods: -1", "init": kubelet_args({"max-pods": "20"})},
        {"kubelet": "cpuManagerPolicy: static", "patches": {"kubeletconfiguration.yaml": "reservedSystemCPUs: '0'"}},
        {"kubelet": "evictionHard: {nodefs.available: 5%}\nmergeDefaultEvictionSettings: true"},
        {"kubelet": "evictionHard: {nodefs.available: 0%}"},
        {"kubelet": "clusterDNS: [10.0.0.53]", "cluster": "dns: {disabled: true}"},
        {"init": kubelet_args({"node-ip": "'10.0.0.1'", "node-labels": '"a=b,c=d"'})},
        {"init": "localAPIEndpoint: {bindPort: 443}", "cluster": args("apiServer", {"secure-port": "443"})},
        {"cluster": args("apiServer", {"audit-log-path": "/dev/stdout", "oidc-ca-file": "/etc/ssl/certs/a"})},
        {"cluster": "controlPlaneEndpoint: lb\n" + args("scheduler", {"bind-address": "0.0.0.0"})},
        {"cluster": DUAL + args("controllerManager", {"node-cidr-mask-size-ipv4": "25"})},
        {"cluster": "networking: {serviceSubnet: 'fd09::/112'}"},
        {
            "join": "discovery: {file: {kubeConfigPath: /a}}\n"
            "controlPlane: {localAPIEndpoint: {advertiseAddress: 'fd01::1'}}"
        },
        {"init": "", "patches": container("resources: {limits: {cpu: 0.25, memory: 1Gi}, requests: {memory: 1G}}")},
    ],
)
def test_the_nearest_sound_configurations_pass_in_silence(judge, given):
    verdict = judge(**given)
    assert (verdict.errors, verdict.warnings) == ((), ())


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("x:///'vm-1'", ["--a=x:///vm-1"]),
        ('"b c"', ["--a=b c"]),
        (r"b\ c", ["--a=b c"]),
        ("b --c=d  --e f --g", ["--a=b", "--c=d", "--e=f", "--g=true"]),
        ("", ["--a="]),
        ("b c", ["--a=b c"]),
        ("it's", ["--a=it's"]),
        ("b\\", ["--a=b\\"]),
    ],
)
def test_an_extra_argument_of_the_kubelet_means_what_it_does_under_kubeadm(value, words):
    assert [flag.word for flag in flags.extra([Arg("a", value)])] == words


def test_what_is_not_uploaded_is_not_inherited_either():
    own = {"providerID": "x://1", "podCIDR": "10.8.0.0/24", "address": "10.0.0.1", "healthzBindAddress": "fd01::1"}
    own["registerWithTaints"] = [{"key": "node-role.kubernetes.io/master", "effect": "NoSchedule"}]
    config = own | {"maxPods": 9}
    assert per_node.own(config) == own
    assert per_node.inheritable(config) == {"maxPods": 9}
    assert {value.field for value in per_node.found_in(config)} == own.keys()


def test_a_commands_flags_may_stand_before_it(capsys):
    assert run(["--kubeconfig", "/no/such.conf", "token", "list"]) == 3
    assert "/no/such.conf" in capsys.readouterr().err
    assert run(["config", "--kubeconfig=/a", "images", "list", "--kubernetes-version=1.34.3"]) == 0
    assert "kube-apiserver:v1.34.3" in capsys.readouterr().out


def test_the_version_flag(capsys):
    assert (run(["--version"]), run(["version"])) == (0, 0)
    by_flag, by_command = capsys.readouterr().out.splitlines()
    assert by_flag == by_command


def test_ahead_of_a_join_what_the_cluster_may_supply_is_not_refused(judge):
    patches = container("volumeMounts: [{name: keys, mountPath: /k}]")
    patches["kubeletconfiguration.yaml"] = "cpuManagerPolicy: static\nclusterDNS: [10.9.0.10]\nmaxPods: -1"
    verdict = judge(patches, join="discovery: {file: {kubeConfigPath: /a}}\ncontrolPlane: {}")
    assert [problem.code for problem in verdict.errors] == ["KubeletSetting"]
    assert {problem.code for problem in verdict.warnings} == {"KubeletConflict", "VolumeMissing"}
