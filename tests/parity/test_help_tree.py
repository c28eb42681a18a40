"""Every command, phase and flag that a real kubeadm's help lists is one that joinctl takes."""

import re
from functools import cache

import pytest
import typer

from joinctl.cli import app, arguments
from joinctl.pki.renewal import NAMES
from lab import binaries
from lab.sandbox import Sandbox

FLAG = re.compile(r"(?m)^  (?:(-\w), |    )(--[\w-]+)( \w+)?  ")
VERSIONS = [
    pytest.param(each, marks=() if each == binaries.NEWEST else pytest.mark.slow) for each in binaries.compared()
]


@cache
def program():
    return typer.main.get_command(app.build())


def walk(box, *words):
    text = box.run("kubeadm", "help", *words).stdout
    yield words, {name: not value for *names, value in FLAG.findall(text) for name in names if name}
    listed = text.partition("\nAvailable Commands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"(?m)^  (\S+)", listed):
        if name != "help":
            yield from walk(box, *words, name)


def takes(command, words):
    """The words after a command are a phase that its help lists, or a certificate."""
    if words[0] == "phase":
        phases = re.findall(r"(?m)^  ([\w/-]+)  ", command.help)
        return len(words) == 1 or "/".join(words[1:]).removesuffix("/all") in {
            name for phase in phases for name in (phase, phase.partition("/")[0])
        }
    return command.name == "renew" and words[0] in ("all", *NAMES)


def gaps(words, flags):
    command, rest = program(), list(words)
    while rest and rest[0] in getattr(command, "commands", {}):
        command = command.commands[rest.pop(0)]
    if rest and not takes(command, rest):
        yield " ".join(words)
        return
    # A group's flags are passed on to the subcommand, which is checked in its turn.
    if not hasattr(command, "commands"):
        ours = {name: getattr(each, "is_flag", False) for each in command.params for name in each.opts}
        for flag, is_switch in flags.items():
            is_global = arguments.split_global([flag, *([] if is_switch else ["1"]), "init"])[1] == ["init"]
            if not is_global and flag not in ("-h", "--help") and ours.get(flag) != is_switch:
                yield " ".join([*words, flag])


@pytest.mark.parametrize("version", VERSIONS)
def test_joinctl_takes_all_that_kubeadms_help_lists(version, tmp_path):
    with Sandbox(tmp_path, version=version) as box:
        tree = dict(walk(box))
    assert tree["init", "phase", "upload-certs"].items() >= {("--upload-certs", True), ("--config", False)}
    assert ("upgrade", "node", "phase", "kubelet-config") in tree
    assert [gap for words, flags in tree.items() for gap in gaps(words, flags)] == []


def test_the_walk_would_see_a_gap():
    assert list(gaps(("init", "phase", "certs", "nope"), {})) == ["init phase certs nope"]
    assert list(gaps(("token", "list"), {"--nope": True, "-o": True})) == ["token list --nope", "token list -o"]


@pytest.mark.parametrize("words", [["alpha"], ["alpha", "anything"]])
def test_what_is_left_out_is_refused_with_a_reason(words, capsys):
    assert app.run(words) == 3
    assert "no `alpha`" in capsys.readouterr().err
