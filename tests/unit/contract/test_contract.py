"""What each release promised and can be tried without a machine. Only the command line and public names are used."""

import gc
import re
import shlex
import sys
from pathlib import Path

import pytest

from joinctl.__main__ import main
from lab.cache import CHECKOUT
from tests.unit.contract import releases

pytestmark = pytest.mark.parametrize("release", releases.RELEASES)

# The names for writing a phase, and where the changelog sends their users.
WITHDRAWN = {
    "joinctl.graph:Phase": "joinctl.engine.graph:Phase",
    "joinctl.wants:File": "joinctl.engine.wants:File",
    "joinctl.waiting:until": "joinctl.engine.waiting:until",
    "joinctl.waiting:NotYet": "joinctl.engine.waiting:NotYet",
    "joinctl.phases.run:Run": "joinctl.phases.common.run:Run",
    "joinctl.phases.join_run:JoinRun": "joinctl.phases.join.run:JoinRun",
    "joinctl.kubelet.plan:KubeletPlan": "joinctl.node.kubelet_plan:KubeletPlan",
}


@pytest.fixture
def joinctl(monkeypatch, capsys):
    monkeypatch.setattr(gc, "freeze", lambda: None)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["joinctl", *words])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capsys.readouterr().out

    return run


def test_every_command_takes_its_flags(release, joinctl):
    """Flags are parsed before --help is looked at, so an unknown one fails and nothing else runs."""
    assert joinctl("version", "--help", "--no-such-flag")[0] == 3
    for command, flags in releases.recorded(release, "surface")["commands"].items():
        values = [word for flag in flags["values"] for word in (flag, "1")]
        # If a switch began to take a value, it would take the last word, or be left without one.
        for switch in flags["switches"] or ["--help"]:
            status, text = joinctl(*command.split(), "--help", *values, switch)
            assert (status, command, switch) == (0, command, switch)
        assert text.startswith(f"Usage: joinctl {command}")
        assert {*flags["shown"], *flags["choices"]} - set(re.findall(r"[\w-]+", text)) == set(), command


def test_help_lists_every_phase(release, joinctl):
    for workflow, names in releases.recorded(release, "surface")["phases"].items():
        listed = re.findall(r"(?m)^ +([\w/-]+)  ", joinctl(*workflow.split(), "--help")[1])
        assert set(names) - {*listed, *(name.partition("/")[0] for name in listed)} == set()


def test_commands_give_the_same_exit_codes_identifiers_and_fields(release, joinctl, tmp_path, monkeypatch):
    answers = releases.recorded(release, "answers")
    releases.write(tmp_path, answers["files"])
    monkeypatch.chdir(tmp_path)
    for line, promised in answers["offline"].items():
        assert releases.missing(promised, releases.answer(*joinctl(*shlex.split(line)))) == [], line


def test_every_identifier_is_still_in_the_code_and_the_manual(release):
    documented = releases.identifiers(CHECKOUT)
    code = "".join(path.read_text() for top in ("joinctl", "phases") for path in (CHECKOUT / top).rglob("*.py"))
    code += (CHECKOUT / "scripts/shipping/launcher.sh").read_text()
    words = set(re.findall(r"""["'\[]([A-Z]\w+)""", code))
    for name, exit_codes in releases.recorded(release, "surface")["identifiers"].items():
        assert name.partition("-")[0] in words, name
        assert set(exit_codes) <= set(documented.get(name, ())), name


def test_python_names_take_the_same_arguments(release):
    for name, promised in releases.recorded(release, "surface")["python"].items():
        if name in WITHDRAWN:
            assert f"`{name.partition(':')[2]}`" in (CHECKOUT / "CHANGELOG.md").read_text()
            assert releases.resolve(WITHDRAWN[name])
            continue
        value = releases.resolve(name)
        assert_callable_as(promised["parameters"], releases.parameters(value), name)
        attributes = releases.attributes(value)
        for attribute, parameters in promised["attributes"].items():
            assert attribute in attributes, name
            assert_callable_as(parameters, attributes[attribute], f"{name}.{attribute}")


def assert_callable_as(old, new, name):
    if old is None:
        return
    by_position = [each[0] for each in old if each[1].startswith("POSITIONAL")]
    assert [each[0] for each in new if each[1].startswith("POSITIONAL")][: len(by_position)] == by_position, name
    defaults = {parameter: default for parameter, _, default in new}
    for parameter, _, default in old:
        assert parameter in defaults, name
        assert default in ("required", defaults.pop(parameter)), f"{name}: {parameter}"
    assert "required" not in defaults.values(), name


def test_the_exported_names_work_together(release):
    from joinctl import documents, schema
    from joinctl.patching import TARGETS, PatchSet
    from joinctl.versions import Version

    version = Version.parse("v1.34.3")
    (document,) = documents.parse(b"maxPods: 1\nnoSuchField: 2\n", "a.yaml")
    assert documents.load(documents.dump_all([document.value]), "b.yaml") == {"maxPods": 1, "noSuchField": 2}
    (problem,) = schema.check(TARGETS["kubeletconfiguration"], document.value, version, document.locate)
    assert (problem.code, str(problem.source)) == ("UnknownField", "a.yaml:2")
    patches = PatchSet.of(releases.recorded(release, "answers")["files"], "")
    patched = patches.apply("kubeletconfiguration", {"kind": "KubeletConfiguration"}, version)
    assert patched.value["maxPods"] == 77
    assert Path(patched.origin(["maxPods"]).name).name == "kubeletconfiguration.yaml"
