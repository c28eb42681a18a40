"""A restore finds the retired encryption key that its snapshot needs, or names it."""

import contextlib
import json
from datetime import datetime, timezone
from types import SimpleNamespace

import pytest

from joinctl.change.rotation.copies import Copy
from joinctl.node.facts import MachineIdentity
from joinctl.objects.rotation import Rotation
from joinctl.phases.etcd.unpacking import Unpacking
from joinctl.pki import providers
from tests.simulation.etcd import Etcd, keys_in

OLD, NEW = (providers.provider("secretbox", letter * 32, datetime.now(timezone.utc)) for letter in (b"o", b"n"))


@pytest.mark.parametrize("earlier", [b"", providers.alone(b"", OLD)], ids=["plain", "encrypted"])
@pytest.mark.parametrize("where", ["disk", "archive", "nowhere"])
def test_a_snapshot_from_before_a_rotation(tmp_path, earlier, where):
    etcd, file = Etcd(None, [SimpleNamespace(name="cp1", address="")]), tmp_path / "encryption.yaml"
    etcd.write("one", earlier)
    file.write_bytes(providers.alone(earlier, NEW))
    rotation = Rotation(subject="encryption", begun="1", stage="drop", old="", new="", sealed="x")
    copy = Copy(rotation, earlier, json.dumps(NEW).encode()).file(tmp_path)
    if where == "disk":
        copy.path.parent.mkdir()
        copy.path.write_bytes(copy.content)
    stored = SimpleNamespace(current=lambda: [(path.encode(), value) for path, (_, value) in etcd.secrets.items()])
    backup = SimpleNamespace(
        database=lambda: contextlib.nullcontext(stored),
        files=[copy] * (where == "archive"),
        kubelet_files=[],
        node=None,
    )
    main = {"name": "kube-apiserver", "command": ["kube-apiserver", f"--encryption-provider-config={file}"]}
    main["volumeMounts"] = [{"name": "pki", "mountPath": str(tmp_path)}]
    server = {"spec": {"containers": [main], "volumes": [{"name": "pki", "hostPath": {"path": str(tmp_path)}}]}}
    unpacking = Unpacking(backup, MachineIdentity(), False, tmp_path)

    problems, mended = list(unpacking.problems(server)), unpacking.with_retired_keys(server)
    if where == "nowhere":
        name = OLD["secretbox"]["keys"][0]["name"] if earlier else "identity"
        assert (mended, [(each.code, name in each.cause) for each in problems]) == (
            None,
            [("EncryptionKeyMissing", True)],
        )
    else:
        assert (problems, keys_in(mended.content)) == ([], [*keys_in(file.read_bytes()), *keys_in(earlier)])
