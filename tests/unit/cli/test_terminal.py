"""What a terminal of 80 columns is sent, and what a pipe is."""

import json
import os
import pty
import random
import re
import subprocess
import sys
import termios
import time
from contextlib import suppress
from fcntl import ioctl
from struct import pack

import pytest
import typer

from joinctl.cli import app, arguments, columns, help, output, terminal
from joinctl.engine import events

PATH = "/etc/kubernetes/some-folder/with-a-long-name/kube-apiserver+strategic.yaml"
COMMAND = "kubectl -n kube-system edit configmap kubelet-config"
FAILURE = f"""
from joinctl.cli import output
from joinctl.errors import *
cause = "the static pod of the API server, as it is patched by {PATH} cannot start"
fix = "if that is what was meant, run `joinctl apply --overwrite --yes`, or else remove the setting: {COMMAND}"
output.print_failure(InputError(Problem(code="Bad", cause=cause, fix=fix)), as_json=False)
"""
WAIT = f"""
from joinctl.cli import output
from joinctl.engine import events
with output.Printer() as printer, events.listening(printer):
    events.current_phase.set("wait-control-plane")
    events.emit("started", "Wait for the components")
    events.progress("waiting: nothing answers yet at the address that is written in {PATH}")
    events.note("a note")
    events.emit("finished")
"""


def on_terminal(*words, **variables):
    ours, theirs = pty.openpty()
    ioctl(ours, termios.TIOCSWINSZ, pack("4H", 24, 80, 0, 0))
    environment = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS")}
    environment |= {"TERM": "xterm", **variables}
    with subprocess.Popen([sys.executable, *words], stdin=theirs, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        sent = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                sent += chunk
    os.close(ours)
    return sent.decode().replace("\r\n", "\n")


def plain(text):
    return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text)


def test_an_error_is_coloured_and_breaks_nothing_that_one_would_copy():
    shown = on_terminal("-c", FAILURE)
    assert re.match(r"\x1b\[31m(\x1b\[1m)?error:", shown)
    assert max(map(len, plain(shown).splitlines())) <= 80
    assert all(whole in shown for whole in (PATH, COMMAND, "`joinctl apply --overwrite --yes`"))
    assert on_terminal("-c", FAILURE, NO_COLOR="1") == on_terminal("-c", FAILURE, TERM="dumb") == plain(shown)
    piped = subprocess.run([sys.executable, "-c", FAILURE], capture_output=True, text=True).stderr
    assert (len(piped.splitlines()), piped.split()) == (2, plain(shown).split())


def test_a_diff_is_coloured_and_has_a_json_form(tmp_path, capsys):
    (tmp_path / "kubeletconfiguration.yaml").write_text("# more\ncgroupDriver: cgroupfs\n")
    words = ["patches", "diff", f"--patches={tmp_path}", "--kubernetes-version=1.34.3"]
    shown = on_terminal("-m", "joinctl", *words)
    assert "\x1b[31m-cgroupDriver: systemd\x1b[0m\n\x1b[32m+cgroupDriver: cgroupfs" in shown
    assert on_terminal("-m", "joinctl", *words, NO_COLOR="1") == plain(shown)

    assert app.run([*words, "-o", "json"]) == 0
    (target,) = json.loads(capsys.readouterr().out)["targets"]
    assert (target["status"], target["diff"] in plain(shown)) == ("changed", True)
    assert target["fields"] == [{"field": "cgroupDriver", "source": f"{tmp_path}/kubeletconfiguration.yaml", "line": 2}]

    (tmp_path / "node+json.yaml").write_text("- {op: remove, path: /absent}")
    assert app.run([*words, "-o", "json"]) == 3
    result = json.loads(capsys.readouterr().out)
    assert (result["ok"], result["error"]["code"], result["targets"][1]["status"]) == (False, "PatchFailed", "unknown")


def test_a_nodes_changes_are_coloured_by_their_sign():
    script = "import sys; from joinctl.cli import terminal; print(terminal.changes(sys.argv[1], sys.stdout))"
    shown = on_terminal("-c", script, "Node w1\n  + a: 1\n  - b: 2\n  ~ c: 3 -> 4")
    assert re.findall(r"\x1b\[(3\d)m  (.)", shown) == [("32", "+"), ("31", "-"), ("33", "~")]


def test_a_wait_shows_all_of_what_it_waits_for():
    shown = plain(on_terminal("-c", WAIT))
    assert re.search(rf"\[wait-control-plane\] \d+ s, waiting: nothing answers[^/]*{re.escape(PATH)}", shown)


def test_a_silent_phase_tells_a_log_what_it_is_at(monkeypatch):
    said = []
    monkeypatch.setattr(output, "_SILENCE", 0.01)
    monkeypatch.setattr(output, "say", said.append)
    with output.Printer() as printer:
        printer(events.Event(kind="started", phase="stop", text="Stop the pods"))
        deadline = time.monotonic() + 30
        while not said and time.monotonic() < deadline:
            time.sleep(0.01)
    assert re.fullmatch(r"\[stop\] \d+ s, stop the pods", said[0])


def test_a_count_outside_a_phase_is_a_live_line_and_in_a_log_a_line_at_each_tenth():
    script = (
        "from joinctl.cli import output; from joinctl.engine import events\n"
        "with output.Printer() as printer, events.listening(printer), events.counting('saving', 1000) as advance:\n"
        "    [advance(10) for _ in range(100)]"
    )
    shown = on_terminal("-c", script)
    assert ("s, saving: 500 of 1,000" in plain(shown), "done in" in shown) == (True, False)
    piped = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert piped.splitlines() == [f"saving: {done:,} of 1,000" for done in range(0, 1001, 100)]


def test_a_table_that_is_too_wide_goes_on_below(monkeypatch):
    rows = [["NODE", "A" * 40, "B" * 30, "C" * 10], ["cp1", "a", "b", "c"]]
    assert len(columns.aligned(rows).splitlines()) == 2
    monkeypatch.setattr(terminal, "width", lambda _: 80)
    words = [line.split() for line in columns.aligned(rows).splitlines()]
    assert words == [rows[0][:3], rows[1][:3], [], ["NODE", "C" * 10], ["cp1", "c"]]


def test_every_help_page_fits_and_keeps_its_flags_whole(monkeypatch):
    for command in arguments._commands(typer.main.get_command(app.build())):
        pages = []
        for width in (80, 120):
            monkeypatch.setattr(terminal, "width", lambda _, width=width: width)
            pages.append(help.text(typer.Context(command, info_name=command.name)))
        assert [line for line in pages[0].splitlines() if len(line) > 80] == []
        assert pages[0].split() == pages[1].split()


@pytest.mark.parametrize("seed", range(5))
def test_wrapping_only_moves_spaces(seed):
    chance = random.Random(seed)
    for _ in range(100):
        words = ["x" * chance.choice([2, 5, 30, 78, 120]) for _ in range(chance.randrange(1, 12))]
        lines = terminal.wrap(" ".join(words), 80)
        assert " ".join(lines).split() == words
        assert all(len(line) <= 80 or len(line.strip()) > 80 for line in lines)


@pytest.mark.parametrize(("word", "value"), [("--up=false", False), ("--up=true", True), ("--no-up=false", True)])
def test_a_switch_that_is_on_by_default_can_be_set_as_in_go(word, value):
    program = typer.Typer()

    @program.command()
    def command(up: bool = True):
        return up

    assert arguments.invoke(typer.main.get_command(program), [word]) is value
