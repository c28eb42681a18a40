"""Deleting stops at mounts and links. tests/e2e/test_reset.py has real mounts."""

from pathlib import Path

import pytest

from joinctl.errors import JoinctlError
from joinctl.host import mounts
from joinctl.phases.reset.cleanup import refuse_unsafe


@pytest.fixture
def mount(tmp_path, monkeypatch):
    """Makes a folder with a file in it, which the mount table lists."""
    table = tmp_path / "mountinfo"
    table.touch()
    monkeypatch.setattr(mounts, "TABLE", table)

    def add(name):
        point = tmp_path / name
        point.mkdir(parents=True, exist_ok=True)
        (point / "data").touch()
        escaped = str(point).replace("\\", "\\134").replace(" ", "\\040").replace("\n", "\\012")
        table.write_text(f"{table.read_text()}1 1 0:1 / {escaped} rw - tmpfs tmpfs rw\n")
        return point

    return add


@pytest.mark.parametrize("name", ["plain", "with space", "line\nbreak", "back\\040slash"])
def test_a_mount_keeps_the_whole_folder_also_when_it_is_named_by_a_link(tmp_path, mount, name):
    point = mount(f"kubelet/pods/{name}")
    (tmp_path / "kubelet/config").touch()
    (tmp_path / "link").symlink_to("kubelet")
    with pytest.raises(JoinctlError, match="mount point"):
        mounts.empty(tmp_path / "link")
    with pytest.raises(JoinctlError, match="mount point"):
        mounts.remove(point)
    assert (point / "data").exists()
    assert (tmp_path / "kubelet/config").exists()


def test_a_folder_that_is_its_own_disk_is_emptied_but_not_through_links(tmp_path, mount):
    folder, neighbour = mount("kubelet"), mount("kubelet-other")
    (folder / "pods").mkdir()
    for link in (folder / "link", folder / "pods/link"):
        link.symlink_to(neighbour)
    mounts.empty(folder)
    assert list(folder.iterdir()) == []
    assert (neighbour / "data").exists()


def test_later_mounts_come_off_first(tmp_path, mount):
    outer, inner = mount("kubelet/a"), mount("kubelet/a/b")
    assert mounts.below(tmp_path / "kubelet") == [inner, outer]


@pytest.mark.parametrize("folder", ["/", "/etc/", "/etc/kubernetes/..", "/var/lib"])
def test_reset_refuses_the_systems_folders(folder):
    with pytest.raises(JoinctlError) as caught:
        refuse_unsafe(Path(folder))
    assert caught.value.code == "UnsafeFolder"
