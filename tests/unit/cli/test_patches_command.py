from pathlib import Path

import pytest

from joinctl.cli.app import run

SHIPPED = Path(__file__).parents[3] / "patches"
JOIN = """\
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery: {{file: {{kubeConfigPath: /etc/discovery.conf}}}}
controlPlane: {{localAPIEndpoint: {{advertiseAddress: 10.0.0.7}}}}
patches: {{directory: {folder}}}
"""


@pytest.fixture
def diff(capsys):
    def diff(*arguments, version="1.34.3"):
        code = run(["patches", "diff", "--kubernetes-version", version, *map(str, arguments)])
        return code, *capsys.readouterr()

    return diff


@pytest.mark.parametrize("version", ["1.31.4", "1.34.3"])
@pytest.mark.parametrize("folder", sorted(path for path in SHIPPED.iterdir() if path.is_dir()), ids=lambda p: p.name)
def test_the_shipped_folders_apply_without_a_warning(diff, folder, version):
    code, out, err = diff("--patches", folder, "--control-plane", version=version)
    assert (code, err) == (0, "")
    assert all(f"{file}:" in out for file in folder.iterdir())


def test_a_worker_has_no_static_pods(diff):
    code, out, err = diff("--patches", SHIPPED / "audit-logging")
    assert code == 0
    assert "(not on this node)" in out
    assert "--control-plane" in err


def test_the_configuration_gives_the_folder_and_the_role(diff, tmp_path):
    (tmp_path / "join.yaml").write_text(JOIN.format(folder=SHIPPED / "audit-logging"))
    code, out, _ = diff("--config", tmp_path / "join.yaml")
    assert code == 0
    assert "+    - --audit-log-maxage=30\n" in out
    assert "10.0.0.7" in out


def test_every_mistake_is_reported_once_beside_the_diff(diff, tmp_path):
    flag = "- op: add\n  path: /spec/containers/0/command/-\n  value: --policy-configmap=x\n"
    (tmp_path / "kube-scheduler+json.yaml").write_text(flag)
    (tmp_path / "etcd.yml").write_text("spec: {}")
    (tmp_path / "kube-apiserver.yaml").write_text("spec: [")
    (tmp_path / "kubeletconfiguration.yaml").write_text("evictionHard: {memory.available: 1Gi}")
    code, out, err = diff("--patches", tmp_path, "--control-plane")
    assert code == 3
    assert "+    - --policy-configmap=x\n" in out
    for place in ("kube-scheduler+json.yaml:3:", "etcd.yml:", "kube-apiserver.yaml:1:", "[PartialEvictionHard]"):
        assert err.count(place) == 1


def test_a_folder_is_needed(diff, tmp_path):
    assert diff()[0] == diff("--patches", tmp_path / "absent")[0] == 3
