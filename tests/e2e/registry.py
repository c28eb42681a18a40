"""Runs inside a node: moves the control plane's images out of containerd, and serves them from 127.0.0.1:5000.

No layer is served until three are wanted at once, so a client that pulls one image at a time fails.
"""

import json
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CTR = ("ctr", "--namespace=k8s.io", "images")
BLOBS = Path(shutil.copytree("/var/lib/containerd/io.containerd.content.v1.content/blobs/sha256", "/root/blobs"))
ROWS = [line.split() for line in subprocess.check_output([*CTR, "list"], text=True).splitlines()[1:]]
DIGESTS = {name.rpartition("/")[2]: digest for name, _, digest, *_ in ROWS}
asking, enough = set(), threading.Event()


class Registry(BaseHTTPRequestHandler):
    def do_HEAD(self):
        *_, name, kind, reference = self.path.partition("?")[0].split("/")
        digest = DIGESTS.get(f"{name}:{reference}", reference)
        blob = BLOBS / digest.removeprefix("sha256:")
        if kind == "blobs":
            asking.add(name)
            if len(asking) >= 3:
                enough.set()
        if not blob.is_file() or (kind == "blobs" and not enough.wait(20)):
            asking.discard(name)
            self.send_error(404)
            return None
        self.send_response(200)
        if kind == "manifests":
            self.send_header("Content-Type", json.loads(blob.read_text())["mediaType"])
        self.send_header("Content-Length", str(blob.stat().st_size))
        self.send_header("Docker-Content-Digest", digest)
        self.end_headers()
        return blob

    def do_GET(self):
        if blob := self.do_HEAD():
            self.wfile.write(blob.read_bytes())


kept = {digest for name, digest in DIGESTS.items() if name.startswith("pause:")}
subprocess.run([*CTR, "remove", "--sync", *(name for name, _, digest, *_ in ROWS if digest not in kept)], check=True)
ThreadingHTTPServer(("127.0.0.1", 5000), Registry).serve_forever()
