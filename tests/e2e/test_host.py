"""joinctl's view of systemd and of the container runtime, against the real ones."""

import json
import random

import pytest

PYTHON = "/opt/joinctl/bin/python"
# The units print their arguments; the script starts each, and gives that next to what joinctl expected before.
COMPARE = """
import json, subprocess, sys
from pathlib import Path
from joinctl.engine import files
from joinctl.host.systemd import Systemd

cases = json.load(sys.stdin)
for unit, texts in cases.items():
    for name, text in texts.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode())
ours = {unit: [word for word, _ in Systemd().command_line(unit, files.read)] for unit in cases}
subprocess.run(["systemctl", "daemon-reload"], check=True)
subprocess.run(["systemctl", "start", *cases], check=True)
theirs = {unit: Path("/run", unit).read_bytes().decode().split("\\0")[:-1] for unit in cases}
print(json.dumps([ours, theirs]))
"""
PRINT = '#!/bin/sh\nprintf "%s\\0" "$0" "$@"\n'
PIECES = [*"\"\"''\\\\  \t#;=$,", "--a=b", "x", "é", "\\\n", "\n", "\r\n", "\nA=", "\nB=", "\\n", "${A}", "%n"]


@pytest.fixture(scope="module")
def node(module_lab):
    node = module_lab.node("node1")
    node.write("/usr/bin/print", PRINT, mode=0o755)
    return node


def unit(name, settings):
    head = f"[Service]\nType=oneshot\nStandardOutput=file:/run/{name}\n"
    return {f"/usr/lib/systemd/system/{name}.service": head + settings}


def compare(node, cases):
    ours, theirs = json.loads(node.run(PYTHON, "-c", COMPARE, input=json.dumps(cases)).stdout)
    assert {name: (ours[name], theirs[name], cases[name]) for name in cases if ours[name] != theirs[name]} == {}
    return theirs


def test_command_line_follows_drop_ins_and_every_source_of_variables(node):
    node.run("systemctl", "set-environment", "GLOBAL=--global 'a b'\t--tab")
    layered = unit("layered", "Environment=GONE=x\nExecStart=/usr/bin/false\n") | {
        "/usr/lib/systemd/system/layered.service.d/10-a.conf": "[Service]\nEnvironment=HIDDEN=--hidden\n",
        "/etc/systemd/system/layered.service.d/10-a.conf": "[Service]\nEnvironment=\nEnvironment=A=--a B=--b U=--u\n",
        "/etc/systemd/system/layered.service.d/15-off.disabled": "[Service]\nEnvironment=HIDDEN=--off\n",
        "/run/systemd/system/layered.service.d/20-b.conf": (
            "[Service]\nEnvironmentFile=-/etc/none\nEnvironmentFile=/etc/args.d/*.env\nUnsetEnvironment=U\n"
            'Environment="C=--c=1 --d=\\"2 3\\"" B=--beaten \'E=%H\\x41 100%%\'\nExecStart=\n'
            "ExecStart = -/usr/bin/print $A $B \\\n# a comment\n  $C ${C} --e=${E} --f=$A $GONE $HIDDEN $U ${U} $$A"
            " $GLOBAL '$A' $X\n[Install]\nEnvironment=A=--elsewhere\n"
        ),
        "/etc/args.d/1.env": "B=--first\nexport X=--exported\n",
        "/etc/args.d/2.env": '# B=no\n B = "--labels=a=b,c=d \\\n  --taints=k=v:NoSchedule\n --v=2"  \n',
    }
    literal = unit("literal", "Environment=A=b\nExecStart=:/usr/bin/print $A ${A}\n")
    words = compare(node, {"layered": layered, "literal": literal})["layered"]
    assert {"--a", "--labels=a=b,c=d", "--taints=k=v:NoSchedule", "--d=2 3", "--global"} <= set(words)


def test_command_line_quotes_generated_environment_files_as_systemd_does(node):
    generator, cases = random.Random(1), {}
    for name in (f"case{number}" for number in range(200)):
        text = "A=" + "".join(generator.choices(PIECES, k=generator.randint(1, 14))) + generator.choice(["", "\n"])
        settings = f"EnvironmentFile=/etc/{name}\nExecStart=/usr/bin/print $A ${{A}} $B ${{B}}\n"
        cases[name] = unit(name, settings) | {f"/etc/{name}": text}
    compare(node, cases)


def test_restart_picks_up_a_new_drop_in(node):
    node.write("/etc/systemd/system/idle.service", "[Service]\nExecStart=/usr/bin/sleep 100\n")
    restart = "from joinctl.host.systemd import Systemd as S; S().restart('idle'); print(S().show('idle', 'ExecStart'))"
    assert "sleep 100" in node.run(PYTHON, "-c", restart).stdout
    node.write("/etc/systemd/system/idle.service.d/a.conf", "[Service]\nExecStart=\nExecStart=/usr/bin/sleep 200\n")
    assert "sleep 200" in node.run(PYTHON, "-c", restart).stdout
