"""Runs inside a control plane: stores a copy of an object for each made-up node, straight into etcd.

Through the API that takes many minutes, and a pod would lose its status. The API server reads JSON there too.

Usage: copies.py KEY FIRST END, with the object on stdin. In it and in its key, NUMBER stands for the node's number.
"""

import base64
import http.client
import json
import ssl
import sys

_PKI = "/etc/kubernetes/pki/etcd"
_BATCH = 40  # A request may have 1.5 MiB.


def main() -> None:
    key, text, numbers = sys.argv[1], sys.stdin.read(), range(int(sys.argv[2]), int(sys.argv[3]))
    context = ssl.create_default_context(cafile=f"{_PKI}/ca.crt")
    context.load_cert_chain(f"{_PKI}/healthcheck-client.crt", f"{_PKI}/healthcheck-client.key")
    etcd = http.client.HTTPSConnection("127.0.0.1", 2379, context=context)

    def filled(text: str, number: int) -> str:
        return base64.b64encode(text.replace("NUMBER", f"{number:05}").encode()).decode()

    for start in range(0, len(numbers), _BATCH):
        puts = [{"key": filled(key, each), "value": filled(text, each)} for each in numbers[start : start + _BATCH]]
        etcd.request("POST", "/v3/kv/txn", json.dumps({"success": [{"request_put": put} for put in puts]}))
        answer = etcd.getresponse()
        said = answer.read()
        if answer.status != 200:
            sys.exit(f"etcd refused {key}: {said.decode()}")


if __name__ == "__main__":
    main()
