"""Which flags and files make two API servers differ."""

import hashlib
from pathlib import Path

import pytest

from joinctl.change import enforced

WEBHOOK = "kind: Config\nclusters: [{cluster: {server: 'https://%s'}}]\nusers: [{user: {client-key: %s}}]\n"


def pod(words):
    mounts = [{"name": "etc", "mountPath": "/etc"}]
    container = {"name": "kube-apiserver", "command": ["kube-apiserver", *words.split()], "volumeMounts": mounts}
    return {"spec": {"containers": [container], "volumes": [{"name": "etc", "hostPath": {"path": "/etc"}}]}}


def digests(words, files, key=b"key"):
    return enforced.digests(pod(words), lambda path: files.get(path.name, "").encode() or None, key, ())


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("--advertise-address=a --etcd-servers=a --v=2", "--advertise-address=b --max-requests-inflight=1", True),
        ("--feature-gates=A=true,B=true", "--feature-gates=B=true --feature-gates=A=true", True),
        ("--anonymous-auth", "--anonymous-auth=false --anonymous-auth=true", True),
        ("--audit-policy-file=/etc/a --audit-log-path=-", "--audit-policy-file /etc/b --audit-log-path=/b", True),
        ("--audit-log-path=-", "", False),
        ("--authorization-mode=Node,Webhook,RBAC", "--authorization-mode=Node,RBAC,Webhook", False),
        ("--service-account-issuer=a --service-account-issuer=b", "--service-account-issuer=b", False),
        ("--api-audiences=a", "--api-audiences=b", False),
        ("--a-flag-of-a-later-release=1", "", False),
    ],
)
def test_flags(one, other, same):
    assert (enforced.flags("kube-apiserver", pod(one)) == enforced.flags("kube-apiserver", pod(other))) == same


def test_a_files_comments_order_and_own_credentials_make_no_difference_and_what_it_names_does():
    def of(admission, server, key):
        files = {"a": admission, "hook": WEBHOOK % (server, key), key: f"-----BEGIN {key}"}
        return digests("--admission-control-config-file=/etc/a", files)

    first = of("kind: A\nplugins: [{kubeConfigFile: hook}]", "one", "k1")
    assert first == of("# ours\nplugins:\n- kubeConfigFile: hook\nkind: A\n", "one", "k2")
    assert first != of("kind: A\nplugins: [{kubeConfigFile: hook}]", "two", "k1")


def test_a_digest_cannot_be_guessed_without_the_key_and_a_file_that_two_flags_name_counts_for_both():
    words, files = "--token-auth-file=/etc/t --client-ca-file=/etc/t", {"t": "letmein,me,1"}
    found = digests(words, files)
    assert found["token-auth-file"] == found["client-ca-file"] != digests(words, files, b"other")["client-ca-file"]
    assert found["token-auth-file"] not in hashlib.sha256(b"letmein,me,1").hexdigest()


def test_a_file_that_is_missing_edited_or_not_on_the_host_is_unknown():
    assert digests("--token-auth-file=/etc/t --oidc-ca-file=/in/image", {}) == {
        "token-auth-file": "",
        "oidc-ca-file": "",
    }
    edited = enforced.digests(pod("--token-auth-file=/etc/t"), lambda _: b"x", b"key", [Path("/etc/t")])
    assert edited == {"token-auth-file": ""}
