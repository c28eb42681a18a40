"""The commands that take a node's configuration and patches. The action of the same name brings those."""

from __future__ import annotations

import base64
import re
import tempfile
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.program import Joinctl, Json, codes, explained, ignoring

DOCUMENTATION = """
module: node
short_description: Look at one node, or take it to what the inventory asks for
description: The playbooks call this. Its options are not a public interface.
author: The joinctl project
options:
  job:
    description: What to do. In check mode, C(preview) shows what all the others would.
    choices: [look, preview, init, join, apply, upgrade, restart]
    required: true
  wanted:
    description: The host's variables. Without them C(look) only says what the machine is.
    type: dict
  step:
    description: The step of the plan.
    type: dict
  secrets:
    description: The environment for a join.
    type: dict
"""

_TAINT = re.compile(r"spec\.taints\[(.+):(\w+)\](\.value)?")


class Node:
    def __init__(self, module: AnsibleModule, folder: Path) -> None:
        self.module, self.wanted, self.step = module, module.params["wanted"], module.params["step"]
        self.folder = folder
        for name, content in module.params["files"].items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(base64.b64decode(content))
        shown = {str(self.folder / name): source for name, source in self.wanted.get("sources", {}).items()}
        self.joinctl = Joinctl(module, shown)

    def config(self, name: str) -> list[str]:
        return [f"--config={self.folder / name}"] if (self.folder / name).exists() else []

    @property
    def patches(self) -> str:
        return f"--patches={self.folder / 'patches'}"

    @property
    def checks(self) -> list[str]:
        return ignoring(self.wanted["ignored"])

    @property
    def own(self) -> list[str]:
        """What says which node this is to be."""
        return [self.patches, *self.wanted["flags"], *self.checks]

    @property
    def changing(self) -> list[str]:
        return ["--yes", *["--overwrite"] * self.wanted["overwrite"]]

    def difference(self, info: Json) -> Json:
        name = "first.yaml" if info["madeBy"] == "init" else "joined.yaml"
        return self.joinctl.attempt("diff", *["--ahead"] * self.wanted["ahead"], *self.config(name), *self.own)

    def look(self) -> None:
        if self.module.check_mode and not self.joinctl.path:
            self.module.exit_json(node={"absent": True})
        info = self.joinctl.info()
        found = self.difference(info) if self.wanted and info["role"] else {}
        fields = (field for item in found.get("differences", ()) for field in item["fields"])
        leads = info["role"] == "control-plane" and info["unfinished"] not in ("init", "join", "reset")
        self.module.exit_json(
            node={
                **info,
                **({"leads": True} if leads else {}),
                "pending": found.get("diff", ""),
                "taints": _taints(found),
                "endpoint": next((each["new"] for each in fields if each["field"] == "controlPlaneEndpoint"), None),
                "refusal": {"codes": codes(found), "text": explained(found)} if codes(found) else None,
            }
        )

    def preview(self) -> None:
        """A later command may be refused for what an earlier one is to mend, so with several that only warns."""
        text, results = "\n".join(self.step["notes"]), list[Json]()
        info = self.joinctl.info() if self.joinctl.path else None
        if info and info["role"] and info["unfinished"] not in ("init", "join"):
            results += [] if info["remembers"] else [self.joinctl.attempt("adopt", "--dry-run")]
            results.append(self.difference(info))
            results += [self.joinctl.attempt(*self.upgrading, "--dry-run")] if self.step["version"] else []
        elif info and self.step["first"] and not self.step["kubelet"]:
            results.append(self.joinctl.attempt(*self.initializing, "--dry-run"))
        elif info:
            given = [*self.config("init.yaml" if self.step["first"] else "join.yaml"), self.patches, *self.role]
            version = f"--kubernetes-version={self.step['version']}"
            found = self.joinctl.run("patches", "diff", *given, version, *self.checks, *ignoring(["NoDiscovery"]))
            text = "\n".join([text, *(each["diff"].rstrip() for each in found["targets"] if each["diff"])])
        for result in results:
            if result.get("error") and self.step["lenient"]:
                self.module.warn(f"no preview of this until the step before it is done:\n{explained(result)}")
            else:
                self.joinctl.checked(result)
        self.joinctl.finish(*results, text=text)

    @property
    def role(self) -> list[str]:
        return ["--control-plane"] * self.wanted["control_plane"]

    @property
    def initializing(self) -> list[str]:
        """Nobody learns init's own token, so it lasts a minute, unless the file asks for tokens."""
        asked = [*["--token-ttl=1m"] * (not self.wanted["has_tokens"]), *["--encrypt-secrets"] * self.wanted["encrypt"]]
        return ["init", *self.config("init.yaml"), *self.own, "--skip-token-print", *asked]

    @property
    def upgrading(self) -> list[str]:
        """The patches may have flags that only the last release knows."""
        version, is_first = self.step["version"], self.step["first"]
        command = ["apply", version] if is_first else ["node", *[version] * self.module.check_mode]
        return [
            "upgrade",
            *command,
            *[self.patches] * (version == self.wanted["version"]),
            *self.checks,
            *self.changing,
        ]

    def init(self) -> None:
        result = self.joinctl.run(*self.initializing)
        self.module.warn("No Node is Ready until the cluster has a pod network. Install one next.")
        self.joinctl.finish(result)

    def join(self) -> None:
        where = [*self.step["discovery"], f"--wait-for-cluster={self.step['wait']}"]
        words = ["join", *where, *self.role, *self.config("join.yaml"), *self.own]
        self.joinctl.finish(self.joinctl.run(*words, secrets=self.module.params["secrets"]))

    def apply(self) -> None:
        """Beside a JoinConfiguration, a KubeletConfiguration would become this node's own. So they go one by one."""
        if self.step["made_by"] == "init":
            runs = [self.config("first.yaml")]
        else:
            runs = [each for each in (self.config("shared.yaml"), self.config("join.yaml")) if each] or [[]]
        self.joinctl.finish(*[self.joinctl.run("apply", *config, *self.own, *self.changing) for config in runs])

    def upgrade(self) -> None:
        self.joinctl.finish(self.joinctl.run(*self.upgrading))

    def restart(self) -> None:
        """A hook that has installed something else must not pass for an upgrade."""
        has, wanted = self.joinctl.info()["kubelet"] or "missing", self.step["version"]
        if re.split("[-+]", has)[0] != re.split("[-+]", wanted)[0]:
            fix = "see that the package or joinctl_kubelet_hook puts that release on PATH, and run again"
            self.joinctl.fail(f"error: the installed kubelet is {has}, and not {wanted}\n  fix: {fix}")
        self.joinctl.finish(self.joinctl.run("restart", "kubelet", "--yes", *self.checks))


def _taints(found: Json) -> list[str]:
    """The changes of the Node's taints, in the words of `joinctl node taint`."""
    words = []
    for item in (each for each in found.get("differences", ()) if each["subject"].startswith("Node ")):
        for field in item["fields"]:
            if named := _TAINT.fullmatch(field["field"]):
                key, effect, is_value = named.groups()
                value = field["new"] if is_value else (field["new"] or {}).get("value")
                words.append(f"{key}{f'={value}' if value else ''}:{effect}{'' if is_value or field['new'] else '-'}")
    return words


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "job": {"required": True, "choices": ["look", "preview", "init", "join", "apply", "upgrade", "restart"]},
            "wanted": {"type": "dict", "default": {}},
            "step": {"type": "dict", "default": {}},
            "files": {"type": "dict", "default": {}, "no_log": True},
            "secrets": {"type": "dict", "default": {}, "no_log": True},
        },
        supports_check_mode=True,
    )
    if module.check_mode and module.params["job"] not in ("look", "preview"):
        module.exit_json(skipped=True)
    with tempfile.TemporaryDirectory(prefix="joinctl-given-", dir="/run") as folder:  # In memory, with mode 0700.
        getattr(Node(module, Path(folder)), module.params["job"])()


if __name__ == "__main__":
    main()
