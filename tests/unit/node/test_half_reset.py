"""What follows from the reading of a machine."""

from pathlib import Path

import pytest

from joinctl.node.installed import Installed
from joinctl.node.member import LocalMember


@pytest.mark.parametrize(
    ("joined", "signs", "is_half_reset"),
    [
        pytest.param(False, {}, False, id="kubeadm's init was killed before etcd started"),
        pytest.param(True, {"kubelet_rotates": True, "is_bootstrapping": True}, False, id="so was its join"),
        pytest.param(True, {"kubelet_rotates": True, "unfinished": "join"}, False, id="so was joinctl's"),
        pytest.param(False, {"kubelet_rotates": True}, True, id="init had finished"),
        pytest.param(True, {}, True, id="join had finished"),
    ],
)
def test_an_etcd_without_data_was_reset_only_if_it_had_run(joined, signs, is_half_reset):
    member = LocalMember(peer_url="https://192.0.2.1:2380", data_dir=Path("/data"), joined=joined)
    assert Installed(etcd=member, pods={"etcd": {}}, kubelet_has_run=True, **signs).is_half_reset == is_half_reset
