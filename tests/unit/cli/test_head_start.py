"""What init and join begin before their arguments are parsed."""

import os

import pytest

from joinctl.cli import head_start
from joinctl.errors import JoinctlError
from joinctl.host import commands
from joinctl.pki import keys


@pytest.mark.parametrize(
    ("line", "is_set_up", "expected"),
    [
        ("init --upload-certs", False, ["--version", 17]),
        ("init", True, ["--version"]),
        ("join cp:6443 --control-plane", False, ["--version", 11]),
        ("join cp:6443", False, ["--version", 1]),
        ("init phase certs all", False, []),
        ("join --help", False, []),
    ],
)
def test_only_a_whole_job_gets_one_and_only_a_new_node_gets_keys(monkeypatch, line, is_set_up, expected):
    begun = []
    for module, name in ((commands, "start_ahead"), (keys, "make_ahead")):
        monkeypatch.setattr(module, name, lambda _, last: begun.append(last))
    monkeypatch.setattr(os.path, "lexists", lambda _: is_set_up)
    head_start.begin(line.split())
    assert begun == expected


def test_a_program_that_was_started_ahead_answers_once(tmp_path):
    counting = ("sh", "-c", 'echo >>"$0"; wc -l <"$0"', str(tmp_path / "runs"))
    commands.start_ahead(*counting)
    assert [commands.run(*counting).stdout for _ in range(2)] == ["1\n", "2\n"]


def test_a_call_with_other_terms_does_not_get_its_result():
    commands.start_ahead("false")
    assert commands.run("false", check=False).returncode == 1
    with pytest.raises(JoinctlError, match="failed with status 1"):
        commands.run("false")


def test_its_failure_comes_when_it_is_asked_for(tmp_path):
    commands.start_ahead(str(tmp_path / "absent"))
    with pytest.raises(JoinctlError, match="cannot run"):
        commands.run(str(tmp_path / "absent"))
