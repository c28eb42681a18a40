"""The content of the files that flags name."""

import base64
from pathlib import Path

import pytest

from joinctl.validation import named

SECRET = base64.b64encode(bytes(range(32))).decode()
POLICY = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n- level: Metadata\n"
KEYS = f"""\
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers:
  - secretbox:
      keys:
      - {{name: one, secret: {SECRET}}}
  - identity: {{}}
"""
GOOD = {"audit-policy-file": POLICY, "encryption-provider-config": KEYS}


def check(flag, content):
    container = {
        "name": "kube-apiserver",
        "command": ["kube-apiserver", f"--{flag}=/etc/own/file"],
        "volumeMounts": [{"name": "own", "mountPath": "/etc/own"}],
    }
    pod = {"spec": {"containers": [container], "volumes": [{"name": "own", "hostPath": {"path": "/etc/own"}}]}}
    return list(named.check("kube-apiserver", pod, flag, Path("/etc/own/file"), content))


@pytest.mark.parametrize("flag", GOOD)
@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_good_file_passes_however_it_was_saved(flag, saved):
    assert check(flag, saved(GOOD[flag])) == []


def test_the_old_name_of_the_encryption_configuration_passes():
    assert check("encryption-provider-config", KEYS.replace("Configuration", "Config").encode()) == []


@pytest.mark.parametrize(
    ("flag", "content", "line", "words"),
    [
        ("audit-policy-file", POLICY.replace("Metadata", "metadata"), 4, "level is none of"),
        ("audit-policy-file", POLICY.replace("rules", "rule"), 1, "no rules"),
        ("audit-policy-file", KEYS, None, "kind is not Policy"),
        ("audit-policy-file", "", None, "kind is not Policy"),
        ("encryption-provider-config", KEYS.replace(SECRET, SECRET[:32]), 7, "32 bytes"),
        ("encryption-provider-config", KEYS.replace("  - identity", "    identity"), 5, "exactly one"),
        ("encryption-provider-config", KEYS.replace("{name", "[name"), 7, ""),
        ("client-ca-file", "text", None, "no certificate"),
        ("service-account-signing-key-file", "text", None, "no private key"),
    ],
)
def test_a_fault_is_named_with_its_line_and_no_secret(flag, content, line, words):
    (problem,) = check(flag, content.encode())
    assert (problem.code, problem.source.line, words in problem.cause) == ("InvalidFile", line, True)
    assert SECRET[:20] not in repr(problem)
