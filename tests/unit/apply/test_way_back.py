"""What a rollback may not bring back."""

from types import SimpleNamespace

import pytest

from joinctl.engine.wants import File
from joinctl.phases.apply.guards import Guards
from joinctl.versions import Version
from tests.unit.nodes import layout_in


@pytest.mark.parametrize(
    ("kubelet", "codes"),
    [("1.33.4", []), ("1.34.3", ["UnknownFeatureGate"]), ("1.35.0", ["UnknownFlag", "UnknownFeatureGate"])],
)
def test_the_earlier_kubelet_files_must_suit_the_kubelet_that_is_installed(tmp_path, kubelet, codes):
    layout = layout_in(tmp_path)
    earlier = [
        File(path=layout.kubelet_flags, content=b'KUBELET_KUBEADM_ARGS="--pod-infra-container-image=pause:3.10"\n'),
        File(path=layout.kubelet_config, content=b"featureGates: {ElasticIndexedJob: true}\n"),
    ]
    guards = Guards(SimpleNamespace(machine=SimpleNamespace(layout=layout)), None, None, None)
    assert [problem.code for problem in guards.refused_by_kubelet(earlier, Version.parse(kubelet))] == codes
