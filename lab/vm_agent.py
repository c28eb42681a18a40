"""Runs inside a virtual machine. It takes commands from a serial port, one line of JSON each, and answers in kind."""

import json
import select
import subprocess
from pathlib import Path


def main() -> None:
    (device,) = Path("/dev").glob("vport*")
    with device.open("r+b", buffering=0) as port, open(port.fileno(), "wb", closefd=False) as answers:
        select.select([], [port], [])  # Until the host has connected.
        answers.write(b"{}\n")
        answers.flush()
        for line in open(port.fileno(), "rb", closefd=False):  # noqa: SIM115
            asked = json.loads(line)
            done = subprocess.run(asked["command"], input=bytes.fromhex(asked["input"]), capture_output=True)
            answer = {"returncode": done.returncode, "stdout": done.stdout.hex(), "stderr": done.stderr.hex()}
            answers.write(json.dumps(answer).encode() + b"\n")
            answers.flush()


if __name__ == "__main__":
    main()
