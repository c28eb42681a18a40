import pytest

from joinctl.config.layout import Layout
from joinctl.host import systemd
from joinctl.host.kubelet_unit import KubeletUnitFiles
from joinctl.host.systemd import Systemd


@pytest.mark.parametrize(
    ("start", "expected", "warnings"),
    [
        ("/usr/bin/kubelet --v=2 $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS", ["--v=2", "--node-labels=a=1"], []),
        ("/usr/bin/nice -n 5 /opt/kubelet $KUBELET_EXTRA_ARGS", ["--node-labels=a=1"], []),
        ("/bin/sh -c 'exec kubelet $$KUBELET_EXTRA_ARGS'", ["--node-labels=a=1"], ["KubeletWrapped"]),
        ("/opt/start.sh --root-dir=/var/lib/kubelet", ["--node-labels=a=1"], ["KubeletWrapped"]),
    ],
)
def test_extra_arguments_are_found_however_the_kubelet_is_started(tmp_path, monkeypatch, start, expected, warnings):
    layout = Layout(kubelet=tmp_path)
    layout.kubelet_flags.write_text('KUBELET_KUBEADM_ARGS="--node-labels=stale=1"\n')
    (tmp_path / "default").write_text("KUBELET_EXTRA_ARGS=--node-labels=a=1\n")
    unit = f"[Service]\nEnvironmentFile={layout.kubelet_flags}\nEnvironmentFile={tmp_path}/default\nExecStart={start}\n"
    (tmp_path / "kubelet.service").write_text(unit)
    monkeypatch.setattr(systemd, "UNIT_PATH", (tmp_path,))
    monkeypatch.setattr(Systemd, "available", lambda _: False)
    unit = KubeletUnitFiles(layout).read()
    assert [word for word, _ in unit.words if "config=" not in word] == expected
    assert [problem.code for problem in unit.problems] == warnings


BARE = "[Service]\nExecStart=/opt/kubelet --v=%n $OWN\nEnvironment=OWN=--max-pods=9\n"


@pytest.mark.parametrize(
    ("others", "provided", "errors"),
    [
        ({}, True, []),
        ({"09-joinctl.conf": "[Service]\nExecStart=\nExecStart=/old/kubelet --kubeconfig=/k\n"}, True, []),
        ({"10-kubeadm.conf": "[Service]\nExecStart=\nExecStart=/opt/kubelet --kubeconfig=/k\n"}, False, []),
        ({"override.conf": "[Service]\nExecStart=\nExecStart=/opt/kubelet\n"}, True, ["Service-Kubelet"]),
    ],
)
def test_a_drop_in_is_provided_only_to_a_unit_that_lacks_one(tmp_path, monkeypatch, others, provided, errors):
    folder = tmp_path / "kubelet.service.d"
    folder.mkdir()
    (tmp_path / "kubelet.service").write_text(BARE)
    for name, text in others.items():
        (folder / name).write_text(text)
    monkeypatch.setattr(systemd, "UNIT_PATH", (tmp_path,))
    monkeypatch.setattr(Systemd, "available", lambda _: False)
    unit = KubeletUnitFiles(Layout(kubelet=tmp_path, unit_drop_in=folder / "09-joinctl.conf")).read()
    assert (unit.drop_in is not None, [problem.code for problem in unit.problems]) == (provided, errors)
    if provided and not errors:
        assert b"ExecStart=/opt/kubelet --v=%n $OWN $KUBELET_KUBECONFIG_ARGS " in unit.drop_in
        assert {"--max-pods=9", "--kubeconfig=/etc/kubernetes/kubelet.conf"} <= {word for word, _ in unit.words}
