"""The release table. The expected values are what each release's own kubeadm and components did, or 1.37's source."""

import ast
import difflib
import re
from dataclasses import replace
from pathlib import Path

import pytest

from joinctl import documents
from joinctl.config.control_plane import COMPONENTS, ControlPlane
from joinctl.config.load import load, stored_cluster
from joinctl.config.model import Arg, ClusterConfiguration, ControlPlaneComponent, EtcdSettings, LocalEtcd
from joinctl.errors import InputError
from joinctl.host.checks import kernel
from joinctl.host.checks.needs import Needs
from joinctl.inputs.config_check import check_file
from joinctl.kubelet.flags import Flag
from joinctl.manifests import health, images
from joinctl.manifests.etcd import etcd_pod, written_for
from joinctl.manifests.pods import static_pod
from joinctl.objects import coredns, kube_proxy, kubelet_config, uploads
from joinctl.patching import PatchSet
from joinctl.pki import certificates, signing
from joinctl.releases import RELEASES, release, skew
from joinctl.releases.flags import table
from joinctl.schema.types import structs
from joinctl.validation import flags
from joinctl.versions import Version

V = Version.parse
CLUSTER = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: {}\n{}\n"
EXTERNAL = "etcd: {external: {endpoints: ['http://192.0.2.1:2379']%s}}"


def machine(version, **fields):
    cluster = ClusterConfiguration(kubernetes_version=version, **fields)
    return ControlPlane(cluster=cluster, name="a", address="192.0.2.1")


@pytest.fixture
def validate(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def errors(version, body):
        (tmp_path / "c.yaml").write_text(CLUSTER.format(version, body))
        return [f"{found.cause}: {found.fix}" for found in check_file(str(tmp_path / "c.yaml"), "", None, ()).errors]

    return errors


@pytest.mark.parametrize("entry", RELEASES, ids=lambda entry: entry.basis.series_name)
def test_each_entry_has_its_own_data(entry):
    assert entry.data("flags")["release"] == str(entry.basis)
    assert "feature-gates" in table("kubelet", entry.basis).flags
    assert "updateStrategy" in structs(entry.basis)["DaemonSetSpec"]


@pytest.mark.parametrize(
    "row",
    [
        "1.31.13 3.5.15-0 v1.11.3 3.10",
        "1.31.14 3.5.24-0 v1.11.3 3.10",
        "1.32.9 3.5.16-0 v1.11.3 3.10",
        "1.32.10 3.5.24-0 v1.11.3 3.10",
        "1.33.5 3.5.21-0 v1.12.0 3.10",
        "1.33.6 3.5.24-0 v1.12.0 3.10",
        "1.34.1 3.6.4-0 v1.12.1 3.10.1",
        "1.34.9 3.6.5-0 v1.12.1 3.10.1",
        "1.35.6 3.6.6-0 v1.13.1 3.10.1",
        "1.36.2 3.6.8-0 v1.14.2 3.10.2",
        "1.37.2 3.7.0-0 v1.14.6 3.10.2",
        "1.99.0 3.7.0-0 v1.14.6 3.10.2",
    ],
)
def test_image_tags(row):
    version, *tags = row.split()
    cluster = machine(version).cluster
    assert [image(cluster).rpartition(":")[2] for image in (images.etcd, images.coredns, images.pause)] == tags


def rendered(version):
    cp = machine(version)
    pods = [etcd_pod(cp), *(static_pod(name, cp) for name in COMPONENTS), coredns.deployment(cp.cluster)]
    values = [*pods, kube_proxy.configuration(cp, None), kubelet_config.shared(cp.cluster, None).value]
    return [line.strip() for value in values for line in documents.dump(value).splitlines() if " image: " not in line]


FLEX = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec"
NO_FLEX = {f"- - mountPath: {FLEX}", "- name: flexvolume-dir", "- - hostPath:", f"- path: {FLEX}"}


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("1.34.3", "1.35.6", set()),
        ("1.35.6", "1.36.2", {*NO_FLEX, "- type: DirectoryOrCreate"}),
        ("1.36.2", "1.37.0", {'- mode: ""', "+ mode: iptables"}),
    ],
)
def test_all_that_differs_from_the_release_before(old, new, changes):
    """The parity tests hold 1.34.3 to its kubeadm, so this chain holds the later ones."""
    assert {line for line in difflib.ndiff(rendered(old), rendered(new)) if line[0] in "+-"} == changes


@pytest.mark.parametrize(
    ("sorts", "appends"), [("1.31.14", "1.32.12"), ("1.33.7", "1.33.8"), ("1.34.3", "1.34.4"), ("1.32.10", "1.36.0")]
)
def test_extra_args_come_last_in_later_patch_releases(sorts, appends):
    def command(version):
        extra = ControlPlaneComponent(extra_args=(Arg("v", "2"), Arg("bind-address", "::")))
        pod = static_pod("kube-scheduler", machine(version, scheduler=extra))
        return [word.partition("=")[0] for word in pod["spec"]["containers"][0]["command"][3:]]

    assert command(sorts) == ["--bind-address", "--kubeconfig", "--leader-elect", "--v"]
    assert command(appends) == ["--kubeconfig", "--leader-elect", "--v", "--bind-address"]


@pytest.mark.parametrize(
    ("version", "component", "word", "warning", "fix"),
    [
        ("1.35.0", "kubelet", "--pod-infra-container-image=a", False, "v1.34 was the last to have it; set the sandbox"),
        ("1.35.6", "kube-apiserver", "--feature-gates=ComponentSLIs=true", False, "v1.34 was the last"),
        ("1.36.2", "kubelet", "--feature-gates=MemoryManager=true", False, "v1.35 was the last"),
        ("1.36.2", "kube-apiserver", "--openshift-config=a", False, "check its spelling"),
        ("1.37.1", "kubelet", "--storage-driver-db=a", False, "v1.36 was the last"),
        ("1.37.1", "kube-controller-manager", "--concurrent-service-syncs=2", False, "cloud controller manager"),
        ("1.37.1", "kube-scheduler", "--feature-gates=SidecarContainers=true", False, "v1.36 was the last"),
        ("1.99.0", "kubelet", "--pod-infra-container-image=a", False, "v1.34 was the last"),
        ("1.37.1", "kubelet", "--never-heard-of=a", True, "check its spelling"),
        ("1.99.0", "kubelet", "--feature-gates=NeverHeardOf=true", True, "check its spelling"),
    ],
)
def test_what_a_release_removed_is_refused_and_what_it_may_have_added_is_not(version, component, word, warning, fix):
    (problem,) = flags.check_arguments(component, [(word, None)], V(version))
    assert problem.warning == warning
    assert fix in problem.fix
    assert f"v{V(version).series_name}" in problem.cause


def test_configuration_follows_the_release(validate):
    pause = "---\napiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n"
    pause += "nodeRegistration: {kubeletExtraArgs: [{name: pod-infra-container-image, value: a}]}"
    assert validate("v1.34.3", pause) == []
    assert "kubelet v1.35 has no flag --pod-infra-container-image" in validate("v1.35.0", pause)[0]
    assert validate("v1.36.2", "featureGates: {PublicKeysECDSA: true}") == []
    assert "encryptionAlgorithm: ECDSA-P256" in validate("v1.37.0", "featureGates: {PublicKeysECDSA: true}")[0]
    http = EXTERNAL % ", httpEndpoints: ['http://192.0.2.1:2382']"
    assert validate("v1.35.0", http) == []
    assert "it needs v1.35 or later" in validate("v1.34.3", http)[0]
    assert "did you mean httpEndpoints" in validate("v1.35.0", http.replace("Endpoints", "Endpoint"))[0]
    assert "httpEndpoints" in validate("v1.35.0", EXTERNAL % ", httpEndpoints: ['192.0.2.1']")[0]


@pytest.mark.parametrize(("version", "expected"), [("v1.34.3", ()), ("v1.35.6", ("http://192.0.2.1:2379",))])
def test_the_stored_configuration_has_http_endpoints_where_kubeadm_knows_them(version, expected):
    cluster = load(CLUSTER.format(version, EXTERNAL % "").encode(), "c").cluster
    text = uploads.kubeadm_config(cluster)[0]["data"]["ClusterConfiguration"]
    assert stored_cluster(text).etcd.external.http_endpoints == expected


@pytest.mark.parametrize(
    ("kubernetes", "tag", "told", "gates", "path"),
    [
        ("1.36.2", "3.5.24-0", None, False, "/readyz"),
        ("1.31.4", "v3.7.0", None, True, "/readyz"),
        ("1.31.4", "3.5.10-0", None, False, "/health"),
        ("1.31.4", "3.5", None, False, "/readyz"),
        ("1.35.6", "stable", None, False, "/readyz"),
        ("1.35.6", "2026.12.1", None, False, "/readyz"),
        ("1.37.0", "stable", None, True, "/readyz"),
        ("1.35.6", "stable", "3.7.0", True, "/readyz"),
        ("1.37.0", "stable", "3.5.9", False, "/health"),
    ],
)
def test_etcds_flags_and_probes_follow_its_version(kubernetes, tag, told, gates, path):
    cp = machine(kubernetes, etcd=EtcdSettings(local=LocalEtcd(image_tag=tag)))
    pod = etcd_pod(cp, version=told and V(told))
    (container,) = pod["spec"]["containers"]
    assert ("--feature-gates=InitialCorruptCheck=true" in container["command"]) == gates
    assert ("--experimental-initial-corrupt-check=true" in container["command"]) != gates
    assert health.url(pod) == f"http://127.0.0.1:2381{path}"
    assert ("/livez" in str(container)) == ("/readyz" in str(container)) == (path == "/readyz")
    assert etcd_pod(cp, version=written_for(pod)) == pod


@pytest.mark.parametrize(
    ("version", "tag", "flag", "fix"),
    [
        ("v1.36.2", "", "experimental-compaction-batch-limit", None),
        ("v1.37.0", "", "experimental-compaction-batch-limit", "it is now --compaction-batch-limit"),
        ("v1.37.0", "", "experimental-initial-corrupt-check", "add InitialCorruptCheck to --feature-gates"),
        ("v1.37.0", "3.6.8-0", "experimental-initial-corrupt-check", None),
        ("v1.37.0", "stable", "experimental-initial-corrupt-check", None),
        ("v1.34.3", "", "enable-v2", "the v2 API is gone"),
        ("v1.33.4", "", "enable-v2", None),
        ("v1.33.4", "", "compaction-batch-limit", "it is --experimental-compaction-batch-limit"),
    ],
)
def test_a_flag_of_another_etcd_is_refused(validate, version, tag, flag, fix):
    errors = validate(version, f"etcd: {{local: {{imageTag: '{tag}', extraArgs: [{{name: {flag}, value: '1'}}]}}}}")
    assert [fix in error for error in errors] == [True] * bool(fix)


def test_kube_proxy_is_patched_from_1_37():
    patch = "spec: {template: {spec: {containers: [{name: kube-proxy, args: [--v=2]}]}}}"
    patches = PatchSet.of({"kubeproxydaemonset.yaml": patch})

    def patched(version):
        return patches.apply("kubeproxydaemonset", kube_proxy.daemon_set(machine(version)), V(version))

    (container,) = patched("1.37.0").value["spec"]["template"]["spec"]["containers"]
    assert (container["args"], container["image"]) == (["--v=2"], "registry.k8s.io/kube-proxy:v1.37.0")
    assert "status" not in patched("1.37.0").value
    assert patched("1.36.2").value == kube_proxy.daemon_set(machine("1.36.2"))
    assert [(p.warning, p.fix) for p in patched("1.36.2").problems] == [(True, "it needs v1.37 or later")]


@pytest.mark.parametrize("version", ["1.34.3", "1.99.0"])
def test_an_unknown_way_to_merge_is_named(version):
    patches = PatchSet.of({"etcd.yaml": "spec: {$patch: blend}", "etcd+blend.yaml": "{}"})
    assert "strategic, merge or json" in patches.problems[0].cause
    with pytest.raises(InputError, match="delete or replace"):
        patches.apply("etcd", etcd_pod(machine(version)), V(version))


@pytest.mark.parametrize(
    ("kubelet", "setting", "flag", "expected"),
    [
        ("1.31.4", None, "", []),
        ("1.34.3", None, "", ["warning"]),
        ("1.34.3", True, "", ["error"]),
        ("1.35.0", None, "", ["error"]),
        ("1.36.2", False, "", []),
        ("1.36.2", True, "false", []),
        ("1.36.2", False, "true", ["error"]),
    ],
)
def test_cgroup_v1_is_an_error_only_where_the_kubelet_refuses(monkeypatch, kubelet, setting, flag, expected):
    controllers = "".join(f"{name} 1 1 1\n" for name in kernel._CONTROLLERS_V1).encode()
    host = {Path("/proc/cgroups"): controllers}
    monkeypatch.setattr(kernel.files, "read", host.get)
    needs = Needs(node_name="a", cri_socket="", control_plane=False, version=V("1.36.2"), kubelet_version=V(kubelet))
    command = (Flag("fail-cgroupv1", flag),) if flag else ()
    needs = replace(needs, kubelet_config={"failCgroupV1": setting}, kubelet_command=command)
    assert ["warning" if problem.warning else "error" for problem in kernel._cgroups(needs)] == expected
    host[Path("/sys/fs/cgroup/cgroup.controllers")] = b"cpu cpuset memory pids"
    assert list(kernel._cgroups(needs)) == []


def test_skew_policy():
    cluster = V("1.36.2")
    assert [bool(skew.kubelet_breach(Version(1, minor), cluster)) for minor in range(32, 38)] == [1, 0, 0, 0, 0, 1]
    assert [skew.same_or_next(Version(1, minor, 9), cluster) for minor in range(34, 38)] == [0, 1, 1, 0]
    assert [release(Version(1, minor)).in_table for minor in (30, 31, 37, 99)] == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("admin", "own_role"),
    [("1.32.13", "1.37.0"), ("1.33.11", "1.33.12"), ("1.34.7", "1.34.8"), ("1.35.4", "1.35.5"), ("1.36.0", "1.36.1")],
)
def test_the_kubelet_client_stops_being_an_admin(admin, own_role):
    spec = certificates.CATALOG["apiserver-kubelet-client"]
    assert [spec.organization(machine(version)) for version in (admin, own_role)] == ["kubeadm:cluster-admins", ""]


def test_a_newer_release_may_name_an_algorithm_that_joinctl_lacks():
    with pytest.raises(InputError, match="ML-DSA-65"):
        signing.algorithm(stored_cluster(CLUSTER.format("v1.99.0", "encryptionAlgorithm: ML-DSA-65")))


def test_a_running_coredns_keeps_its_image_unless_a_patch_names_one():
    cluster = machine("1.99.0").cluster

    def with_tag(tag):
        return coredns.deployment(replace(cluster, dns=replace(cluster.dns, image_tag=tag)))

    assert coredns.with_image_of(with_tag("v9"), with_tag(""), cluster) == with_tag("v9")
    assert coredns.with_image_of(with_tag("v9"), with_tag("patched"), cluster) == with_tag("patched")


def version_rules(source):
    """The lines that take a version apart, make one up, or put two in order."""
    versioned = re.compile(r"(?i)version(\.parse\(.*\)|\(.*\))?$|^(NEWEST|OLDEST)$|\.basis$|^\([13], \d+")
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(attr="major" | "minor" | "series") | ast.Call(ast.Name("Version"), [_, *_]):
                yield node.lineno
            case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE(), *_], others):
                if any(versioned.search(ast.unparse(side)) for side in (left, *others)):
                    yield node.lineno


def test_no_other_file_compares_versions():
    for rule in ("a.series == b", "cluster.version >= b", "a == Version(1, 35)", "a < (1, 35)", "a > NEWEST"):
        assert list(version_rules(rule)), rule
    root = Path(__file__).parents[3]
    files = {file.resolve() for folder in ("joinctl", "phases") for file in (root / folder).rglob("*.py")}
    others = [file for file in files if file.parent != root / "joinctl/releases" and file.name != "versions.py"]
    assert len(others) > 100
    assert [f"{file}:{line}" for file in others for line in version_rules(file.read_text())] == []
