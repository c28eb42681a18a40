"""Follows a page of the manual on lab nodes, at a terminal of 80 columns. `-s` shows what the reader sees."""

import os
import pty
import re
import subprocess
import termios
import tty
from contextlib import contextmanager, suppress
from fcntl import ioctl
from struct import pack

from lab.lab import together
from tests import manual

# What a reader copies from the output of an earlier command.
_COPIED = {
    "ENDPOINT": r"joinctl join (\S+)",
    "TOKEN": r"\b([a-z0-9]{6}\.[a-z0-9]{16})\b",
    "PIN": r"(sha256:[0-9a-f]{64})",
    "KEY": r"(?<!sha256:)\b([0-9a-f]{64})\b",
}


class Reader:
    def __init__(self, lab, page, values):
        self.lab, self.page, self.values = lab, page, values
        self.left, self.wrong = list(manual.steps(page)), []
        self.stand_ins = {}  # For a command that begins like this, what the lab does on the node instead.
        self.user = "root"

    def follow(self, *headings, block=None, each=("",)):
        """Those sections, or else all that is left. `each` has the machines that take NODE's place in turn."""
        due = [step for step in self.left if step.heading in headings or not headings]
        due = [step for step in due if block in (None, step.block)]
        assert due, f"{self.page} has no commands left under {headings}"
        self.left = [step for step in self.left if step not in due]
        for name in each:
            self.values["NODE"] = name
            for step in due:
                together(lambda machine, step=step: self._type(step, self.values.get(machine, machine)), step.machines)

    def _type(self, step, machine):
        node = self.lab[machine]
        command = re.sub(r"(?<![\w/])[A-Z]{3,}\b", lambda word: self.values.get(word[0], word[0]), step.command)
        for start, stand_in in self.stand_ins.items():
            if command.startswith(start):
                return stand_in(node)
        status, screen = at_terminal(node, command, self.user)
        print(f"\n[{self.page}] {machine}# {step.command}\n{screen}", end="", flush=True)
        assert bool(status) == step.fails, f"{command} has ended with {status} on {machine}:\n{screen}"
        self.wrong += [(step.command, part) for part in step.lacking(screen)]
        self.values |= {name: found[-1] for name, text in _COPIED.items() if (found := re.findall(text, screen))}
        return None


@contextmanager
def reading(lab, page, **values):
    """At its end every command of the page has run, and has printed what the page shows."""
    reader = Reader(lab, page, values)
    yield reader
    assert reader.left == [], "these commands were not run"
    assert reader.wrong == [], f"{page} shows output that its commands did not print"


def at_terminal(node, command, user="root"):
    """The exit code, and what stays on the screen. Every question is answered with y."""
    ours, theirs = pty.openpty()
    ioctl(ours, termios.TIOCSWINSZ, pack("4H", 24, 80, 0, 0))
    tty.setraw(theirs)
    os.write(ours, b"y\n")
    shell = ["timeout", "--foreground", "900", "runuser", "-u", user, "--", "bash", "-ec", f"cd; {command}"]
    words, sent = [*node.enter({"TERM": "xterm", "NO_COLOR": "1"}), *shell], b""
    with subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                sent += chunk
    os.close(ours)
    return process.returncode, _screen(sent.decode())


def _screen(sent):
    """Without the live lines, which are erased again."""
    lines = [""]
    for part in re.split(r"(\x1b\[[\d;?]*[A-Za-z]|\n|\r)", sent):
        if part == "\n":
            lines.append("")
        elif part == "\x1b[1A":
            lines.pop()
        elif part == "\x1b[2K":
            lines[-1] = ""
        elif not part.startswith(("\x1b", "\r")):
            lines[-1] += part
    return "\n".join(lines)
