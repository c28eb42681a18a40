"""Reading configuration files into the model, and writing them back."""

import io
import textwrap

import pytest

from joinctl import documents
from joinctl.config import model
from joinctl.config.load import Override, load, stored_cluster
from joinctl.config.migrate import migrated
from joinctl.config.write import document
from joinctl.documents.limits import MAX_BYTES
from joinctl.errors import InputError, Source
from joinctl.inputs.config_file import read_config
from joinctl.releases.table import NEWEST

INIT, CLUSTER, JOIN = "InitConfiguration", "ClusterConfiguration", "JoinConfiguration"
TOKEN = "abcdef.0123456789abcdef"


def text(kind, body="", version="v1beta4"):
    return f"apiVersion: kubeadm.k8s.io/{version}\nkind: {kind}\n{body}\n"


def read(*parts, overrides=()):
    return load("---\n".join(parts).encode(), "c.yaml", overrides)


def test_empty_fields_take_their_defaults_but_pointers_keep_their_zeros():
    body = "localAPIEndpoint: {bindPort: 0}\nnodeRegistration: {taints: [], imagePullSerial: false}\n"
    init = read(text(INIT, body + "bootstrapTokens: [{ttl: 0s, groups: []}]")).init
    assert init.local_api_endpoint.bind_port == 6443
    assert (init.node_registration.taints, init.node_registration.image_pull_serial) == ((), False)
    assert init.bootstrap_tokens == (model.BootstrapToken(ttl=0),)
    assert read(text(INIT, "nodeRegistration: {taints: null}")).init.node_registration.taints is None
    assert read(text(JOIN, "controlPlane: {}")).join.control_plane == model.JoinControlPlane()


def test_spellings_are_normalised():
    found = read(
        text(INIT, "nodeRegistration: {name: Node-1, criSocket: /run/a.sock}\nlocalAPIEndpoint: {bindPort: 443}"),
        text(CLUSTER, "kubernetesVersion: 1.33.4\ncontrolPlaneEndpoint: fd00::1"),
        text(JOIN, f"discovery: {{bootstrapToken: {{token: {TOKEN}}}}}"),
    )
    assert found.init.node_registration == model.NodeRegistration(name="node-1", cri_socket="unix:///run/a.sock")
    assert (found.cluster.kubernetes_version, found.cluster.control_plane_endpoint) == ("v1.33.4", "[fd00::1]:443")
    variable = "scheduler: {extraEnvs: [{valueFrom: {fieldRef: {}}}]}"
    assert read(text(CLUSTER, variable)).cluster.scheduler.extra_envs[0]["valueFrom"]["fieldRef"]["apiVersion"] == "v1"
    assert found.join.discovery.tls_bootstrap_token == TOKEN
    assert TOKEN not in repr(found)
    assert read(text(CLUSTER, "kubernetesVersion: stable-1")).cluster.kubernetes_version == "stable-1"


@pytest.mark.parametrize(
    "save",
    [
        lambda clean: clean.replace("\n", "\r\n").encode(),
        lambda clean: clean.encode("utf-8-sig"),
        lambda clean: clean.encode("utf-16"),
        lambda clean: f"# about\n---\n{clean}---\n---\n# end\n".encode(),
        lambda clean: textwrap.indent(clean, "    ").encode(),
    ],
)
def test_files_as_people_save_them(save):
    clean = text(INIT, "nodeRegistration:\n  name: a") + "---\n" + text(CLUSTER, "clusterName: b")
    assert load(save(clean), "c.yaml") == read(clean)
    assert read(clean).cluster.cluster_name == "b"


@pytest.mark.parametrize(
    ("content", "code", "line", "advice"),
    [
        (text(CLUSTER, "apiServer:\n  certSans: []"), "UnknownField", 4, "write certSANs"),
        (text(CLUSTER, "networking:\n  podSubent: a"), "UnknownField", 4, "did you mean podSubnet"),
        (text(CLUSTER, "podSubnet: a"), "UnknownField", 3, "networking.podSubnet"),
        (text(INIT, "controlPlaneEndpoint: a"), "UnknownField", 3, "the ClusterConfiguration"),
        (text(JOIN, "localAPIEndpoint: {}"), "UnknownField", 3, "controlPlane.localAPIEndpoint"),
        (text(INIT, "cgroupDriver: systemd"), "UnknownField", 3, "KubeletConfiguration"),
        (text(JOIN, "discovery:\n  timeout: 1m"), "UnknownField", 4, "timeouts.discovery"),
        (text(CLUSTER, "proxy: {}", "v1beta3"), "UnknownField", 3, "v1beta4"),
        (text(CLUSTER, "kubernetesVersion: 1.30"), "WrongType", 3, "three numbers"),
        (text(INIT, "nodeRegistration:\n  name: no"), "WrongType", 4, "quotes"),
        (text(INIT, "timeouts:\n  discovery: 1d"), "WrongType", 4, "days"),
        (text(CLUSTER, "scheduler:\n  extraArgs:\n    v: 2", "v1beta3"), "WrongType", 5, "quotes"),
        (text(CLUSTER, "scheduler:\n  extraArgs: []", "v1beta3"), "WrongType", 4, "v1beta4"),
        (text(CLUSTER, "scheduler:\n  extraArgs:\n    v: '2'"), "ExtraArgsMap", 4, "- name: v"),
        (text(CLUSTER, "", "v1beta2"), "RetiredAPIVersion", 1, "migrate"),
        (text("ResetConfiguration", "", "v1beta3"), "UnknownAPIVersion", 1, "v1beta4"),
        (text("Clusterconfiguration"), "UnknownKind", 2, CLUSTER),
        (text(INIT) + "---\n" + text(INIT), "DuplicateKind", 6, "merge"),
        ("a: b", "InvalidDocument", 1, "kind"),
        ("# nothing", "EmptyConfig", None, "check the path"),
    ],
)
def test_a_mistake_has_its_line_and_fix(content, code, line, advice):
    (problem,) = read(content).problems
    assert (problem.code, problem.source, problem.warning) == (code, Source("c.yaml", line), False)
    assert advice in problem.fix


def test_flags_win_and_are_named_as_the_source():
    taints = "nodeRegistration.taints"
    found = read(
        text(JOIN, "nodeRegistration:\n  name: a\n  taints:\n  - key: one\ndiscovery:\n  file: {kubeConfigPath: /a}"),
        overrides=[
            Override(JOIN, "nodeRegistration.name", "b", "--node-name"),
            Override(JOIN, taints, [{"key": "two"}], "--node-taint", append=True),
            Override(JOIN, "nodeRegistration", {}, "--other"),
            Override(JOIN, "controlPlane", {}, "--control-plane"),
            Override(JOIN, "discovery.file", None, "HOST:PORT"),
            Override(JOIN, "discovery.bootstrapToken.token", None, "--none"),
            Override(CLUSTER, "networking.podSubnet", "c", "--pod-network-cidr"),
        ],
    )
    assert (found.join.node_registration.name, found.join.discovery) == ("b", model.Discovery())
    assert [taint.key for taint in found.join.node_registration.taints] == ["one", "two"]
    assert found.join.control_plane
    assert (found.kinds, found.cluster.networking.pod_subnet) == ({JOIN}, "c")
    assert found.locate(JOIN, "nodeRegistration", "name") == Source("--node-name")
    assert [str(found.locate(JOIN, taints, index, "key")) for index in (0, 1)] == ["c.yaml:6", "--node-taint"]
    assert found.locate(CLUSTER, "dns") is None


def test_v1beta3_is_converted_with_its_lines_and_survives_migration():
    body = "apiServer:\n  timeoutForControlPlane: 7m\n  extraArgs:\n    z: '1'\n    a: '2'"
    other = {"apiVersion": "example.com/v1", "kind": "Other"}
    found = read(text(CLUSTER, body, "v1beta3"), documents.dump(other))
    assert found.cluster.api_server.extra_args == (model.Arg("a", "2"), model.Arg("z", "1"))
    assert found.locate(CLUSTER, "apiServer", "extraArgs", 0).line == 7
    assert found.init.timeouts.control_plane_component_health_check == 420
    again = read(documents.dump_all(migrated(found)))
    assert (again.init, again.cluster.api_server, again.others) == (found.init, found.cluster.api_server, (other,))
    assert [(problem.code, problem.warning) for problem in again.problems] == [("UnknownKind", True)]


def test_the_stored_configuration_may_be_newer_but_not_garbled():
    assert stored_cluster(text(CLUSTER, "clusterName: a\nnovelty: 1\ndns: {more: 2}", "v1")).cluster_name == "a"
    written = documents.dump(document(model.ClusterConfiguration(kubernetes_version="stable"), NEWEST))
    assert stored_cluster(written).version == NEWEST
    for garbled, code in ((text(CLUSTER, "networking: 5"), "WrongType"), ("", "InvalidDocument")):
        with pytest.raises(InputError) as raised:
            stored_cluster(garbled)
        assert raised.value.code == code


def test_reading_from_standard_input_and_from_bad_paths(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text(INIT, "x: 1").encode())))
    assert str(read_config("-").problems[0].source) == "<stdin>:3"
    assert read_config(None).problems == ()
    (tmp_path / "big").write_bytes(b"#" * (MAX_BYTES + 1))
    for path, code in (("", "ConfigUnreadable"), (tmp_path, "ConfigUnreadable"), (tmp_path / "big", "InputTooLarge")):
        with pytest.raises(InputError) as raised:
            read_config(str(path))
        assert raised.value.code == code
