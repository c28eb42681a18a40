#!/usr/bin/env python3
"""Writes joinctl/releases/data: the flags and feature gates that each tested release's components accept.

Run from the checkout: `python -m scripts.generate_flags`. With `--check` it only compares.
With JOINCTL_LAB_BINARIES it works on the releases in those folders.

`--help` leaves out hidden and deprecated flags, and gates that are GA. So guesses come from the programs' own code and
from a running scheduler's metrics, and each is then put to the program. No probe lets a component start its work.
"""

import argparse
import json
import re
import struct
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from joinctl.releases import RELEASES, release
from joinctl.releases.flags import COMPONENTS, FORMAT
from joinctl.versions import Version
from lab import binaries
from lab.process import wait_for
from lab.sandbox import Sandbox

DATA = Path(__file__).resolve().parent.parent / "joinctl/releases/data"
HELP_FLAG = re.compile(r"^ {2,6}(?:-\w, )?--([\w.-]+)( \S+)?", re.MULTILINE)
HELP_GATE = re.compile(r"(\w+)=true\|false \(")
# How Go loads a string on x86-64: LEA of its address, then MOV of its length.
STRING_LOAD = re.compile(rb"(?=[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x35\x3d](....)\x41?[\xb8-\xbf](.)\0\0\0)", re.DOTALL)
# OpenShift's builds add these, which Kubernetes itself would refuse.
NOT_UPSTREAM = {
    *("openshift-config", "unsupported-kube-api-over-localhost", "send-retry-after-while-not-ready-once"),
    *("max-housekeeping-interval", "MinimumKubeletVersion", "RouteExternalCertificate"),
    "StoragePerformantSecurityPolicy",
}
PCLNTAB = b"\xf1\xff\xff\xff\0\0\x01\x08"


def guessed_flags(program: Path) -> Iterator[str]:
    """Every string that could be a flag's name, in the functions that have `Flag` in their own."""
    data = program.read_bytes()
    (table,), (size, count, names) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<3H", data, 58)
    headers = [struct.unpack_from("<IIQQQQ", data, table + index * size) for index in range(count)]
    text = next(header for header in headers if data.startswith(b".text\0", headers[names][4] + header[0]))
    start = next(
        found.start()
        for found in re.finditer(re.escape(PCLNTAB), data)
        if struct.unpack_from("<Q", data, found.start() + 32)[0] in (72, 96)  # the names follow the header
    )
    functions, _, text_start, name_table, _, _, _, function_table = struct.unpack_from("<8Q", data, start + 8)
    code = text[4] + ((text_start or text[3]) - text[3])
    for index in range(functions):
        begin, record, end = struct.unpack_from("<3I", data, start + function_table + index * 8)
        at = start + name_table + struct.unpack_from("<i", data, start + function_table + record + 4)[0]
        name = data[at : data.index(0, at)]
        if b"k8s.io/" not in name or not re.search(rb"Flag|/app\.New", name):
            continue
        for load in STRING_LOAD.finditer(data, code + begin, code + end):
            offset = load.start() + 7 + struct.unpack("<i", load[1])[0]
            if re.fullmatch(rb"[a-z][a-z0-9_-]+[a-z0-9]", word := data[offset : offset + load[2][0]]):
                yield word.decode().replace("_", "-")


def probe_flag(box: Sandbox, component: str, flag: str) -> str | None:
    """`switch`, `value`, or None if there is no such flag. A flag that takes a value swallows the first stranger."""
    output = box.run(component, f"--{flag}", "--first-stranger", "--second-stranger", check=False).output
    unknown = re.search(r"unknown flag: --([\w-]+)", output)
    return {flag: None, "first-stranger": "switch"}.get(unknown[1] if unknown else "", "value")


def probe_gates(box: Sandbox, component: str, guesses: set[str]) -> tuple[set[str], dict[str, bool]]:
    """The gates that exist, and the values of those that are locked."""
    known, locked = set(guesses), dict[str, bool]()
    stop = "--config=/nonexistent" if component == "kubelet" else "--version"  # Each acts after the gates are read.
    for value in ("true", "false"):
        while True:
            gates = ",".join(f"{gate}={value}" for gate in sorted(known - locked.keys()))
            output = box.run(component, f"--feature-gates={gates}", stop, check=False, timeout=60).output
            unknown = re.findall(r"unrecognized feature gate: (\w+)", output)
            fixed = re.findall(r"cannot set feature gate (\w+) to \w+, feature is locked", output)
            known -= set(unknown)
            locked |= dict.fromkeys(fixed, value == "false")
            if not unknown and not fixed:
                break
    return known, locked


def running_gates(box: Sandbox) -> set[str]:
    """A scheduler's metrics name every gate, and it serves them even with no API server to talk to."""
    options = ("--master=https://127.0.0.1:1", "--authorization-always-allow-paths=/metrics", "--leader-elect=false")
    box.start("kube-scheduler", "--bind-address=127.0.0.1", *options)

    def names() -> set[str]:
        metrics = box.run("curl", "-sk", "--noproxy", "*", "https://127.0.0.1:10259/metrics", check=False).stdout
        return set(re.findall(r'kubernetes_feature_enabled\{name="(\w+)"', metrics))

    wait_for("the scheduler's metrics", names, timeout=60)
    return names()


def table(version: Version, earlier_gates: set[str]) -> dict[str, Any]:
    components = {}
    with tempfile.TemporaryDirectory() as folder, Sandbox(Path(folder), version=str(version)[1:]) as box:
        helps = {component: box.run(component, "--help").output for component in COMPONENTS}
        guesses = earlier_gates | running_gates(box) | set(HELP_GATE.findall("".join(helps.values())))
        for component, text in helps.items():
            flags: dict[str, str | None] = {
                name.replace("_", "-"): "value" if type_ and "[=" not in type_ else "switch"
                for name, type_ in HELP_FLAG.findall(text)
            }
            for name in set(guessed_flags(binaries.kubernetes(str(version)) / component)) - flags.keys():
                flags[name] = probe_flag(box, component, name)
            flags = {name: kind for name, kind in flags.items() if name not in NOT_UPSTREAM}
            gates, locked = probe_gates(box, component, (guesses - NOT_UPSTREAM) | {"NoSuchGate"})
            if "NoSuchGate" in gates:
                raise SystemExit(f"{component} {version} did not judge the gates that it was given")
            components[component] = {
                "flags": sorted(name for name, kind in flags.items() if kind == "value"),
                "switches": sorted(name for name, kind in flags.items() if kind == "switch"),
                "gates": sorted(gates),
                "locked": dict(sorted(locked.items())),
            }
        listed = HELP_GATE.findall(box.run("kubeadm", "init", "--help").output)
        components["kubeadm"] = {"flags": [], "switches": [], "gates": sorted(listed), "locked": {}}
    return {"format": FORMAT, "release": str(version), "components": components}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a table is out of date")
    check, stale = parser.parse_args().check, False
    for version in map(Version.parse, binaries.compared()):
        before = [entry for entry in RELEASES if entry.basis < release(version).basis][-1:]
        parts = [part for entry in before for part in entry.data("flags")["components"].values()]
        found = table(version, {gate for part in parts for gate in part["gates"]})
        path, text = DATA / release(version).data_file("flags"), json.dumps(found, indent=1) + "\n"
        if not check:
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            print(f"{path} is out of date", file=sys.stderr)
            stale = True
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
