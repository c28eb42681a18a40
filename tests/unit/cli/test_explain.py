"""`joinctl explain`, and the help's way into the manual."""

import json

import pytest

from joinctl.cli import app, explain


@pytest.fixture
def joinctl(capsys):
    return lambda *words: (app.run([*words]), *capsys.readouterr())


@pytest.mark.parametrize("typed", ["HandEdit", "handedit", "[HandEdit]"])
def test_an_identifier_is_found_as_one_would_paste_it(joinctl, typed):
    status, out, _ = joinctl("explain", typed)
    assert (status, out.partition(":")[0]) == (0, "HandEdit")
    assert all(part in out for part in ("`joinctl adopt`", "Exit code: 2 (", "docs/reference/changes.md"))


@pytest.mark.parametrize(
    ("typed", "entry"),
    [("Port-6443", "Port-N"), ("DirAvailable--var-lib-etcd", "DirAvailable-PATH"), ("Service-Kubelet",) * 2],
)
def test_an_identifier_with_a_part_that_varies(joinctl, typed, entry):
    assert json.loads(joinctl("explain", typed, "-o", "json")[1])["identifier"] == entry


def test_it_says_what_all_does_not_cover(joinctl):
    assert "=all does not cover it" in joinctl("explain", "Downgrade")[1]
    assert "does not pass it" in joinctl("explain", "WrongType")[1]
    assert "--ignore" not in joinctl("explain", "NumCPU")[1]


def test_a_typo_gets_a_fix_that_works(joinctl):
    status, out, said = joinctl("explain", "HandEdti")
    assert (status, out) == (3, "")
    assert joinctl(*said.split("`")[1].split()[1:])[1].startswith("HandEdit:")


def test_no_entry_has_lost_its_text_to_yaml():
    assert [each for each in explain.entries() if not all(isinstance(text, str) for text in vars(each).values())] == []


def test_help_groups_the_commands_and_points_to_the_manual(joinctl):
    assert "Look after its keys and data:\n  certs " in joinctl("--help")[1]
    assert joinctl("etcd", "snapshot", "--help")[1].endswith(
        "Example:\n  joinctl etcd snapshot cluster.tar --with-pki\n\nManual: docs/operate/backup.md\n"
    )
