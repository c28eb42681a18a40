"""The API client against a real API server on loopback."""

import json
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from joinctl.cluster.api import Api, Gone, path
from joinctl.config import kubeconfig
from joinctl.config.kubeconfig import Access
from lab import binaries
from tests.certificates import SERVER, issue
from tests.parity.loopback import free_ports

CA, TOKEN = issue("kubernetes"), "a-static-token"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, own = tmp_path_factory.mktemp("api"), issue("kube-apiserver", CA, SERVER)
    port, *others = free_ports(3)
    client, peer = (f"http://127.0.0.1:{each}" for each in others)
    (folder / "crt").write_bytes(own.pem)
    (folder / "key").write_bytes(own.key_pem)
    (folder / "tokens").write_text(f"{TOKEN},me,1,system:masters\n")
    commands = {
        binaries.etcd() / "etcd": f"listen-client-urls={client} advertise-client-urls={client} listen-peer-urls={peer}",
        binaries.kubernetes() / "kube-apiserver": f"etcd-servers={client} secure-port={port} bind-address=127.0.0.1 "
        "advertise-address=127.0.0.1 endpoint-reconciler-type=none tls-cert-file=crt tls-private-key-file=key "
        "service-account-key-file=crt service-account-signing-key-file=key service-account-issuer=a "
        "token-auth-file=tokens watch-cache=false",
    }
    with ExitStack() as stack:
        for program, flags in commands.items():
            command = [program, *(f"--{flag}" for flag in flags.split())]
            stack.callback(stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)).kill)
        api = Api(Access(server=f"https://127.0.0.1:{port}", ca=CA.pem, token=TOKEN), timeout=120)
        api.create(config_map("first"))
        yield SimpleNamespace(api=api, etcd=client)


def config_map(name):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "kube-public"}}


def test_a_kubeconfig_with_a_plugin_and_a_ca_in_rotation_works_as_in_kubectl(server, tmp_path):
    version, plugin, file = "client.authentication.k8s.io/v1", tmp_path / "plugin", tmp_path / "kubeconfig"
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": TOKEN}})
    plugin.write_text(f"#!/bin/sh\nprintf %s \"$KUBERNETES_EXEC_INFO\" > {tmp_path}/info\necho '{answer}'\n")
    plugin.chmod(0o755)
    access = Access(server=server.api.access.server, ca=issue("kubernetes").pem + CA.pem)
    config = kubeconfig.document(access, cluster="c", user="u")
    entry = {"apiVersion": version, "command": "./plugin", "interactiveMode": "Never", "provideClusterInfo": True}
    config["users"][0]["user"] = {"exec": entry}
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    config["clusters"][0]["cluster"]["extensions"] = [extension]
    file.write_text(json.dumps(config))
    target = path("ConfigMap", "first", "kube-public")
    ours, told = Api.from_file(file).get(target), json.loads((tmp_path / "info").read_text())
    theirs = subprocess.check_output([binaries.kubernetes() / "kubectl", "--kubeconfig", file, "get", "--raw", target])
    assert (ours, told) == (json.loads(theirs), json.loads((tmp_path / "info").read_text()))


def test_a_list_outlasts_a_compaction_between_its_pages(server, monkeypatch):
    api, get, expired = server.api, server.api.get, []
    api.create(config_map("second"))

    def slow_get(target, **query):
        if "continue" in query:
            revision = api.create(config_map("third"))["metadata"]["resourceVersion"]
            subprocess.check_output([binaries.etcd() / "etcdctl", "--endpoints", server.etcd, "compact", revision])
        try:
            return get(target, **query | ({"limit": "1"} if "limit" in query else {}))
        except Gone:
            expired.append(query)
            raise

    monkeypatch.setattr(api, "get", slow_get)
    listed = api.items(path("ConfigMap", namespace="kube-public"))
    assert ([each["metadata"]["name"] for each in listed], len(expired)) == (["first", "second", "third"], 1)
