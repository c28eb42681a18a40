"""Snapshots, archives and the maintenance calls, against a real etcd on loopback, with etcdctl as the reference."""

import gzip
import hashlib
import json
import random
import stat
import subprocess
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from joinctl.cli.etcd_snapshot import prune
from joinctl.config.load import Configuration
from joinctl.config.model import APIServer, Arg, ClusterConfiguration
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.ownership import Owner
from joinctl.engine.wants import File
from joinctl.errors import JoinctlError
from joinctl.etcd import backup, fitness, snapshot, space
from joinctl.etcd.client import Alarm
from joinctl.node.remembered import Remembered
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.pki import keys, signing
from joinctl.versions import Version
from lab.sandbox import Sandbox
from tests.parity.etcd_cluster import etcdctl, plainest_tool, program, running, version

CA, OTHER_CA = (signing.self_signed(keys.new_key(), "kubernetes", 3600) for _ in range(2))
ALL = "--ignore-preflight-errors=all"
PINS = frozenset({keys.pin(CA)})
KEY = File(path=Path("/etc/kubernetes/pki") / ("long name é " * 12) / "ca.key", content=b"secret", opaque=True)
NODE = Remembered(
    spec=NodeSpec(workflow="init", control_plane=True),
    pins=PINS,
    machine_id="",
    settings=ClusterSettings.of(Configuration(), ClusterConfiguration(kubernetes_version="v1.34.3")),
)


@pytest.fixture(scope="module")
def member(tmp_path_factory):
    with running(tmp_path_factory.mktemp("etcd"), 1) as (member,):
        assert all(member.put(f"key{number}", b"x" * 20_000) for number in range(4))
        member.put("/registry/configmaps/kube-system/kube-root-ca.crt", b"k8s\0" + keys.certificate_pem(CA))
        yield member


def codes(path, pins=PINS, etcd=None):
    try:
        return [problem.code for problem in fitness.problems(backup.read(path), pins, etcd or version())]
    except JoinctlError as error:
        return [error.code]


def test_a_snapshot_and_a_restore_tell_how_far_they_are(member, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "_NOTABLE_BYTES", 1)
    said = []
    with events.listening(lambda event: said.append(event.text) if event.kind == "progress" else None):
        backup.read(snapshot.save(member.etcd, tmp_path / "a.db").path).copy_snapshot(tmp_path / "b.db")
    for what in ("saving a snapshot", "checking the snapshot", "copying the snapshot"):
        first, *_, last = (text for text in said if text.startswith(what))
        assert (": 0.0 MB of " in first, ": 0.0 MB of " in last) == (True, False)


def test_etcds_own_tools_read_and_restore_a_snapshot(member, tmp_path):
    saved = snapshot.save(member.etcd, tmp_path / "a.db")
    assert [path.name for path in tmp_path.iterdir()] == ["a.db"]
    assert (stat.S_IMODE(saved.path.stat().st_mode), saved.path.stat().st_size) == (0o600, saved.size)
    status = subprocess.check_output([program(plainest_tool()), "snapshot", "status", "-wjson", saved.path])
    assert json.loads(status)["revision"] == saved.revision == 6
    subprocess.run([program("etcdutl"), "snapshot", "restore", saved.path, "--data-dir", tmp_path / "new"], check=True)


@pytest.mark.parametrize("fault", ["flipped", "short", "broken"])
def test_a_faulty_stream_leaves_the_earlier_file(member, tmp_path, monkeypatch, fault):
    whole = member.etcd.snapshot

    def faulty(source):
        parts = list(whole(source))
        parts[1].blob = parts[1].blob[::-1] if fault == "flipped" else parts[1].blob
        yield from parts if fault == "flipped" else parts[:-1]
        if fault == "broken":
            raise snapshot.NotYet("the connection ended")

    monkeypatch.setattr(member.etcd, "snapshot", faulty)
    (tmp_path / "a.db").write_text("earlier")
    with pytest.raises(JoinctlError, match="broke off" if fault == "broken" else "does not match its hash"):
        snapshot.save(member.etcd, tmp_path / "a.db")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.db": "earlier"}


def test_tar_unpacks_an_archive_and_what_it_packs_again_is_still_one(member, tmp_path):
    saved = backup.save_archive(member.etcd, tmp_path / "a.tar", NODE, [KEY])
    assert (stat.S_IMODE(saved.path.stat().st_mode), saved.path.stat().st_size) == (0o600, saved.size)
    subprocess.run("mkdir out && tar -C out -xf a.tar && tar -C out -cf b.tar .", shell=True, cwd=tmp_path, check=True)
    subprocess.run([program(plainest_tool()), "snapshot", "restore", "out/snapshot.db"], cwd=tmp_path, check=True)
    for name in ("a.tar", "b.tar"):
        found = backup.read(tmp_path / name)
        assert (found.files, found.node.pins, found.sha256) == ((KEY,), PINS, saved.sha256)
        found.copy_snapshot(tmp_path / "copy")
        assert (tmp_path / "copy").read_bytes() == (tmp_path / "out/snapshot.db").read_bytes()


def test_an_archive_with_an_unsafe_entry_is_refused_before_anything_changes(member, tmp_path):
    def saved(name, mode=0o600):
        file = File(path=Path(name), content=b"x", mode=mode)
        return backup.save_archive(member.etcd, tmp_path / "a.tar", NODE, [KEY, file]).path

    def added(name, kind=tarfile.REGTYPE):
        entry = tarfile.TarInfo(name)
        entry.type, entry.linkname = kind, "/etc/passwd"
        with tarfile.open(saved("/etc/a"), "a") as tar:
            tar.addfile(entry)
        return tmp_path / "a.tar"

    assert codes(saved("/etc/..a/b..")) == []
    for mode in (0o4755, 0o2755, 0o1644):
        assert codes(saved("/etc/a", mode)) == ["SnapshotUnsafe"]
    for name in (
        "/etc/a",
        "../a",
        "files/etc/./b",
        "files//etc/b",
        "files/etc/a",
        "files/etc/a/b",
        "files/dev/a",
        "a\n",
    ):
        assert codes(added(name)) == ["SnapshotUnsafe"], name
    for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE, tarfile.FIFOTYPE):
        assert codes(added("files/etc/b", kind)) == ["SnapshotUnsafe"]
    with Sandbox(tmp_path / "box") as box:
        before = set(box.path("/etc").rglob("*"))
        result = box.run("joinctl", "etcd", "restore", saved("/etc/kubernetes/../a"), "-y", "-ojson", ALL, check=False)
        assert (result.returncode, json.loads(result.stdout)["error"]["code"]) == (3, "SnapshotUnsafe")
        assert "'files/etc/kubernetes/../a'" in result.stderr
        assert set(box.path("/etc").rglob("*")) == before


def test_a_file_that_an_archive_lacks_is_named_before_anything_changes(member, tmp_path):
    names = ("/etc/kubernetes/pki/old.pub", "/etc/kubernetes/pki/sa.pub")
    flags = tuple(Arg(name="service-account-key-file", value=name) for name in names)
    cluster = ClusterConfiguration(kubernetes_version="v1.34.3", api_server=APIServer(extra_args=flags))
    node = replace(NODE, settings=ClusterSettings.of(Configuration(), cluster))
    archive = backup.save_archive(member.etcd, tmp_path / "a.tar", node, [File(path=Path(names[1]), content=b"x")]).path
    with Sandbox(tmp_path / "box") as box:
        result = json.loads(box.run("joinctl", "etcd", "restore", archive, "-y", "-ojson", check=False).stdout)
    named = {each["source"] for each in result["error"]["problems"] if each["code"] == "SharedFileMissing"}
    assert (named & set(names), result["changed"]) == ({names[0]}, False)


def test_an_archive_keeps_a_files_owner_and_tells_the_kubelets_files_apart(member, tmp_path):
    env = File(path=Path("/etc/default/kubelet"), content=b"A=b", mode=0o640, owner=Owner(uid=0, gid=7), opaque=True)
    found = backup.read(backup.save_archive(member.etcd, tmp_path / "a.tar", NODE, [KEY], [env]).path)
    assert (found.files, found.kubelet_files) == ((KEY,), (env,))


@pytest.mark.parametrize("name", ["a.db", "a.tar"])
def test_damage_is_refused_or_changes_nothing_that_is_restored(member, tmp_path, name):
    path, generator = tmp_path / name, random.Random(16)
    backup.save_archive(member.etcd, path, NODE, [KEY]) if name == "a.tar" else snapshot.save(member.etcd, path)
    whole, good, refused = path.read_bytes(), backup.read(path), 0
    for _ in range(400):
        at = generator.choice(
            [generator.randrange(len(whole)), generator.randrange(600), -generator.randrange(1, 15000)]
        )
        flipped = whole[:at] + bytes([whole[at] ^ 1 << generator.randrange(8)]) + whole[at:][1:]
        path.write_bytes(generator.choice([flipped, whole[:at], whole[: at // 4096 * 4096]]))
        if found := codes(path):
            assert found[0] in ("SnapshotCorrupt", "SnapshotUnreadable", "SnapshotUnhashed", "UnreadableRecord")
            refused += 1
        else:  # Only tar's padding and the index's layout have no hash.
            read = backup.read(path)
            assert (read.sha256, read.files, read.node) == (good.sha256, good.files, good.node)
    assert refused == 400 if name == "a.db" else refused > 250


def test_what_does_not_belong_here_is_named(member, tmp_path):
    path, changed = tmp_path / "a.db", tmp_path / "changed"
    etcdctl("--endpoints", member.url, "snapshot", "save", path)
    database = path.read_bytes()[:-32]

    def edited(old, new):
        assert old in database
        data = database.replace(old, new)
        changed.write_bytes(data + hashlib.sha256(data).digest())
        return changed

    assert codes(path) == codes(path, etcd=Version(3, version().minor + 1)) == []
    assert codes(path, {keys.pin(OTHER_CA)}) == codes(edited(b"kube-root-ca", b"some-name-ca")) == ["SnapshotForeign"]
    assert codes(path, etcd=Version(3, version().minor - 1)) == ["SnapshotTooNew"]
    assert codes(member.folder / "member/snap/db") == ["SnapshotUnhashed"]
    for content, said in ((gzip.compress(database), "gzip"), (b"", "empty"), (b"kind: Config\n" * 99, "neither")):
        changed.write_bytes(content)
        with pytest.raises(JoinctlError, match=said):
            backup.read(changed)
    assert codes(tmp_path) == codes(tmp_path / "absent") == ["SnapshotUnreadable"]


def test_keep_removes_only_older_snapshots_of_this_host_and_kind(tmp_path):
    own = [f"etcd-cp1-2026010{day}T000000Z.db" for day in range(1, 6)]
    others = ["etcd-cp1-b-20260101T000000Z.db", "etcd-cp1-20260101T000000Z.tar", "etcd-cp1-mine.db", f"{own[0]}.gz"]
    for name in (*own, *others, f".{own[0]}.joinctl"):
        (tmp_path / name).touch()
    prune(tmp_path / own[1], "etcd-cp1-", 2)  # The clock has gone back.
    assert {path.name for path in tmp_path.iterdir()} == {own[1], own[4], *others}


def test_defrag_lets_a_full_database_take_writes_again(tmp_path):
    with running(tmp_path, 1, f"--quota-backend-bytes={8 << 20}") as (full,):
        while full.put("big", b"x" * 1_000_000):
            pass
        etcd, (listed,) = full.etcd, full.members()
        before = etcd.status(listed)
        space.reclaim(etcd, [listed], Changes(dry_run=True), compact=True)
        assert (etcd.alarms(), before.alarms) == ([Alarm(listed.id, "NOSPACE")], {"NOSPACE"})
        for _ in range(2):
            space.reclaim(etcd, [listed], Changes(), compact=True)
        after = etcd.status(listed)
        assert 0 < after.bytes_in_use <= after.database_bytes < before.database_bytes / 2
        assert full.put("big")


def test_a_peer_url_can_be_changed(member):
    urls = ("http://127.0.0.1:1",)
    assert [listed.peer_urls for listed in member.etcd.update_peer_urls(*member.members(), urls)] == [urls]


def test_the_values_under_a_prefix_are_read_in_pages(tmp_path):
    with running(tmp_path, 1) as (member,):
        wanted = {f"/a/{number:02}": bytes([65 + number]) for number in range(12)}
        assert all(member.put(key, value) for key, value in (wanted | {"/a0": b"beyond"}).items())
        assert list(member.etcd.values("/a/")) == list(wanted.items())
