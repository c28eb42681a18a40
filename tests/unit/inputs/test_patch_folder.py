import os

import pytest

from joinctl.inputs import patch_folder
from joinctl.inputs.patch_folder import read_patches


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("metadata: {}\n")


def codes(folder):
    return [problem.code for problem in read_patches(folder).problems]


def test_a_config_map_volume_behind_a_link_gives_each_patch_once(tmp_path):
    volume = tmp_path / "volume"
    write(volume / "..2025_01_01.1", "etcd.yaml", "more/node.yaml")
    (volume / "..data").symlink_to("..2025_01_01.1")
    for name in ("etcd.yaml", "more"):
        (volume / name).symlink_to(f"..data/{name}")
    (tmp_path / "link").symlink_to(volume)
    patches = read_patches(tmp_path / "link")
    assert [file.path for file in patches.files] == ["etcd.yaml", "more/node.yaml"]
    assert patches.files[0].name == str(tmp_path / "link/etcd.yaml")
    assert patches.problems == ()


def test_a_folder_that_cannot_be_used(tmp_path):
    assert codes(tmp_path) == ["PatchFolderEmpty"]
    assert codes(tmp_path / "absent") == ["PatchUnreadable"]
    write(tmp_path, "etcd.yaml")
    assert "not a file" in read_patches(tmp_path / "etcd.yaml").problems[0].fix


def test_pipes_dangling_links_and_loops_are_reported_and_hidden_files_are_not(tmp_path):
    os.mkfifo(tmp_path / "etcd.yaml")
    (tmp_path / "etcd2.yaml").symlink_to("absent")
    (tmp_path / "loop").symlink_to(".")
    write(tmp_path, ".github/node.yml", ".yamllint.yaml")
    assert codes(tmp_path) == ["PatchUnreadable", "PatchUnreadable", "PatchFileSkipped"]


@pytest.mark.parametrize(("limit", "value"), [("MAX_ENTRIES", 2), ("MAX_TOTAL_BYTES", 30), ("MAX_DEPTH", 1)])
def test_limits(tmp_path, monkeypatch, limit, value):
    write(tmp_path, "etcd1.yaml", "etcd2.yaml", "a/b/etcd3.yaml")
    assert codes(tmp_path) == []
    monkeypatch.setattr(patch_folder, limit, value)
    assert codes(tmp_path) == ["InputTooLarge"]
