import pytest

from joinctl import events
from joinctl.host import facts, systemd
from joinctl.layout import Layout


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
    monkeypatch.setattr(systemd, "available", lambda: False)
    seen = []
    with events.listening(seen.append):
        assert [word for word, _ in facts.kubelet_unit_words(layout)] == expected
    assert [event.problem.code for event in seen] == warnings
