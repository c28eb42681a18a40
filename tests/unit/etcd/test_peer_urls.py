"""When a peer URL that is not the manifest's is an error, and when only a warning."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from joinctl.etcd import peer_urls
from joinctl.node.etcd_members import Member

CLIENT, PEER = "https://192.0.2.1:2379", "https://192.0.2.1:2380"
COMMAND = ["etcd", f"--advertise-client-urls={CLIENT}", f"--initial-advertise-peer-urls={PEER}"]
PODS = [{"spec": {"containers": [{"name": name, "command": COMMAND}]}} for name in ("etcd", "other")]


@pytest.mark.parametrize(
    ("listed", "warnings"),
    [
        (PEER, []),
        ("https://localhost:2380", [False]),
        ("http://192.0.2.1:2380", [False]),
        ("https://192.0.2.9:2380", [False]),  # Nothing listens there.
        ("https://192.0.2.2:2380", [True]),
    ],
)
def test_only_a_url_that_no_peer_can_use_is_an_error(monkeypatch, listed, warnings):
    def connect(address, _timeout):
        if address[0] == "192.0.2.9":
            raise ConnectionRefusedError
        return nullcontext(SimpleNamespace(getpeername=lambda: (address[0].replace("localhost", "::1"), 2380)))

    monkeypatch.setattr(peer_urls.socket, "create_connection", connect)
    members = [Member(id=1, name="cp1", peer_urls=(listed,), client_urls=(CLIENT,)), Member(id=2, peer_urls=(listed,))]
    assert [problem.warning for problem in peer_urls.problems(members, peer_urls.in_pods(PODS))] == warnings
