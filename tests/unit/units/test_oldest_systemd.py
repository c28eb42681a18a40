"""Holds what joinctl ships, writes and calls to systemd 239, which RHEL 8 has.

Each name below is in the source of that version. Look a new one up there before you add it.
"""

import ast
import re
from pathlib import Path
from types import SimpleNamespace

from joinctl.agentless import units
from joinctl.agentless.home import Home
from joinctl.agentless.processes import Process
from joinctl.host.systemd import Systemd
from lab.cache import CHECKOUT

SETTINGS = {
    "Unit": "After ConditionPathExists Description PartOf RequiresMountsFor StartLimitBurst StartLimitIntervalSec "
    "Wants",
    "Service": "Environment EnvironmentFile ExecStart LogLevelMax Restart RestartSec SyslogLevel TimeoutStartSec "
    "TimeoutStopSec Type WorkingDirectory",
    "Timer": "AccuracySec OnActiveSec OnCalendar OnUnitInactiveSec Persistent RandomizedDelaySec",
    "Install": "WantedBy",
}
SYSTEMCTL = "daemon-reload enable is-active reset-failed restart show show-environment start stop --property --value"
JOURNALCTL = "--all --lines --no-pager --output --quiet --reverse --since --unit --until"
SOURCES = {path: path.read_text() for top in ("joinctl", "phases") for path in (CHECKOUT / top).rglob("*.py")}


def nodes_of_files_with(word):
    return [node for text in SOURCES.values() if word in text for node in ast.walk(ast.parse(text))]


def all_units():
    process = Process(name="etcd", argv=("/bin/etcd", "--name=a"), environment={"A": "b"})
    texts = [node.value for node in nodes_of_files_with("[Service]") if isinstance(node, ast.Constant)]
    return [
        *(path.read_text() for path in sorted(CHECKOUT.glob("systemd/*"))),
        *units.files(Home.at(Path("/srv/plane")), [process], 20).values(),
        *(text for text in texts if re.search(r"(?m)^\[\w+\]\n\w+=", str(text))),
    ]


def test_every_unit_loads():
    texts = all_units()
    assert len(texts) >= 10
    for text in texts:
        for section, body in re.findall(r"(?ms)^\[(\w+)\]$(.*?)(?=^\[|\Z)", text):
            settings = dict(re.findall(r"(?m)^(\w+)=(.*)", body))
            assert set(settings) <= set(SETTINGS[section].split()), text
            assert settings.get("Type", "simple") in ("simple", "forking", "oneshot", "notify"), text
            assert not (settings.get("Type") == "oneshot" and "Restart" in settings), text
            assert not settings.get("ExecStart", "").startswith((":", "|")), text
        assert set(re.findall("%(.)", text)) <= set("%nNpPiIjJftSCLTVUuhsmHbv"), text


def test_every_call_of_systemctl_is_understood():
    calls = [node.args for node in nodes_of_files_with('"systemctl"') if isinstance(node, ast.Call) and node.args]
    words = [ast.unparse(word) for first, *rest in calls if ast.unparse(first) == "'systemctl'" for word in rest]
    assert {found[1] for word in words if (found := re.match(r"f?['\"]([a-z-]+)", word))} == set(SYSTEMCTL.split())


def test_the_journal_is_read_from_its_end():
    asked, systemd = [], Systemd()
    systemd.run = lambda _, *words, **__: asked.extend(words) or SimpleNamespace(stdout="new\nold\n")
    assert systemd.journal("kubelet", 0) == ["old", "new"]
    options = {word.partition("=")[0] for word in asked}
    assert options <= set(JOURNALCTL.split())
    assert "--until" in options or not {"--reverse", "--lines"} <= options  # Or it starts that many lines too early.
