"""Which API server refuses whose tokens, or cannot read whose writes."""

import base64

import pytest

from joinctl.change import api_server, key_reports
from joinctl.change.api_server import ApiServer
from joinctl.pki import keys

OLD, NEW = keys.new_key(), keys.new_key()
FILES = {
    **{f"{name}.key": keys.key_pem(key) for name, key in (("old", OLD), ("new", NEW))},
    **{f"{name}.pub": keys.public_pem(key.public_key()) for name, key in (("old", OLD), ("new", NEW))},
    "both.pub": keys.public_pem(OLD.public_key()) + keys.key_pem(NEW),
}


def server(*issuers, signs="old", verifies=("old",), more=(), folders=("pki",)):
    words = [
        *(f"--service-account-issuer={each}" for each in issuers),
        f"--service-account-signing-key-file=/pki/{signs}.key",
        *(f"--service-account-key-file=/pki/{each}.pub" for each in verifies),
        *more,
    ]
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in folders]
    container = {"name": "kube-apiserver", "command": ["kube-apiserver", *words], "volumeMounts": mounts}
    volumes = [{"name": name, "hostPath": {"path": f"/host/{name}"}} for name in folders]
    return ApiServer({"spec": {"containers": [container], "volumes": volumes}}, lambda path: FILES.get(path.name))


@pytest.mark.parametrize(
    ("changed", "flags"),
    [
        (server("b"), ["service-account-issuer"]),
        (server("b", "a"), []),
        (server("a", more=["--api-audiences=x"]), ["api-audiences"]),
        (server("a", more=["--api-audiences=x,a"]), []),
        (server("a", signs="new", verifies=["new"]), ["service-account-key-file"]),
        (server("a", signs="new", verifies=["new", "old"]), []),
        (server("a", signs="new", verifies=["both"]), []),
    ],
)
def test_tokens_need_their_issuer_their_audience_and_their_key(changed, flags):
    assert [flag for flag, _ in api_server.rejected(server("a"), changed)] == flags


def test_a_kept_flag_brings_its_volume_and_no_other():
    flag = "--encryption-provider-config=/keys/file.yaml"
    now = server("a", more=[flag, "--v=9"], folders=("pki", "keys", "other"))
    kept = api_server.keeping(server("a"), now, {"encryption-provider-config": ["/keys/file.yaml"]})
    assert kept == server("a", more=[flag], folders=("pki", "keys")).pod


def report(resources, *names):
    def provider(name):
        secret = base64.b64encode(name.encode().ljust(32)).decode()
        return "identity: {}" if name == "identity" else f"aescbc: {{keys: [{{name: {name[0]}, secret: {secret}}}]}}"

    providers = ", ".join(f"{{{provider(name)}}}" for name in names)
    return key_reports.of(f"resources: [{{resources: ['{resources}'], providers: [{providers}]}}]".encode())


@pytest.mark.parametrize(
    ("writer", "reader", "unread"),
    [
        (report("secrets", "a", "identity"), {}, ["the aescbc key a"]),
        (report("secrets", "identity", "a"), {}, []),
        ({}, report("secrets", "a"), ["identity (no encryption)"]),
        (report("secrets", "a"), report("secrets", "b", "a"), []),
        (report("secrets", "a"), report("secrets", "another of that name"), ["the aescbc key a"]),
        (report("secrets", "a"), report("*.*", "identity", "a"), []),
    ],
)
def test_each_control_plane_has_to_read_what_another_writes(writer, reader, unread):
    assert [key_reports.named(key) for _, key in key_reports.unread(writer, reader)] == unread


def test_a_report_shows_no_secret_and_is_read_back():
    text = key_reports.annotation(held := report("secrets", "a", "identity"))
    assert base64.b64encode(b"a".ljust(32)).decode()[:8] not in text
    assert key_reports.on_node({"metadata": {"annotations": {key_reports.ANNOTATION: text}}}) == held
    assert key_reports.on_node({"metadata": {"annotations": {key_reports.ANNOTATION: f"v2{text[2:]}"}}}) is None
