"""Runs inside a node: times a command until it has returned, the Node is Ready and any local API server is ready.

Usage: stopwatch.py LOCAL-API-SERVER|- COMMAND...
"""

import base64
import json
import os
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

import yaml

_GIVE_UP_SECONDS = 180


def client(local: str) -> Callable[[str], bytes]:
    """A control plane asks its own API server as the admin, and a worker the cluster's as itself."""
    config = yaml.safe_load(Path(f"/etc/kubernetes/{'admin' if local else 'kubelet'}.conf").read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(b"".join(base64.b64decode(user.get(f"client-{part}-data", "")) for part in ("certificate", "key")))
        context.load_cert_chain(user.get("client-certificate", file.name))
    server = f"https://{local}" if local else cluster["server"]
    return lambda path: bytes(urllib.request.urlopen(server + path, context=context, timeout=2).read())


def is_ready(get: Callable[[str], bytes], local: str) -> bool:
    try:
        if local:
            get("/readyz")
        conditions = json.loads(get(f"/api/v1/nodes/{socket.gethostname()}"))["status"].get("conditions", [])
    except OSError:
        return False
    return any((condition["type"], condition["status"]) == ("Ready", "True") for condition in conditions)


def main() -> None:
    local, command = sys.argv[1].strip("-"), sys.argv[2:]
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    returned = time.monotonic() - started
    if status:
        sys.exit(f"{command[0]} failed")
    get = client(local)
    while not is_ready(get, local):
        if time.monotonic() - started > _GIVE_UP_SECONDS:
            sys.exit("the node did not become Ready")
        time.sleep(0.05)
    megabytes = usage.ru_maxrss * 1024 / 1e6
    print(json.dumps({"seconds": time.monotonic() - started, "returned": returned, "megabytes": megabytes}))


if __name__ == "__main__":
    main()
