"""The parts of a control plane without an agent that need no binaries."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from joinctl.agentless import processes, settings, units
from joinctl.agentless.home import Home
from joinctl.agentless.inventory import Inventory
from joinctl.agentless.processes import Process
from joinctl.agentless.state import SavedControlPlane
from joinctl.cli import app
from joinctl.config.control_plane import ControlPlane
from joinctl.config.model import Arg, ClusterConfiguration, EtcdSettings, LocalEtcd
from joinctl.errors import InputError, JoinctlError
from joinctl.inputs.patch_folder import read_patches
from joinctl.manifests.etcd import etcd_pod
from joinctl.manifests.pods import static_pod
from joinctl.patching import PatchSet
from joinctl.releases.table import NEWEST
from joinctl.units import words
from joinctl.versions import Version

CLUSTER = ClusterConfiguration(kubernetes_version=str(NEWEST))
CP = ControlPlane(cluster=CLUSTER, name="one", address="10.0.0.1")
HOME = Home.at(Path("/srv/plane"))
NAME = "kube-scheduler"


def patched(spec):
    return PatchSet.of({f"{NAME}.json": json.dumps({"spec": spec})}).apply(NAME, static_pod(NAME, CP), NEWEST)


def test_variables_and_mounts_work_as_under_a_kubelet():
    container = {
        "name": NAME,
        "env": [{"name": "A", "value": "/in"}, {"name": "B", "value": "$(A)/b"}],
        "args": ["--x=$(B),/inner,/in/deep/c", "--y=$$(A) $(UNSET)", "--z=https://in/in", "--s=unix:///in/s"],
        "volumeMounts": [{"name": "v", "mountPath": "/in"}, {"name": "v", "mountPath": "/in/deep", "subPath": "sub"}],
    }
    pod = patched({"containers": [container], "volumes": [{"name": "v", "hostPath": {"path": "/out"}}]}).value
    process = processes.process_of(NAME, pod, Path("/bin/it"))
    assert process.argv[-4:] == (
        "--x=/out/b,/inner,/out/sub/c",
        "--y=$(A) $(UNSET)",
        "--z=https://in/in",
        "--s=unix:///out/s",
    )
    assert (process.argv[0], process.environment) == ("/bin/it", {"A": "/out", "B": "/out/b"})


def test_each_part_that_cannot_apply_is_named():
    variable = {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
    containers = [{"name": "side", "image": "x"}, {"name": NAME, "image": "y", "env": [variable], "args": ["--v=2"]}]
    result = patched({"priority": 1, "containers": containers, "volumes": [{"name": "tmp", "emptyDir": {}}]})
    found = list(processes.not_applicable(NAME, static_pod(NAME, CP), result))
    assert [problem.cause.partition(" cannot")[0] for problem in found] == [
        "spec.priority",
        "the volume tmp",
        "the container side",
        "the container's image",
        "valueFrom of IP",
    ]
    assert {(problem.warning, problem.source.name) for problem in found} == {(True, f"{NAME}.json")}


def test_a_flag_that_needs_a_kubelets_volume_is_an_error():
    name, patches = "kube-apiserver", read_patches(Path(__file__).parents[3] / "patches/audit-logging")
    pod = static_pod(name, CP)
    found = processes.not_applicable(name, pod, patches.apply(name, pod, NEWEST))
    (error,) = (problem for problem in found if not problem.warning)
    assert error.cause.endswith("--audit-policy-file needs it")


def test_a_wrapped_command_is_refused():
    pod = patched({"containers": [{"name": NAME, "command": ["/go-runner", NAME]}]}).value
    with pytest.raises(InputError, match="runs /go-runner"):
        processes.process_of(NAME, pod, Path("/bin/it"))


def test_ports_are_kept_free_distinct_and_depend_on_the_folder():
    def chosen(seed):
        return settings.choose_ports({"etcd": 1}, seed, lambda port: port % 2 == 0)

    ports = chosen("/a")
    assert ports == chosen("/a")
    assert set(ports.values()) & set(chosen("/b").values()) == {1}
    assert len({port for port in ports.values() if port % 2 == 0}) == len(settings.USUAL_PORTS) - 1


@pytest.mark.parametrize(("version", "has_gates"), [("3.5.16", False), ("3.6.5", True)])
def test_etcd_follows_its_binary_and_the_users_listener(version, has_gates):
    local = LocalEtcd(image_tag="3.6.0-0", extra_args=(Arg("listen-client-urls", "https://0.0.0.0:7000"),))
    given = replace(CLUSTER, etcd=EtcdSettings(local=local))
    cluster = settings.for_processes(given, HOME, "one", "10.0.0.1", settings.USUAL_PORTS, Version.parse(version))
    cp = replace(CP, cluster=cluster)
    etcd = processes.process_of("etcd", etcd_pod(cp), Path("etcd"))
    assert (bool(etcd.flag("feature-gates")), etcd.ports()) == (has_gates, [7000, 2380, 2381])
    assert (
        "--etcd-servers=https://127.0.0.1:7000" in static_pod("kube-apiserver", cp)["spec"]["containers"][0]["command"]
    )


def test_text_stays_text_in_a_unit():
    odd = 'a "b" \\ %h $X\nExecStartPre=/bin/false'
    process = Process(name=NAME, argv=("/bin/it", odd), environment={"A": odd})
    lines = units.files(HOME, [process], 20)[units.service(HOME, NAME)].replace("\\\n", " ").splitlines()
    values = dict(line.split("=", 1) for line in lines if "=" in line)
    assert "ExecStartPre" not in values
    escaped = odd.replace("%", "%%")
    assert words.split(values["ExecStart"], c_escapes=True) == ["/bin/it", escaped.replace("$", "$$")]
    assert words.split(values["Environment"], c_escapes=True) == [f"A={escaped}"]


@pytest.mark.parametrize("change", [{"formatVersion": 2}, {"made": "/"}, {"trees": [""]}, {"ports": {"etcd": "1"}}])
def test_a_newer_or_damaged_state_is_refused(change):
    state = SavedControlPlane(ports={"etcd": 1})
    assert SavedControlPlane.parse(state.dump(), "file") == state
    with pytest.raises(JoinctlError, match="damaged"):
        SavedControlPlane.parse(json.dumps(json.loads(state.dump()) | change).encode(), "file")


def test_the_ledger_claims_only_what_is_new(tmp_path):
    (tmp_path / "old").mkdir()
    Inventory(Home.at(tmp_path)).claim([tmp_path / "old", tmp_path / "old/new/member"], tree=True)
    inventory = Inventory(Home.at(tmp_path))
    assert inventory.made() == [tmp_path / "old/new/member", tmp_path / "old/new", tmp_path / ".joinctl"]
    assert inventory.trees() == [tmp_path / "old/new/member"]


@pytest.mark.parametrize(
    "argv",
    [
        ["init", "--data-dir=x"],
        ["init", "--foreground"],
        ["init", "--disable-agent", "--data-dir="],
        ["init", "--disable-agent", "--data-dir=x", "--bin-dir=missing"],
        ["init", "--disable-agent", "--data-dir=x", "--node-label=a=b"],
        ["reset", "--data-dir="],
        ["reset", "--data-dir=x", "--delete-node"],
    ],
)
def test_flags_that_do_not_fit_are_refused(argv, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert app.run([*argv, "--dry-run"]) == 3
    assert "InvalidFlag" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
