"""The single file's launcher, in front of a toy program."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from shipping import man_pages, single_file

TOY = (
    '#!/bin/sh\nprintf "%s\\n" "$_JOINCTL_CALLED_AS" "$(cat "${0%/*}/lib/data")" "$place $(umask)" "$@"; cat; exit 7\n'
)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "bundle/lib").mkdir(parents=True)
    (tmp_path / "bundle/joinctl").write_text(TOY)
    (tmp_path / "bundle/lib/data").write_text("data")
    single_file.pack(tmp_path / "bundle", tmp_path / "one file")
    return tmp_path / "one file"


def start(file, place, *words, shell=()):
    env = {"JOINCTL_UNPACK_DIR": str(place), "PATH": "/usr/bin:/bin", "place": "mine"}
    return subprocess.run([*shell, str(file), *words], env=env, input="in", capture_output=True, text=True, umask=0o002)


@pytest.mark.parametrize("shell", [(), ("bash", "--posix")])
def test_the_program_gets_its_name_arguments_input_and_environment(file, tmp_path, shell):
    (link := tmp_path / "kubeadm").symlink_to(file)
    for _ in range(2):
        done = start(link, tmp_path / "a b*", "", "x  $y", shell=shell)
        assert (done.returncode, done.stderr) == (7, "")
        assert done.stdout.split("\n") == [str(link), "data", "mine 0002", "", "x  $y", "in"]
    assert [path for path in (tmp_path / "a b*").rglob("*") if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize(("folder", "mode"), [("a/b", 0o777), ("a/b", 0o1777), ("a/b", 0o770), ("a", 0o757)])
def test_nothing_runs_from_a_folder_that_others_can_write(file, tmp_path, folder, mode):
    assert start(file, tmp_path / "a/b").returncode == 7
    (tmp_path / folder).chmod(mode)
    (tmp_path / "link").symlink_to("a/b")
    for place in ("a/b", "link"):
        done = start(file, tmp_path / place)
        assert (done.returncode, done.stdout) == (1, "")
        assert "[CannotUnpack]" in done.stderr


def test_first_starts_at_once_all_work(file, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: start(file, tmp_path / "place"), range(8)))
    assert {(done.returncode, done.stderr) for done in results} == {(7, "")}
    assert len(list((tmp_path / "place").iterdir())) == 1


def test_lost_files_come_back_and_an_earlier_boot_leaves_nothing(file, tmp_path):
    place = tmp_path / "place"
    start(file, place)
    (folder,) = place.iterdir()
    (place / "unpacked-earlier-0").mkdir()
    (place / "other").mkdir()
    (folder / "lib/data").unlink()
    assert "\ndata\n" in start(file, place).stdout
    assert {*place.iterdir()} == {folder, place / "other"}


def test_a_damaged_file_is_not_run(file, tmp_path):
    whole = file.read_bytes()
    file.write_bytes(whole[:-8] + bytes([whole[-8] ^ 1]) + whole[-7:])
    done = start(file, tmp_path / "place")
    assert (done.returncode, done.stdout, list((tmp_path / "place").iterdir())) == (1, "", [])
    os.truncate(file, len(whole) - 1)
    assert "is cut short" in start(file, tmp_path / "place").stderr


def test_man_pages_have_the_commands_and_their_flags():
    pages = man_pages.pages()
    assert r"\-\-node\-taint" in pages["joinctl-join.1"]
    assert r"joinctl token create" in pages["joinctl-token.1"]
    assert ".BR joinctl-token (1)" in pages["joinctl.1"]
