"""What lets machines join for a short time: a bootstrap token, and for control planes the uploaded certificates."""

from __future__ import annotations

import json
import shlex

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.program import Joinctl

DOCUMENTATION = """
module: invitation
short_description: Create or delete the token and the uploaded certificates for a join
description: The caller makes up the secrets, so that no result holds one.
author: The joinctl project
options:
  state:
    description: Whether machines may join.
    choices: [present, absent]
    required: true
  token:
    description: The bootstrap token.
    required: true
  certificate_key:
    description: The key for the uploaded certificates. Without it none are uploaded.
  ttl:
    description: When the token ends if nothing deletes it.
"""

_ADMIN = "--kubeconfig=/etc/kubernetes/admin.conf"
_OWNER = "Proxy for managing TTL for the kubeadm-certs secret"  # The uploaded certificates go with this token.
_PIN = "--discovery-token-ca-cert-hash"


def create(joinctl: Joinctl, token: str, key: str, ttl: str) -> list[str]:
    """Gives the arguments by which a join finds and verifies the cluster."""
    asked = {"token": token, "ttl": ttl, "description": "For the joins of one Ansible run."}
    config = {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "InitConfiguration", "bootstrapTokens": [asked]}
    made = joinctl.run("token", "create", _ADMIN, "--config=-", "--print-join-command", stdin=json.dumps(config))
    if key:
        joinctl.run("init", "phase", "upload-certs", "--upload-certs", secrets={"JOINCTL_CERTIFICATE_KEY": key})
    words = shlex.split(made["joinCommand"])
    return [words[2], *(f"{_PIN}={word}" for word in words if word.startswith("sha256:"))]


def delete(joinctl: Joinctl, token: str, key: str) -> bool:
    def output(*words: str) -> str:
        code, out, err = joinctl.call("token", *words, _ADMIN)
        return joinctl.fail(err) if code else out

    listed = output("list", '--output=jsonpath={.token} {.description}{"\\n"}').splitlines()
    ours = [line[:6] for line in listed if line.startswith(token) or (key and line.endswith(_OWNER))]
    return bool(ours and output("delete", *ours))


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"required": True, "choices": ["present", "absent"]},
            "token": {"required": True, "no_log": True},
            "certificate_key": {"default": "", "no_log": True},
            "ttl": {"default": "30m"},
        }
    )
    given = Joinctl(module), module.params["token"], module.params["certificate_key"]
    if module.params["state"] == "absent":
        module.exit_json(changed=delete(*given))
    module.exit_json(changed=True, discovery=create(*given, module.params["ttl"]))


if __name__ == "__main__":
    main()
