"""A unit's command line, and where each word came from. tests/e2e/test_host.py compares the words with systemd's."""

import pytest

from joinctl.engine import files
from joinctl.host import systemd
from joinctl.host.systemd import Systemd
from joinctl.units.words import assignments, split


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(systemd, "UNIT_PATH", (tmp_path / "etc", tmp_path / "lib"))
    monkeypatch.setattr(Systemd, "available", lambda _: False)

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    return write


def test_each_word_has_its_file_and_line_and_the_reader_may_supply_a_file(tmp_path, write):
    write("lib/kubelet.service", "[Service]\nExecStart=/bin/old\n")
    write("lib/kubelet.service.d/10.conf", "[Service]\nEnvironment=A=--hidden\n")
    write(
        "etc/kubelet.service.d/10.conf",
        f"[Service]\nEnvironment=A=--a\nEnvironmentFile=-{tmp_path}/new\nEnvironmentFile=-{tmp_path}/default\n"
        "ExecStart=\nExecStart=/bin/kubelet $A $B \\\n $C\n",
    )
    write("default", '# comment\n\nC="--c=1 \\\n  --d"\n')

    def read(path):
        return b"B=--b" if path.name == "new" else files.read(path)

    found = [
        (word, str(source).removeprefix(f"{tmp_path}/")) for word, source in Systemd().command_line("kubelet", read)
    ]
    assert found == [
        ("/bin/kubelet", "etc/kubelet.service.d/10.conf:6"),
        ("--a", "etc/kubelet.service.d/10.conf:2"),
        ("--b", "new:1"),
        ("--c=1", "default:3"),
        ("--d", "default:3"),
    ]


def test_a_missing_or_masked_unit_has_no_command_line(tmp_path, write):
    assert Systemd().command_line("kubelet", files.read) is None
    write("lib/kubelet.service", "[Service]\nExecStart=/bin/kubelet\n")
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/kubelet.service").symlink_to("/dev/null")
    assert Systemd().command_line("kubelet", files.read) is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A=--x='a b' --y", ["--x=a b", "--y"]),
        ('A="--x=a" "--y"', ["--x=a--y"]),
        ("A=--x # --y", ["--x", "#", "--y"]),
        ("export A=--x", []),
        ("A='--x=a\\ b'", ["--x=a b"]),
    ],
)
def test_quoting_that_differs_from_the_shell(text, words):
    assert [word for _, value, _ in assignments(text) for word in split(value)] == words
